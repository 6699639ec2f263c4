import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  isCancellation,
  proxyActivities,
  TimeoutFailure,
  type ActivityOptions,
} from '@temporalio/workflow';
import {
  traitsOf,
  type Activities,
  type ActivityName,
  type InputOf,
  type ResultOf,
} from '../../schemas/protocol/activities.js';
import type { Fault } from '../../schemas/protocol/run.js';

/** Outlasts a host's reboot: about three minutes of trying. */
const PATIENT: ActivityOptions = {
  // Each wait has its own limit, which the cluster file may set, and heartbeats tell of a lost worker.
  startToCloseTimeout: '7 days',
  heartbeatTimeout: '5s',
  retry: { initialInterval: '500ms', maximumInterval: '10s', maximumAttempts: 20 },
  // There is no need to wait for a cancelled attempt, since the rollback's fence shuts it out.
  cancellationType: ActivityCancellationType.TRY_CANCEL,
};

const BRISK: ActivityOptions = {
  ...PATIENT,
  retry: { initialInterval: '500ms', maximumInterval: '4s', maximumAttempts: 7 },
};

/** `summary` is what Temporal's timeline shows. */
export function callActivity<Name extends ActivityName>(
  name: Name,
  summary: string,
  input: InputOf<Name>,
): Promise<ResultOf<Name>> {
  const { brisk, opensArchive, uninterrupted } = traitsOf(name);
  const slack = opensArchive?.(input as never) && ({ heartbeatTimeout: '30s' } as const);
  const activities: Activities = proxyActivities<Activities>({ ...(brisk ? BRISK : PATIENT), ...slack, summary });
  const start = (): Promise<ResultOf<Name>> => activities[name](input);
  return uninterrupted ? CancellationScope.nonCancellable(start) : start();
}

/** An error as a step's fault. A cancellation is no fault, and is thrown on. */
export function faultOf(error: unknown, step: string, host?: string): Fault {
  if (isCancellation(error)) throw error;
  const cause = error instanceof ActivityFailure ? error.cause : error;
  const message = cause instanceof TimeoutFailure ? 'no Temporal worker saw it through' : (cause as Error).message;
  const { type, details, nonRetryable } =
    cause instanceof ApplicationFailure ? cause : ({} as Partial<ApplicationFailure>);
  const [named] = (details ?? []) as { step?: string }[];
  return { step: named?.step ?? step, host, message, pinned: type === 'PinError', refused: !!nonRetryable };
}
