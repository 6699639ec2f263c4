// What the user `nobody` can do to the run `target` of an engine that a test has started.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';

export const NOBODY = {
  uid: Number(execFileSync('id', ['-u', 'nobody'])),
  gid: Number(execFileSync('id', ['-g', 'nobody'])),
};

/** The program is passed as a descriptor, since it may lie where `nobody` cannot look. */
export async function asNobody(program: string, ...args: string[]): Promise<{ ok: boolean; output: string }> {
  const file = openSync(program, 'r');
  const env = { HOME: '/nonexistent' };
  const child = spawn('/proc/self/fd/3', args, { ...NOBODY, cwd: '/', env, stdio: ['ignore', 'pipe', 'pipe', file] });
  closeSync(file);
  const [[code], ...output] = await Promise.all([once(child, 'exit'), text(child.stdout!), text(child.stderr!)]);
  return { ok: code === 0, output: output.join('') };
}

const TARGET = ['--workflow-id', 'target'];
/** Ending the run comes last. */
const COMMANDS = {
  list: ['list'],
  read: ['show', ...TARGET],
  start: ['start', '--workflow-id', 'intruder', '--type', 'maintain', '--task-queue', 'unserved'],
  signal: ['signal', ...TARGET, '--name', 'approve'],
  cancel: ['cancel', ...TARGET],
  terminate: ['terminate', ...TARGET],
};

/** The names of the `temporal` CLI's commands that succeed. */
export async function byCli(temporal: string, address: string, ...flags: string[]): Promise<string[]> {
  const done: string[] = [];
  for (const [name, args] of Object.entries(COMMANDS)) {
    const { ok, output } = await asNobody(temporal, 'workflow', ...args, '--address', address, ...flags);
    if (ok) done.push(name);
    // Otherwise a mistake in the test would pass for a refusal.
    else if (!/failed reaching server/.test(output)) throw new Error(`${name} at ${address}: ${output}`);
  }
  return done;
}

/** What succeeds at any of the ports of what a web page or a worker would send. */
export async function byRequests(ports: number[]): Promise<string[]> {
  const script = fileURLToPath(new URL('stranger-main.mjs', import.meta.url));
  const child = spawn(process.execPath, [script, ...ports.map(String)], { stdio: ['ignore', 'pipe', 'inherit'] });
  return JSON.parse(await text(child.stdout)) as string[];
}
