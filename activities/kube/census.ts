// Every object that a deletion could reach, and the ways in which Kubernetes gets from one to the next.
import type { KubeObject } from '../../render/object.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { apiGroupOf, ask, discover, get, isSuccess, pathTo, type ApiResource } from './api.js';
import { grouped, pathOf, valueAt } from './fields.js';
import { idOf } from './objects.js';

const METADATA_ONLY = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json';
const CLAIM = 'PersistentVolumeClaim';
const VOLUME = 'PersistentVolume';
const RECLAIM = 'persistentVolumeReclaimPolicy';
/** Their specs say what becomes of the data. Of all other kinds the metadata is enough. */
const READ_WHOLE = [CLAIM, VOLUME];

export const field = (object: KubeObject, dotted: string): unknown => valueAt(object, pathOf(dotted));

/** A claim or a volume that has ever been bound, and so may have been written to. */
export function holdsData(object: KubeObject): boolean {
  if (object.apiVersion !== 'v1') return false;
  if (object.kind === VOLUME) return field(object, 'spec.claimRef.uid') !== undefined;
  return object.kind === CLAIM && !['Pending', undefined].includes(field(object, 'status.phase') as string);
}

const definitionOf = ({ kind, apiVersion }: KubeObject): string => `kind ${kind}.${apiGroupOf({ apiVersion })}`;

/** The keys of the objects whose deletion takes this one. */
function causesOf(object: KubeObject): string[] {
  const { namespace, name, annotations, ownerReferences = [] } = object.metadata;
  const account = object.kind === 'Secret' && annotations?.['kubernetes.io/service-account.name'];
  const isReclaimed = object.kind === VOLUME && field(object, `spec.${RECLAIM}`) !== 'Retain';
  return [
    ...ownerReferences.map(({ uid }) => uid),
    definitionOf(object),
    ...(namespace ? [`Namespace ${namespace}`] : []),
    ...(object.kind === 'Endpoints' ? [`Service ${namespace}/${name}`] : []),
    ...(account ? [`ServiceAccount ${namespace}/${account}`] : []),
    ...(isReclaimed && holdsData(object) ? [String(field(object, 'spec.claimRef.uid'))] : []),
  ];
}

export class Census {
  private readonly byCause: Map<string, KubeObject[]>;

  constructor(
    readonly objects: KubeObject[],
    /** The kinds that could not be listed. */
    readonly unlisted: string[] = [],
  ) {
    const links = objects.flatMap((object) => causesOf(object).map((cause): [string, KubeObject] => [cause, object]));
    this.byCause = grouped(links);
  }

  /** Those that go directly with `object`, once all in `going`, by UID, have gone. */
  dependentsOf(object: KubeObject, going: ReadonlySet<string | undefined>): KubeObject[] {
    const { uid = '' } = object.metadata;
    const isDefinition = object.kind === 'CustomResourceDefinition';
    const defined = isDefinition
      ? `kind ${String(field(object, 'spec.names.kind'))}.${String(field(object, 'spec.group'))}`
      : '';
    // The garbage collector spares an object while any of its owners is left.
    const owned = (this.byCause.get(uid) ?? []).filter(({ metadata }) =>
      (metadata.ownerReferences ?? []).every((owner) => owner.uid === uid || going.has(owner.uid)),
    );
    return [...new Set([...owned, ...[idOf(object), defined].flatMap((cause) => this.byCause.get(cause) ?? [])])];
  }

  /** All that goes with each of these, by its UID, less those that are among them. */
  cascades(deleted: KubeObject[]): Map<string | undefined, KubeObject[]> {
    const going = new Set(deleted.map(({ metadata }) => metadata.uid));
    const below = (object: KubeObject): KubeObject[] => {
      const next = this.dependentsOf(object, going).filter(({ metadata }) => !going.has(metadata.uid));
      for (const { metadata } of next) going.add(metadata.uid);
      return [...next, ...next.flatMap(below)];
    };
    // A namespace comes last, so that what is in it is told under its nearer cause.
    const ordered = deleted.toSorted((a, b) => Number(a.kind === 'Namespace') - Number(b.kind === 'Namespace'));
    return new Map(ordered.map((object) => [object.metadata.uid, below(object)]));
  }

