// A change to one object: how it is told, asked about and journalled.
import { isDeepStrictEqual } from 'node:util';
import { listNames } from '../../policy/outcome.js';
import { isMapping, toYaml } from '../../render/documents.js';
import { isSensitive, type KubeObject, type ObjectResource } from '../../render/object.js';
import type { Answers, ChangeSummary, Question } from '../../schemas/protocol/scope.js';
import type { JournalEntry } from '../../schemas/stored/host.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Listing } from '../../schemas/stored/objects.js';
import { approvalIdOf, headline, summarise, type Change } from '../remote/change.js';
import { entryChanges, unifiedDiff } from '../remote/diff.js';
import { idOf, nameOnly } from './objects.js';
import { DIGEST, ORIGIN } from './ownership.js';
import { deletion, type ObjectWrite } from './writes.js';

const MOST_QUESTION_LINES = 100;

export interface ObjectChange extends Change {
  /** As it is meant to be afterwards, or as it is if it is to go. */
  object: KubeObject;
  /** As it was found. */
  live?: KubeObject | undefined;
  /** In order. One is sent only if the one before was taken. */
  writes: ObjectWrite[];
  /** Its entry in the inventory afterwards, or null for none. */
  listing?: Listing | null | undefined;
  awaited?: KubeObject | undefined;
  /** What is to be gone afterwards, beside an object that it deletes. */
  departing?: KubeObject[] | undefined;
  /** Set where only the live object has changed: what is left to do if the server says that applying changes nothing. */
  unless?: ObjectChange[] | undefined;
  /** It is Slipway's own bookkeeping, which is neither shown nor asked about. */
  quiet?: boolean | undefined;
}

/** What the journal keeps of one object: the resource that puts it back, and what undo needs to know beside it. */
export type Before = ObjectResource & {
  /** What the run made of it, by which undo tells the run's changes from other people's. */
  after?: KubeObject | undefined;
  /** From its entry in the inventory. */
  started?: string | undefined;
  /** What went for good when it was deleted or changed. */
  lost?: string[] | undefined;
  /** Made again, it would not be what it was. */
  final?: boolean | undefined;
  quiet?: boolean | undefined;
};

export function asFound(object: KubeObject, live: KubeObject | undefined): ObjectResource {
  if (!live) return { kind: 'no-object', object: nameOnly(object) };
  const { status, ...rest } = live;
  return { kind: 'object', object: rest };
}

export const entryFor = (object: KubeObject, before: Before): JournalEntry => ({
  kind: 'object',
  id: idOf(object),
  before,
});

export function objectChange(action: Change['action'], object: KubeObject, rest: Partial<ObjectChange>): ObjectChange {
  return { action, subject: idOf(object), object, writes: [], operations: [], undo: [], ...rest };
}

export const removalOf = (live: KubeObject, rest: Partial<ObjectChange>): ObjectChange =>
  objectChange('remove', live, { live, writes: [deletion(live)], fingerprint: live.metadata.uid, ...rest });

/** For an object whose deletion began earlier, and has not ended. */
export const awaitingDeparture = (live: KubeObject): ObjectChange =>
  objectChange('wait for', live, { live, why: 'still being deleted', departing: [live] });

export function objectOf(resource: ObjectResource): KubeObject {
  return resource.kind === 'node'
    ? { apiVersion: 'v1', kind: 'Node', metadata: { name: resource.name } }
    : resource.object;
}

const nameOf = (item: unknown): unknown => (isMapping(item) ? item.name : undefined);

/** What `other` has for an item of a list: the item of the same name where names tell them apart, or in the same place. */
export function counterpart(list: unknown[], index: number, other: unknown[]): unknown {
  const isNamed = (items: unknown[]): boolean => new Set(items.map(nameOf).filter(Boolean)).size === items.length;
  return isNamed(list) && isNamed(other) ? other.find((item) => nameOf(item) === nameOf(list[index])) : other[index];
}

/** The fields that differ, without their values. */
export function changedFields(before: unknown, after: unknown, path = ''): string[] {
  if (isDeepStrictEqual(before, after) || /^\.metadata\.\w+\.slipway\//.test(path)) return [];
  if (Array.isArray(before) && Array.isArray(after)) {
    const inItems = after.flatMap((item, index) => {
      const old = counterpart(after, index, before);
      return old === undefined ? [`${path.slice(1)}[${index}]`] : changedFields(old, item, `${path}[${index}]`);
    });
    const isShorter = before.some((_, index) => counterpart(before, index, after) === undefined);
    return inItems.length === 0 || isShorter ? [path.slice(1)] : inItems;
  }
  const [old, now] = [before ?? {}, after ?? {}];
  if (!isMapping(old) || !isMapping(now)) return [path.slice(1)];
  return Object.keys({ ...old, ...now }).flatMap((key) => changedFields(old[key], now[key], `${path}.${key}`));
}

/** How `to` differs from `from`, with no value that may be secret. */
export function detailOf(from: KubeObject | undefined, to: KubeObject, live = from): Pick<Change, 'why' | 'diff'> {
  const entries = (secret?: KubeObject): Map<string, unknown> => new Map(Object.entries(secret?.data ?? {}));
  if (to.kind === 'Secret') return { why: entryChanges(entries(from), entries(to)) };
  // A definition's schema runs to thousands of lines.
  if (isSensitive(to) || (live && isSensitive(live)) || to.kind === 'CustomResourceDefinition') {
    return { why: from && listNames(changedFields(from, to)) };
  }
  const marks = new RegExp(`^ +(${DIGEST}|${ORIGIN}): .*\n`, 'gm');
  const shown = (each?: KubeObject): string => (each ? toYaml(each).replace(marks, '') : '');
  return { diff: unifiedDiff(shown(from), shown(to)) };
}

function questionAt(gate: Change['gate'], all: ObjectChange[], keys: KeyBundle): Question | undefined {
  const changes = all.filter((change) => change.gate === gate);
  if (changes.length === 0) return undefined;
  // A gate has room for only so much, so the worst comes first.
  const lines = changes
    .toSorted((a, b) => Number(!!b.irreversible) - Number(!!a.irreversible))
    .flatMap((change) => [headline(change), ...(change.details ?? []).map((line) => `  ${line}`)]);
  return {
    lines: lines.slice(0, MOST_QUESTION_LINES),
    ids: changes.map((change) => approvalIdOf(change, keys)),
    irreversible: changes.some(({ irreversible }) => irreversible),
  };
}

export const shownOf = (changes: ObjectChange[]): ObjectChange[] => changes.filter(({ quiet }) => !quiet);

export function summariseObjects(changes: ObjectChange[], keys: KeyBundle): ChangeSummary {
  const overwrite = questionAt('overwrite', changes, keys);
  const deletion = questionAt('deletion', changes, keys);
  const summary = summarise(shownOf(changes), keys);
  return overwrite || deletion ? { ...summary, questions: { overwrite, deletion } } : summary;
}

/** Sorts the changes by what the gates said. Undefined if one needs an answer and has none. */
export function byAnswers(
  changes: ObjectChange[],
  { approved, refused = [] }: Answers,
  keys: KeyBundle,
): { allowed: ObjectChange[]; spared: ObjectChange[] } | undefined {
  const [yes, no] = [new Set(approved), new Set(refused)];
  const isAllowed = (change: ObjectChange): boolean => !change.gate || yes.has(approvalIdOf(change, keys));
  const spared = changes.filter((change) => !isAllowed(change));
  if (!spared.every((change) => no.has(approvalIdOf(change, keys)))) return undefined;
  return { allowed: changes.filter(isAllowed), spared };
}
