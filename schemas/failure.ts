import type { CheckName } from './steps.js';

/**
 * A failure that Slipway understands, worded for the operator: the cause, then the fix.
 * It is final unless `transient` says that trying again may cure it.
 */
export class SlipwayError extends Error {
  override readonly name: string = 'SlipwayError';
  readonly transient: boolean;
  /** The preflight check that this failure belongs to. */
  readonly check: CheckName | undefined;
  /** Which step failed, where one piece of work does several. */
  step?: string | undefined;
  /** The changes that were being made, for the run's report. */
  attempted?: string[] | undefined;
  /**
   * What a pod, Helm or the API server said. It may quote any part of a secret, so it is never in the message.
   * An error that has none of its own takes that of its cause.
   */
  readonly withheld: string | undefined;

  constructor(
    message: string,
    options: { transient?: boolean; check?: CheckName; cause?: unknown; withheld?: string | undefined } = {},
  ) {
    super(message, { cause: options.cause });
    this.transient = options.transient ?? false;
    this.check = options.check;
    const inherited = options.cause instanceof SlipwayError ? options.cause.withheld : undefined;
    this.withheld = options.withheld ?? inherited;
  }
}

/** The user's file or arguments are wrong; the command exits 2. */
export class InputError extends SlipwayError {
  override readonly name: string = 'InputError';
}

/** Something differs from what the run pinned at its start. The run pauses, since a person must decide. */
export class PinError extends SlipwayError {
  override readonly name: string = 'PinError';
}

/** Has a failure of the work say which changes it was making. */
export function attempting<T>(changes: () => string[], work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof SlipwayError ? Object.assign(error, { attempted: changes() }) : error;
  });
}
