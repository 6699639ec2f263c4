import { ApplicationFailure, executeChild, ParentClosePolicy } from '@temporalio/workflow';
import { INPUTS } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { call, faultOf } from './call.js';
import { parseInput } from './durable.js';
import { announce } from './notify.js';
import { firstSummary } from './session.js';

/**
 * What a Temporal Schedule starts. A schedule adds the time to the workflow ID, so the run itself is a child with the
 * cluster's ID. Its spec is the record's as it is now.
 */
export async function schedule(input: unknown): Promise<RunSummary | { skipped: string }> {
  const given = parseInput(INPUTS.schedule, input);
  const { task, by, spec: locator } = given;
  const { spec, holder } = await call('readRecord', 'cluster: read the record', { spec: locator }).catch(
    async (error: unknown) => {
      // No run has begun that could tell of it, and nobody is watching.
      const failures = [faultOf(error, 'reading the record')];
      await announce(locator.run.webhook, 'failed', { ...firstSummary(given, task), failures });
      throw error;
    },
  );
  if (holder) return { skipped: `The cluster is held by ${holder}.` };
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
    if (name === 'WorkflowExecutionAlreadyStartedError') return { skipped: 'Another run is open.' };
    throw name.endsWith('Failure') ? error : ApplicationFailure.nonRetryable(message);
  }
}
