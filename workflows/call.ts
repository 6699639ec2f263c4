import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  isCancellation,
  scheduleActivity,
  TimeoutFailure,
  type ActivityOptions,
} from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import type { Failure } from '../schemas/protocol/run.js';

export type ActivityName = keyof Activities;
export type InputOf<Name extends ActivityName> = Parameters<Activities[Name]>[0];
export type ResultOf<Name extends ActivityName> = Awaited<ReturnType<Activities[Name]>>;

/** Outlasts a host's reboot: about three minutes of trying. */
const PATIENT: ActivityOptions = {
  // Each wait has its own limit, which the cluster file may set, and heartbeats tell of a lost worker.
  startToCloseTimeout: '7 days',
  heartbeatTimeout: '5s',
  retry: { initialInterval: '500ms', maximumInterval: '10s', maximumAttempts: 20 },
  // There is no need to wait for a cancelled attempt, since the rollback's fence shuts it out.
  cancellationType: ActivityCancellationType.TRY_CANCEL,
};

/** A host that is gone must not hold up the rollback of the others for long. */
const BRISK: ActivityOptions = {
  ...PATIENT,
  retry: { initialInterval: '500ms', maximumInterval: '4s', maximumAttempts: 7 },
};

const UNDOING: ActivityName[] = [
  'planHostUndo',
  'undoHost',
  'planObjectUndo',
  'undoObjects',
  'undoEtcdJoins',
  'uncordonNodes',
  'checkHealth',
  'releaseHost',
  'finishRun',
];

/** `summary` is what Temporal's timeline shows. */
export function call<Name extends ActivityName>(
  name: Name,
  summary: string,
  input: InputOf<Name>,
): Promise<ResultOf<Name>> {
  // Deriving an archive's key from its passphrase keeps the worker from its heartbeats for seconds.
  const slack =
    name === 'takeBackup' || (input as { from?: { archive?: string } }).from?.archive
      ? ({ heartbeatTimeout: '30s' } as const)
      : {};
  return scheduleActivity(name, [input], { ...(UNDOING.includes(name) ? BRISK : PATIENT), ...slack, summary });
}

export interface Fault extends Failure {
  /** Something differs from what the run pinned, so a person must look. */
  pinned: boolean;
  /** The host did not fail, but the run would not wait for it. */
  slow?: boolean;
}

/** An error as a step's fault. A cancellation is no fault, and is thrown on. */
export function faultOf(error: unknown, step: string, host?: string): Fault {
  if (isCancellation(error)) throw error;
  const cause = error instanceof ActivityFailure ? error.cause : error;
  const message = cause instanceof TimeoutFailure ? 'no worker saw it through' : (cause as Error).message;
  const { type, details } = cause instanceof ApplicationFailure ? cause : ({} as Partial<ApplicationFailure>);
  const [named] = (details ?? []) as { step?: string }[];
  return { step: named?.step ?? step, host, message, pinned: type === 'PinError' };
}

/** Ends a run. */
export class RunFailure extends Error {
  constructor(readonly failures: Failure[]) {
    super('The run failed.');
  }
}
