// What a run writes in the record after its claim.
import type { Milestone } from '../../schemas/protocol/requests.js';
import type { RunEntry } from '../../schemas/stored/record.js';
import { call, RunFailure, runStep, type Actions } from '../actions.js';
import type { Run } from '../run.js';

/** No rollback goes back beyond here. From the first on, the cluster's keys and data are in use. */
export function* commitPoint(run: Run, milestone?: Milestone): Actions {
  if (run.scope.noServices || !run.scope.claim || (!milestone && run.isAtCommitPoint)) return;
  run.commit();
  yield* runStep('commit point', 'markCommitPoint', {
    ...milestone,
    after: run.committedUpTo,
    reached: run.reached(false),
  });
  run.amended(true);
}

/** Gives the claim back. `undone` is the run whose changes are all gone. */
export function* finishRun(run: Run, outcome: RunEntry['outcome'], undone?: number): Actions {
  if (!run.isOpen) return;
  run.close();
  const reached = run.report.rollback ? undefined : run.reached(true);
  try {
    yield* call('record', 'finishRun', { outcome, undone, reached, decisions: run.report.decisions.slice(-100) });
  } catch (error) {
    if (!(error instanceof RunFailure)) throw error;
    // The hosts are right all the same, and the next run closes the entry.
    const advice = run.kind.goal === 'file' ? ' Apply the file again, or no repair or renewal can go by it.' : '';
    run.tell({
      warnings: [`The cluster's record does not say that this run ended: ${error.faults[0]?.message}${advice}`],
    });
  }
}
