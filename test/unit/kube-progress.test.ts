import { describe, expect, test } from '@jest/globals';
import { holdersOf } from '../../activities/kube/departures.js';
import { troublesOf, type Pod } from '../../activities/kube/pods.js';
import { Progress, type Sight } from '../../activities/kube/progress.js';
import { isOver } from '../../activities/kube/settle.js';
import { podsOf } from '../../activities/kube/sights.js';
import type { KubeObject } from '../../render/object.js';
import { object } from '../support/objects.js';

const START = Date.parse('2026-01-01T00:00:00Z');
const running = { running: { startedAt: '2026-01-01T00:00:00Z' } };
const exited = { terminated: { exitCode: 1 } };

const deployment = (availableReplicas: number, spec = {}) =>
  object('apps/v1', 'Deployment', 'web', {
    metadata: { generation: 1 },
    spec: { replicas: 1, ...spec },
    status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas },
  });

function pod(state: object, restartCount = 0, container = {}, current = true): Sight['pods'][number] {
  const ready = 'running' in state;
  return {
    current,
    metadata: { name: 'web-1', uid: 'one' },
    spec: { containers: [{ name: 'main', ...container }] },
    status: {
      conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
      containerStatuses: [{ name: 'main', ready, restartCount, state }],
    },
  };
}

/** The verdict of each look, which comes so many seconds after the start. */
function statesOf(...looks: [seconds: number, live: KubeObject, ...pods: Sight['pods']][]): string[] {
  const progress = new Progress(looks[0]![1]);
  return looks.map(
    ([seconds, live, ...pods]) => progress.judge({ live, pods, events: [], down: [] }, START + seconds * 1000).state,
  );
}

describe('a workload', () => {
  const [up, short] = [deployment(1), deployment(0)];

  test('with no probe counts after 5 s, which a restart begins anew', () => {
    expect(statesOf([0, up, pod(running)], [5, up, pod(running)])).toEqual(['confirming', 'done']);
    expect(statesOf([0, up, pod(running)], [5, up, pod(running, 1)], [10, up, pod(running, 1)])).toEqual([
      'confirming',
      'confirming',
      'done',
    ]);
  });

  test('with a probe, or that has long been up, counts at once', () => {
    expect(statesOf([0, up, pod(running, 0, { readinessProbe: {} })])).toEqual(['done']);
    expect(statesOf([3600, up, pod(running, 4)])).toEqual(['done']);
    expect(statesOf([0, up, pod(running, 0, { livenessProbe: {} })])).toEqual(['confirming']);
  });

  test('is not believed while its counts lag behind a container that has exited', () => {
    expect(statesOf([0, up, pod(running)], [6, up, pod(exited)])).toEqual(['confirming', 'crashing']);
  });

  test('loops at the third exit, but not by exits from before the wait, nor by those of an old pod', () => {
    const exits = (counts: number[], current = true) =>
      statesOf(
        ...counts.map((count): [number, KubeObject, Sight['pods'][number]] => [
          0,
          short,
          pod(exited, count, {}, current),
        ]),
      );
    expect(exits([0, 1, 2])).toEqual(['crashing', 'crashing', 'looping']);
    expect(exits([7, 7, 8])).toEqual(['crashing', 'crashing', 'looping']);
    expect(exits([7, 8], false)).toEqual(['waiting', 'waiting']);
  });

  test('that holds its rollout back is left, unless the pods that it did make crash', () => {
    const paused = deployment(0, { paused: true });
    expect(statesOf([0, paused], [5, paused])).toEqual(['confirming', 'left']);
    expect(statesOf([0, paused, pod(exited)], [9, paused, pod(exited, 2)])).toEqual(['crashing', 'looping']);
  });

  test("has its own ReplicaSets' pods, of which the newest set's are current", () => {
    const owned = (name: string, owner: string, revision?: string) =>
      object('v1', 'Any', name, {
        metadata: {
          uid: name,
          ownerReferences: [{ uid: owner }],
          annotations: { 'deployment.kubernetes.io/revision': revision },
        },
      });
    const sets = [owned('old', 'web', '1'), owned('new', 'web', '2'), owned('other', 'kube-dns', '2')];
    const pods = ['old', 'new', 'other'].map((set) => owned(`${set}-pod`, set) as unknown as Pod);
    const found = podsOf({ ...owned('web', '', '2'), kind: 'Deployment' }, sets, pods);
    expect(found.map(({ metadata, current }) => [metadata.name, current])).toEqual([
      ['old-pod', false],
      ['new-pod', true],
    ]);
  });
});

test("a Job that has deleted itself is judged by its own events, and not by a forerunner's", () => {
  const judge = (...events: [uid: string, reason: string][]) =>
    new Progress(object('batch/v1', 'Job', 'migrate')).judge({
      live: undefined,
      pods: [],
      down: [],
      events: events.map(([uid, reason]) => ({ reason, involvedObject: { uid } })),
    }).state;
  expect(judge(['a', 'BackoffLimitExceeded'], ['b', 'Completed'])).toBe('done');
  expect(judge(['a', 'Completed'], ['b', 'BackoffLimitExceeded'])).toBe('failed');
  expect(judge(['a', 'Completed'], ['b', 'SuccessfulCreate'])).toBe('slow');
});

test.each([
  [['left'], -1, true],
  [['failed', 'waiting'], -1, true],
  [['looping', 'crashing'], -1, true],
  [['looping', 'waiting'], -1, false],
  [['looping', 'slow'], -1, false],
  [['crashing'], -1, false],
  [['waiting'], 0, true],
  [['confirming'], 0, false],
  [['confirming'], 60_000, true],
] as const)('a wait with %j, %i ms after its deadline, is over: %s', (states, overdue, over) => {
  expect(isOver([...states], overdue)).toBe(over);
});

test('a pod on a node that is down is held by that node', () => {
  const metadata = { deletionTimestamp: 'then', deletionGracePeriodSeconds: 30 };
  const dying = object('v1', 'Pod', 'web', { metadata, spec: { nodeName: 'w1' } });
  const nodeIs = (status: string) =>
    new Map([['Node w1', object('v1', 'Node', 'w1', { status: { conditions: [{ type: 'Ready', status }] } })]]);
  expect(holdersOf(dying, nodeIs('Unknown'))).toEqual(['the node w1, which is not Ready']);
  expect(holdersOf(dying, nodeIs('True'))).toEqual(['its containers, which have not stopped']);
});

test('a container that exits with 0 is named only if it is meant to stay up', () => {
  const linesOf = (restartPolicy: string) =>
    troublesOf('web', [{ ...pod({ terminated: { exitCode: 0 } }), spec: { restartPolicy } }], []).map(
      ({ line }) => line,
    );
  expect(linesOf('Always')).toEqual([expect.stringContaining('exited with status 0')]);
  expect(linesOf('Never')).toEqual([]);
});
