// Undo removes no data that the run's services, or anyone else, have written since.
import { listNames } from '../../policy/outcome.js';
import type { KubeObject } from '../../render/object.js';
import { holdsData, type Census } from './census.js';
import { objectChange, type ObjectChange } from './change.js';
import { isDeletion, isDestructive, isRemade } from './consequences.js';
import { copyAt, differAt, pathOf } from './fields.js';
import { idOf } from './objects.js';
import { disowned, isKept } from './ownership.js';
import { deletion, rewrite, type ObjectWrite } from './writes.js';

/** What is in one of these cannot be set free of it. */
const CONTAINERS = ['Namespace', 'CustomResourceDefinition'];

/** A change, and what it leaves for the sake of data. */
type Spared = [change: ObjectChange, left?: string];

/** A pod's own claim is scratch space, like its emptyDir. */
const isLastingClaim = (object: KubeObject): boolean =>
  object.kind === 'PersistentVolumeClaim' &&
  holdsData(object) &&
  !object.metadata.ownerReferences?.some(({ kind }) => kind === 'Pod');

const claimsUnder = (object: KubeObject, census: Census): KubeObject[] =>
  [...census.cascades([object]).values()].flat().filter(isLastingClaim);

/** Deletes an object and its dependents one by one, down to the claims, which are set free. */
function deletionSparingClaims(object: KubeObject, census: Census): ObjectWrite[] {
  if (isLastingClaim(object)) return [];
  if (claimsUnder(object, census).length === 0) return [deletion(object)];
  const dependents = census.dependentsOf(object, new Set());
  return [deletion(object, true), ...dependents.flatMap((each) => deletionSparingClaims(each, census))];
}

/** It is no longer Slipway's, so that the next apply does not prune it either. */
function keeping(live: KubeObject, why: string): Spared {
  const change = objectChange('keep', disowned(live), { why, writes: rewrite(live, disowned(live)), listing: null });
  return [change, `${idOf(live)} stays, since ${why}`];
}

function sparingDeletion(change: ObjectChange, dependents: KubeObject[], census: Census): Spared {
  const { object } = change;
  const { namespace } = object.metadata;
  if (holdsData(object)) return keeping(object, 'it may hold data');
  // Such as the password of a database whose volume stays.
  if (isKept(object) && census.objects.some((each) => isLastingClaim(each) && each.metadata.namespace === namespace))
    return keeping(object, 'its resource policy is keep, and its namespace has a volume');
  const claims = claimsUnder(object, census);
  if (CONTAINERS.includes(object.kind)) {
    const contents = new Set([...claims, ...dependents.filter((each) => !isRemade(each, object))].map(idOf));
    return contents.size > 0 ? keeping(object, `${listNames([...contents])} would go with it`) : [change];
  }
  if (claims.length === 0) return [change];
  const names = listNames(claims.map(idOf));
  const details = [...(change.details ?? []), `It leaves ${names}.`];
  return [
    { ...change, writes: deletionSparingClaims(object, census), details },
    `the volumes of ${idOf(object)} stay, since they may hold data: ${names}`,
  ];
}

/** Leaves the one field whose old value would cost data. */
function sparingRestore(change: ObjectChange, live: KubeObject, census: Census): Spared {
  const hasGrown = live.kind === 'PersistentVolumeClaim' && differAt(live, change.object, pathOf('spec.resources'));
  const { path = 'spec.resources', objects = [] } = isDestructive(change)
    ? census.destroyedBy(live, change.object)
    : {};
  if (!hasGrown && objects.length === 0) return [change];
  const object = structuredClone(change.object);
  copyAt(live, object, pathOf(path));
  const why = hasGrown ? 'a volume cannot shrink' : `going back would delete ${listNames(objects.map(idOf))}`;
  const left = `${path} of ${idOf(live)} stays, since ${why}`;
  return [{ ...change, object, writes: rewrite(live, object), details: [...(change.details ?? []), left] }, left];
}

export function sparingData(changes: ObjectChange[], census: Census): { changes: ObjectChange[]; left: string[] } {
  const cascades = census.cascades(changes.filter(isDeletion).map(({ object }) => object));
  const spared = changes.map((change): Spared => {
    if (isDeletion(change)) return sparingDeletion(change, cascades.get(change.object.metadata.uid) ?? [], census);
    return change.live && !change.quiet ? sparingRestore(change, change.live, census) : [change];
  });
  return { changes: spared.map(([change]) => change), left: spared.flatMap(([, left]) => left ?? []) };
}
