// A run's right to write: who else holds the cluster, the plan that the run is bound to, and the claim itself.
import type { ClaimRequest } from '../../schemas/protocol/requests.js';
import { versionsAsked, versionsOf } from '../../schemas/stored/record.js';
import { call, proposing, RunFailure, type Actions, type Proposal } from '../actions.js';
import { asksAboutPlan } from '../approvers.js';
import type { Run } from '../run.js';
import { surveyAgain } from './converge.js';
import { requireApproval } from './gates.js';

const STEP = 'claim';

export function* refuseIfHeld(run: Run, holder: string | undefined): Actions {
  if (!holder) return;
  const message = `the cluster is held by ${holder}. Wait for it, or pass --take-over if it will never finish.`;
  yield run.input.takeOver
    ? { type: 'announce', step: 'overwrite', sentence: `take the cluster from ${holder}` }
    : { type: 'refuse', failures: [{ step: STEP, message }] };
}

/** Makes the plan again, and ends the run unless it is the one that was expected. */
export function* requireExpectedPlan(run: Run): Actions {
  const { workflow, input } = run;
  if (input.expect === undefined) return;
  const binding = yield* call('plan', 'bindPlan', { workflow, input });
  run.learn({ binding });
  run.tell({ problems: binding.problems });
  if (binding.problems.length > 0) throw new RunFailure([]);
  if (binding.digest === input.expect) return;
  const message =
    `the plan is no longer ${input.expect}, since the file, the options or the cluster are not as they were. ` +
    'Nothing was changed. Make the plan again, and read it.';
  throw new RunFailure([{ step: 'plan', message }]);
}

/** Asks before other people's runs are undone. It comes before the claim, so a rejection leaves even the record as it was. */
export function* approveOverwrites(run: Run, lines: string[] = []): Actions {
  if (lines.length === 0) return;
  // Nobody should be asked about a run that would then be refused.
  if (!run.input.yes) yield* requireExpectedPlan(run);
  const shows = lines.map((sentence) => ({ sentence, needsApproval: true }));
  const decision = yield* requireApproval({ step: 'overwrite', kind: 'overwrite', propose: proposing(lines), shows });
  // With `--yes` no gate was shown, and this is all that tells of it.
  if (decision?.gate) run.tell({ warnings: lines.map((line) => `${decision.by} agreed to ${line}.`) });
}

function* approvePlan(run: Run): Actions {
  const { workflow, input } = run;
  if (!asksAboutPlan(workflow, run.spec.run)) return;
  yield* requireExpectedPlan(run);
  function* propose(): Actions<Proposal> {
    return (yield* call('plan', 'proposePlan', { workflow, input })).map(({ where, ...changes }) => [where, changes]);
  }
  yield* requireApproval({ step: 'plan', kind: 'step', propose });
}

export function* claimWith(
  run: Run,
  request: Pick<ClaimRequest, 'revision' | 'highestSeen' | 'goal' | 'from' | 'adopts'>,
): Actions {
  const { workflow, purpose, input } = run;
  const { by, note, takeOver, directory, waivedOnce } = input;
  yield* approvePlan(run);
  yield* requireExpectedPlan(run);
  const file = { versions: versionsAsked(input.spec, versionsOf(run.spec)), directory, waivedOnce };
  const asked = { ...request, purpose, run: { workflow, by, note }, takeOver, file };
  const { unfinished, ...claim } = yield* call(STEP, 'claimCluster', asked);
  run.claimed(claim);
  run.tell({ number: claim.number, unfinished });
}

/** Claims the cluster that preflight found. */
export function* claimCluster(run: Run): Actions {
  const { opening, intent, surveys } = run.findings;
  const { revision, addresses, deferred } = opening;
  for (const sentence of opening.waived ?? []) {
    run.tell({ warnings: [`With --take-over, this run will ${sentence}.`] });
    yield { type: 'announce', step: STEP, sentence };
  }
  yield* approveOverwrites(run, opening.overwrites);
  yield { type: 'boundary', step: STEP };
  yield* claimWith(run, {
    revision,
    highestSeen: Math.max(0, ...[...surveys.values()].map(({ lastRun = 0 }) => lastRun)),
    goal: run.kind.goal && { hosts: run.spec.hosts, addresses, deferred },
    from: intent.from,
    adopts: intent.adopts,
  });
  // Each host was surveyed against the members as they were.
  if (opening.uid !== undefined && (opening.membersChanged || intent.from)) yield* surveyAgain(run);
}

export function* claimIfNeeded(run: Run): Actions {
  if (run.hasWork) yield* claimCluster(run);
}
