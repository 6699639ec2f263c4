// Where a run's time goes, from its own history.
import { Client, Connection } from '@temporalio/client';
import { defaultPayloadConverter, tsToMs } from '@temporalio/common';
import { rounded } from './measure.js';

/** The seconds from the first activity of each step to the first of the next, summed by step. */
export async function profileOf(address: string, cluster: string, runId: string): Promise<Record<string, number>> {
  const connection = await Connection.connect({ address });
  const { events } = await new Client({ connection }).workflow.getHandle(cluster, runId).fetchHistory();
  await connection.close();
  const seconds: Record<string, number> = {};
  let [step, since] = ['start', tsToMs(events?.[0]?.eventTime)];
  for (const event of events ?? []) {
    const now = tsToMs(event.eventTime);
    seconds[step] = rounded((seconds[step] ?? 0) + (now - since) / 1000);
    since = now;
    const begun =
      event.activityTaskScheduledEventAttributes ?? event.startChildWorkflowExecutionInitiatedEventAttributes;
    const summary = begun && event.userMetadata?.summary;
    if (summary) step = defaultPayloadConverter.fromPayload<string>(summary).replace(/^.*?: /, '');
  }
  return seconds;
}
