// What a run writes in the record after its claim.
import type { Milestone, Removal, Standing } from '../../schemas/protocol/requests.js';
import type { RunEntry } from '../../schemas/stored/record.js';
import { call, RunFailure, runStep, type Actions } from '../actions.js';
import type { Run } from '../run.js';

/** Takes in what a write of the record gave back. */
export function noteAmendment(run: Run, standing: Standing | undefined, isCommitPoint = false): void {
  run.amended(isCommitPoint);
  if (standing) run.tell({ unfinished: standing.unfinished });
}

/** No rollback goes back beyond here. From the first on, the cluster's keys and data are in use. */
export function* commitPoint(run: Run, milestone?: Milestone): Actions {
  if (run.scope.noServices || !run.scope.claim || (!milestone && run.isAtCommitPoint)) return;
  run.commit();
  const point = { ...milestone, after: run.committedUpTo, reached: run.reached(false) };
  try {
    noteAmendment(run, yield* runStep('commit point', 'markCommitPoint', point), true);
  } catch (error) {
    run.learn({ unrecorded: point });
    throw error;
  }
}

/** Comes before a member is touched, so that the record tells of it however the run stops. */
export function* noteRemoval(run: Run, removal: Removal): Actions {
  if (run.scope.claim?.notesRemovals) noteAmendment(run, yield* runStep('remove', 'noteRemoval', removal));
}

/** Gives the claim back. `undone` is the run whose changes are all gone. */
export function* finishRun(run: Run, outcome: RunEntry['outcome'], undone?: number): Actions {
  if (!run.isOpen) return;
  run.close();
  const { rollback, decisions } = run.report;
  if (rollback && run.committedUpTo > 0) run.tell({ rollback: { ...rollback, kept: true } });
  try {
    const standing = yield* call('record', 'finishRun', {
      outcome,
      cancelled: run.known.cancelled,
      partlyUndone: rollback?.complete === false || undefined,
      undone,
      unrecorded: run.known.unrecorded,
      reached: rollback ? undefined : run.reached(true),
      decisions: decisions.slice(-100),
    });
    if (standing) run.tell({ unfinished: standing.unfinished });
  } catch (error) {
    if (!(error instanceof RunFailure)) throw error;
    // The hosts are right all the same, and the next run closes the entry.
    const advice = run.kind.goal === 'file' ? ' Apply the file again, or no repair or renewal can go by it.' : '';
    run.tell({
      warnings: [`The cluster's record does not say that this run ended: ${error.faults[0]?.message}${advice}`],
    });
  }
}
