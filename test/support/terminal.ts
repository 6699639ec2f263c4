import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { quote } from 'shell-quote';
import { built } from '../../workers/paths.js';

export const ESCAPE = '\u001b';

/**
 * Runs `slipway ARGS` on a real pseudo-terminal, as a person would have it unless `env` says otherwise, and gives what
 * the terminal was sent. `tail` is shell text to put after the command, such as a redirection. `answer` gives what
 * is typed at the prompt.
 */
export async function onTerminal(args: string[], env: NodeJS.ProcessEnv, tail = '', answer?: () => Promise<string>) {
  const command = `${quote([process.execPath, built('cli/main.js'), ...args])} ${tail}`;
  const child = spawn('script', ['--quiet', '--return', '--command', command, '/dev/null'], {
    env: { ...env, SHELL: '/bin/sh' },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const closed = once(child, 'close');
  let screen = '';
  for await (const text of child.stdout.setEncoding('utf8')) {
    screen += text;
    if (!answer || !screen.includes('[y/N]')) continue;
    child.stdin.write(`${await answer()}\n`);
    answer = undefined;
  }
  const [code] = await closed;
  return { code: code as number, screen: screen.replaceAll('\r\n', '\n') };
}

/** The environment of a person's terminal, whatever the tests run under. */
export function attended(env: NodeJS.ProcessEnv, more: NodeJS.ProcessEnv = {}): NodeJS.ProcessEnv {
  return { ...env, TERM: 'xterm', CI: undefined, NO_COLOR: undefined, FORCE_COLOR: undefined, ...more };
}
