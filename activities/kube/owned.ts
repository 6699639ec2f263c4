// Which objects are Slipway's. A label alone cannot say: no request lists every kind, and controllers copy labels.
import { z } from 'zod';
import type { KubeObject } from '../../render/object.js';
import type { Scope } from '../../schemas/scope.js';
import { parseStored } from '../../schemas/stored.js';
import type { Context } from '../context.js';
import {
  find,
  idOf,
  nameOnly,
  onAnyControlPlane,
  OWNER_LABEL,
  readMore,
  readObjects,
  type Live,
  type LiveObjects,
} from './objects.js';

const INVENTORY: KubeObject = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'slipway-objects', namespace: 'kube-system' },
};

const entries = z.array(
  z.object({
    step: z.string(),
    apiVersion: z.string(),
    kind: z.string(),
    metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  }),
);

const stored = z.object({ version: z.literal(1), entries });

type Entry = KubeObject & { step: string };

export const stepOf = (object: KubeObject): string | undefined => object.metadata.labels?.[OWNER_LABEL];

/** Namespaces stay, and Nodes go by their own steps. */
export const isPrunable = ({ kind }: KubeObject): boolean => kind !== 'Namespace' && kind !== 'Node';

export function entriesIn(objects: Live): Entry[] {
  const { objects: text } = (find(objects, INVENTORY)?.data ?? {}) as { objects?: string };
  return text === undefined ? [] : parseStored(stored, idOf(INVENTORY), text).entries;
}

export interface OwnedObjects extends LiveObjects {
  /** Slipway's objects that still exist, as far as has been looked. */
  inventory: Entry[];
}

/** Reads the objects in `named`, and any others that these steps made. That takes a second read only if there are some. */
export async function readOwned(
  context: Context,
  scope: Scope,
  named: KubeObject[],
  steps: readonly string[],
): Promise<OwnedObjects> {
  // Nodes are in no inventory.
  if (steps.join() === 'nodes') return { ...(await readObjects(context, scope, [])), inventory: [] };
  const first = await readObjects(context, scope, [INVENTORY, ...named]);
  const asked = new Set(named.map(idOf));
  const listed = entriesIn(first.objects);
  const isUnread = (entry: Entry): boolean => !asked.has(idOf(entry)) && !find(first.objects, entry);
  const others = listed.filter((each) => steps.includes(each.step) && isUnread(each));
  const live = others.length > 0 ? await readMore(context, first, others) : first;
  const unseen = listed.filter((each) => !steps.includes(each.step) && isUnread(each));
  return { ...live, inventory: [...unseen, ...entriesOf([...live.objects.values()])] };
}

export function nothingOwned(context: Context, scope: Scope): Promise<OwnedObjects> {
  return onAnyControlPlane(context, scope, (remote) => Promise.resolve({ remote, objects: new Map(), inventory: [] }));
}

function entriesOf(objects: KubeObject[]): Entry[] {
  return objects.filter(isPrunable).flatMap((object) => {
    const step = stepOf(object);
    return step === undefined ? [] : [{ step, ...nameOnly(object) }];
  });
}

/** The inventory, as an object to apply, once these have come and gone. */
export function inventoryAfter({ inventory }: OwnedObjects, applied: KubeObject[], removed: KubeObject[]): KubeObject {
  const listed = new Map([...inventory, ...entriesOf(applied)].map((each) => [idOf(each), each]));
  for (const each of removed) listed.delete(idOf(each));
  return { ...INVENTORY, data: { objects: JSON.stringify({ version: 1, entries: [...listed.values()] }) } };
}
