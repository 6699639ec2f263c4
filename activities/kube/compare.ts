// The changes that make a step's objects as they should be.
import { isDeepStrictEqual } from 'node:util';
import { listNames } from '../../policy/outcome.js';
import { isMapping } from '../../render/documents.js';
import type { KubeObject, ManagedFields, ObjectResource } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { JournalEntry } from '../../schemas/stored/host.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { keyedDigest } from '../secrets/resolve.js';
import { applying } from './applying.js';
import {
  asFound,
  awaitingDeparture,
  changedFields,
  counterpart,
  detailOf,
  entryFor,
  objectChange,
  objectOf,
  removalOf,
  type ObjectChange,
} from './change.js';
import { compareNode } from './compare-node.js';
import { ancestorsOf, copyAt, differAt, ownedFieldsOf, keyOf, removeAt, valueAt, type OwnedField } from './fields.js';
import {
  conditionOf,
  find,
  idOf,
  isJob,
  isReady,
  isRolledOut,
  isWorkload,
  nodesIn,
  whyHeld,
  type Live,
} from './objects.js';
import { keeperOf, keeperWith, originalOf } from './originals.js';
import { listingOf, type OwnedObjects } from './owned.js';
import {
  DIGEST,
  disowned,
  givenBack,
  isKept,
  isSlipway,
  KEEP_POLICY,
  MARK_NAMES,
  ORIGIN,
  originOf,
  OWNER_LABEL,
  stepOf,
} from './ownership.js';
import { awaitedOf } from './sights.js';
import { contentOf, rewrite } from './writes.js';

export type Seen = Pick<OwnedObjects, 'objects' | 'inventory'>;

/** The part of a live value that the desired one speaks of. The server adds defaults, and leaves out what is empty. */
function narrowed(live: unknown, desired: unknown): unknown {
  if (Array.isArray(live) && Array.isArray(desired))
    return live.map((item, index) => narrowed(item, counterpart(live, index, desired)));
  if (isMapping(live) && isMapping(desired)) {
    return Object.fromEntries(Object.entries(desired).map(([key, value]) => [key, narrowed(live[key], value)]));
  }
  const isEmpty = !desired || (typeof desired === 'object' && Object.keys(desired).length === 0);
  return live === undefined && isEmpty ? desired : live;
}

/** An apply leaves the items that others have added to a keyed list, such as a variable, so no plan shows them. */
function withoutTheirItems(live: KubeObject, object: KubeObject): KubeObject {
  const items = ownedFieldsOf(live).filter(({ path }) => /^[kv]:/.test(path.at(-1) ?? '') && path[0] !== 'f:status');
  const theirs = items.filter(({ owner, path }) => !isSlipway(owner) && valueAt(object, path) === undefined);
  const rest = theirs.length > 0 ? structuredClone(live) : live;
  for (const { path } of theirs) removeAt(rest, path, object);
  return rest;
}

/** An update also owns the server's defaults, which no plan should show as dropped. */
const isApply = ({ operation }: ManagedFields): boolean => operation === 'Apply';

/** The desired object, with what `source` has in the fields that Slipway set before and no longer wants. */
function withDropped(
  object: KubeObject,
  live: KubeObject,
  source: KubeObject | undefined,
  counts = isApply,
): KubeObject {
  const owned = ownedFieldsOf(live);
  const held = new Set([
    ...ancestorsOf(owned),
    ...owned.filter(({ owner }) => !isSlipway(owner)).map(({ path }) => keyOf(path)),
  ]);
  const wider = structuredClone(object);
  for (const { owner, path } of owned) {
    const isDropped = counts(owner) && !held.has(keyOf(path)) && valueAt(object, path) === undefined;
    if (isDropped && valueAt(source, path) !== undefined) copyAt(source, wider, path);
  }
  return wider;
}

/** A namespace that is wanted for its name alone may be anyone's. */
function isBareNamespace({ kind, metadata: { labels, annotations } }: KubeObject): boolean {
  return kind === 'Namespace' && Object.keys({ ...labels, ...annotations }).every((key) => MARK_NAMES.includes(key));
}

/** Why no rollback would take back the making or changing of this object. */
function whyFinal(object: KubeObject, live: KubeObject | undefined): string | undefined {
  const claims = valueAt(object, ['f:spec', 'f:volumeClaimTemplates']) as unknown[] | undefined;
  if (!live && isJob(object)) return 'A rollback does not undo what it does.';
  if (!live && (object.kind === 'PersistentVolumeClaim' || claims?.length))
    return 'A rollback keeps a volume once it is bound.';
  const grows = live?.kind === 'PersistentVolumeClaim' && differAt(live, object, ['f:spec', 'f:resources']);
  return grows ? 'A volume that has grown cannot shrink.' : undefined;
}

