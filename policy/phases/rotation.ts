// The phases that replace a cluster's keys: trust both, use the new, drop the old. Each ends on every host, with the
// proof and a commit point, before the next begins. Within one, hosts may go in any order, and stop anywhere.
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Dependents, Move, RotationState } from '../../schemas/protocol/rotation.js';
import type { Effects } from '../../schemas/protocol/scope.js';
import type { KeyPart, Phase } from '../../schemas/stored/keys.js';
import {
  askAtGate,
  call,
  proposing,
  RunFailure,
  runStep,
  runStepOnHosts,
  type Actions,
  type Outcome,
  type Proposal,
  type Statement,
} from '../actions.js';
import { describeParts, describeRotation } from '../rotation.js';
import type { Run } from '../run.js';
import { counted } from '../words.js';
import { cleanUp, prepareHosts, startControlPlane, startNodes } from './build.js';
import { surveyAgain, unbindHosts } from './converge.js';
import { preflight } from './preflight.js';
import { PODS, proveAll, proveTurn } from './proof.js';
import { commitPoint } from './record.js';
import { defragmentMembers } from './service.js';

type Rotate = Run<InputOfWorkflow<'rotate'>>;

const STEP = 'keys';
const UNLISTED = 'Slipway cannot see tokens from kubectl create token, or copies of the CA outside the cluster.';

const stateOf = ({ known }: Run): RotationState => known.rotation as RotationState;
const has = (run: Run, ...parts: KeyPart[]): boolean => parts.some((part) => stateOf(run).parts.includes(part));

/** A host that missed a phase would be locked out by the next, so none may be left out. */
export function requireEveryHost({ report }: Run): void {
  const faults = report.leftOut.map(({ host }) => ({
    step: STEP,
    host,
    message: 'this run needs every host. Bring it back, or take it out of the file.',
  }));
  if (faults.length > 0) throw new RunFailure(faults);
}

export function* preflightRotation(run: Rotate): Actions {
  const { spec, keys: parts, abort } = run.input;
  yield { type: 'boundary', step: 'preflight' };
  const rotation = yield* call('preflight', 'findRotation', { spec, parts, abort });
  run.learn({ rotation });
  yield* preflight(run, { problems: rotation.problems, drains: { leavers: true } });
  requireEveryHost(run);
}

function restartedBy(run: Run, move: Move): string {
  const restarted = [
    ...(has(run, 'etcd-ca') ? ['etcd'] : []),
    'the control planes',
    ...(has(run, 'ca') || move === 'use' ? ['the kubelets'] : []),
  ];
  return `${restarted.join(', ')} in turns`;
}

function describeMove(run: Run, move: Move): Statement[] {
  const { parts, isAborted } = stateOf(run);
  const sentences: Partial<Record<Move, string>> = {
    trust: `trust new keys beside ${describeParts(parts)}`,
    use: 'use the new keys',
    abort: 'use the old keys again',
    drop: `drop the ${isAborted ? 'new' : 'old'} keys`,
  };
  const sentence = sentences[move];
  if (!sentence) return [];
  return [{ sentence, irreversible: move === 'drop' }, { sentence: `restart ${restartedBy(run, move)}, to ${move}` }];
}

function* moveKeys(run: Rotate, move: Move, then: Partial<RotationState> = {}): Actions {
  const shows = describeMove(run, move);
  yield* runStep(STEP, 'moveKeys', { move, parts: stateOf(run).parts, by: run.input.by }, { shows });
  run.amended(false);
  run.learn({ rotation: { ...stateOf(run), ...then } });
}

/** The commit point also keeps any rollback of an earlier run from putting back the files of an earlier phase. */
function* enter(run: Rotate, move: Move, phase: Phase): Actions {
  requireEveryHost(run);
  yield* commitPoint(run);
  run.willChange('hosts', run.controlPlanes);
  yield* moveKeys(run, move, { phase, settledAt: undefined, ...(move === 'abort' && { isAborted: true }) });
  // A plan says what each phase restarts. It cannot name the files, since their keys are yet to be made.
  unbindHosts(run);
  yield* surveyAgain(run);
}

function* convergeKeys(run: Run): Actions {
  yield* prepareHosts(run);
  yield* startControlPlane(run, []);
  yield* startNodes(run);
  yield* cleanUp(run);
  yield* proveAll(run);
  requireEveryHost(run);
}

function* settle(run: Rotate): Actions {
  requireEveryHost(run);
  if (!stateOf(run).settledAt) yield* moveKeys(run, 'settle', { settledAt: 'now' });
  yield* commitPoint(run);
}

function rest(run: Run): Outcome {
  const { phase = 'trust', ...state } = stateOf(run);
  run.tell({ results: describeRotation({ ...state, phase }), partial: true });
  return 'done';
}

function linesOf({ restartable: { names, count }, others }: Dependents): string[] {
  const more = count > names.length ? ` and ${count - names.length} more` : '';
  return [...(count > 0 ? [`pods that started before the change: ${names.join(', ')}${more}`] : []), ...others].map(
    (line) => `  ${line}`,
  );
}

/** Pods come and go, so a gate's ID leaves them out. */
function listing(
  heading: string,
  pick: (found: Dependents) => Dependents,
  effectsOf: (found: Dependents) => Partial<Effects>,
): () => Actions<Proposal> {
  return function* () {
    const found = pick(yield* call(STEP, 'findDependents', {}));
    const lines = linesOf(found);
    return yield* proposing(
      lines.length > 0 ? [heading, ...lines] : [],
      [heading, ...found.others],
      effectsOf(found),
    )();
  };
}

