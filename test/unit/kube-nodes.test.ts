import { describe, expect, test } from '@jest/globals';
import { retryUnlessRefused } from '../../activities/kube/commit.js';
import { compareResources } from '../../activities/kube/compare.js';
import type { KubeObject, NodeMarks, ObjectResource } from '../../render/object.js';
import type { Taint } from '../../schemas/cluster.js';
import { SlipwayError } from '../../schemas/failure.js';

const RANGE = '10.244.1.0/24';
const GPU: Taint = { key: 'gpu', value: 'a100', effect: 'NoSchedule' };
const THEIRS = { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute', timeAdded: '2025-01-01T00:00:00Z' };
const OURS: NodeMarks = { labels: { tier: 'gold' }, taints: [GPU] };

const wanted = (marks: Partial<NodeMarks> = {}): ObjectResource => ({
  kind: 'node',
  name: 'w1',
  podRanges: [RANGE],
  marks: { ...OURS, ...marks },
});

/** The Node after `OURS` was applied, with what others have done since. */
function node({ labels = { ...OURS.labels, owner: 'theirs' } as object, taints = [THEIRS, GPU] as object[] } = {}) {
  const made = compareResources([wanted()], new Map())[0]!.apply!;
  const metadata = { ...made.metadata, resourceVersion: '41', labels: { ...labels } };
  return { ...made, metadata, spec: { podCIDRs: [RANGE], taints } };
}

const compare = (resource: ObjectResource, live: KubeObject) =>
  compareResources([resource], new Map([['Node w1', live]]));
const changedLines = ({ diff = '' }: { diff?: string }) => diff.split('\n').filter((line) => /^[+-]/.test(line));

test('a new Node gets its range, labels and taints, and undo deletes it', () => {
  expect(compareResources([wanted()], new Map())).toMatchObject([
    {
      action: 'create',
      apply: { metadata: { labels: { tier: 'gold' } }, spec: { podCIDR: RANGE, taints: [GPU] } },
      undo: [{ before: { kind: 'no-object' } }],
    },
  ]);
});

test("a cloud's taint goes on a new Node, and is not put back once it has been lifted", () => {
  const first: Taint = { key: 'node.cloudprovider.kubernetes.io/uninitialized', effect: 'NoSchedule' };
  const resource = { ...wanted(), firstTaints: [first] };
  expect(compareResources([resource], new Map())).toMatchObject([{ apply: { spec: { taints: [first, GPU] } } }]);
  expect(compare(resource, node())).toEqual([]);
});

test("other people's labels and taints are no difference, in any order", () => {
  expect(compare(wanted(), node())).toEqual([]);
  expect(compare(wanted(), node({ taints: [GPU, THEIRS] }))).toEqual([]);
});

test("what leaves the file goes; other people's taints are sent back whole, with the version that they came from", () => {
  const [change] = compare(wanted({ labels: {}, taints: [] }), node());
  expect(changedLines(change!)).toEqual(['-label tier=gold', '-taint gpu=a100:NoSchedule']);
  expect(change!.apply).toMatchObject({ metadata: { resourceVersion: '41' }, spec: { taints: [THEIRS] } });
  expect(change!.apply!.metadata.labels).toEqual({ 'kubernetes.io/hostname': 'w1' });
});

describe('a Node that its kubelet has just made', () => {
  const registered = {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name: 'w1', resourceVersion: '7' },
    spec: { taints: [THEIRS] },
  };
  const sent = (marks: Partial<NodeMarks>) => JSON.parse(JSON.stringify(compare(wanted(marks), registered)[0]!.apply));

  test('with no taint of ours, is sent neither taints nor a version to conflict with', () => {
    const { metadata, spec } = sent({ taints: [] });
    expect(spec).toEqual({ podCIDR: RANGE, podCIDRs: [RANGE] });
    expect(metadata).not.toHaveProperty('resourceVersion');
  });

  test('with one, is sent both', () => {
    expect(sent({})).toMatchObject({ metadata: { resourceVersion: '7' }, spec: { taints: [THEIRS, GPU] } });
  });

  test('is read again if a controller gave it a range first, though any other invalid field is final', () => {
    const refusal = (why: string) => () =>
      retryUnlessRefused(
        new SlipwayError('the API server did not take the change', { withheld: `The Node "w1" is invalid: ${why}` }),
      );
    const taken = 'spec.podCIDRs: Forbidden: node updates may not change podCIDR except from "" to valid';
    expect(refusal(taken)).toThrow(expect.objectContaining({ transient: true }));
    expect(refusal('metadata.labels: Invalid value')).toThrow(expect.objectContaining({ transient: false }));
  });
});

test('a label or taint of ours that someone changed or removed comes back', () => {
  const [change] = compare(wanted(), node({ labels: { tier: 'tin' }, taints: [] }));
  expect(changedLines(change!)).toEqual(['-label tier=tin', '+label tier=gold', '+taint gpu=a100:NoSchedule']);
});

test('a taint is known by key and effect, so a new value replaces it and another effect is left', () => {
  const other = { ...GPU, effect: 'NoExecute' };
  const [change] = compare(wanted({ taints: [{ ...GPU, value: 'h100' }] }), node({ taints: [other, GPU] }));
  expect(change!.apply!.spec).toMatchObject({ taints: [other, { ...GPU, value: 'h100' }] });
});

test('an empty value equals none, as the API server leaves it out', () => {
  const marks = { labels: {}, taints: [{ key: 'spot', value: '', effect: 'NoSchedule' as const }] };
  const made = compareResources([wanted(marks)], new Map())[0]!.apply!;
  const live = { ...made, spec: { podCIDRs: [RANGE], taints: [{ key: 'spot', effect: 'NoSchedule' }] } };
  expect(compare(wanted(marks), live)).toEqual([]);
});

test('undo gives back the value of a label that was taken over', () => {
  const [change] = compare(wanted({ labels: { tier: 'gold', owner: 'ours' } }), node());
  expect(change!.undo).toMatchObject([{ before: { marks: { labels: { tier: 'gold', owner: 'theirs' } } } }]);
});

test("a Node's range is never changed", () => {
  const live = { ...node(), spec: { podCIDRs: ['10.244.9.0/24'] } };
  expect(compare(wanted(), live)[0]!.apply!.spec).toMatchObject({ podCIDR: '10.244.9.0/24' });
});
