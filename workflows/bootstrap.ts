import { NETWORK_ADDONS } from '../schemas/cluster/addons/network.js';
import { INPUTS } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import type { HostStep } from '../schemas/steps.js';
import { durableRun } from './durable.js';
import { runEtcd } from './etcd.js';
import { removeHosts } from './membership.js';
import { Run } from './run.js';
import { together } from './together.js';

/** Builds the cluster that the spec describes, or brings it back to that. A step with nothing to do is skipped. */
export function bootstrap(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.bootstrap, input, async (session, { limit, noServices }) => {
    session.scope.noServices = noServices;
    session.summary.partial = noServices || limit !== undefined;
    await converge(await Run.begin(session, { purpose: 'apply', limit }));
  });
}

export async function converge(run: Run): Promise<void> {
  // First, because etcd takes no new member while one is dead.
  await removeHosts(run, 'control-plane');
  await prepareHosts(run);
  await startControlPlane(run, run.opening.etcdJoiners);
  await startNodes(run);
  // Last, so that their pods have the new workers to go to.
  if (await removeHosts(run, 'worker')) await run.onHosts('network');
  await furnish(run);
}

export async function prepareHosts(run: Run): Promise<void> {
  await run.onHosts('packages');
  await together(run, ['runtime', 'binaries', 'certificates', 'files', 'network']);
}

export async function startControlPlane(run: Run, etcdJoiners: string[]): Promise<void> {
  const hasPods = run.session.spec.controlPlane.mode === 'static-pods';
  const steps: HostStep[] = hasPods ? ['kubelet', 'control-plane'] : ['control-plane'];
  await runEtcd(run, etcdJoiners, steps);
  await together(run, steps, run.controlPlanes);
  await run.onObjects('access');
  if (!run.founded) await run.commitPoint();
}

export async function startNodes(run: Run): Promise<void> {
  // Before the kubelets, so that no pod lands on a node that is not yet tainted.
  await run.onObjects('nodes');
  await together(run, ['api-proxy', 'kubelet', 'kube-proxy']);
  if (networkIsAddon(run)) await namespacesAndSecrets(run);
  await run.onObjects('pod-network');
  await run.ready();
  // A new cluster that works is kept, whatever becomes of its add-ons.
  if (run.founding) await run.commitPoint();
}

export async function furnish(run: Run): Promise<void> {
  if (!networkIsAddon(run)) await namespacesAndSecrets(run);
  await run.onObjects('dns');
  if (run.founding) await run.commitPoint();
  await run.onHosts('addon-files');
  await run.onObjects('addons');
  await run.onHosts('cleanup');
}

const networkIsAddon = ({ session }: Run): boolean =>
  NETWORK_ADDONS.some((name) => name === session.spec.network.plugin);

/** Add-ons may need both to pull their images. */
async function namespacesAndSecrets(run: Run): Promise<void> {
  await run.onObjects('namespaces');
  await run.onObjects('registry-secrets');
}
