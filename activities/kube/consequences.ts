// What else goes when an object is deleted or changed, and whether a rollback could bring all of it back.
import { listNames } from '../../policy/outcome.js';
import { LOST } from '../../policy/wording.js';
import { isMapping, merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import type { JournalEntry } from '../../schemas/stored/host.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { field, holdsData, mayDestroy, takeCensus, type Census } from './census.js';
import type { Before, ObjectChange } from './change.js';
import { valueAt } from './fields.js';
import { idOf, isJob } from './objects.js';
import { givenBack } from './ownership.js';

/** A controller makes these again for an owner that comes back. */
const REMADE = ['ReplicaSet', 'Pod', 'ControllerRevision', 'EndpointSlice', 'Job'];
/** Kubernetes' own finalizers only hold an object back, or take what the census finds. */
const KNOWN_FINALIZER = /^(kubernetes|orphan|foregroundDeletion)$|(^|\.)(kubernetes|k8s)\.io(\/|$)/;

export function isRemade({ kind, metadata: { name, ownerReferences = [] } }: KubeObject, cause: KubeObject): boolean {
  if (cause.kind === 'Node' || kind === 'Lease') return true;
  if (kind === 'Endpoints') return cause.kind !== 'Service' || field(cause, 'spec.selector') !== undefined;
  if (`${kind} ${name}` === 'ServiceAccount default' || `${kind} ${name}` === 'ConfigMap kube-root-ca.crt') return true;
  return REMADE.includes(kind) && ownerReferences.some(({ controller }) => controller);
}

const describe = (object: KubeObject): string => {
  if (!holdsData(object)) return idOf(object);
  const isRetained = field(object, 'spec.persistentVolumeReclaimPolicy') === 'Retain';
  return object.kind === 'PersistentVolume' && !isRetained ? `${idOf(object)} with its data` : idOf(object);
};

/** Why the object itself would not be what it was, if it were made again. */
function whyFinal(object: KubeObject): string | undefined {
  if (holdsData(object)) return 'It is bound, and a rollback cannot bind it again.';
  return isJob(object) ? 'A rollback does not run it again.' : undefined;
}

/** What the object has beside its fields, which it would not have again. */
function stateOf(object: KubeObject): string[] {
  const volumes = field(object, 'spec.template.spec.volumes') ?? field(object, 'spec.volumes');
  const hasScratch = Array.isArray(volumes) && volumes.some((volume) => isMapping(volume) && 'emptyDir' in volume);
  const isBalanced = object.kind === 'Service' && field(object, 'status.loadBalancer.ingress') !== undefined;
  return [
    ...(hasScratch ? ['What is in its emptyDir volumes is lost.'] : []),
    ...(isBalanced ? ['Its load balancer and its address are given up.'] : []),
  ];
}

function doubtsAbout(object: KubeObject, census: Census): string[] {
  const finalizers = (object.metadata.finalizers ?? []).filter((name) => !KNOWN_FINALIZER.test(name));
  return [
    ...(finalizers.length > 0 ? [`Its controller may delete more, for the finalizer ${listNames(finalizers)}.`] : []),
    ...(census.unlisted.length > 0
      ? [`It is not known what goes with it of ${listNames(census.unlisted)}, which cannot be listed.`]
      : []),
  ];
}

function losing(change: ObjectChange, lost: KubeObject[], more: Pick<Before, 'final'> = {}): ObjectChange {
  const names = lost.map(describe).sort();
  const noted = (entry: JournalEntry): JournalEntry =>
    entry.kind === 'object' && entry.id === change.subject
      ? { ...entry, before: { ...(entry.before as Before), ...more, lost: names } }
      : entry;
  return {
    ...change,
    irreversible: change.irreversible || names.length > 0 || more.final,
    details: [...(change.details ?? []), ...names.map((name) => LOST + name)],
    undo: change.undo.map(noted),
    // Pods come and go, and must not open the gate again.
    fingerprint: JSON.stringify([change.fingerprint, names]),
  };
}

/** The object as a change leaves it. An apply says nothing of the fields that others have set. */
function outcomeOf({ live, object, writes }: ObjectChange): KubeObject {
  if (!live || writes.at(-1)?.verb !== 'apply') return object;
  const cleared = givenBack(live, object, (path) => valueAt(object, path) === undefined);
  return merge(cleared, object) as KubeObject;
}

export const isDeletion = ({ action, quiet }: ObjectChange): boolean => action === 'remove' && !quiet;

export const isDestructive = (change: ObjectChange): boolean =>
  change.action !== 'remove' && !!change.live && mayDestroy(change.live, outcomeOf(change));

/** Undefined if none of the changes could delete anything. */
export async function censusFor(
  context: Context,
  remote: Remote,
  changes: ObjectChange[],
): Promise<Census | undefined> {
  const reached = changes.filter((change) => isDeletion(change) || isDestructive(change));
  const objects = reached.map(({ object }) => object);
  return objects.length > 0 ? takeCensus(context, remote, objects) : undefined;
}

/** Undo is not undone in its turn, so with `isUndo` only what goes beside an object counts. */
export function withConsequences(changes: ObjectChange[], census: Census | undefined, isUndo = false): ObjectChange[] {
  if (!census) return changes;
  const cascades = census.cascades(changes.filter(isDeletion).map(({ object }) => object));
  return changes.map((change) => {
    const { object, live } = change;
    if (live && isDestructive(change)) {
      const { objects } = census.destroyedBy(live, outcomeOf(change));
      return objects.length > 0 ? { ...losing(change, objects), gate: 'deletion' } : change;
    }
    if (!isDeletion(change)) return change;
    const dependents = cascades.get(object.metadata.uid) ?? [];
    const final = isUndo ? undefined : whyFinal(object);
    const doubts = [...(isUndo ? [] : stateOf(object)), ...doubtsAbout(object, census)];
    const remade = dependents.filter((each) => isRemade(each, object)).map((each) => `with it: ${idOf(each)}`);
    const lost = dependents.filter((each) => !isRemade(each, object));
    const told = losing(change, lost, { final: final !== undefined });
    const details = [...(told.details ?? []), ...(final ? [final] : []), ...doubts, ...remade.sort()];
    // A namespace waits for its own pods, and a Node's go when it has gone.
    const departing = ['Namespace', 'Node'].includes(object.kind)
      ? []
      : dependents.filter(({ kind }) => kind === 'Pod');
    return { ...told, irreversible: told.irreversible || doubts.length > 0, details, departing };
  });
}
