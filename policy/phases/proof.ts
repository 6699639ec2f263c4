// When a run proves its cluster, and how much of it.
import { covers, PARTS, type Moment, type Part, type Proof } from '../../schemas/protocol/proof.js';
import type { HostWork, Target } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import { call, namesOfHosts, RunFailure, runStep, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { linesOfFindings } from '../wording.js';

export const PROOF = 'proof';
/** How many of the hosts that a run leaves alone are proved beside those that it changes. */
const BYSTANDERS = 10;

export const STORE: Part[] = ['etcd', 'api'];
export const PODS: Part[] = ['nodes', 'traffic'];

/** What a restart in each step could break. */
const AT_RISK: Partial<Record<HostStep, Part[]>> = {
  runtime: PODS,
  network: PODS,
  etcd: STORE,
  'control-plane': [...STORE, 'controllers', ...PODS],
  'api-proxy': PODS,
  kubelet: PODS,
  'kube-proxy': PODS,
};

export const proves = ({ scope }: Run): boolean => !!scope.claim?.proves && !scope.noServices;

/** Until a first build or a restore has started every part, a turn has no cluster in which to be proved. */
export const provesTurns = (run: Run): boolean => proves(run) && !run.founding && !run.kind.fromSavedData;

const isWorker = ({ role }: Target): boolean => role === 'worker';

/** The control planes and the hosts that `matter`, with a few of the rest. */
export function sampleOf(hosts: Target[], matters: (host: Target) => boolean): Target[] {
  const bystanders = new Set(hosts.filter(isWorker).slice(0, BYSTANDERS));
  return hosts.filter((host) => !isWorker(host) || matters(host) || bystanders.has(host));
}

/** Those of `hosts` that remain, after the control planes outside them that answer. */
export function withControlPlanes(run: Run, hosts: Target[]): Target[] {
  const names = new Set(namesOfHosts(hosts));
  const outside = run.scope.controlPlanes.filter(({ name, hostKey }) => hostKey && !names.has(name));
  return run.remaining([...outside, ...hosts]);
}

const hostsOf = (run: Run): Target[] => withControlPlanes(run, run.findings.hosts);

/** Preflight has found all that the run will do. */
const knowsWork = ({ kind, findings }: Run): boolean => !!kind.surveysObjects && findings.opening.leaving.length === 0;

const standing = (run: Run): Target[] => hostsOf(run).filter(({ name }) => !run.findings.surveys.get(name)?.isNew);

function unrouted(run: Run): string[] | undefined {
  const { hosts, opening, intent } = run.findings;
  const reachesAll = !intent.limit || hosts.length + opening.deferred.length >= run.spec.hosts.length;
  return run.spec.network.plugin === 'bridge' && !reachesAll && !run.founding ? opening.newcomers : undefined;
}

/** Looks, and leaves the judging to its caller. */
export function lookAtCluster(run: Run, moment: Moment, parts: readonly Part[], hosts: Target[]): Actions<Proof> {
  return call(PROOF, 'prove', { moment, parts, hosts, excused: run.evidence.excused });
}

/** A failure is handled as that of any other step. A worker node that is then left out is not proved again. */
function* prove(run: Run, moment: Moment, parts: readonly Part[], hosts: () => Target[][]): Actions<Proof> {
  for (;;) {
    const [changed = [], others = []] = hosts();
    const request = { moment, parts, hosts: [...changed, ...others], changed: changed.length };
    const { excused } = run.evidence;
    const proof: Proof | undefined = yield* runStep(PROOF, 'prove', { ...request, excused, unrouted: unrouted(run) });
    if (proof) return proof;
  }
}

/** Finds what does not work before anything is changed, which is then reported and not held against the run. */
export function* takeBaseline(run: Run, hosts: Target[]): Actions<Proof> {
  yield { type: 'boundary', step: PROOF };
  const proof = yield* lookAtCluster(run, 'before', PARTS, hosts);
  run.evidence.begin(proof, namesOfHosts(hosts));
  const warnings = linesOfFindings(proof.failures).map((line) => `Broken before this run: ${line}`);
  run.tell({ warnings });
  return proof;
}

/**
 * A check of something that does not exist would be excused, and so guard nothing. It is taken for a slip unless the
 * cluster is broken, or this run may bring that thing. A run that a schedule can start goes on, with nobody to correct it.
 */
function refuseIdleChecks(run: Run, { failures }: Proof): void {
  const mayBring =
    Object.keys(run.known.objects?.pending ?? {}).some((step) => step !== 'nodes') ||
    run.hosts.some((host) => run.pendingOn(host).files ?? run.pendingOn(host).packages);
  const isBroken = failures.some(({ part }) => part !== 'checks');
  if (mayBring || isBroken || (run.kind.goal !== 'file' && run.workflow !== 'maintain')) return;
  const faults = linesOfFindings(failures.filter(({ absent }) => absent)).map((line) => ({
    step: PROOF,
    message: `${line}, so its check would guard nothing. Correct run.checks, or leave that entry out for now.`,
  }));
  if (faults.length > 0) throw new RunFailure(faults);
}

export function* proveBefore(run: Run): Actions {
  if (!proves(run)) return;
  // The operator's workloads may be yet to come, and saved data may hold anything.
  if (run.founding) return run.evidence.excuse([{ part: 'checks' }]);
  if (run.kind.fromSavedData)
    return run.evidence.excuse([{ part: 'checks' }, { part: 'addons' }, { part: 'api', subject: 'admission' }]);
  const hosts = sampleOf(standing(run), (host) => !knowsWork(run) || Object.keys(run.pendingOn(host)).length > 0);
  refuseIdleChecks(run, yield* takeBaseline(run, hosts));
}

/** Proves `parts` on the hosts that have just had their turn, and makes the operator's checks. */
export function* proveTurn(run: Run, turn: Target[], parts: Part[], moment: Moment = 'turn'): Actions {
  if (!proves(run)) return;
  run.evidence.outdate();
  // While the API's port moves, the nodes that have yet to follow it can show nothing.
  const shown = run.findings.opening.movesApi ? parts.filter((part) => STORE.includes(part)) : parts;
  const all: Part[] = moment === 'turn' && run.spec.run.checks && !run.founding ? [...shown, 'checks'] : shown;
  const isSound = ({ name: host }: Target): boolean =>
    !run.evidence.excused.some((excuse) => excuse.host === host && excuse.part !== 'checks');
  // No daemon of the control plane lies between two nodes, so for those one pod is enough.
  const needsWitness = shown.includes('traffic') && !(shown.includes('controllers') && turn.every(isSound));
  const witness = (): Target[] => {
    const others = standing(run).filter((host) => isSound(host) && !turn.some(({ name }) => name === host.name));
    return [...others.filter(isWorker), ...others].slice(0, needsWitness ? 1 : 0);
  };
  if (all.length > 0) yield* prove(run, moment, all, () => [run.remaining(turn), witness()]);
}

/** Nothing comes between this turn and the whole proof, which then speaks for it. */
function hasOnlyProofLeft(run: Run): boolean {
  const { objects } = run.known;
  const steps = [objects?.pending ?? {}, ...run.hosts.map((host) => run.pendingOn(host))].flatMap(Object.keys);
  return knowsWork(run) && !!objects && steps.length === 0;
}

/**
 * After a step has restarted something on `turn`. Every control plane gets the same settings, so it is the first whose
 * controllers are made to lead and whose API server must bring up a pod.
 */
export function* proveRestart(
  run: Run,
  step: HostStep,
  turn: Target[],
  { restarts = [] }: NonNullable<HostWork[HostStep]>,
  isFirst: boolean,
): Actions {
  const [leader] = turn;
  if (!proves(run) || !leader) return;
  const daemons = restarts.filter((name) => name !== 'kube-apiserver');
  // An election takes an API server that works, and must not stop the run that mends one.
  const mayLead = !run.evidence.excused.some((excuse) =>
    covers(excuse, { part: 'api', host: leader.name, subject: 'write' }),
  );
  if (daemons.length > 0 && mayLead) yield* runStep(PROOF, 'takeLead', { leader, daemons, deposes: isFirst });
  if (hasOnlyProofLeft(run)) return;
  // The pause image may be among the binaries that are yet to come.
  const awaitsImage = step === 'runtime' && turn.some((host) => run.pendingOn(host).binaries);
  const parts = step === 'control-plane' && !isFirst ? STORE : awaitsImage ? [] : AT_RISK[step];
  yield* proveTurn(run, turn, parts ?? []);
}

/** A full etcd refuses writes until it is told that it has room again. */
export function* clearEtcdAlarm(run: Run): Actions {
  const isFull = run.evidence.excused.some((excuse) => covers(excuse, { part: 'etcd', subject: 'NOSPACE' }));
  if (!isFull || run.spec.etcd.external) return;
  run.willChange();
  yield* runStep('etcd', 'clearEtcdAlarm', {});
}

/** Before a commit point that no turn has just led up to. */
export function* proveParts(run: Run, parts: Part[], hosts = run.controlPlanes): Actions {
  if (proves(run) && !run.evidence.isCurrent) yield* prove(run, 'turn', parts, () => [run.remaining(hosts)]);
}

/** The whole proof, unless nothing has changed since it was last made. */
export function* proveAll(run: Run): Actions {
  if (!proves(run) || run.evidence.isCurrent) return;
  const proof = yield* prove(run, 'end', PARTS, () => {
    const hosts = sampleOf(hostsOf(run), (host) => run.hasChanged(host) || run.purpose === 'service');
    return [hosts.filter((host) => run.hasChanged(host)), hosts.filter((host) => !run.hasChanged(host))];
  });
  run.evidence.renew();
  const unchecked = proof.waived
    ? ["all but your own checks, since run.waive has 'proof'"]
    : linesOfFindings(proof.unchecked);
  run.tell({ proof: { broken: linesOfFindings(proof.excused), unchecked } });
}
