import { ApplicationFailure, CancellationScope, isCancellation, workflowInfo } from '@temporalio/workflow';
import type { z } from 'zod';
import type { RunInput } from '../schemas/protocol/inputs.js';
import { describeIssues } from '../schemas/issues.js';
import { describeOutcome } from '../policy/outcome.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { faultOf, RunFailure } from './call.js';
import { announce } from './notify.js';
import { Session } from './session.js';

const MOST_FAILURES = 20;

export function parseInput<Input>(schema: z.ZodType<Input>, raw: unknown): Input {
  const parsed = schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  const expected = 'The input must be a JSON object like the run.json that slipway render writes.';
  throw ApplicationFailure.nonRetryable(`${expected}\n${describeIssues(parsed.error)}`, 'InputError');
}

function openSession(input: RunInput): Session {
  const { workflowId, workflowType } = workflowInfo();
  if (workflowId === input.spec.name) return new Session(input, workflowType);
  throw ApplicationFailure.nonRetryable(
    `The workflow ID must be the cluster's name, ${input.spec.name}, so that only one run is open at a time.`,
    'InputError',
  );
}

/**
 * The frame of every run: checks its input, and turns any error into a failed run. Left to itself, the SDK would retry
 * an unknown error for ever. After a failure, a rejection or a cancellation, the session is abandoned, which cannot be
 * cancelled.
 */
export async function durableRun<Input extends RunInput>(
  schema: z.ZodType<Input>,
  raw: unknown,
  body: (session: Session, input: Input) => Promise<void>,
): Promise<RunSummary> {
  const input = parseInput(schema, raw);
  const session = openSession(input);
  const { summary, control } = session;
  const { webhook } = input.spec.run;
  control.onWait = (event) => void announce(webhook, event, summary);
  const end = (state: RunSummary['state']): void => {
    Object.assign(summary, { state, step: undefined, pause: undefined });
    control.publish();
  };
  const note = (error: unknown): void => {
    const faults = error instanceof RunFailure ? error.failures : [faultOf(error, summary.step ?? summary.workflow)];
    summary.failures.push(
      ...faults.slice(0, MOST_FAILURES).map(({ step, host, message }) => ({ step, host, message })),
    );
  };
  try {
    await body(session, input);
    await session.finish('succeeded');
    end('succeeded');
    return summary;
  } catch (error) {
    const cancelled = isCancellation(error);
    if (!cancelled) note(error);
    await CancellationScope.nonCancellable(() => session.abandon()).catch(note);
    end(cancelled ? 'cancelled' : 'failed');
    if (webhook && !cancelled) await announce(webhook, 'failed', summary);
    throw cancelled ? error : ApplicationFailure.nonRetryable(describeOutcome(summary), 'RunFailure');
  }
}
