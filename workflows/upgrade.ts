import { describeEtcdMinor } from '../policy/wording.js';
import { INPUTS, isWithin, type InputOfWorkflow } from '../schemas/protocol/inputs.js';
import { listNames } from '../policy/outcome.js';
import { atVersions, versionsOf, type Versions } from '../schemas/stored/record.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import type { Target } from '../schemas/protocol/scope.js';
import { minorOf } from '../schemas/cluster/versions.js';
import { converge } from './bootstrap.js';
import { durableRun } from './durable.js';
import { removeHosts } from './membership.js';
import { awaitCanary, inDrainedBatches, uncordon } from './nodes.js';
import { Run } from './run.js';
import { actOnHosts, gate, requireApproval, stated } from './step.js';

type Options = InputOfWorkflow<'upgrade'>;

/** Takes a cluster to the spec's versions: etcd first, then Kubernetes, one minor at a time. */
export function upgrade(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.upgrade, input, async (session, options) => {
    const { spec, via, limit } = options;
    await session.control.boundary('preflight');
    const route = await session.call('preflight', 'planUpgrade', { spec, via, limit });
    if (route.stops.length === 0 && route.problems.length === 0)
      return void session.summary.results.push("The cluster is on the file's versions already.");

    session.spec = atVersions(spec, route.recorded);
    const controlPlanes = spec.hosts.filter(({ role }) => role === 'control-plane').map(({ name }) => name);
    const intent = {
      limit: limit && [...limit, ...controlPlanes],
      problems: route.problems,
      versions: versionsOf(spec),
    };
    const run = await Run.begin(session, { purpose: 'upgrade', ...intent });
    await removeHosts(run, 'control-plane');
    await run.onHosts('packages');
    await run.onHosts('certificates');
    for (const stop of route.stops) await stage(run, stop);
    if (!route.resumed) await snapshot(run);

    let from = route.from;
    for (const to of route.stops) {
      session.spec = atVersions(spec, to);
      await run.amendRecord('upgrade', 'beginHop', { from });
      if (route.stops.length > 1) await run.survey();
      if (to.etcd !== from.etcd) await moveEtcd(run, from, to);
      else if (!(await moveKubernetes(run, to, options))) return;
      await run.commitPoint({ finished: true });
      session.onFailure = undefined;
      session.summary.results.push(
        `Now on ${to.etcd === from.etcd ? `Kubernetes ${to.kubernetes}` : `etcd ${to.etcd}`}.`,
      );
      from = to;
    }
    await run.survey();
    await converge(run);
  });
}

/** Puts a version's binaries beside the running ones, and sees that they run. */
async function stage(run: Run, versions: Versions): Promise<void> {
  const { session } = run;
  session.spec = atVersions(session.spec, versions);
  await run.survey();
  await run.onHosts('binaries', run.hosts, { part: 'staging' });
  await actOnHosts(session, 'test-run', 'tryBinaries', run.hosts, () => ({ scope: session.scope }));
}

async function snapshot({ session, controlPlanes }: Run): Promise<void> {
  if (session.spec.etcd.external) {
    session.summary.warnings.push('No snapshot was taken, since etcd is external.');
    return;
  }
  await gate(session, 'snapshot', stated(["save etcd's data on each control-plane host"]));
  await actOnHosts(session, 'snapshot', 'saveSnapshot', controlPlanes, () => session.write());
}

/** From here a failure waits for the operator, because the old version is no longer a way out. */
async function passPointOfNoReturn(run: Run): Promise<void> {
  run.session.onFailure = 'pause';
  await run.commitPoint();
}

async function confirm({ session }: Run, hosts: Target[], daemons: string[]): Promise<void> {
  await actOnHosts(session, 'version', 'confirmVersions', hosts, () => ({ scope: session.scope, daemons }));
}

async function moveEtcd(run: Run, from: Versions, to: Versions): Promise<void> {
  await run.onHosts('etcd', run.controlPlanes.slice(0, -1));
  // Until its last member has moved, etcd keeps to the old minor's format.
  if (minorOf(from.etcd) !== minorOf(to.etcd)) {
    await requireApproval(run.session, 'etcd', 'deletion', stated([describeEtcdMinor(to.etcd)]));
    await passPointOfNoReturn(run);
  }
  await run.onHosts('etcd');
  await confirm(run, run.controlPlanes, ['etcd']);
  await run.onHosts('binaries');
}

/** One hop. False if some nodes remain on the old version. */
async function moveKubernetes(run: Run, to: Versions, { limit, canary }: Options): Promise<boolean> {
  const { session } = run;
  for (const [index, host] of run.controlPlanes.entries()) {
    const isCanary = canary && index === 0 && run.pendingOn(host)['control-plane'];
    await run.onHosts('files', [host]);
    await run.onHosts('control-plane', [host], { part: 'api-server' });
    await confirm(run, [host], ['kube-apiserver']);
    if (isCanary) await awaitCanary(run, `the API server on ${host.name} runs ${to.kubernetes}`);
  }
  await passPointOfNoReturn(run);

  await run.onHosts('binaries');
  await run.onHosts('control-plane');
  await confirm(run, run.controlPlanes, ['kube-controller-manager', 'kube-scheduler']);

  const isBehind = (host: Target): boolean => !!(run.pendingOn(host).kubelet ?? run.pendingOn(host)['kube-proxy']);
  const nodes = run.hosts.filter((host) => isBehind(host) && isWithin(limit, host));
  await inDrainedBatches(run, nodes, { canary }, async (batch) => {
    for (const step of ['runtime', 'files', 'api-proxy', 'kubelet', 'kube-proxy'] as const)
      await run.onHosts(step, batch);
  });
  // A run that was terminated may have left some.
  await uncordon(run);

  const done = new Set(run.hosts.filter((host) => !isBehind(host)).map(({ name }) => name));
  const rest = session.spec.hosts.map(({ name }) => name).filter((name) => !done.has(name));
  if (rest.length > 0) {
    await run.commitPoint();
    session.summary.results.push(`The upgrade to ${to.kubernetes} is unfinished. Run it again for ${listNames(rest)}.`);
  }
  return rest.length === 0;
}
