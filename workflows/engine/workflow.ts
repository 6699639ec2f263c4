import { ApplicationFailure, CancellationScope, isCancellation, workflowInfo } from '@temporalio/workflow';
import type { z } from 'zod';
import { RunFailure } from '../../policy/actions.js';
import { describeOutcome } from '../../policy/outcome.js';
import { abandonRun } from '../../policy/phases/rollback.js';
import { Run } from '../../policy/run.js';
import { actionsOf } from '../../policy/workflows.js';
import { describeIssues } from '../../schemas/issues.js';
import { INPUTS, type RunInput, type RunName } from '../../schemas/protocol/inputs.js';
import type { Notice } from '../../schemas/protocol/notice.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { announce } from '../notify.js';
import { faultOf } from './call.js';
import { Control } from './control.js';
import { Engine } from './engine.js';

export function parseInput<Input>(schema: z.ZodType<Input>, raw: unknown): Input {
  const parsed = schema.safeParse(raw);
  if (parsed.success) return parsed.data;
  const expected = 'The input must be a JSON object like the run.json that slipway render writes.';
  throw ApplicationFailure.nonRetryable(`${expected}\n${describeIssues(parsed.error)}`, 'InputError');
}

/**
 * The frame of every run: checks its input, and turns any error into a failed run. Left to itself, the SDK would retry
 * an unknown error for ever. After a failure, a rejection or a cancellation, the run is abandoned, which cannot be
 * cancelled.
 */
export function workflowOf(name: RunName): (input: unknown) => Promise<RunSummary> {
  return async (raw) => {
    const input = parseInput<RunInput>(INPUTS[name], raw);
    if (workflowInfo().workflowId !== input.spec.name) {
      throw ApplicationFailure.nonRetryable(
        `The workflow ID must be the cluster's name, ${input.spec.name}, so that only one run is open at a time.`,
        'InputError',
      );
    }
    const run = new Run(name, input);
    const warn = (warning: string): unknown =>
      run.report.warnings.includes(warning) || run.tell({ warnings: [warning] });
    const tell = (event: Notice['event']): Promise<void> => announce(run, event, control.summary, warn);
    const control: Control = new Control(run, (event) => void tell(event));
    const engine = new Engine(run, control);
    const note = (error: unknown): void =>
      control.noteFailures(error instanceof RunFailure ? error.faults : [faultOf(error, control.summary.step ?? name)]);
    try {
      await engine.perform(actionsOf(run));
      control.end('succeeded');
      return control.summary;
    } catch (error) {
      const cancelled = isCancellation(error);
      if (cancelled) {
        run.learn({ cancelled });
        control.noteCancellation();
      } else note(error);
      await CancellationScope.nonCancellable(() => engine.perform(abandonRun(run))).catch(note);
      control.end(cancelled ? 'cancelled' : 'failed');
      if (run.spec.run.webhook && !cancelled) await tell('failed');
      throw cancelled ? error : ApplicationFailure.nonRetryable(describeOutcome(control.summary), 'RunFailure');
    }
  };
}

/** For any other type of workflow. The SDK would try it again for ever, while it held the cluster's ID. */
export function refuseType(): Promise<never> {
  const message = `There is no workflow ${workflowInfo().workflowType.slice(0, 50)}. There are ${Object.keys(INPUTS).join(', ')}.`;
  return Promise.reject(ApplicationFailure.nonRetryable(message, 'InputError'));
}
