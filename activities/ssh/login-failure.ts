import { SlipwayError } from '../../schemas/failure.js';
import type { Privilege } from './command.js';
import { finalError } from './errors.js';

const QUOTED_LINES = 3;

/** What sudo and sudo-rs say, and what to tell the operator. The first match counts. */
const SUDO_REFUSALS: [RegExp, (user: string) => string][] = [
  [
    /env: .?sudo.?: No such file|sudo: not found/,
    (user) => `${user} is not root, and sudo is not installed. Install sudo, or set ssh.user to root.`,
  ],
  [
    /must have a tty/,
    (user) => `sudo insists on a terminal (requiretty). Add "Defaults:${user} !requiretty" to sudoers.`,
  ],
  [
    /not in the sudoers|not allowed to (execute|run)|may not run sudo|afraid I can't do that/,
    (user) => `sudo does not let ${user} run commands as root. Add "${user} ALL=(ALL) ALL" to sudoers.`,
  ],
  [
    /a password is required|interactive authentication is required/,
    (user) => `sudo wants a password for ${user}. Set ssh.sudoPassword, or give ${user} NOPASSWD in sudoers.`,
  ],
  [/incorrect password|Sorry, try again|Authentication failed/, wrongPassword],
];

export interface Account {
  label: string;
  user: string;
  privilege: Privilege;
}

export function sudoPasswordRefused({ label, user }: Account): SlipwayError {
  return new SlipwayError(`${label}: ${wrongPassword(user)}`, { check: 'sudo' });
}

/** Why the login shell or sudo exited without starting our command, judging by what it printed. */
export function explainNoStart(
  { label, user }: Account,
  inSudo: boolean,
  status: number,
  output: string,
): SlipwayError {
  const said = `exit status ${status}${quoteEnd(output)}`;
  if (!inSudo) {
    const fix = `Check that ${user} has a working shell, an unexpired password and no forced command, and that the host has sh and coreutils.`;
    return finalError(label, `the login does not run commands (${said}). ${fix}`);
  }
  const problem =
    SUDO_REFUSALS.find(([pattern]) => pattern.test(output))?.[1](user) ??
    `sudo failed (${said}). Check that "sudo sh" works for ${user} on the host.`;
  return new SlipwayError(`${label}: ${problem}`, { check: 'sudo' });
}

export function quoteEnd(output: string): string {
  const lines = output.split(/[\r\n]+/).filter((line) => line.trim() !== '');
  return lines.length === 0 ? '' : `; it printed ${JSON.stringify(lines.slice(-QUOTED_LINES).join(' ').slice(-400))}`;
}

function wrongPassword(user: string): string {
  return `sudo refused the password for ${user}. Correct ssh.sudoPassword.`;
}
