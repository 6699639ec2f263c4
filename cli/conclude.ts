// A run's last lines, its JSON and its exit status.
import type { ClusterRuns, RunStatus } from '../client/index.js';
import type { ClusterFile } from '../config/index.js';
import { describeOutcome, describeStop } from '../policy/outcome.js';
import { hasEnded, outcomeOfSummary } from '../policy/unfinished.js';
import type { RunOutcome, RunSummary } from '../schemas/protocol/run.js';
import { blame } from './blame.js';
import type { Printer } from './output.js';

export interface Conclusion {
  outcome: RunOutcome;
  code: number;
}

const TERMINATED = 'The run was terminated where it stood.';
const LOST = 'Temporal no longer has the run, as after its state directory is deleted. It stopped where it stood.';
const STILL_HELD = 'It still holds the cluster, so add --take-over to the next command.';

function lastLine(number: number | undefined, outcome: RunOutcome): string {
  return `${number === undefined ? 'Outcome' : `Outcome of run ${number}`}: ${outcome}.`;
}

/** Of a run that never came to its own end. One that is `lost` is unknown to Temporal, and `status` is the last seen. */
export async function concludeStop(
  { spec }: ClusterFile,
  out: Printer,
  status: Pick<RunStatus, 'runId' | 'workflow' | 'summary'>,
  isLost = false,
): Promise<Conclusion> {
  const stop = await (await import('../client/ending.js')).readStop(spec, status);
  const { number, outcome, unfinished } = stop;
  const isHeld = isLost && number !== undefined && (outcome === 'abandoned' || outcome === 'unfinished');
  const error = [isLost ? LOST : TERMINATED, ...describeStop(stop), ...(isHeld ? [STILL_HELD] : [])].join('\n');
  // Whoever repeats a rollback that has done its work would undo another run.
  const state = outcome === 'succeeded' ? outcome : 'failed';
  out.fail(`${error}\n${lastLine(number, outcome)}`);
  out.result({ ...status.summary, state, outcome, number, unfinished, runId: status.runId, error });
  return { outcome, code: state === 'succeeded' ? 0 : 1 };
}

function successLines(summary: RunSummary, outcome: RunOutcome, hasText: boolean): string[] {
  const { workflow, leftOut, partial, changed, cluster, number } = summary;
  if (outcome !== 'succeeded') return [lastLine(number, outcome)];
  const isWhole = workflow === 'bootstrap' && leftOut.length === 0 && !partial;
  if (hasText && !isWhole) return [];
  if (!changed) return ['No changes.'];
  return [isWhole ? `${cluster} is as its file says (run ${number}).` : lastLine(number, outcome)];
}

export async function conclude(
  runs: ClusterRuns,
  file: ClusterFile,
  out: Printer,
  status: RunStatus,
): Promise<Conclusion> {
  const { summary, runId } = status;
  if (!summary || !hasEnded(summary)) {
    if (status.status === 'TERMINATED') return concludeStop(file, out, status);
    const error = await runs.failure(runId);
    out.fail(error ?? status.status);
    out.result({ ...summary, state: 'failed', outcome: 'failed', runId, error });
    return { outcome: 'failed', code: 1 };
  }
  const outcome = outcomeOfSummary(summary);
  const text = describeOutcome(summary, (failure) => blame(file, failure));
  out.warn(summary.warnings);
  out.result({ ...summary, outcome, runId });
  if (summary.state !== 'succeeded') {
    out.fail(`${text}\n${lastLine(summary.number, outcome)}`);
    return { outcome, code: 1 };
  }
  out.say(...(text ? [out.paint(undefined, text)] : []), ...successLines(summary, outcome, text !== ''));
  return { outcome, code: 0 };
}
