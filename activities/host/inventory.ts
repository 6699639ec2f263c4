import type { Inventory, JournalEntry } from '../../schemas/stored/host.js';
import type { Change } from '../remote/change.js';
import type { Operation } from '../remote/commit.js';
import { compareFile } from './compare-paths.js';
import { wasRunning } from './compare-services.js';
import { INVENTORY, originalOf, type Observation } from './observe.js';

type Dropped = Pick<Inventory, 'paths' | 'services'>;

function inventoryAfter(seen: Observation, entries: JournalEntry[], dropped: Dropped): Inventory {
  const { paths, adopted, services, directories, sysctls, modes, units } = seen.inventory;
  const written = entries.filter((entry) => entry.kind === 'path').filter(({ givenBack }) => !givenBack);
  // To remove somebody's file, as with the manifest of a pod that must not run, is to take its path too.
  const made = written.filter(({ path, after }) => after.type !== 'directory' && !paths.includes(path));
  // An original that was never given back is still the path's.
  const taken = made.filter(({ path, before }) => before.type !== 'absent' || seen.originals.has(originalOf(path)));
  const folders = written.filter(({ path, after }) => after.type === 'directory' && !directories.includes(path));
  const started = entries.filter((entry) => entry.kind === 'service').filter(({ name }) => !services.includes(name));
  const pathsOf = (some: { path: string }[]): string[] => some.map(({ path }) => path);
  const without = (gone: string[], ...lists: string[][]): string[] =>
    [...new Set(lists.flat())].filter((item) => !gone.includes(item));
  const names = started.map(({ name }) => name);
  const oldSysctls = entries.flatMap((entry) => (entry.kind === 'sysctl' ? [[entry.name, entry.before] as const] : []));
  const oldModes = folders.flatMap(({ path, before: { mode } }) => (mode === undefined ? [] : [[path, mode] as const]));
  const theirUnits = started.filter((entry) => wasRunning(entry) || entry.enabled);
  const oldUnits = theirUnits.map(
    (entry) => [entry.name, { active: wasRunning(entry), enabled: entry.enabled }] as const,
  );
  return {
    version: 1,
    paths: without(dropped.paths, paths, pathsOf(made)),
    adopted: without(dropped.paths, adopted, pathsOf(taken)),
    services: without(dropped.services, services, names),
    directories: without([], directories, pathsOf(folders.filter(({ before }) => before.type === 'absent'))),
    // What was seen first stands.
    sysctls: { ...Object.fromEntries(oldSysctls), ...sysctls },
    modes: { ...Object.fromEntries(oldModes), ...modes },
    units: { ...Object.fromEntries(oldUnits), ...units },
  };
}

/**
 * The changes, with the inventory's own: it grows before anything is made and shrinks after anything is removed.
 * An original is kept before the inventory lists it, and for as long as it does, so that a crash never loses one.
 */
export function withInventory(seen: Observation, changes: Change[], dropped: Dropped): Change[] {
  const entries = changes.flatMap((change) => change.undo);
  const next = inventoryAfter(seen, entries, dropped);
  const keeps = next.adopted
    .filter((path) => !seen.inventory.adopted.includes(path) && seen.path(path).type !== 'absent')
    .map((path): Operation => ['keep_original', path, originalOf(path)]);
  const update = compareFile(seen, { kind: 'file', path: INVENTORY, mode: 0o600, content: JSON.stringify(next) }).map(
    (change) => ({ ...change, operations: [...keeps, ...change.operations, ['publish'] satisfies Operation] }),
  );
  const drops = entries.flatMap((entry): Change[] =>
    entry.kind === 'path' && entry.givenBack
      ? [{ action: 'update', subject: INVENTORY, operations: [['drop_original', originalOf(entry.path)]], undo: [] }]
      : [],
  );
  const shrinks = dropped.paths.length + dropped.services.length > 0;
  return [...(shrinks ? [...changes, ...update] : [...update, ...changes]), ...drops];
}
