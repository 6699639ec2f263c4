// Foreign text stays out of Temporal. It is kept in the memory of a host, and `slipway logs` reads it over SSH.
import pLimit from 'p-limit';
import type { Machine } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import { withheldEntry, type WithheldEntry } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { abortable } from '../ssh/abortable.js';
import { read, runScript, script } from './script.js';

const KEEP = script('keep-withheld');
const READ = script('read-withheld');
const FORGET = script('forget-withheld');
const MOST_ENTRIES = 100;
const MOST_CHARACTERS = 32_768;
const MOST_LINE_CHARACTERS = 4096;
/** A failure is not held up for long by a host that is away. */
const KEEP_MS = 10_000;

/** The text's beginning and, since a log ends with its cause, more of its end. */
export function clipped(whole: string): string {
  const clip = (text: string, most: number): string =>
    text.length > most ? `${text.slice(0, most / 4)} […] ${text.slice((-most * 3) / 4)}` : text;
  const lines = whole.split('\n').map((line) => clip(line, MOST_LINE_CHARACTERS));
  return clip(lines.join('\n'), MOST_CHARACTERS);
}

/** Gives the first of the hosts that took the entry. It replaces an earlier one of the same name. */
export async function keepWithheld(
  context: Context,
  settings: Settings,
  hosts: Machine[],
  name: string,
  entry: WithheldEntry,
): Promise<Machine | undefined> {
  for (const host of hosts) {
    const signal = AbortSignal.timeout(KEEP_MS);
    try {
      const remote = await abortable(context.tools.connect(settings, host), signal);
      const args = [entry.cluster, name, String(MOST_ENTRIES)];
      const { code } = await runScript(context, remote, KEEP, { args, stdin: `${JSON.stringify(entry)}\n`, signal });
      if (code === 0) return host;
    } catch {
      // The failure to report is the one whose text this is.
    }
  }
  return undefined;
}

/** What these hosts keep, oldest first, and why any of them could not be asked. */
export async function readWithheld(
  context: Context,
  settings: Settings,
  hosts: Machine[],
): Promise<{ entries: WithheldEntry[]; unread: string[] }> {
  const unread: string[] = [];
  const readFrom = async (host: Machine): Promise<WithheldEntry[]> => {
    try {
      const output = await read(context, await context.tools.connect(settings, host), READ);
      return output.names('/').map((path) => parseStored(withheldEntry, path, output.text(path) ?? ''));
    } catch (error) {
      if (!(error instanceof SlipwayError)) throw error;
      unread.push(`${host.name} was not read: ${error.message}`);
      return [];
    }
  };
  const entries = (await Promise.all(hosts.map(readFrom))).flat().filter(({ cluster }) => cluster === settings.name);
  return { entries: entries.sort((a, b) => a.at.localeCompare(b.at)), unread };
}

/** Clears those of the hosts that belong to no cluster. */
export async function forgetWithheld(context: Context, settings: Settings, hosts: Machine[]): Promise<void> {
  await pLimit(settings.run.concurrency).map(hosts, async (host) =>
    read(context, await context.tools.connect(settings, host), FORGET),
  );
}
