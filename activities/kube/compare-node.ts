// A Node is shared: Slipway keeps its own labels and taints there, among other people's.
import type { KubeObject, NodeMarks, ObjectResource } from '../../render/object.js';
import { taintId } from '../../render/objects.js';
import type { Taint } from '../../schemas/cluster/index.js';
import { storedMarks } from '../../schemas/stored/objects.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { sha256 } from '../remote/commit.js';
import { unifiedDiff } from '../remote/diff.js';
import { asFound, entryFor, objectChange, objectOf, type ObjectChange } from './change.js';
import type { ObjectWrite } from './writes.js';

const MARKS = 'slipway/marks';
const NONE: NodeMarks = { labels: {}, taints: [] };

function marksOf(node: KubeObject | undefined): NodeMarks & { theirs?: NodeMarks } {
  const text = node?.metadata.annotations?.[MARKS];
  return text === undefined
    ? NONE
    : parseStored(storedMarks, `the annotation ${MARKS} of ${node?.metadata.name}`, text);
}

const marksText = ({ labels, taints }: NodeMarks): string =>
  [
    ...Object.entries(labels).map(([key, value]) => `label ${key}=${value}\n`),
    ...taints.map(({ key, value = '', effect }) => `taint ${key}=${value}:${effect}\n`),
  ]
    .sort()
    .join('');

const joined = (a: NodeMarks, b: NodeMarks): NodeMarks => ({
  labels: { ...a.labels, ...b.labels },
  taints: [...a.taints, ...b.taints],
});

/** Those of `marks` that `names` has too, whatever their values, and the rest. */
function split(marks: NodeMarks, names: NodeMarks): [named: NodeMarks, rest: NodeMarks] {
  const ids = names.taints.map(taintId);
  const part = (isNamed: boolean): NodeMarks => ({
    labels: Object.fromEntries(
      Object.entries(marks.labels).filter(([key]) => Object.hasOwn(names.labels, key) === isNamed),
    ),
    taints: marks.taints.filter((taint) => ids.includes(taintId(taint)) === isNamed),
  });
  return [part(true), part(false)];
}

/**
 * Server-side apply keeps other people's labels by itself. Taints are one atomic list, so theirs are sent along,
 * with the version of the Node that they were read from. A first apply with no taint of its own leaves the list alone,
 * and so cannot conflict with the controllers, which are busy with a Node that has just registered.
 */
export function compareNode(
  resource: Extract<ObjectResource, { kind: 'node' }>,
  live: KubeObject | undefined,
): ObjectChange[] {
  const { name, podRanges, marks } = resource;
  const { taints = [], podCIDRs } = (live ? (live.spec ?? {}) : { taints: resource.firstTaints }) as {
    taints?: Taint[];
    podCIDRs?: string[];
  };
  const { theirs: replaced = NONE, ...earlier } = marksOf(live);
  const [actual, others] = split({ labels: live?.metadata.labels ?? {}, taints }, joined(earlier, marks));
  if (live && podCIDRs && marksText(actual) === marksText(marks) && marksText(earlier) === marksText(marks)) return [];

  const [ours, taken] = split(actual, earlier);
  const [theirs, returned] = split(joined(replaced, taken), marks);
  const ranges = podCIDRs ?? podRanges;
  const leavesTaints = live && !live.metadata.annotations?.[MARKS] && marks.taints.length === 0;
  const node = objectOf(resource);
  const object: KubeObject = {
    ...node,
    metadata: {
      name,
      resourceVersion: leavesTaints ? undefined : live?.metadata.resourceVersion,
      labels: { 'kubernetes.io/hostname': name, ...marks.labels, ...returned.labels },
      annotations: { [MARKS]: JSON.stringify({ ...marks, theirs: marksText(theirs) ? theirs : undefined }) },
    },
    spec: {
      podCIDR: ranges[0],
      podCIDRs: ranges,
      taints: leavesTaints ? undefined : [...others.taints, ...marks.taints, ...returned.taints],
    },
  };
  // A label that goes back needs an owner besides Slipway, or the next apply would remove it.
  const handovers = Object.entries(returned.labels).map(([key, value]): ObjectWrite => {
    const manager = `before-slipway-${sha256(key).slice(0, 8)}`;
    return { verb: 'apply', manager, object: { ...node, metadata: { name, labels: { [key]: value } } } };
  });
  const diff = unifiedDiff(marksText(actual), marksText(joined(marks, returned)));
  return [
    objectChange(live ? 'update' : 'create', object, {
      writes: [{ verb: 'apply', object }, ...handovers],
      undo: [entryFor(node, live ? { ...resource, marks: ours } : asFound(node, undefined))],
      diff,
      fingerprint: diff,
    }),
  ];
}
