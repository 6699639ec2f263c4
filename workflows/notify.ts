import {
  ApplicationFailure,
  CancellationScope,
  ParentClosePolicy,
  proxyActivities,
  startChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import { describeOutcome } from '../policy/outcome.js';
import type { Run } from '../policy/run.js';
import { describeIssues } from '../schemas/issues.js';
import type { Activities } from '../schemas/protocol/activities.js';
import { delivery, pathOfRun, type Notice } from '../schemas/protocol/notice.js';
import type { RunSummary } from '../schemas/protocol/run.js';

const { postNotice } = proxyActivities<Activities>({
  startToCloseTimeout: '30s',
  retry: { initialInterval: '1s', backoffCoefficient: 4, maximumAttempts: 3 },
});

/** Delivers one notice. It is a workflow of its own so that the run can end, and free the cluster, without it. */
export async function notify(input: unknown): Promise<void> {
  const parsed = delivery.safeParse(input);
  if (!parsed.success) throw ApplicationFailure.nonRetryable(describeIssues(parsed.error), 'InputError');
  await postNotice(parsed.data);
}

function textOf(event: Notice['event'], summary: RunSummary): string {
  const { gate, pause } = summary;
  const run = `${summary.cluster}: ${summary.workflow}`;
  if (event === 'failed') return `${run} failed.\n${describeOutcome(summary)}`;
  if (!gate) return `${run} is paused until someone resumes or cancels it.\n${pause?.reason}`;
  const warning = gate.irreversible ? ', which cannot be undone' : '';
  return [`${run} waits for approval of ${gate.step}${warning} (gate ${gate.id}).`, ...gate.lines].join('\n');
}

function noticeOf(event: Notice['event'], summary: RunSummary, consoleUrl: string | undefined): Notice {
  const { cluster, workflow, by, gate } = summary;
  const { runId } = workflowInfo();
  const url = consoleUrl && `${consoleUrl.replace(/\/$/, '')}${pathOfRun(cluster, runId)}${gate ? '#gate' : ''}`;
  return {
    version: 1,
    event,
    cluster,
    workflow,
    runId,
    by,
    at: new Date().toISOString(),
    text: [textOf(event, summary), ...(url ? [url] : [])].join('\n'),
    url,
    gate: gate && { id: gate.id, step: gate.step, irreversible: gate.irreversible, expiresAt: gate.expiresAt },
  };
}

function rootCause(error: Error): Error {
  return error.cause instanceof Error ? rootCause(error.cause) : error;
}

/** Sets a delivery going, and never throws. `onWarning` hears of one that fails while the run is open. */
export async function announce(
  { spec, input }: Run,
  event: Notice['event'],
  summary: RunSummary,
  onWarning?: (warning: string) => void,
): Promise<void> {
  const { webhook } = spec.run;
  if (!webhook) return;
  const warn = (error: Error): void => onWarning?.(`run.webhook was not told: ${rootCause(error).message}`);
  await CancellationScope.nonCancellable(async () => {
    const child = await startChild(notify, {
      workflowId: `${summary.cluster}/notify/${uuid4()}`,
      args: [{ webhook, notice: noticeOf(event, summary, webhook.consoleUrl ?? input.consoleUrl) }],
      staticSummary: `webhook: ${event}`,
      parentClosePolicy: ParentClosePolicy.ABANDON,
    });
    child.result().catch(warn);
  }).catch(warn);
}
