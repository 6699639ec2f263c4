import { isDeepStrictEqual } from 'node:util';
import { isMapping, toYaml } from '../../render/documents.js';
import { isSensitive, SENSITIVE, type KubeObject, type NodeMarks, type ObjectResource } from '../../render/object.js';
import { taintId } from '../../render/objects.js';
import type { KeyBundle } from '../../schemas/certificate.js';
import type { Taint } from '../../schemas/cluster.js';
import { SlipwayError } from '../../schemas/failure.js';
import { listNames } from '../../schemas/outcome.js';
import type { Change } from '../host/change.js';
import { entryChanges, unifiedDiff } from '../host/compare-paths.js';
import { keyedDigest } from '../secrets/resolve.js';
import { find, idOf, isReady, isRolledOut, nameOnly, nodesIn, OWNER_LABEL, rollsOut, type Live } from './objects.js';
import { isPrunable, stepOf } from './owned.js';

/** Notices a field that has left the desired object, which comparing fields cannot. */
const DIGEST = 'slipway/digest';
/** The labels and taints of a Node that are Slipway's. */
const MARKS = 'slipway/marks';
/** Deleting one of these takes other things with it. */
const HOLDS_DATA = ['Namespace', 'CustomResourceDefinition', 'PersistentVolume', 'PersistentVolumeClaim'];

/** A change to one object. They are sent in batches, so it has no operations of its own. */
export interface ObjectChange extends Change {
  apply?: KubeObject;
  remove?: KubeObject;
  awaited?: KubeObject;
  /** Set where only the live object has changed: what is left to do if the server says that applying changes nothing. */
  unless?: ObjectChange[];
}

export function objectOf(resource: ObjectResource): KubeObject {
  return resource.kind === 'node'
    ? { apiVersion: 'v1', kind: 'Node', metadata: { name: resource.name } }
    : resource.object;
}

/** The part of a live value that the desired one speaks of. The server adds defaults, and leaves out what is empty. */
function narrowed(live: unknown, desired: unknown): unknown {
  if (Array.isArray(live) && Array.isArray(desired)) return live.map((item, index) => narrowed(item, desired[index]));
  if (isMapping(live) && isMapping(desired)) {
    return Object.fromEntries(Object.entries(desired).map(([key, value]) => [key, narrowed(live[key], value)]));
  }
  const isEmpty = !desired || (typeof desired === 'object' && Object.keys(desired).length === 0);
  return live === undefined && isEmpty ? desired : live;
}

function restorable({
  status,
  metadata: { name, namespace, labels, annotations },
  ...rest
}: KubeObject): ObjectResource {
  return { kind: 'object', object: { ...rest, metadata: { name, namespace, labels, annotations } } };
}

function change(
  action: Change['action'],
  object: KubeObject,
  before: ObjectResource,
  rest: Partial<ObjectChange>,
): ObjectChange {
  return {
    action,
    subject: idOf(object),
    operations: [],
    undo: [{ kind: 'object', id: idOf(object), before }],
    ...rest,
  };
}

function removal(live: KubeObject | undefined): ObjectChange[] {
  if (!live || live.metadata.deletionTimestamp) return [];
  const loss = HOLDS_DATA.includes(live.kind);
  const removed = change('remove', live, restorable(live), {
    remove: nameOnly(live),
    loss,
    why: loss ? 'with all that is in it' : undefined,
  });
  return [loss ? { ...removed, undo: [] } : removed];
}

/** The fields that differ, without their values. */
function changedFields(before: unknown, after: unknown, path = ''): string[] {
  if (isDeepStrictEqual(before, after) || path === `.metadata.annotations.${DIGEST}`) return [];
  if (Array.isArray(before) && Array.isArray(after) && before.length === after.length) {
    return after.flatMap((item, index) => changedFields(before[index], item, `${path}[${index}]`));
  }
  if (!isMapping(before) || !isMapping(after)) return [path.slice(1)];
  return Object.keys(after).flatMap((key) => changedFields(before[key], after[key], `${path}.${key}`));
}

function detailOf(object: KubeObject, live?: KubeObject, actual?: KubeObject): Pick<Change, 'why' | 'diff'> {
  const entries = (secret?: KubeObject): Map<string, unknown> => new Map(Object.entries(secret?.data ?? {}));
  if (object.kind === 'Secret') return { why: entryChanges(entries(live), entries(object)) };
  // A definition's schema runs to thousands of lines.
  if (isSensitive(object) || (live && isSensitive(live)) || object.kind === 'CustomResourceDefinition') {
    return { why: actual && listNames(changedFields(actual, object)) };
  }
  const shown = (each?: KubeObject): string => (each ? toYaml(each).replace(/^ +slipway\/digest: .*\n/m, '') : '');
  return { diff: unifiedDiff(shown(actual), shown(object)) };
}

/** A namespace that is wanted for its name alone may be anyone's. */
function isBareNamespace({ kind, metadata: { labels, annotations } }: KubeObject): boolean {
  const marks = Object.keys({ ...labels, ...annotations });
  return kind === 'Namespace' && marks.every((key) => [OWNER_LABEL, DIGEST, SENSITIVE].includes(key));
}

