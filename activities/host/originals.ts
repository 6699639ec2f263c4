// Somebody's file that Slipway replaces is kept, by a hard link, until Slipway lets go of its path.
import { journal } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import type { Change } from '../remote/change.js';
import { read, script, STATE } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { originalOf, type Observation, type Question } from './observe.js';

const READ_REMOVALS = script('read-removals');

/**
 * The paths that a run removed without giving their originals back, as Slipway once did. An original is named by a
 * digest, so only the journals can say where it belongs.
 */
export async function findOrphans(context: Context, remote: Remote, seen: Observation): Promise<string[]> {
  const orphans = new Set(seen.originals.keys());
  for (const path of seen.inventory.paths) orphans.delete(originalOf(path));
  if (orphans.size === 0) return [];
  const output = await read(context, remote, READ_REMOVALS);
  return output
    .names(`${STATE}/journal/`)
    .flatMap((name) => parseStored(journal, name, output.text(name) ?? '').entries)
    .flatMap((entry) => (entry.kind === 'path' && entry.after.type === 'absent' ? [entry.path] : []))
    .filter((path) => orphans.delete(originalOf(path)));
}

export function questionsToGiveBack(seen: Observation, path: string): Question[] {
  const place = seen.originals.get(originalOf(path));
  return [`digest\t${path}`, ...(place ? [`digest\t${place}` as const] : [])];
}

/** Undefined if the path has no original, or if what is there now is somebody's and must stay. */
export function giveBack(seen: Observation, path: string): Change | undefined {
  const { paths, adopted } = seen.inventory;
  const [before, place] = [seen.path(path), seen.originals.get(originalOf(path))];
  const isOurs = paths.includes(path) && before.type !== 'directory';
  if (!place || !(isOurs ? adopted.includes(path) : before.type === 'absent')) return undefined;
  const after = seen.path(place);
  return {
    action: 'restore',
    subject: path,
    why: 'as it was before Slipway replaced it',
    fingerprint: JSON.stringify([before, after]),
    operations: [['give_back', path, originalOf(path)]],
    undo: [{ kind: 'path', path, before, after, givenBack: true }],
  };
}
