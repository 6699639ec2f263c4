// How a run has ended, where it did not get to say so in both Temporal and the cluster's record.
import { directly } from '../activities/direct.js';
import { readStored } from '../activities/store/state.js';
import { abandoned, hasEnded, outcomeOfEntry, outcomeOfSummary, unfinishedOf } from '../policy/unfinished.js';
import type { ToldRun } from '../policy/unfinished.js';
import { isControlPlane } from '../render/view.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { SlipwayError } from '../schemas/failure.js';
import type { Stop } from '../schemas/protocol/run.js';
import type { Unfinished } from '../schemas/stored/record.js';
import { hasTemporal, withRuns } from './connect.js';
import type { RunStatus } from './index.js';

function unlessAway(error: unknown): undefined {
  if (error instanceof SlipwayError) return undefined;
  throw error;
}

/** The record calls a run running until it writes its end. Temporal may know that it never will. */
export async function withEnding<Run extends ToldRun>(
  spec: ClusterSpec,
  run: Run,
  unfinished: Unfinished | undefined,
): Promise<Run> {
  if (run.outcome !== 'running' || !hasTemporal()) return run;
  const status = await withRuns(spec, 'none', ({ runs }) => runs.status(run.runId)).catch(unlessAway);
  if (!status || status.open) return run;
  const ending = abandoned(run.workflow, unfinished);
  const { summary } = status;
  const outcome = summary && hasEnded(summary) ? outcomeOfSummary(summary) : outcomeOfEntry(ending);
  return { ...run, ...ending, outcome };
}

/** The record knows more than the run's last summary, which serves where no host has a record or answers. */
export async function readStop(
  spec: ClusterSpec,
  { runId, summary, ...status }: Pick<RunStatus, 'runId' | 'workflow' | 'summary'>,
): Promise<Stop> {
  const { record } = await directly((context) => readStored(context, spec, spec.hosts.filter(isControlPlane)));
  const entry = record?.runs.find((run) => run.runId === runId);
  const { workflow } = entry ?? status;
  const number = entry?.number ?? summary?.number;
  if (entry && entry.outcome !== 'running')
    return { workflow, number, outcome: outcomeOfEntry(entry), unfinished: entry.unfinished };
  const unfinished = entry ? unfinishedOf(record) : summary?.unfinished;
  return { workflow, number, outcome: outcomeOfEntry(abandoned(workflow, unfinished)), unfinished };
}
