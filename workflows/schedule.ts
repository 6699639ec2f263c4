import { ApplicationFailure, executeChild, ParentClosePolicy, patched } from '@temporalio/workflow';
import { Run } from '../policy/run.js';
import { INPUTS, type InputOfWorkflow } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { callActivity, faultOf } from './engine/call.js';
import { firstSummary } from './engine/control.js';
import { parseInput } from './engine/workflow.js';
import { announce } from './notify.js';

/** Gives undefined if another run has the cluster. The spec is the record's as it is now. */
async function tryTask(given: InputOfWorkflow<'schedule'>): Promise<RunSummary | undefined> {
  const { task, by, spec: locator } = given;
  const { spec, holder } = await callActivity('readRecord', 'cluster: read the record', { spec: locator }).catch(
    async (error: unknown) => {
      // No run has begun that could tell of it, and nobody is watching.
      const failures = [faultOf(error, 'reading the record')];
      const run = new Run(task, given);
      await announce(run, 'failed', { ...firstSummary(given, task), ...run.report, failures });
      throw error;
    },
  );
  if (holder) return undefined;
  const options = task === 'drift' ? { repair: locator.schedule.drift?.repair, scheduled: true } : {};
  try {
    return await executeChild<(input: unknown) => Promise<RunSummary>>(task, {
      workflowId: spec.name,
      args: [{ spec, by, ...options }],
      staticSummary: `${task} ${spec.name}`,
      parentClosePolicy: ParentClosePolicy.ABANDON,
    });
  } catch (error) {
    const { name, message } = error as Error;
    if (name === 'WorkflowExecutionAlreadyStartedError') return undefined;
    throw name.endsWith('Failure') ? error : ApplicationFailure.nonRetryable(message);
  }
}

/**
 * What a Temporal Schedule starts. A schedule adds the time to the workflow ID, so the run itself is a child with the
 * cluster's ID. It waits its turn, or a weekly task that always fires with an hourly one might never run.
 */
export async function schedule(input: unknown): Promise<RunSummary | { skipped: string }> {
  const given = parseInput(INPUTS.schedule, input);
  for (;;) {
    const summary = await tryTask(given);
    if (summary) return summary;
    if (!patched('schedule-waits')) return { skipped: 'Another run is open.' };
    await callActivity('awaitTurn', 'cluster: wait for the open run', { spec: given.spec });
  }
}
