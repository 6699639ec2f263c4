import { basename } from 'node:path';
import { journal, type Inventory, type JournalEntry } from '../../schemas/host-state.js';
import { parseStored } from '../../schemas/stored.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import type { Change } from './change.js';
import { escaped, runOfToken, sequenceOfToken, sha256, type Operation } from './commit.js';
import { compareFile } from './compare-paths.js';
import { INVENTORY, type Observation } from './observe.js';
import { read, script, STATE } from './script.js';

/** More than the record offers to roll back, since a run that was abandoned leaves a journal too. */
const RUNS_KEPT = 10;
const READ_JOURNAL = script('read-journal');

/** One commit's journal. `base` is its path less `.json`. */
export interface Journal {
  base: string;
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

/** The changes, with the inventory's own: it grows before anything is made and shrinks after anything is removed. */
export function withInventory(
  seen: Observation,
  changes: Change[],
  dropped: Pick<Inventory, 'paths' | 'services'>,
): Change[] {
  const { paths, adopted, services, directories, sysctls } = seen.inventory;
  const entries = changes.flatMap((change) => change.undo);
  const made = entries
    .filter((entry) => entry.kind === 'path')
    .filter(({ after }) => ['file', 'link'].includes(after.type));
  const taken = made
    .filter(({ path, before }) => before.type !== 'absent' && !paths.includes(path))
    .map(({ path }) => path);
  const started = entries.flatMap((entry) => (entry.kind === 'service' ? [entry.name] : []));
  const without = (gone: string[], ...lists: string[][]): string[] =>
    [...new Set(lists.flat())].filter((item) => !gone.includes(item));
  const next: Inventory = {
    version: 1,
    paths: without(
      dropped.paths,
      paths,
      made.map(({ path }) => path),
    ),
    adopted: without(dropped.paths, adopted, taken),
    services: without(dropped.services, services, started),
    directories: without(
      [],
      directories,
      entries.flatMap((entry) =>
        entry.kind === 'path' && entry.before.type === 'absent' && entry.after.type === 'directory' ? [entry.path] : [],
      ),
    ),
    sysctls: {
      ...Object.fromEntries(entries.flatMap((entry) => (entry.kind === 'sysctl' ? [[entry.name, entry.before]] : []))),
      ...sysctls,
    },
  };
  const originals = taken.map((path): Operation => ['keep', path, `${STATE}/originals/${sha256(path)}`]);
  const update = compareFile(seen, { kind: 'file', path: INVENTORY, mode: 0o600, content: JSON.stringify(next) }).map(
    (change) => ({ ...change, operations: [...originals, ...change.operations, ['publish'] satisfies Operation] }),
  );
  return dropped.paths.length + dropped.services.length > 0 ? [...changes, ...update] : [...update, ...changes];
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
      entries: parseStored(journal, path, output.text(path) ?? '').entries,
    }));
}

export const isAboutObjects = ({ entries }: Journal): boolean => entries.some((entry) => entry.kind === 'object');