export function requireNotDying(live: KubeObject | undefined): void {
  if (!live?.metadata.deletionTimestamp) return;
  throw new SlipwayError(`${idOf(live)} is still being deleted. Try again when it is gone.`, { transient: true });
}

/** Why an object that is as the file says must be waited for all the same. */
export function whyUnsettled(live: KubeObject, objects: Live): string | undefined {
  const has = (type: string): boolean => conditionOf(live, type)?.status === 'True';
  if (isJob(live)) return has('Complete') || has('Suspended') ? undefined : has('Failed') ? 'failed' : 'not complete';
  if (live.apiVersion === 'v1' && live.kind === 'Pod')
    return has('Ready') || valueAt(live, ['f:status', 'f:phase']) === 'Succeeded' ? undefined : 'not ready';
  // A DaemonSet's pod on a node that is down would never start.
  const canRollOut =
    isWorkload(live) && !whyHeld(live) && (live.kind !== 'DaemonSet' || nodesIn(objects).every(isReady));
  return canRollOut && !isRolledOut(live) ? 'not rolled out' : undefined;
}

const keeperEntry = (live: KubeObject, { objects }: Seen): JournalEntry =>
  entryFor(keeperOf(live), { ...asFound(keeperOf(live), find(objects, keeperOf(live))), quiet: true });

function journalOf(object: KubeObject, seen: Seen, live?: KubeObject, after?: KubeObject): JournalEntry {
  return entryFor(object, { ...asFound(object, live), after, started: seen.inventory.get(idOf(object))?.started });
}

function marked(wanted: KubeObject, step: string, live: KubeObject | undefined, keys: KeyBundle): KubeObject {
  const { labels, annotations, namespace } = wanted.metadata;
  const origin = !live ? 'created' : stepOf(live) === undefined ? 'taken-over' : originOf(live);
  const metadata = {
    ...wanted.metadata,
    namespace: live ? live.metadata.namespace : namespace,
    labels: { ...labels, [OWNER_LABEL]: step },
    annotations: { ...annotations, [DIGEST]: keyedDigest(keys, JSON.stringify(wanted)), [ORIGIN]: origin },
  };
  return JSON.parse(JSON.stringify({ ...wanted, metadata })) as KubeObject;
}

/** What the object would be without Slipway as of now, so that what others have set since the takeover counts too. */
function presentOriginal(live: KubeObject, seen: Seen): KubeObject | undefined {
  if (stepOf(live) === undefined) return disowned(live);
  const original = originOf(live) === 'taken-over' ? originalOf(seen.objects, live) : undefined;
  return original && givenBack(live, original);
}

function compareObject(object: KubeObject, live: KubeObject | undefined, seen: Seen): ObjectChange[] {
  const digest = object.metadata.annotations?.[DIGEST];
  const started =
    isJob(object) && valueAt(object, ['f:spec', 'f:ttlSecondsAfterFinished']) !== undefined ? digest : undefined;
  const isNoted = seen.inventory.get(idOf(object))?.started === started;
  if (started && isNoted && (!live || live.metadata.deletionTimestamp)) return [];
  requireNotDying(live);
  if (live && isBareNamespace(object)) return [];

  const listing = listingOf(object, started);
  const awaited = awaitedOf(object);
  const rest: ObjectChange[] = [];
  const unsettled = live && whyUnsettled(live, seen.objects);
  if (unsettled) rest.push(objectChange('wait for', object, { why: unsettled, awaited }));
  if (live && !isNoted) rest.push(objectChange('note', object, { why: 'it has been started', listing }));
  const isTheirs = !!live && stepOf(live) === undefined;
  const ours = live && withoutTheirItems(live, object);
  if (!isTheirs && isDeepStrictEqual(ours && narrowed(ours, object), object)) return rest;

  const original = live && presentOriginal(live, seen);
  const actual = live && (narrowed(ours, withDropped(object, live, live)) as KubeObject);
  // A field that leaves the file gets its first owner back, and undo must not take that for that owner's edit.
  const after = live ? withDropped(object, live, original, isSlipway) : object;
  const final = whyFinal(object, live);
  const change = objectChange(live ? 'update' : 'create', object, {
    ...detailOf(actual, live ? withDropped(object, live, original) : object, live),
    live,
    writes: [
      ...(original ? [{ verb: 'apply' as const, object: keeperWith(original) }] : []),
      ...applying(object, live, original),
    ],
    undo: [...(original ? [keeperEntry(original, seen)] : []), journalOf(object, seen, live, after)],
    listing,
    awaited,
    irreversible: final !== undefined,
    details: final ? [final] : undefined,
    unless: !isTheirs && digest === live?.metadata.annotations?.[DIGEST] ? rest : undefined,
    fingerprint: JSON.stringify([actual, object]),
  });
  if (!isTheirs) return [change];
  const managers = new Set(
    live.metadata.managedFields?.filter((each) => !each.subresource).map(({ manager }) => manager),
  );
  const fields = changedFields(actual, object);
  const details = [
    `Slipway did not make it.${managers.size > 0 ? ` Its fields were set by ${listNames([...managers].sort())}.` : ''}`,
    'Its other fields stay, and it is given back when it leaves the file.',
    ...(change.details ?? []),
  ];
  const why = fields.length > 0 ? `sets ${listNames(fields)}` : undefined;
  return [{ ...change, action: 'take over', gate: 'overwrite', why, diff: undefined, details }];
}