function* offerRestart(run: Rotate): Actions {
  const sentence = 'restart the pods that may hold an old token or CA, within their disruption budgets';
  if (!has(run, 'ca', 'service-account')) return;
  const propose = listing(
    `${sentence}; reject this to leave them running:`,
    (found) => ({ ...found, others: [] }),
    ({ restartable: { count } }) => ({ restarts: [counted(count, 'pod')], losses: [`evict ${counted(count, 'pod')}`] }),
  );
  const shows = [{ sentence, needsApproval: true, irreversible: true }];
  const { decision } = yield* askAtGate({ step: 'restart-pods', kind: 'overwrite', isStep: true, propose, shows });
  if (decision?.verdict !== 'approved') return;
  run.willChange();
  run.tell({ results: [yield* runStep('restart-pods', 'restartPods', {})].filter(Boolean) });
}

/** `--yes` answers only while nothing is known to depend on the keys. */
function* isApproved(run: Rotate, move: 'use' | 'drop', sentence: string): Actions<boolean> {
  yield* offerRestart(run);
  const effects = { restarts: [restartedBy(run, move)] };
  const propose = listing(
    `${sentence}. These depend on them, and may stop working:`,
    (found) => found,
    () => effects,
  );
  const first = yield* propose();
  const gate = first.some(([, { lines }]) => lines.length > 0)
    ? { kind: 'grave' as const, propose, first }
    : {
        kind: 'deletion' as const,
        propose: proposing([`${sentence}. Nothing is known to depend on them. ${UNLISTED}`], undefined, effects),
      };
  const { decision } = yield* askAtGate({
    ...gate,
    step: `${move}-keys`,
    isStep: true,
    shows: [{ sentence: `ask before it goes on to ${sentence}`, needsApproval: true }],
  });
  return decision?.verdict !== 'rejected';
}

/** Before any host is converged, since it may be the new keys that do harm. */
export function* turnBack(run: Rotate): Actions {
  if (run.input.abort && !stateOf(run).isAborted) yield* enter(run, 'abort', 'use');
}

export function* trustNewKeys(run: Rotate): Actions<Outcome> {
  if (!stateOf(run).phase) {
    yield* enter(run, 'trust', 'trust');
    yield* convergeKeys(run);
  }
  if (stateOf(run).phase !== 'trust') return undefined;
  yield* runStep(STEP, 'publishTrust', {});
  yield* settle(run);
  return run.input.until === 'trust' ? rest(run) : undefined;
}

/** A kubelet gets its pods new tokens as it starts. One that runs static pods did so before they signed by the new key. */
function* renewTokens(run: Run): Actions {
  for (const host of run.spec.controlPlane.mode === 'static-pods' ? run.controlPlanes : []) {
    yield* runStepOnHosts('tokens', 'restartKubelet', [host], {});
    yield* proveTurn(run, [host], PODS);
  }
  yield* runStepOnHosts('tokens', 'awaitTokens', run.hosts, {});
}

export function* useNewKeys(run: Rotate): Actions<Outcome> {
  if (stateOf(run).phase === 'trust') {
    const sentence = 'stop serving by the old keys, since the old CA cannot sign the new one';
    if (stateOf(run).lacksCrossSigning && !(yield* isApproved(run, 'use', sentence))) return rest(run);
    yield* enter(run, 'use', 'use');
    yield* convergeKeys(run);
  }
  if (stateOf(run).phase !== 'use') return undefined;
  if (has(run, 'service-account') && !stateOf(run).settledAt) yield* renewTokens(run);
  yield* settle(run);
  if (has(run, 'encryption')) {
    const shows = [{ sentence: 'rewrite every Secret, and check it in etcd' }];
    run.tell({ results: [yield* runStep('secrets', 'rewriteSecrets', {}, { shows })].filter(Boolean) });
  }
  return run.input.until ? rest(run) : undefined;
}

export function* dropOldKeys(run: Rotate): Actions<Outcome> {
  if (stateOf(run).phase !== 'use') return undefined;
  const sentence = `drop the ${stateOf(run).isAborted ? 'new' : 'old'} keys for good`;
  if (!(yield* isApproved(run, 'drop', sentence))) return rest(run);
  // The gate may have stood for weeks, and a host have gone down or been put back from an image meanwhile.
  yield* surveyAgain(run);
  yield* convergeKeys(run);
  yield* enter(run, 'drop', 'drop');
  yield* convergeKeys(run);
  return undefined;
}

export function* forgetOldKeys(run: Rotate): Actions {
  const { parts, isAborted } = stateOf(run);
  requireEveryHost(run);
  yield* commitPoint(run);
  yield* runStep(STEP, 'publishTrust', {});
  yield* runStepOnHosts(
    STEP,
    'forgetOldKeys',
    run.hosts,
    {},
    { shows: [{ sentence: 'delete the journals, which have the old keys', irreversible: true }] },
  );
  if (has(run, 'encryption') && !run.spec.etcd.external) {
    yield* runStepOnHosts('defragment', 'compactEtcd', run.controlPlanes.slice(0, 1), {});
    yield* defragmentMembers(run);
  }
  yield* proveAll(run);
  requireEveryHost(run);
  yield* moveKeys(run, 'end');
  const done = isAborted
    ? 'The rotation is undone, and the cluster has only its old keys.'
    : `Replaced ${describeParts(parts)}.`;
  run.tell({
    results: [done, ...(isAborted ? [] : ['Take a backup now, since each earlier one brings the old keys back.'])],
  });
}
