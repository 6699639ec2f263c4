// The changes that put objects back as a run found them.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { listNames } from '../../policy/outcome.js';
import { toYaml } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { writeFile } from '../remote/commit.js';
import {
  awaitingDeparture,
  changedFields,
  detailOf,
  objectChange,
  objectOf,
  removalOf,
  type Before,
  type ObjectChange,
} from './change.js';
import { requireNotDying, type Seen } from './compare.js';
import { compareNode } from './compare-node.js';
import { editsIn, restored, type Versions } from './edits.js';
import { describePath, differAt, haveSameOwners } from './fields.js';
import { find, idOf, isJob } from './objects.js';
import { listingOf } from './owned.js';
import { stepOf } from './ownership.js';
import { awaitedOf } from './sights.js';
import { contentOf, deletion, rewrite, setOwners, type ObjectWrite } from './writes.js';

/** The longest name of a file, less its ending. */
const MOST_NAME_BYTES = 240;

/** Where the copies of edited objects go. */
interface CopyDestination {
  host: string;
  directory: string;
}

/** What the change needs if someone has edited the object since: a gate, and a copy. */
function guarding(versions: Versions, gate: ObjectChange['gate'], copies: CopyDestination): Partial<ObjectChange> {
  const edits = editsIn(versions);
  if (edits.length === 0) return {};
  const { live } = versions;
  const [kind, name = ''] = idOf(live).split(/ (.*)/);
  const path = `${copies.directory}/${kind}/${encodeURI(name).slice(0, MOST_NAME_BYTES)}.yaml`;
  const listed = (names: string[]): string => listNames([...new Set(names)].filter(Boolean).sort());
  const editors = listed(edits.map(({ owner }) => owner.manager));
  return {
    gate,
    why: 'changed by someone since',
    diff: undefined,
    details: [
      `Changed${editors && ` with ${editors}`}: ${listed(edits.map((edit) => describePath(live, edit.path)))}.`,
      `A copy goes to ${path} on ${copies.host}.`,
    ],
    operations: [['directory', dirname(path), '700'], writeFile(path, toYaml(contentOf(live)))],
    fingerprint: JSON.stringify([live.metadata.uid, contentOf(live)]),
  };
}

function undoCreation(before: Before, seen: Seen, copies: CopyDestination): ObjectChange[] {
  const { started, quiet, after } = before;
  const object = objectOf(before);
  const live = find(seen.objects, object);
  const listed = seen.inventory.get(idOf(object));
  const listing = started ? { step: listed?.step ?? 'addons', ...object, started } : null;
  // One that is not Slipway's was made by someone else, before the run got to it or in its place.
  const isOurs = live && (quiet || live.kind === 'Node' || stepOf(live) !== undefined);
  if (!isOurs || live.metadata.deletionTimestamp)
    return [
      ...(isOurs ? [awaitingDeparture(live)] : []),
      ...(listed?.started === started ? [] : [objectChange('note', object, { listing, quiet: true })]),
    ];
  const guard = quiet || live.kind === 'Node' ? {} : guarding({ after, live }, 'deletion', copies);
  return [removalOf(live, { listing, quiet, ...guard })];
}

function creation(before: KubeObject): ObjectWrite[] {
  const object = contentOf(before);
  // Its owner may be gone too, and the garbage collector would then take it at once.
  delete object.metadata.ownerReferences;
  return [{ verb: 'create', object }, ...setOwners(before)];
}

function undoChange(found: Before & { object: KubeObject }, seen: Seen, copies: CopyDestination): ObjectChange[] {
  const { object: before, after, started, quiet, final } = found;
  const live = find(seen.objects, before);
  if (final && (!live || live.metadata.deletionTimestamp)) return [];
  requireNotDying(live);
  // A rollback runs no Job, so how one ends is not its doing.
  const awaited = isJob(before) ? undefined : awaitedOf(before);
  const common = { listing: listingOf(before, started) ?? null, awaited, quiet };
  if (!live) {
    // The run changed it, so its deletion was somebody's choice.
    const guard = after ? { gate: 'overwrite' as const, why: 'deleted by someone since' } : {};
    return [objectChange('create', before, { ...common, writes: creation(before), ...guard })];
  }
  const target = restored({ before, after, live });
  const [from, to] = [contentOf(live), contentOf(target)];
  const isSame = isDeepStrictEqual(from, to);
  if (isSame && (!target.metadata.managedFields || haveSameOwners(live, target))) return [];
  const isFrozen =
    live.immutable === true && ['data', 'binaryData', 'immutable'].some((name) => differAt(from, to, [`f:${name}`]));
  // What was never Slipway's may have anything in it.
  const isOurs = [before, live].every((each) => stepOf(each) !== undefined);
  return [
    objectChange('restore', target, {
      ...common,
      ...(isOurs ? detailOf(from, to) : { why: listNames(changedFields(from, to)) }),
      ...(isSame && { why: 'who owns its fields' }),
      live,
      writes: isFrozen ? [deletion(live), ...creation(target)] : rewrite(live, target),
      fingerprint: JSON.stringify([from, to]),
      ...(quiet ? {} : guarding({ before, after, live }, 'overwrite', copies)),
    }),
  ];
}

export function undoChanges(befores: Before[], seen: Seen, copies: CopyDestination): ObjectChange[] {
  return befores.flatMap((before) => {
    if (before.kind === 'object') return undoChange(before, seen, copies);
    if (before.kind === 'no-object') return undoCreation(before, seen, copies);
    const live = find(seen.objects, objectOf(before));
    return live ? compareNode(before, live) : [];
  });
}
