// What differs between two cluster files, and how much of that the record keeps for each run.
import type { ClusterRecord, Contents, Edit, Place, RunEntry } from '../schemas/stored/record.js';
import { fieldsOf, FOLLOWS, keyOf, type Fields } from './fields.js';

/** The record is read by every command, so it may not grow with the hosts times the runs. */
const MOST_EDITS = 100;
const RUNS_IN_FULL = 20;
const MOST_OLD_EDITS = 20;
const MOST_PARTS = 3000;

/** A thing that comes or goes whole, such as a host, is one edit. */
export function editsBetween(before: Fields, after: Fields): Edit[] {
  const inBoth = (key: string): boolean => before.has(key) && after.has(key);
  return [...new Map([...before, ...after])].flatMap(([key, { value, within, mayBeUnknown, ...place }]) => {
    const [from, to] = [before.get(key)?.value, after.get(key)?.value];
    if (from === to || (within && !inBoth(within)) || (mayBeUnknown && !inBoth(key))) return [];
    // That a new line is gone again says nothing: it may only have been edited.
    return from === undefined && place.part?.startsWith(FOLLOWS) ? [] : [{ ...place, from, to }];
  });
}

/** The net effect of some edits and then others. */
export function combined(first: Edit[], second: Edit[]): Edit[] {
  const all = new Map(first.map((edit) => [keyOf(edit), edit]));
  for (const edit of second) all.set(keyOf(edit), { ...edit, from: (all.get(keyOf(edit)) ?? edit).from });
  return [...all.values()].filter(({ from, to }) => from !== to);
}

/** For people: each field, or the objects and files behind it where those are known. */
export function namesOf(places: Place[]): string[] {
  const itemised = new Set(places.filter(({ item }) => item).map(({ field }) => field));
  const names = places.flatMap(({ field, item }) => (item ? `${field} (${item})` : itemised.has(field) ? [] : field));
  return [...new Set(names)];
}

/** Takes from each kind of edit in turn, so that a label on every host does not crowd out one flag. */
function sample(edits: Edit[], most: number): Edit[] {
  const counts = new Map<string, number>();
  const ranked = edits.map((edit) => {
    const kind = edit.field.replace(/^hosts\[[^\]]*\]/, 'hosts') + (edit.part === undefined ? '' : ' part');
    counts.set(kind, (counts.get(kind) ?? 0) + 1);
    return { edit, rank: counts.get(kind) ?? 0 };
  });
  const kept = new Set(
    ranked
      .sort((a, b) => a.rank - b.rank)
      .slice(0, most)
      .map(({ edit }) => edit),
  );
  return edits.filter((edit) => kept.has(edit));
}

/** The runs with no more edits than the record keeps. */
export function compacted(runs: RunEntry[]): RunEntry[] {
  return runs.map((run, index) => {
    const { edits = [], moreEdits = 0 } = run;
    const most = index < runs.length - RUNS_IN_FULL ? MOST_OLD_EDITS : MOST_EDITS;
    return edits.length > most
      ? { ...run, edits: sample(edits, most), moreEdits: moreEdits + edits.length - most }
      : run;
  });
}

/** The contents as the record keeps them: the largest objects and files have only their digest. */
export function abridged(contents: Contents): Contents {
  const copy = structuredClone(contents);
  const items = Object.values(copy).flatMap((content) => Object.values(content.items));
  const sized = items.map((item) => ({ item, size: Object.keys(item.parts ?? {}).length }));
  let total = 0;
  for (const { item, size } of sized.sort((a, b) => a.size - b.size))
    if ((total += size) > MOST_PARTS) delete item.parts;
  return copy;
}

/** The record's runs. Where one was recorded with no edits, they are found from the spec that it would roll back to. */
export function runsWithEdits({ runs, spec }: ClusterRecord): RunEntry[] {
  let after = spec;
  const newestFirst = runs.toReversed().map((run) => {
    const before = run.undo?.spec;
    if (!before) return run;
    const edits = run.edits ?? editsOf({ spec: before }, { spec: after });
    after = before;
    return { ...run, edits };
  });
  return newestFirst.reverse();
}

/** What a record says that its cluster is to be. */
export type Goal = Pick<ClusterRecord, 'spec' | 'contents'>;

export const editsOf = (before: Goal, after: Goal): Edit[] =>
  editsBetween(fieldsOf(before.spec, before.contents), fieldsOf(after.spec, after.contents));

type Replaced = NonNullable<NonNullable<RunEntry['undo']>['contents']>;

/** What it takes to get from the contents `after` back to those `before`. */
export function replacedContents(before: Contents = {}, after: Contents = {}): Replaced {
  const changed = Object.keys({ ...before, ...after }).filter(
    (field) => before[field]?.digest !== after[field]?.digest,
  );
  return Object.fromEntries(changed.map((field) => [field, before[field] ?? null]));
}

export function restoredContents(contents: Contents = {}, replaced: Replaced = {}): Contents {
  const entries = Object.entries({ ...contents, ...replaced });
  return Object.fromEntries(entries.flatMap(([field, content]) => (content ? [[field, content]] : [])));
}
