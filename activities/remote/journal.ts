import { basename } from 'node:path';
import { journal, type JournalEntry } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import type { Change } from './change.js';
import { escaped, runOfToken, sequenceOfToken, type Operation } from './commit.js';
import { read, script, STATE } from './script.js';

/** More than the record offers to roll back, since a run that was abandoned leaves a journal too. */
export const RUNS_KEPT = 10;
const READ_JOURNAL = script('read-journal');

/** One commit's journal. `base` is its path less `.json`. */
export interface Journal {
  base: string;
  step: string;
  entries: JournalEntry[];
}

/** The operations that make the changes, after those that write down how to undo them. */
export function journalled(token: string, step: string, changes: Change[]): Operation[] {
  const base = `${STATE}/journal/${runOfToken(token)}/${token}`;
  const keeps: Operation[] = [];
  const entries = changes
    .flatMap((change) => change.undo)
    .map((entry, index) => {
      if (entry.kind !== 'path' || !['file', 'link'].includes(entry.before.type)) return entry;
      keeps.push(['keep', entry.path, `${base}-${index}`]);
      return { ...entry, kept: `${base}-${index}` };
    });
  const record: Operation = [
    'journal',
    `${base}.json`,
    escaped(JSON.stringify({ version: 1, step, entries })),
    RUNS_KEPT,
  ];
  return [...keeps, ...(entries.length > 0 ? [record] : []), ...changes.flatMap((change) => change.operations)];
}

/** The journals of a run's commits since sequence `after`, oldest first. */
export async function readJournals(context: Context, remote: Remote, run: number, after: number): Promise<Journal[]> {
  const output = await read(context, remote, READ_JOURNAL, { args: [String(run)] });
  return output
    .names(`${STATE}/journal/`)
    .sort()
    .filter((path) => sequenceOfToken(basename(path, '.json')) > after)
    .map((path) => ({
      base: path.slice(0, -'.json'.length),
      ...parseStored(journal, path, output.text(path) ?? ''),
    }));
}

export const isAboutObjects = ({ entries }: Journal): boolean => entries.some((entry) => entry.kind === 'object');

const idOf = (entry: JournalEntry): string =>
  `${entry.kind} ${'path' in entry ? entry.path : 'name' in entry ? entry.name : entry.id}`;

/** A retry journals again, having seen its own work. Only the first record says how things were. */
export function firstRecords(entries: JournalEntry[]): JournalEntry[] {
  const seen = new Set<string>();
  return entries.filter((entry) => !seen.has(idOf(entry)) && seen.add(idOf(entry)));
}