function undoOfLettingGo(live: KubeObject, after: KubeObject | undefined, seen: Seen): JournalEntry[] {
  return [...(originOf(live) === 'taken-over' ? [keeperEntry(live, seen)] : []), journalOf(live, seen, live, after)];
}

function removal(live: KubeObject | undefined, seen: Seen): ObjectChange[] {
  if (!live) return [];
  if (live.metadata.deletionTimestamp) return [awaitingDeparture(live)];
  const origin = originOf(live);
  const isUnknown = origin === undefined && stepOf(live) !== undefined;
  const why = origin === 'created' ? undefined : isUnknown ? 'it is not known who made it' : 'Slipway did not make it';
  return [removalOf(live, { why, gate: 'deletion', undo: undoOfLettingGo(live, undefined, seen), listing: null })];
}

/** What becomes of one of Slipway's objects that has left the file. */
function lettingGo(live: KubeObject, seen: Seen): ObjectChange[] {
  const isTakenOver = originOf(live) === 'taken-over';
  if (live.metadata.deletionTimestamp) return [awaitingDeparture(live)];
  // Where the policy is its first owner's, it says nothing of what Slipway added.
  const isOurs = ({ owner, path }: OwnedField): boolean => isSlipway(owner) && path.at(-1) === `f:${KEEP_POLICY}`;
  const stays = isKept(live) && (!isTakenOver || ownedFieldsOf(live).some(isOurs));
  if (!isTakenOver && !stays) return removal(live, seen);
  const original = stays ? undefined : presentOriginal(live, seen);
  const target = disowned(original ?? live);
  const fields = listNames(changedFields(contentOf(live), contentOf(target)));
  const keptFor = stays ? 'its resource policy is keep' : 'it was taken over, and its original is gone';
  return [
    objectChange(original ? 'give back' : 'keep', target, {
      live,
      why: original ? fields && `puts back ${fields}` : keptFor,
      writes: rewrite(live, target),
      undo: undoOfLettingGo(live, contentOf(target), seen),
      listing: null,
      fingerprint: JSON.stringify(contentOf(target)),
    }),
  ];
}

/**
 * A step's changes: its resources, marked as its own, and the letting go of what it had and no longer wants. What is
 * wanted `elsewhere` is left for the step that wants it.
 */
export function compareStep(
  step: string,
  resources: ObjectResource[],
  seen: Seen,
  keys: KeyBundle,
  elsewhere: ObjectResource[] = [],
): ObjectChange[] {
  const changes = resources.flatMap((resource) => {
    const live = find(seen.objects, objectOf(resource));
    if (resource.kind === 'node') return compareNode(resource, live);
    if (resource.kind === 'no-object') return removal(live, seen);
    return compareObject(marked(resource.object, step, live, keys), live, seen);
  });
  const wanted = new Set(
    [...resources, ...elsewhere]
      .filter((resource) => resource.kind !== 'object' || !isBareNamespace(resource.object))
      .map(objectOf)
      .map((object) => idOf(find(seen.objects, object) ?? object)),
  );
  const unwanted = [...seen.inventory].filter(([id, listing]) => listing.step === step && !wanted.has(id));
  return [
    ...changes,
    ...unwanted.flatMap(([id, listing]) => {
      const live = seen.objects.get(id);
      if (live && stepOf(live) !== undefined) return lettingGo(live, seen);
      const undo = live ? [] : [journalOf(listing, seen)];
      return [objectChange('note', listing, { why: 'it has left the file', listing: null, undo })];
    }),
  ];
}
