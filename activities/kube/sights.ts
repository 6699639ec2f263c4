// The objects that ask Kubernetes to do something, and one look at how far it has got with each.
import type { KubeObject } from '../../render/object.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { ask, get, isSuccess, pathTo, silence, type Request } from './api.js';
import { field } from './census.js';
import type { Event } from './claims.js';
import { customGroupOf, isJob, isWorkload } from './objects.js';
import { selectorOf, type Pod } from './pods.js';
import type { Sight } from './progress.js';

const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';
const CLAIM = 'PersistentVolumeClaim';
const CLUSTER_WIDE = ['CustomResourceDefinition', 'APIService'];

export const runsPods = (object: KubeObject): boolean =>
  isWorkload(object) || isJob(object) || (object.apiVersion === 'v1' && object.kind === 'Pod');

/** The object, if it is of a kind that is not done just because the API server has taken it. */
export function awaitedOf(object: KubeObject): KubeObject | undefined {
  const isBalanced = object.kind === 'Service' && field(object, 'spec.type') === 'LoadBalancer';
  const isAwaited = runsPods(object) || isBalanced || [CLAIM, ...CLUSTER_WIDE].includes(object.kind);
  return isAwaited && !customGroupOf(object) ? object : undefined;
}

type Part = 'live' | 'pods' | 'sets' | 'events';

function requestsFor(object: KubeObject): [Part, Request][] {
  const { name, namespace = 'default' } = object.metadata;
  // Each of these kinds has a regular plural.
  const path = (apiVersion: string, kind: string, one?: string): string => {
    const served = { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: !CLUSTER_WIDE.includes(kind) };
    return pathTo(served, namespace, one);
  };
  const requests: [Part, Request][] = [['live', get(path(object.apiVersion, object.kind, name))]];
  if (isWorkload(object)) {
    const query = `?labelSelector=${encodeURIComponent(selectorOf(object))}`;
    if (object.kind === 'Deployment')
      requests.push(['sets', get(path('apps/v1', 'ReplicaSet') + query, METADATA_ONLY)]);
    requests.push(['pods', get(path('v1', 'Pod') + query)]);
  }
  if (isJob(object) || object.kind === CLAIM) {
    const about = encodeURIComponent(`involvedObject.kind=${object.kind},involvedObject.name=${name}`);
    requests.push(['events', get(`${path('v1', 'Event')}?fieldSelector=${about}`)]);
  }
  return requests;
}

const isOwnedBy = ({ metadata }: Pick<KubeObject, 'metadata'>, owners: KubeObject[]): boolean =>
  !!metadata.ownerReferences?.some(({ uid }) => owners.some((owner) => owner.metadata.uid === uid));

/** Two workloads may select the same pods, as CoreDNS and kube-dns do, so owners decide. */
export function podsOf(live: KubeObject, allSets: KubeObject[], pods: Pod[]): Sight['pods'] {
  const sets = allSets.filter((set) => isOwnedBy(set, [live]));
  const revisionOf = ({ metadata }: KubeObject): unknown => metadata.annotations?.['deployment.kubernetes.io/revision'];
  const newest = sets.filter((set) => revisionOf(set) === revisionOf(live));
  const isCurrent = (pod: Pod): boolean => {
    const { labels = {} } = pod.metadata;
    if (live.kind === 'Deployment') return isOwnedBy(pod, newest);
    if (live.kind === 'StatefulSet') return labels['controller-revision-hash'] === field(live, 'status.updateRevision');
    const generation = live.metadata.annotations?.['deprecated.daemonset.template.generation'];
    return live.kind !== 'DaemonSet' || labels['pod-template-generation'] === generation;
  };
  return pods.filter((pod) => isOwnedBy(pod, [live, ...sets])).map((pod) => ({ ...pod, current: isCurrent(pod) }));
}

/** One request for all of them. `down` are the nodes that are not Ready. */
export async function lookAt(
  context: Context,
  remote: Remote,
  objects: KubeObject[],
  down: string[],
): Promise<Sight[]> {
  const requests = objects.map(requestsFor);
  const responses = await ask(
    context,
    remote,
    requests.flat().map(([, request]) => request),
  );
  if (responses.some((response) => !isSuccess(response) && response.status !== 404)) throw silence(remote);
  return requests.map((parts) => {
    const own = responses.splice(0, parts.length).map((response) => (isSuccess(response) ? response.body : undefined));
    const bodyOf = (part: Part): unknown => own[parts.findIndex(([name]) => name === part)];
    const itemsOf = <Item>(part: Part): Item[] => (bodyOf(part) as { items?: Item[] } | undefined)?.items ?? [];
    const live = bodyOf('live') as KubeObject | undefined;
    const pods = itemsOf<Pod>('pods').filter(({ spec }) => !down.includes(spec?.nodeName ?? ''));
    return { live, pods: live ? podsOf(live, itemsOf('sets'), pods) : [], events: itemsOf<Event>('events'), down };
  });
}
