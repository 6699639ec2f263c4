// The changes that put objects back as a run found them.
import { dirname } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { toYaml } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { listNames } from '../../schemas/outcome.js';
import { writeFile } from '../host/commit.js';
import { field, holdsData, type Census } from './census.js';
import { changedFields, detailOf, objectChange, objectOf, type Before, type ObjectChange } from './change.js';
import { compareNode } from './compare-node.js';
import { awaitedOf, requireNotDying, type Seen } from './compare.js';
import { isDestructive } from './consequences.js';
import { editsIn, restored, type Versions } from './edits.js';
import { copyAt, describePath, differAt, haveSameOwners } from './fields.js';
import { find, idOf } from './objects.js';
import { listingOf } from './owned.js';
import { disowned, isKept, stepOf } from './ownership.js';
import { contentOf, deletion, rewrite, setOwners, type ObjectWrite } from './writes.js';

/** The longest name of a file, less its ending. */
const MOST_NAME_BYTES = 240;

/** Where the copies of edited objects go. */
export interface Shelf {
  host: string;
  directory: string;
}

/** What the change needs if someone has edited the object since: a gate, and a copy. */
function guarding(versions: Versions, gate: ObjectChange['gate'], shelf: Shelf): Partial<ObjectChange> {
  const edits = editsIn(versions);
  if (edits.length === 0) return {};
  const { live } = versions;
  const [kind, name = ''] = idOf(live).split(/ (.*)/);
  const path = `${shelf.directory}/${kind}/${encodeURI(name).slice(0, MOST_NAME_BYTES)}.yaml`;
  const listed = (names: string[]): string => listNames([...new Set(names)].filter(Boolean).sort());
  const editors = listed(edits.map(({ owner }) => owner.manager));
  return {
    gate,
    why: 'changed by someone since',
    diff: undefined,
    details: [
      `Changed${editors && ` with ${editors}`}: ${listed(edits.map((edit) => describePath(live, edit.path)))}.`,
      `A copy goes to ${path} on ${shelf.host}.`,
    ],
    operations: [['directory', dirname(path), '700'], writeFile(path, toYaml(contentOf(live)))],
    fingerprint: JSON.stringify([live.metadata.uid, contentOf(live)]),
  };
}

function undoCreation(before: Before, live: KubeObject | undefined, seen: Seen, shelf: Shelf): ObjectChange[] {
  const { started, quiet, after } = before;
  const object = objectOf(before);
  const listed = seen.inventory.get(idOf(object));
  const listing = started ? { step: listed?.step ?? 'addons', ...object, started } : null;
  // One that is not Slipway's was made by someone else, before the run got to it or in its place.
  if (!live || live.metadata.deletionTimestamp || !(quiet || live.kind === 'Node' || stepOf(live) !== undefined))
    return listed?.started === started ? [] : [objectChange('note', object, { listing, quiet: true })];
  const guard = quiet || live.kind === 'Node' ? {} : guarding({ after, live }, 'deletion', shelf);
  return [
    objectChange('remove', live, {
      live,
      writes: [deletion(live)],
      listing,
      quiet,
      fingerprint: live.metadata.uid,
      ...guard,
    }),
  ];
}

function creation(before: KubeObject): ObjectWrite[] {
  const object = contentOf(before);
  // Its owner may be gone too, and the garbage collector would then take it at once.
  delete object.metadata.ownerReferences;
  return [{ verb: 'create', object }, ...setOwners(before)];
}

function undoChange(
  { object: before, after, started, quiet, final }: Before & { object: KubeObject },
  live: KubeObject | undefined,
  seen: Seen,
  shelf: Shelf,
): ObjectChange[] {
  if (final && (!live || live.metadata.deletionTimestamp)) return [];
  requireNotDying(live);
  const common = { listing: listingOf(before, started) ?? null, awaited: awaitedOf(before, seen), quiet };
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
      ...(quiet ? {} : guarding({ before, after, live }, 'overwrite', shelf)),
    }),
  ];
}

export function undoChanges(befores: Before[], seen: Seen, shelf: Shelf): ObjectChange[] {
  return befores.flatMap((before) => {
    const live = find(seen.objects, objectOf(before));
    if (before.kind === 'node') return live ? compareNode(before, live) : [];
    return before.kind === 'object' ? undoChange(before, live, seen, shelf) : undoCreation(before, live, seen, shelf);
  });
}

/** A pod's own claim is scratch space, like its emptyDir. */
const isLasting = (object: KubeObject): boolean =>
  holdsData(object) && !object.metadata.ownerReferences?.some(({ kind }) => kind === 'Pod');

/** Deletes an object and its dependents one by one, down to the claims, which are set free. */
function deletionSparingClaims(object: KubeObject, census: Census): ObjectWrite[] {
  if (isLasting(object)) return [];
  const below = [...census.cascades([object]).values()].flat();
  if (!below.some(isLasting)) return [deletion(object)];
  const dependents = census.dependentsOf(object, new Set());
  return [deletion(object, true), ...dependents.flatMap((each) => deletionSparingClaims(each, census))];
}

/** Undo removes no data that the run's services may have written. `left` says what stays for that reason. */
export function sparingData(changes: ObjectChange[], census: Census): { changes: ObjectChange[]; left: string[] } {
  const left: string[] = [];
  const claimsUnder = (object: KubeObject): KubeObject[] =>
    [...census.cascades([object]).values()]
      .flat()
      .filter((each) => each.kind === 'PersistentVolumeClaim' && isLasting(each));
  const keep = (live: KubeObject, why: string): ObjectChange => {
    left.push(`${idOf(live)} stays, since ${why}`);
    return objectChange('keep', disowned(live), { why, writes: rewrite(live, disowned(live)), listing: null });
  };
  const placesWithData = new Set(census.objects.filter(isLasting).map(({ metadata }) => metadata.namespace));

  const spared = changes.map((change): ObjectChange => {
    const { live, object } = change;
    if (!live || change.quiet) return change;
    if (change.action === 'remove') {
      const claims = claimsUnder(live);
      if (holdsData(live)) return keep(live, 'it may hold data');
      // Such as the password of a database whose volume stays.
      if (isKept(live) && live.metadata.namespace && placesWithData.has(live.metadata.namespace))
        return keep(live, 'its resource policy is keep, and its namespace has a volume');
      if (claims.length === 0) return change;
      const names = listNames(claims.map(idOf));
      if (['Namespace', 'CustomResourceDefinition'].includes(live.kind)) return keep(live, `${names} would go with it`);
      left.push(`${names} of ${idOf(live)} stays, since it may hold data`);
      return {
        ...change,
        writes: deletionSparingClaims(live, census),
        details: [...(change.details ?? []), `It leaves ${names}.`],
      };
    }
    const hasGrown = live.kind === 'PersistentVolumeClaim' && differAt(live, object, ['f:spec', 'f:resources']);
    const { path, objects } = isDestructive(change)
      ? census.destroyedBy(live, object)
      : { path: 'spec.resources', objects: [] };
    if (!hasGrown && objects.length === 0) return change;
    const target = structuredClone(object);
    copyAt(
      live,
      target,
      path.split('.').map((name) => `f:${name}`),
    );
    const why = hasGrown ? 'a volume cannot shrink' : `going back would delete ${listNames(objects.map(idOf))}`;
    left.push(`${path} of ${idOf(live)} stays${hasGrown ? '' : ` ${String(field(live, path))}`}, since ${why}`);
    return {
      ...change,
      object: target,
      writes: rewrite(live, target),
      details: [...(change.details ?? []), `${path} stays, since ${why}.`],
    };
  });
  return { changes: spared, left };
}
