// Which objects are Slipway's. A label alone cannot say, since no request lists every kind.
import type { KubeObject } from '../../render/object.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import { objectInventory, type Listing } from '../../schemas/stored/objects.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import {
  find,
  idOf,
  nameOnly,
  onAnyControlPlane,
  readMore,
  readObjects,
  type Live,
  type LiveObjects,
} from './objects.js';
import { keeperOf } from './originals.js';
import { originOf, stepOf } from './ownership.js';

export const INVENTORY: KubeObject = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'slipway-objects', namespace: 'kube-system' },
};

/** By `idOf`. */
export type Inventory = Map<string, Listing>;

export interface OwnedObjects extends LiveObjects {
  /** Slipway's objects that still exist, as far as has been looked, and the Jobs that have come and gone. */
  inventory: Inventory;
  /** The inventory as the cluster has it. */
  stored: Listing[];
}

/** Namespaces that Slipway made stay, and Nodes go by their own steps. */
export function listingOf(object: KubeObject, started?: string): Listing | undefined {
  const step = stepOf(object);
  const takenOver = originOf(object) === 'taken-over' || undefined;
  if (step === undefined || object.kind === 'Node' || (object.kind === 'Namespace' && !takenOver)) return undefined;
  return { step, ...nameOnly(object), takenOver, started };
}

export function entriesIn(objects: Live): Listing[] {
  const { objects: text } = (find(objects, INVENTORY)?.data ?? {}) as { objects?: string };
  return text === undefined ? [] : parseStored(objectInventory, idOf(INVENTORY), text).entries;
}

/**
 * Reads the objects in `named`, any others that these steps look after, and the originals of those that were taken over.
 * That takes a second read only if there are some.
 */
export async function readOwned(
  context: Context,
  scope: Scope,
  named: KubeObject[],
  steps: readonly string[],
): Promise<OwnedObjects> {
  // Nodes are in no inventory.
  if (steps.join() === 'nodes') return { ...(await readObjects(context, scope, [])), inventory: new Map(), stored: [] };
  const first = await readObjects(context, scope, [INVENTORY, ...named]);
  const asked = new Set(named.map(idOf));
  const stored = entriesIn(first.objects);
  const isUnread = (each: KubeObject): boolean => !asked.has(idOf(each)) && !find(first.objects, each);
  const inScope = stored.filter((each) => steps.includes(each.step) || !isUnread(each));
  const others = [...inScope, ...inScope.filter(({ takenOver }) => takenOver).map(keeperOf)].filter(isUnread);
  const live = others.length > 0 ? await readMore(context, first, others) : first;

  const looked = new Set(inScope);
  const inventory: Inventory = new Map(
    stored.filter((each) => !looked.has(each) || each.started).map((each) => [idOf(each), each]),
  );
  for (const [id, object] of live.objects) {
    const listing = listingOf(object, inventory.get(id)?.started);
    if (listing) inventory.set(id, listing);
  }
  return { ...live, inventory, stored };
}

export function nothingOwned(context: Context, scope: Scope): Promise<OwnedObjects> {
  return onAnyControlPlane(context, scope, (remote) =>
    Promise.resolve({ remote, objects: new Map(), inventory: new Map(), stored: [] }),
  );
}

export function inventoryWith(entries: Listing[]): KubeObject {
  const sorted = entries.toSorted((a, b) => (idOf(a) < idOf(b) ? -1 : 1));
  return { ...INVENTORY, data: { objects: JSON.stringify(objectInventory.parse({ version: 1, entries: sorted })) } };
}
