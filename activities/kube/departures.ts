// Waits for what was deleted to be gone, and says of the rest what holds it.
import { listNames } from '../../policy/outcome.js';
import type { KubeObject } from '../../render/object.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask, discover, get, isSuccess, pathTo } from './api.js';
import { field, takeCensus } from './census.js';
import { conditionOf, idOf, isReady, type Live, type LiveObjects } from './objects.js';
import { pause } from './settle.js';

/** These go only when all that is in them has gone. */
const CONTAINERS = ['Namespace', 'CustomResourceDefinition'];
const MOST_NAMED = 10;
/** What an earlier run has waited for in vain is only named. Preflight lets a host's clock be off by half as much. */
const LONG_STUCK_MS = 600_000;

/** The node whose kubelet would have to confirm that the pod has stopped, if it cannot. */
function silentNode(object: KubeObject, objects: Live): string | undefined {
  const node = object.kind === 'Pod' ? objects.get(`Node ${String(field(object, 'spec.nodeName'))}`) : undefined;
  return node && !isReady(node) ? node.metadata.name : undefined;
}

const isLongStuck = ({ metadata }: KubeObject): boolean =>
  Date.now() - Date.parse(metadata.deletionTimestamp ?? '') > LONG_STUCK_MS;

/** `contents` are the objects that are still in it. */
export function holdersOf(object: KubeObject, objects: Live, contents: KubeObject[] = []): string[] {
  const { finalizers = [], deletionTimestamp } = object.metadata;
  const node = silentNode(object, objects);
  const isStopping = object.kind === 'Pod' && field(object, 'metadata.deletionGracePeriodSeconds');
  const inside = contents.map((each) => {
    const holders = each.metadata.finalizers?.join(', ');
    return `${idOf(each)}${holders ? ` (finalizer ${holders})` : ''}`;
  });
  return [
    ...finalizers,
    ...(node ? [`the node ${node}, which is not Ready`] : isStopping ? ['its containers, which have not stopped'] : []),
    ...(deletionTimestamp ? [] : ["the controller manager's garbage collector, which has not deleted it"]),
    ...(inside.length > 0 ? [listNames(inside)] : []),
    ...(conditionOf(object, 'NamespaceDeletionDiscoveryFailure')?.status === 'True'
      ? ['an APIService that does not answer']
      : []),
  ];
}

async function describe(context: Context, live: LiveObjects, dying: KubeObject[]): Promise<string[]> {
  const containers = dying.filter(({ kind }) => CONTAINERS.includes(kind));
  const census = containers.length > 0 ? await takeCensus(context, live.remote, containers) : undefined;
  const lines = dying.slice(0, MOST_NAMED).map((each) => {
    const contents = containers.includes(each) ? census?.dependentsOf(each, new Set()) : [];
    const holders = holdersOf(each, live.objects, contents).join(', ');
    return `${idOf(each)} is still being deleted${holders ? `, held by ${holders}` : ''}`;
  });
  return dying.length > MOST_NAMED ? [...lines, `and so are ${dying.length - MOST_NAMED} more objects`] : lines;
}

export async function awaitDepartures(
  context: Context,
  scope: Scope,
  live: LiveObjects,
  objects: KubeObject[],
): Promise<string[]> {
  if (objects.length === 0) return [];
  const began = Date.now();
  const limit = scope.settings.run.readyTimeoutSeconds * 1000;
  const kinds = await discover(context, live.remote);
  const pathOf = ({ apiVersion, kind, metadata }: KubeObject): string | undefined => {
    const served = kinds.find((each) => each.apiVersion === apiVersion && each.kind === kind);
    return served && pathTo(served, metadata.namespace, metadata.name);
  };
  for (let dying = objects.filter(pathOf); ;) {
    const looked = Date.now();
    const requests = dying.map((each) => get(pathOf(each) as string));
    const responses = await ask(context, live.remote, requests);
    dying = responses.flatMap((response, index) => {
      const [before, now] = [dying[index] as KubeObject, response.body as KubeObject];
      if (!isSuccess(response)) return response.status === 404 ? [] : [before];
      return now.metadata.uid === before.metadata.uid ? [now] : [];
    });
    const hopeful = dying.find((each) => !silentNode(each, live.objects) && !isLongStuck(each));
    if (!hopeful || Date.now() - began >= limit) return describe(context, live, dying);
    context.note(`waiting for ${idOf(hopeful)} to go`);
    await pause(context, began, looked);
  }
}
