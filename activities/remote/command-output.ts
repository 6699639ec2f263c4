// What a `maintain` command printed. It is withheld like any foreign text, but on the host's own disk: a reboot follows.
import type { Machine } from '../../schemas/cluster/index.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { read, script, STATE } from './script.js';

const READ = script('read-command-output');

export interface CommandOutput {
  host: string;
  run: number;
  at: string;
  /** Unset if it was stopped. */
  status: number | undefined;
  text: string;
  /** How many bytes came before `text`. */
  skippedBytes: number;
}

/** The file's first line has the run, the time, the exit status and the whole output's size. The output's end follows. */
export function commandOutputIn(host: string, file: Buffer): CommandOutput | undefined {
  const [header, run, time, status, size] = /^(\d+) (\d+) (\d+|-) (\d+)\n/.exec(file.toString('latin1')) ?? [];
  if (!header) return undefined;
  const kept = file.subarray(header.length);
  // A line that was cut may begin with the half of a secret, which the redactor would not know.
  const text = kept.length < Number(size) ? kept.subarray(kept.indexOf('\n') + 1 || kept.length) : kept;
  return {
    host,
    run: Number(run),
    at: new Date(Number(time) * 1000).toISOString(),
    status: status === '-' ? undefined : Number(status),
    text: text.toString().trimEnd(),
    skippedBytes: Math.max(0, Number(size) - text.length),
  };
}

export async function readCommandOutput(
  context: Context,
  settings: Settings,
  host: Machine,
): Promise<CommandOutput | undefined> {
  const output = await read(context, await context.tools.connect(settings, host), READ, { args: [settings.name] });
  const file = output.bytes(`${STATE}/command-output`);
  return file && commandOutputIn(host.name, file);
}

export function describeCommand({ status, text, skippedBytes }: CommandOutput): string {
  const printed = skippedBytes > 0 ? `; the first ${skippedBytes} bytes of its output are left out` : '';
  const ending = status === undefined ? 'was stopped' : `exited ${status}`;
  return `the command ${ending}${printed || (text ? '' : ', and printed nothing')}`;
}
