import { describe, expect, test } from '@jest/globals';
import { compareNode } from '../../activities/kube/compare-node.js';
import { refusalOf } from '../../activities/kube/refusal.js';
import type { KubeObject, NodeMarks, ObjectResource } from '../../render/object.js';
import type { Taint } from '../../schemas/cluster/index.js';

const RANGE = '10.244.1.0/24';
const GPU: Taint = { key: 'gpu', value: 'a100', effect: 'NoSchedule' };
const THEIRS = { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', timeAdded: '2025-01-01T00:00:00Z' };
const OURS: NodeMarks = { labels: { tier: 'gold' }, taints: [GPU] };

type NodeResource = Extract<ObjectResource, { kind: 'node' }>;

const wanted = (marks: Partial<NodeMarks> = {}): NodeResource => ({
  kind: 'node',
  name: 'w1',
  podRanges: [RANGE],
  marks: { ...OURS, ...marks },
});

/** The Node after `OURS` was applied, with what others have done since. */
function node({ labels = { ...OURS.labels, owner: 'theirs' } as object, taints = [THEIRS, GPU] as object[] } = {}) {
  const made = compareNode(wanted(), undefined)[0]!.object;
  const metadata = { ...made.metadata, resourceVersion: '41', labels: { ...labels } };
  return { ...made, metadata, spec: { podCIDRs: [RANGE], taints } };
}

const compare = (resource: NodeResource, live: KubeObject) => compareNode(resource, live);
const changedLines = ({ diff = '' }: { diff?: string }) => diff.split('\n').filter((line) => /^[+-]/.test(line));

test('a new Node gets its range, labels and taints, and undo deletes it', () => {
  expect(compareNode(wanted(), undefined)).toMatchObject([
    {
      action: 'create',
      object: { metadata: { labels: { tier: 'gold' } }, spec: { podCIDR: RANGE, taints: [GPU] } },
      undo: [{ before: { kind: 'no-object' } }],
    },
  ]);
});

test("a cloud's taint goes on a new Node, and is not put back once it has been lifted", () => {
  const first: Taint = { key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' };
  const resource = { ...wanted(), firstTaints: [first] };
  expect(compareNode(resource, undefined)).toMatchObject([{ object: { spec: { taints: [first, GPU] } } }]);
  expect(compare(resource, node())).toEqual([]);
});

test("other people's labels and taints are no difference, in any order", () => {
  expect(compare(wanted(), node())).toEqual([]);
  expect(compare(wanted(), node({ taints: [GPU, THEIRS] }))).toEqual([]);
});

test("what leaves the file goes; other people's taints are sent back whole, with the version that they came from", () => {
  const [change] = compare(wanted({ labels: {}, taints: [] }), node());
  expect(changedLines(change!)).toEqual(['-label tier=gold', '-taint gpu=a100:NoSchedule']);
  expect(change!.object).toMatchObject({ metadata: { resourceVersion: '41' }, spec: { taints: [THEIRS] } });
  expect(change!.object.metadata.labels).toEqual({ 'kubernetes.io/hostname': 'w1' });
});

describe('a Node that its kubelet has just made', () => {
  const registered = {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'w1', resourceVersion: '7' },
    spec: { taints: [THEIRS] },
  };
  const sent = (marks: Partial<NodeMarks>) => JSON.parse(JSON.stringify(compare(wanted(marks), registered)[0]!.object));

  test('with no taint of ours, is sent neither taints nor a version to conflict with', () => {
    const { metadata, spec } = sent({ taints: [] });
    expect(spec).toEqual({ podCIDR: RANGE, podCIDRs: [RANGE] });
    expect(metadata).not.toHaveProperty('resourceVersion');
  });

  test('with one, is sent both', () => {
    expect(sent({})).toMatchObject({ metadata: { resourceVersion: '7' }, spec: { taints: [THEIRS, GPU] } });
  });

  test('is read again if a controller gave it a range first, though any other invalid field is final', () => {
    const write = compare(wanted(), registered)[0]!.writes[0]!;
    const cure = (field: string, message: string) =>
      refusalOf(write, { status: 422, body: { message, details: { causes: [{ field, message }] } } }).cure;
    expect(cure('spec.podCIDRs', 'Forbidden: node updates may not change podCIDR except from "" to valid')).toBe(
      'reread',
    );
    expect(cure('metadata.labels', 'Invalid value')).toBeUndefined();
  });
});

test('a label or taint of ours that someone changed or removed comes back', () => {
  const [change] = compare(wanted(), node({ labels: { tier: 'tin' }, taints: [] }));
  expect(changedLines(change!)).toEqual(['-label tier=tin', '+label tier=gold', '+taint gpu=a100:NoSchedule']);
});

test('a taint is known by key and effect, so a new value replaces it and another effect is left', () => {
  const other = { ...GPU, effect: 'NoExecute' };
  const [change] = compare(wanted({ taints: [{ ...GPU, value: 'h100' }] }), node({ taints: [other, GPU] }));
  expect(change!.object.spec).toMatchObject({ taints: [other, { ...GPU, value: 'h100' }] });
});

test('an empty value equals none, as the API server leaves it out', () => {
  const marks = { labels: {}, taints: [{ key: 'spot', value: '', effect: 'NoSchedule' as const }] };
  const made = compareNode(wanted(marks), undefined)[0]!.object;
  const live = { ...made, spec: { podCIDRs: [RANGE], taints: [{ key: 'spot', effect: 'NoSchedule' }] } };
  expect(compare(wanted(marks), live)).toEqual([]);
});

test('a label or taint that was there before goes back to its value, and to another owner, by undo or by leaving the file', () => {
  const spot: Taint = { key: 'spot', value: 'theirs', effect: 'NoSchedule' };
  const marks = { labels: { tier: 'gold', owner: 'ours' }, taints: [GPU, { ...spot, value: 'ours' }] };
  const [taking] = compare(wanted(marks), node({ taints: [GPU, spot] }));
  expect(taking!.undo).toMatchObject([{ before: wanted() }]);
  const [change] = compare(wanted(), taking!.object);
  expect(change!.writes).toMatchObject([
    { object: { metadata: { labels: { owner: 'theirs' } }, spec: { taints: [GPU, spot] } } },
    { manager: expect.stringMatching(/^before-slipway/), object: { metadata: { labels: { owner: 'theirs' } } } },
  ]);
  expect(compare(wanted(), change!.object)).toEqual([]);
});

test("a Node's range is never changed", () => {
  const live = { ...node(), spec: { podCIDRs: ['10.244.9.0/24'] } };
  expect(compare(wanted(), live)[0]!.object.spec).toMatchObject({ podCIDR: '10.244.9.0/24' });
});
