// Ways to walk pillar data, and how two lots of it merge.
import type { FieldPath } from '../../schemas/issues.js';
import type { Entry, Mapping } from '../tree.js';

export function childrenOf(entry: Entry): [step: string | number, child: Entry][] {
  if (entry.kind === 'scalar') return [];
  return entry.kind === 'list' ? [...entry.items.entries()] : [...entry.entries];
}

/** Each scalar, empty list and empty mapping. */
export function* leavesOf(entry: Entry, path: FieldPath): Iterable<[FieldPath, Entry]> {
  const children = childrenOf(entry);
  if (children.length === 0) yield [path, entry];
  for (const [step, child] of children) yield* leavesOf(child, [...path, step]);
}

/** The same for the same value under the same key, on whichever minion. */
export function leafId([path, leaf]: [FieldPath, Entry]): string {
  return JSON.stringify([path, leaf.kind === 'scalar' ? leaf.text : leaf.kind]);
}

interface Merging {
  /** reclass appends to a list, unless its key starts with `~`. Salt replaces it. */
  reclass: boolean;
  onReplace(path: FieldPath, earlier: Entry, later: Entry): void;
}

export function merge(earlier: Mapping, later: Mapping, how: Merging, path: FieldPath = []): Mapping {
  const entries = new Map(earlier.entries);
  for (const [written, entry] of later.entries) {
    const replaces = how.reclass && written.startsWith('~');
    const key = replaces ? written.slice(1) : written;
    const before = entries.get(key);
    const at = [...path, key];
    if (entry.kind === 'mapping' && before?.kind === 'mapping' && !replaces) {
      entries.set(key, merge(before, entry, how, at));
    } else if (entry.kind === 'list' && before?.kind === 'list' && how.reclass && !replaces) {
      entries.set(key, { ...before, items: [...before.items, ...entry.items] });
    } else {
      const content = (each: Entry): string => [...leavesOf(each, [])].map(leafId).join();
      if (before && content(before) !== content(entry)) how.onReplace(at, before, entry);
      // Merging into nothing takes the ~ off the keys inside.
      entries.set(key, entry.kind === 'mapping' ? merge({ ...entry, entries: new Map() }, entry, how, at) : entry);
    }
  }
  return { ...earlier, entries };
}
