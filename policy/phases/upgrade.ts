// The phases that take a cluster to the file's versions: etcd first, then Kubernetes, one minor at a time.
import { minorOf } from '../../schemas/cluster/versions.js';
import type { Route } from '../../schemas/protocol/findings.js';
import { isWithin, type InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { atVersions, versionsAsked, type Versions } from '../../schemas/stored/record.js';
import { call, namesOfHosts, runStep, runStepOnHosts, type Actions, type Outcome } from '../actions.js';
import { listNames } from '../outcome.js';
import type { Run } from '../run.js';
import { describeEtcdMinor, describeHop } from '../wording.js';
import { convergeHosts, surveyAgain } from './converge.js';
import { inDrainedBatches } from './drain.js';
import { approveLoss, awaitCanary, gateBefore } from './gates.js';
import { preflight } from './preflight.js';
import { proveAll, proveRestart } from './proof.js';
import { commitPoint, noteAmendment } from './record.js';
import { transferPrograms } from './transfer.js';

type Upgrade = Run<InputOfWorkflow<'upgrade'>>;

const routeOf = ({ known }: Run): Route => known.route as Route;

export function* findRoute(run: Upgrade): Actions<Outcome> {
  const { spec, via, limit } = run.input;
  yield { type: 'boundary', step: 'preflight' };
  const route = yield* call('preflight', 'planUpgrade', { spec, via, limit });
  run.learn({ route });
  if (route.stops.length > 0 || route.resumed || route.movesRuntime || route.problems.length > 0) return undefined;
  run.tell({ results: ["The cluster is on the file's versions already."] });
  return 'done';
}

/** Every control plane moves, whatever the limit. */
export function* preflightUpgrade(run: Upgrade): Actions {
  const { spec, limit, canary } = run.input;
  const { recorded, from, stops, problems } = routeOf(run);
  const controlPlanes = namesOfHosts(spec.hosts.filter(({ role }) => role === 'control-plane'));
  const movesNodes = stops.some(({ kubernetes }) => kubernetes !== from.kubernetes);
  run.aimAt(atVersions(spec, recorded));
  yield* preflight(run, {
    limit: limit && [...limit, ...controlPlanes],
    problems,
    versions: versionsAsked(spec, recorded),
    drains: { leavers: true, members: movesNodes ? { limit, canary, toVersion: spec.kubernetes.version } : undefined },
  });
}

/** Puts each version's binaries beside the running ones, and sees that they run. */
export function* stageVersions(run: Run): Actions {
  yield* convergeHosts(run, 'packages');
  yield* convergeHosts(run, 'certificates');
  for (const versions of routeOf(run).stops) {
    run.aimAt(atVersions(run.spec, versions));
    yield* surveyAgain(run);
    yield* transferPrograms(run, ['binaries']);
    yield* convergeHosts(run, 'binaries', run.hosts, { part: 'staging' });
    yield* runStepOnHosts('test-run', 'tryBinaries', run.hosts, {});
  }
}

export function* saveSnapshot(run: Run): Actions {
  if (routeOf(run).resumed) return;
  if (run.spec.etcd.external) return run.tell({ warnings: ['No snapshot is taken, since etcd is external.'] });
  yield* gateBefore(run, 'snapshot', "save etcd's data on each control-plane host");
  yield* runStepOnHosts(
    'snapshot',
    'saveSnapshot',
    run.controlPlanes,
    {},
    { shows: [{ sentence: "save etcd's data" }] },
  );
}

/** From here a failure waits for the operator, because the old version is no longer a way out. */
function* passPointOfNoReturn(run: Run): Actions {
  run.pauseOnFailure(true);
  yield* commitPoint(run);
}

function confirmVersions(hosts: Target[], ...daemons: string[]): Actions<unknown> {
  return runStepOnHosts('version', 'confirmVersions', hosts, { daemons });
}

function* upgradeEtcd(run: Run, from: Versions, to: Versions): Actions {
  yield* convergeHosts(run, 'etcd', run.controlPlanes.slice(0, -1));
  // Until its last member has moved, etcd keeps to the old minor's format.
  if (minorOf(from.etcd) !== minorOf(to.etcd)) {
    yield* approveLoss('etcd', [describeEtcdMinor(to.etcd)], {
      restarts: [`etcd on ${run.controlPlanes.at(-1)?.name}`],
    });
    yield* passPointOfNoReturn(run);
  }
  yield* convergeHosts(run, 'etcd');
  yield* confirmVersions(run.controlPlanes, 'etcd');
  yield* convergeHosts(run, 'binaries');
}

function* upgradeControlPlane(run: Upgrade, to: Versions): Actions {
  for (const [index, host] of run.controlPlanes.entries()) {
    const isCanary = run.input.canary && index === 0 && run.pendingOn(host)['control-plane'];
    yield* convergeHosts(run, 'files', [host]);
    yield* convergeHosts(run, 'control-plane', [host], { part: 'api-server', provesItself: true });
    yield* confirmVersions([host], 'kube-apiserver');
    yield* proveRestart(run, 'control-plane', [host], { disruptive: true }, index === 0);
    if (isCanary) yield* awaitCanary(`the API server on ${host.name} runs ${to.kubernetes}`);
  }
  yield* passPointOfNoReturn(run);
  yield* convergeHosts(run, 'binaries');
  yield* convergeHosts(run, 'control-plane');
  yield* confirmVersions(run.controlPlanes, 'kube-controller-manager', 'kube-scheduler');
}

/** Gives the hosts that remain on the old version. */
function* upgradeNodes(run: Upgrade): Actions<string[]> {
  const { limit, canary } = run.input;
  const isBehind = (host: Target): boolean => !!(run.pendingOn(host).kubelet ?? run.pendingOn(host)['kube-proxy']);
  const nodes = run.hosts.filter((host) => isBehind(host) && isWithin(limit, host));
  yield* inDrainedBatches(run, nodes, { canary }, function* (batch) {
    for (const step of ['runtime', 'files', 'api-proxy', 'kubelet', 'kube-proxy'] as const)
      yield* convergeHosts(run, step, batch, { provesItself: true });
  });
  // A run that was terminated may have left some.
  yield* runStep('uncordon', 'uncordonNodes', {});
  const done = new Set(namesOfHosts(run.hosts.filter((host) => !isBehind(host))));
  return namesOfHosts(run.spec.hosts).filter((name) => !done.has(name));
}

/** Each hop changes etcd's version or that of Kubernetes, and ends at a commit point. */
export function* makeHops(run: Upgrade): Actions<Outcome> {
  const { stops, from: first } = routeOf(run);
  for (const [index, to] of stops.entries()) {
    const from = stops[index - 1] ?? first;
    const movesEtcd = to.etcd !== from.etcd;
    run.aimAt(atVersions(run.spec, to));
    const standing = yield* runStep(
      'upgrade',
      'beginHop',
      { from },
      { shows: [{ sentence: describeHop(from, to), irreversible: true }] },
    );
    noteAmendment(run, standing);
    if (stops.length > 1) yield* surveyAgain(run);
    yield* movesEtcd ? upgradeEtcd(run, from, to) : upgradeControlPlane(run, to);
    const behind = movesEtcd ? [] : yield* upgradeNodes(run);
    run.converged('hosts');
    yield* commitPoint(run, behind.length > 0 ? undefined : { finished: true });
    if (behind.length > 0) {
      yield* proveAll(run);
      run.tell({ results: [`Still to move to ${to.kubernetes}: ${listNames(behind)}.`] });
      return 'done';
    }
    run.pauseOnFailure(false);
    run.tell({ results: [`Now on ${movesEtcd ? `etcd ${to.etcd}` : `Kubernetes ${to.kubernetes}`}.`] });
  }
  yield* surveyAgain(run);
  return undefined;
}
