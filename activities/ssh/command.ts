import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { quote } from 'shell-quote';
import type { RunOptions } from './remote.js';

const ENVIRONMENT = ['PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', 'LC_ALL=C'];
const FRAME = oneLine(readFileSync(new URL('./frame.sh', import.meta.url), 'utf8'));
const LOGIN = oneLine(readFileSync(new URL('./login.sh', import.meta.url), 'utf8'));
const LOAD = oneLine(readFileSync(new URL('./load.sh', import.meta.url), 'utf8'));
/** The host's own limit is for when the link is gone; while it is up, ours should come first. */
const HOST_TIMEOUT_MARGIN_S = 2;

/** How the login becomes root: it is root, it uses sudo, or the host is to find out which. */
export type Privilege = { as: 'root' } | { as: 'sudo' | 'either'; password: string | undefined };

export interface Command {
  /** For the login shell. It holds nothing of the caller's, so that no shell's quoting rules matter. */
  line: string;
  /** The script and its arguments, to be sent ahead of its stdin. */
  payload: Buffer;
  /** What frame.sh puts around the output. */
  mark: string;
  /** What sudo prints when it wants the password. */
  prompt: string;
}

export function buildCommand(script: string, privilege: Privilege, { args = [], timeoutMs }: RunOptions): Command {
  // The closing # keeps $(…) from trimming newlines, which would fail the check on the length.
  const payload = Buffer.from(`set -- ${quote(args)}; ${script}\n#`);
  if (payload.includes(0)) throw new TypeError('A script and its arguments cannot contain NUL; use stdin.');
  const mark = randomBytes(12).toString('hex');
  const seconds = timeoutMs === undefined ? 0 : Math.ceil(timeoutMs / 1000) + HOST_TIMEOUT_MARGIN_S;
  const raising = privilege.as === 'root' ? [] : sudo(privilege.password !== undefined, mark);
  const words = [
    ...(privilege.as === 'root' ? [] : ['/usr/bin/env', ...ENVIRONMENT]),
    ...(privilege.as === 'either' ? ['/bin/sh', '-c', LOGIN, 'slipway', mark, String(raising.length)] : []),
    ...raising,
    ...['/usr/bin/env', '-i', 'HOME=/root', ...ENVIRONMENT],
    // Even with no limit, timeout gives the script a process group that stop.sh can end.
    ...['timeout', '-k', '1', String(seconds)],
    ...['/bin/sh', '-c', FRAME, 'slipway', mark],
    ...['/bin/sh', '-c', LOAD, 'slipway', String(payload.length)],
  ];
  return { line: `exec ${words.map(quoteForAnyShell).join(' ')}`, payload, mark, prompt: `${mark}%password` };
}

function sudo(hasPassword: boolean, mark: string): string[] {
  // sudo prints %% as %, so a login shell that echoes this line is not mistaken for the prompt.
  const asking = hasPassword ? ['-S', '-p', `${mark}%%password`] : ['-n'];
  return ['sudo', ...asking, '-u', 'root', '--'];
}

/** Single quotes mean the same in sh, zsh, fish and tcsh, as long as these four characters stay out of them. */
function quoteForAnyShell(word: string): string {
  if (/['\\!\n]/.test(word)) throw new TypeError(`Not safe in every login shell: ${word}`);
  return /^[\w/:=-]+$/.test(word) ? word : `'${word}'`;
}

function oneLine(script: string): string {
  return script
    .split(/\r?\n/)
    .filter((line) => line !== '' && !line.startsWith('#'))
    .join('; ');
}
