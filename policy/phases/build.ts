// The phases that build a cluster, or bring it back to its spec.
import { NETWORK_ADDONS } from '../../schemas/cluster/addons/network.js';
import { covers } from '../../schemas/protocol/proof.js';
import type { HostStep } from '../../schemas/steps.js';
import { runStep, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { changesAllObjects, convergeHosts, convergeObjects, convergeTogether } from './converge.js';
import { startEtcd } from './etcd.js';
import { proveAll, proveParts, STORE } from './proof.js';
import { commitPoint } from './record.js';
import { seedOf, transferPrograms } from './transfer.js';

export function* prepareHosts(run: Run): Actions {
  yield* convergeHosts(run, 'packages', run.hosts, { seed: seedOf(run) });
  yield* transferPrograms(run);
  yield* convergeTogether(run, ['runtime', 'binaries', 'certificates', 'files', 'network']);
}

export function* startControlPlane(run: Run, etcdJoiners = run.findings.opening.etcdJoiners): Actions {
  const steps: HostStep[] =
    run.spec.controlPlane.mode === 'static-pods' ? ['kubelet', 'control-plane'] : ['control-plane'];
  yield* startEtcd(run, etcdJoiners, steps);
  yield* convergeTogether(run, steps, run.controlPlanes);
  yield* convergeObjects(run, 'access');
  if (run.founded) return;
  yield* proveParts(run, STORE);
  yield* commitPoint(run);
}

const networkIsAddon = ({ spec }: Run): boolean =>
  NETWORK_ADDONS.some((name) => name === spec.network.plugin) || !!spec.addons.networkPolicies?.enabled;

/** Add-ons may need both to pull their images. */
function* applyNamespacesAndSecrets(run: Run): Actions {
  yield* convergeObjects(run, 'namespaces');
  yield* convergeObjects(run, 'registry-secrets');
}

/** Waits for the Ready condition of every node that was not Ready, or that the run has changed. */
function* awaitReady(run: Run): Actions {
  const { notReady = [] } = run.known.objects ?? {};
  // The proof reports a node that was broken before the run, and does not let it stop the run.
  const isExcused = (host: string): boolean =>
    run.evidence.excused.some((each) => covers(each, { part: 'nodes', host }));
  const hosts = run.hosts.filter(
    (host) =>
      (run.hasChanged(host) || notReady.includes(host.name)) &&
      (!isExcused(host.name) || run.findings.surveys.get(host.name)?.isNew),
  );
  if (hosts.length > 0 && run.spec.network.plugin !== 'none' && !run.scope.noServices)
    yield* runStep('ready', 'awaitReady', { hosts });
}

export function* startNodes(run: Run): Actions {
  // Before the kubelets, so that no pod lands on a node that is not yet tainted.
  yield* convergeObjects(run, 'nodes');
  yield* convergeTogether(run, ['api-proxy', 'kubelet', 'kube-proxy']);
  if (networkIsAddon(run)) yield* applyNamespacesAndSecrets(run);
  yield* convergeObjects(run, 'pod-network');
  yield* awaitReady(run);
  run.converged('hosts');
  if (!run.founding) return;
  // A new cluster that works is kept, whatever becomes of its add-ons.
  yield* proveParts(run, ['api', 'controllers']);
  yield* commitPoint(run);
}

export function* applyAddons(run: Run): Actions {
  if (!networkIsAddon(run)) yield* applyNamespacesAndSecrets(run);
  yield* convergeObjects(run, 'dns');
  if (run.founding) {
    yield* proveAll(run);
    yield* commitPoint(run);
  }
  yield* convergeHosts(run, 'addon-files');
  yield* convergeObjects(run, 'addons');
  if (changesAllObjects(run)) run.converged('objects');
}

export const cleanUp = (run: Run): Actions => convergeHosts(run, 'cleanup');