function compareObject(wanted: KubeObject, live: KubeObject | undefined, allReady: boolean): ObjectChange[] {
  if (live?.metadata.deletionTimestamp) {
    throw new SlipwayError(`${idOf(wanted)} is still being deleted. Apply again when it is gone.`, { transient: true });
  }
  if (live && isBareNamespace(wanted)) return [];
  const namespace = (live ?? wanted).metadata.namespace;
  const object = JSON.parse(JSON.stringify({ ...wanted, metadata: { ...wanted.metadata, namespace } })) as KubeObject;
  // A DaemonSet's pod on a node that is down would never start.
  const awaited = rollsOut(object) && (allReady || object.kind !== 'DaemonSet') ? object : undefined;
  const waits: ObjectChange[] =
    live && awaited && !isRolledOut(live)
      ? [{ action: 'wait for', subject: idOf(object), why: 'not rolled out', awaited, operations: [], undo: [] }]
      : [];
  const actual = live && (narrowed(live, object) as KubeObject);
  if (isDeepStrictEqual(actual, object)) return waits;
  const digest = object.metadata.annotations?.[DIGEST];
  const before: ObjectResource = live ? restorable(live) : { kind: 'no-object', object: nameOnly(object) };
  return [
    change(live ? 'update' : 'create', object, before, {
      ...detailOf(object, live, actual),
      apply: object,
      awaited,
      unless: digest && digest === live?.metadata.annotations?.[DIGEST] ? waits : undefined,
      fingerprint: JSON.stringify([actual, object]),
    }),
  ];
}

function marksOf(node: KubeObject | undefined): NodeMarks {
  return JSON.parse(node?.metadata.annotations?.[MARKS] ?? '{"labels":{},"taints":[]}') as NodeMarks;
}

const marksText = ({ labels, taints }: NodeMarks): string =>
  [
    ...Object.entries(labels).map(([key, value]) => `label ${key}=${value}\n`),
    ...taints.map(({ key, value = '', effect }) => `taint ${key}=${value}:${effect}\n`),
  ]
    .sort()
    .join('');

/**
 * Server-side apply keeps other people's labels by itself. Taints are one atomic list, so theirs are sent along,
 * with the version of the Node that they were read from. A first apply with no taint of its own leaves the list alone,
 * and so cannot conflict with the controllers, which are busy with a Node that has just registered.
 */
function compareNode(
  resource: Extract<ObjectResource, { kind: 'node' }>,
  live: KubeObject | undefined,
): ObjectChange[] {
  const { name, podRanges, marks } = resource;
  const { taints = [], podCIDRs } = (live ? (live.spec ?? {}) : { taints: resource.firstTaints }) as {
    taints?: Taint[];
    podCIDRs?: string[];
  };
  const earlier = marksOf(live);
  const isOurs = (taint: Taint): boolean =>
    [...earlier.taints, ...marks.taints].some((each) => taintId(each) === taintId(taint));
  const actual: NodeMarks = {
    labels: Object.fromEntries(
      Object.entries(live?.metadata.labels ?? {}).filter(
        ([key]) => Object.hasOwn(earlier.labels, key) || Object.hasOwn(marks.labels, key),
      ),
    ),
    taints: taints.filter(isOurs).map(({ key, value, effect }) => ({ key, value, effect })),
  };
  if (live && podCIDRs && marksText(actual) === marksText(marks) && marksText(earlier) === marksText(marks)) return [];

  const ranges = podCIDRs ?? podRanges;
  const leavesTaints = live && !live.metadata.annotations?.[MARKS] && marks.taints.length === 0;
  const apply: KubeObject = {
    ...objectOf(resource),
    metadata: {
      name,
      resourceVersion: leavesTaints ? undefined : live?.metadata.resourceVersion,
      labels: { 'kubernetes.io/hostname': name, ...marks.labels },
      annotations: { [MARKS]: JSON.stringify(marks) },
    },
    spec: {
      podCIDR: ranges[0],
      podCIDRs: ranges,
      taints: leavesTaints ? undefined : [...taints.filter((taint) => !isOurs(taint)), ...marks.taints],
    },
  };
  const before: ObjectResource = live ? { ...resource, marks: actual } : { kind: 'no-object', object: nameOnly(apply) };
  const diff = unifiedDiff(marksText(actual), marksText(marks));
  return [change(live ? 'update' : 'create', apply, before, { apply, diff, fingerprint: diff })];
}

/** The changes that make each resource hold. Undo uses it too, on the resources in the journal. */
export function compareResources(resources: ObjectResource[], live: Live): ObjectChange[] {
  const allReady = nodesIn(live).every(isReady);
  return resources.flatMap((resource) => {
    const found = find(live, objectOf(resource));
    if (resource.kind === 'node') return compareNode(resource, found);
    return resource.kind === 'object' ? compareObject(resource.object, found, allReady) : removal(found);
  });
}

/** A step's changes: its resources, marked as its own, and the pruning of what it made and no longer wants. */
export function compareStep(step: string, resources: ObjectResource[], live: Live, keys: KeyBundle): ObjectChange[] {
  const owned = resources.map((resource): ObjectResource => {
    if (resource.kind !== 'object') return resource;
    const { metadata } = resource.object;
    const labels = { ...metadata.labels, [OWNER_LABEL]: step };
    const annotations = { ...metadata.annotations, [DIGEST]: keyedDigest(keys, JSON.stringify(resource.object)) };
    return { kind: 'object', object: { ...resource.object, metadata: { ...metadata, labels, annotations } } };
  });
  const named = new Set(resources.map((resource) => find(live, objectOf(resource))));
  const unwanted = [...live.values()].filter((each) => stepOf(each) === step && isPrunable(each) && !named.has(each));
  return [...compareResources(owned, live), ...unwanted.flatMap(removal)];
}
