import { SlipwayError } from '../../schemas/failure.js';

/** A failure that trying again will not cure. `label` names the host and the user. */
export function finalError(label: string, problem: string, cause?: unknown): SlipwayError {
  return new SlipwayError(`${label}: ${problem}`, { check: 'ssh', cause });
}

export function transientError(label: string, problem: string, cause?: unknown): SlipwayError {
  return new SlipwayError(`${label}: ${problem}`, { check: 'ssh', transient: true, cause });
}

/** sshd let us in, but no command started. A host that is only rebooting does not do that. */
export class StuckLogin extends SlipwayError {
  constructor(label: string, problem: string) {
    super(`${label}: ${problem}`, { check: 'ssh', transient: true });
  }
}

/** The host took the connection, and then too long. */
export class SlowHost extends SlipwayError {
  constructor(label: string, problem: string, cause?: unknown) {
    super(`${label}: ${problem} If the host is only slow, raise ssh.timeoutSeconds.`, {
      check: 'ssh',
      transient: true,
      cause,
    });
  }
}

/** ssh2 has no key or algorithm that the host takes. OpenSSH has more of both. */
export class NoWayIn extends SlipwayError {
  constructor(label: string, problem: string, cause?: unknown) {
    super(`${label}: ${problem}`, { check: 'ssh', cause });
  }
}

export function messageOf(error: unknown): string {
  return (error as Partial<Error> | undefined)?.message ?? String(error);
}

export function codeOf(error: unknown): string | undefined {
  return (error as NodeJS.ErrnoException | undefined)?.code;
}