  /** The claims and volumes that Kubernetes deletes when `live` is changed to `next`, and the field that makes it. */
  destroyedBy(live: KubeObject, next: KubeObject): { path: string; objects: KubeObject[] } {
    if (live.kind === VOLUME) return { path: `spec.${RECLAIM}`, objects: [live] };
    const { name, namespace } = live.metadata;
    const ordinals = (set: KubeObject): number[] => {
      const start = Number(field(set, 'spec.ordinals.start') ?? 0);
      return Array.from({ length: Number(field(set, 'spec.replicas') ?? 1) }, (_, index) => start + index);
    };
    const staying = new Set(ordinals(next));
    const names = (field(live, 'spec.volumeClaimTemplates') as KubeObject[]).flatMap(({ metadata }) =>
      ordinals(live).flatMap((ordinal) => (staying.has(ordinal) ? [] : [`${metadata.name}-${name}-${ordinal}`])),
    );
    const claims = this.objects.filter(
      ({ kind, metadata }) => kind === CLAIM && metadata.namespace === namespace && names.includes(metadata.name),
    );
    return { path: 'spec.replicas', objects: [...claims, ...[...this.cascades(claims).values()].flat()] };
  }
}

/** Whether a change that is no deletion may make Kubernetes delete data all the same. */
export function mayDestroy(live: KubeObject, next: KubeObject): boolean {
  const before = (path: string): unknown => field(live, `spec.${path}`);
  const after = (path: string): unknown => field(next, `spec.${path}`);
  if (live.kind === VOLUME) {
    const isReleased = field(live, 'status.phase') === 'Released';
    return isReleased && before(RECLAIM) === 'Retain' && (after(RECLAIM) ?? 'Retain') !== 'Retain';
  }
  if (live.apiVersion !== 'apps/v1' || live.kind !== 'StatefulSet' || !before('volumeClaimTemplates')) return false;
  const shrinks =
    Number(after('replicas') ?? 1) < Number(before('replicas')) || after('ordinals.start') !== before('ordinals.start');
  return shrinks && after('persistentVolumeClaimRetentionPolicy.whenScaled') === 'Delete';
}

/** Lists whatever could go with these objects. One in a namespace can own nothing outside it. */
export async function takeCensus(context: Context, remote: Remote, reached: KubeObject[]): Promise<Census> {
  const kinds = new Map<string, ApiResource>();
  for (const each of await discover(context, remote)) {
    const key = `${apiGroupOf(each)}/${each.plural}`;
    const isListed = ['list', 'delete'].every((verb) => each.verbs.includes(verb)) && each.kind !== 'Event';
    if (isListed && !kinds.has(key)) kinds.set(key, each);
  }
  const namespaces = new Set(reached.map(({ metadata }) => metadata.namespace));
  const places = namespaces.has(undefined) || namespaces.size > 3 ? [undefined] : [...namespaces];
  const lists = [...kinds.values()].flatMap((resource) => {
    if (resource.namespaced) return places.map((place) => ({ resource, place }));
    return resource.kind === VOLUME || places.includes(undefined) ? [{ resource, place: undefined }] : [];
  });
  const requests = lists.map(({ resource, place }) =>
    get(pathTo(resource, place), READ_WHOLE.includes(resource.kind) ? undefined : METADATA_ONLY),
  );
  const responses = await ask(context, remote, requests);
  const unlisted = new Set<string>();
  const objects = lists.flatMap(({ resource: { apiVersion, kind } }, index) => {
    const response = responses[index];
    if (response && isSuccess(response))
      return ((response.body as { items?: KubeObject[] }).items ?? []).map((item) => ({ ...item, apiVersion, kind }));
    if (response?.status !== 404) unlisted.add(kind);
    return [];
  });
  return new Census(objects, [...unlisted]);
}
