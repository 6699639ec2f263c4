import { describe, expect, test } from '@jest/globals';
import type { Request, Response } from '../../activities/kube/api.js';
import { findBlockers } from '../../activities/kube/blockers.js';
import type { Drains } from '../../activities/kube/blockers/model.js';
import { triage } from '../../policy/preflight.js';
import { specOf } from '../support/spec.js';

const LONG_AGO = '2020-01-01T00:00:00Z';
const SCRATCH = { volumes: [{ emptyDir: {} }] };
const READY = { phase: 'Running', conditions: [{ type: 'Ready', status: 'True' }] };
const CRASHING = { phase: 'Running', containerStatuses: [{ state: { waiting: { reason: 'CrashLoopBackOff' } } }] };
const OUR_CORDON = { labels: { 'slipway/cordoned': 'true' }, spec: { unschedulable: true } };

function node(name: string, { labels = {}, spec = {}, version = 'v1.33.4' } = {}) {
  return { metadata: { name, labels: { name, ...labels } }, spec, status: { nodeInfo: { kubeletVersion: version } } };
}

/** The pod `web-1` has the label `app: web`, and a controller for that. */
function pod(
  name: string,
  nodeName: string,
  { kind = 'ReplicaSet', metadata = {}, spec = {}, status = READY as object } = {},
) {
  const [app] = name.split('-');
  const ownerReferences = kind ? [{ kind, uid: app, controller: true }] : [];
  return {
    metadata: { name, namespace: 'ns', labels: { app }, creationTimestamp: LONG_AGO, ownerReferences, ...metadata },
    spec: { nodeName, ...spec },
    status,
  };
}

function budget(needs: number, has: number, of = has, { metadata = {}, spec = {} } = {}) {
  return {
    metadata: { name: 'web', namespace: 'ns', ...metadata },
    spec: { selector: { matchLabels: { app: 'web' } }, ...spec },
    status: {
      desiredHealthy: needs,
      currentHealthy: has,
      expectedPods: of,
      disruptionsAllowed: Math.max(0, has - needs),
    },
  };
}

function webhook(operation: string, resource: string, more = {}) {
  const rules = [{ apiGroups: ['*'], apiVersions: ['*'], operations: [operation], resources: [resource] }];
  const clientConfig = { service: { namespace: 'ns', name: 'hook' } };
  return {
    metadata: { name: 'guard' },
    webhooks: [{ name: 'a.test', failurePolicy: 'Fail', rules, clientConfig, ...more }],
  };
}

const SILENT = { status: 500, body: { message: 'Internal error occurred: failed calling webhook "a.test": WORDS' } };
const denial = (status: number) => ({
  status,
  body: { message: 'admission webhook "a.test" denied the request: WORDS' },
});

interface World {
  nodes?: object[];
  pods: object[];
  budgets?: object[];
  webhooks?: object[];
  volumes?: object[];
  /** To every dry run. */
  answer?: Response;
  drains?: Partial<Drains>;
  options?: object;
}

/** Drains w1 of w1 and w2. The server gives one item to a page. A finding that only warns begins with `?`. */
async function findings(world: World, dryRuns: Request[] = []): Promise<string[]> {
  const lists: Record<string, object[] | undefined> = {
    nodes: world.nodes ?? [node('w1'), node('w2')],
    pods: world.pods,
    poddisruptionbudgets: world.budgets,
    validatingwebhookconfigurations: world.webhooks,
    persistentvolumes: world.volumes,
  };
  const answer = (request: Request): Response => {
    const { pathname, searchParams } = new URL(request.path, 'https://api.test');
    if (request.method !== 'GET') {
      expect(searchParams.get('dryRun')).toBe('All');
      dryRuns.push(request);
      return world.answer ?? { status: 200, body: {} };
    }
    if (pathname.endsWith('/services/hook')) return { status: 200, body: { spec: { selector: { app: 'hook' } } } };
    const [all, at] = [lists[pathname.split('/').at(-1)!] ?? [], Number(searchParams.get('continue'))];
    const metadata = at + 1 < all.length ? { continue: `${at + 1}` } : {};
    return { status: 200, body: { items: all.slice(at, at + 1), metadata } };
  };
  const inTurns = (hosts: string[]) => hosts.map((host) => [host]);
  const drains = { hosts: ['w1'], inTurns, isRemoval: false, mends: [], addsRoom: false, ...world.drains };
  const { drain } = specOf({ run: { drain: world.options ?? {} } }).run;
  const found = await findBlockers(async (requests) => requests.map(answer), drains, drain);
  return found.map(({ message, isDoubtful }) => (isDoubtful ? `? ${message}` : message));
}

function cases(table: [string, World, RegExp?][]) {
  test.each(table.map(([name, world, expected]) => ({ name, world, expected })))(
    '$name',
    async ({ world, expected }) => {
      const found = await findings(world);
      expect(found).toEqual(expected ? [expect.stringMatching(expected)] : []);
      expect(found.join()).not.toContain('WORDS');
    },
  );
}

describe('pods', () => {
  const scratch = pod('web-1', 'w1', { spec: SCRATCH });
  const upgraded = (more = {}) => ({
    nodes: [node('w1', { version: 'v1.34.3', ...more })],
    drains: { toVersion: '1.34.3' },
  });
  const ending = (deletionTimestamp: string) => pod('web-1', 'w1', { spec: SCRATCH, metadata: { deletionTimestamp } });
  cases([
    ['an emptyDir blocks', { pods: [scratch] }, /^the emptyDir data of the pod ns\/web-1 on w1 .*deleteEmptyDirData/],
    ['but not if it may be lost', { pods: [scratch], options: { deleteEmptyDirData: true } }],
    ['nor on another node', { pods: [pod('web-1', 'w2', { spec: SCRATCH })] }],
    ['nor on a node that is upgraded already', { pods: [scratch], ...upgraded() }],
    ['unless that is halfway through its turn', { pods: [scratch], ...upgraded(OUR_CORDON) }, /^the emptyDir/],
    ["a DaemonSet's stays", { pods: [pod('web-1', 'w1', { kind: 'DaemonSet', spec: SCRATCH })] }],
    ["a Job's only warns", { pods: [pod('web-1', 'w1', { kind: 'Job', spec: SCRATCH })] }, /^\? unless the Job ends/],
    ['a bare pod blocks', { pods: [pod('web-1', 'w1', { kind: '' })] }, /^no controller would replace .*ns\/web-1/],
    ['but not with force', { pods: [pod('web-1', 'w1', { kind: '' })], options: { force: true } }],
    ['nor once it has finished', { pods: [pod('web-1', 'w1', { kind: '', status: { phase: 'Failed' } })] }],
    ["nor a proof's", { pods: [pod('web-1', 'w1', { kind: '', metadata: { labels: { 'slipway/proof': '' } } })] }],
    ['one that is ending is waited for', { pods: [ending(new Date(Date.now() + 3_600_000).toISOString())] }],
    ['one whose deletion has long been stuck blocks', { pods: [ending(LONG_AGO)] }, /^the deletion of .* is stuck/],
  ]);

  test('each of many is named', async () => {
    const pods = Array.from({ length: 30 }, (_, index) => pod(`web-${index}`, 'w1', { spec: SCRATCH }));
    expect((await findings({ pods })).join().match(/ns\/web-\d+/g)).toHaveLength(30);
  });
});

describe('budgets', () => {
  const lone = { pods: [pod('web-1', 'w1')], budgets: [budget(1, 1)] };
  const pair = (spec = {}) => ({
    pods: [pod('web-1', 'w1', { spec }), pod('web-2', 'w1', { spec })],
    budgets: [budget(1, 2)],
  });
  const withSecond = (status: object, metadata = {}) => ({
    pods: [pod('web-1', 'w1'), pod('web-2', 'w2', { status, metadata })],
    budgets: [budget(1, 1, 2)],
  });
  const crashing = (spec = {}) => ({
    pods: [pod('web-1', 'w1', { status: CRASHING })],
    budgets: [budget(1, 0, 1, { spec })],
  });
  const tainted = [node('w1'), node('w2', { spec: { taints: [{ key: 'gpu', effect: 'NoSchedule' }] } })];
  const required = { nodeSelectorTerms: [{ matchExpressions: [{ key: 'name', operator: 'In', values: ['w1'] }] }] };
  const volumes = [{ spec: { claimRef: { namespace: 'ns', name: 'data' }, nodeAffinity: { required } } }];
  const NOWHERE = /^the disruption budget ns\/web lets only 1 of the pods ns\/web-1, ns\/web-2 .*no other node/;
  cases([
    [
      'one with nothing to spare blocks',
      lone,
      /^the disruption budget ns\/web allows no eviction of the pod ns\/web-1/,
    ],
    ['but not where pods are deleted', { ...lone, options: { disableEviction: true } }],
    ['nor in another namespace', { ...lone, budgets: [budget(1, 1, 1, { metadata: { namespace: 'other' } })] }],
    [
      "an operator's only warns",
      { ...lone, budgets: [budget(1, 1, 1, { metadata: { ownerReferences: [{}] } })] },
      /^\? /,
    ],
    [
      'one that Kubernetes has not seen only warns',
      { ...lone, budgets: [budget(0, 0, 0, { metadata: { generation: 1 } })] },
      /^\? /,
    ],
    [
      'two for one pod block',
      { ...pair(), budgets: [budget(1, 2), budget(1, 2, 2, { metadata: { name: 'b' } })] },
      /^the disruption budgets ns\/web and ns\/b/,
    ],
    ['a replica that crashes is named', withSecond(CRASHING), /^the disruption budget .* Mend ns\/web-2/],
    [
      'a replica that is starting is waited for',
      withSecond({ phase: 'Pending' }, { creationTimestamp: new Date().toISOString() }),
    ],
    ['a crashing pod is held', crashing(), /^the disruption budget ns\/web allows no eviction/],
    ['unless its budget lets it go', crashing({ unhealthyPodEvictionPolicy: 'AlwaysAllow' })],
    ['pods leave one by one for another node', pair()],
    ['but not if it is tainted', { ...pair(), nodes: tainted }, NOWHERE],
    ['unless they tolerate that', { ...pair({ tolerations: [{ operator: 'Exists' }] }), nodes: tainted }],
    ['or the run makes room first', { ...pair(), nodes: tainted, drains: { addsRoom: true } }],
    [
      'nor if their volumes hold them',
      { ...pair({ volumes: [{ persistentVolumeClaim: { claimName: 'data' } }] }), volumes },
      NOWHERE,
    ],
    ['nor if it is cordoned', { ...pair(), nodes: [node('w1'), node('w2', OUR_CORDON)] }, NOWHERE],
    [
      'unless the run will lift that',
      { ...pair(), nodes: [node('w1'), node('w2', OUR_CORDON)], drains: { mends: ['w2'] } },
    ],
    ['a node that is put back takes the pods of the next', { ...pair(), drains: { hosts: ['w1', 'w2'] } }],
    ['one that is removed does not', { ...pair(), drains: { hosts: ['w1', 'w2'], isRemoval: true } }, NOWHERE],
  ]);
});

describe('webhooks', () => {
  const pods = [pod('web-1', 'w1')];
  const evictions = { pods, webhooks: [webhook('CREATE', 'pods/eviction')] };
  const creations = { pods, webhooks: [webhook('CREATE', 'pods')] };
  const starting = pod('hook-1', 'w2', { status: {}, metadata: { creationTimestamp: new Date().toISOString() } });
  const ofNodes = { pods: [pod('hook-1', 'w1')], webhooks: [webhook('UPDATE', 'nodes')] };
  cases([
    ['one that answers is no matter', evictions],
    [
      'one that is silent blocks',
      { ...evictions, answer: SILENT },
      /^the webhook a.test .*guard.* eviction of ns\/web-1/,
    ],
    [
      'as it does if no pod could be replaced',
      { ...creations, answer: SILENT },
      /^the webhook .* replacement of ns\/web-1/,
    ],
    ['but not while its pod is starting', { ...evictions, pods: [...pods, starting], answer: SILENT }],
    ['one that denies blocks', { ...evictions, answer: denial(403) }, /^the webhook .* denies the eviction/],
    ['but not if it asks for time', { ...evictions, answer: denial(429) }],
    ['nor if it only dislikes the stand-in pod', { ...creations, answer: denial(403) }],
    [
      'one for nodes blocks if its only pod has nowhere to go',
      { ...ofNodes, nodes: [node('w1')] },
      /^the webhook .* uncordoning/,
    ],
    ['but not if that can move', ofNodes],
    ['one that admits its own only pod warns', { ...creations, pods: [pod('hook-1', 'w1')] }, /^\? .* its own pods/],
    ['but not if it has a second', { ...creations, pods: [pod('hook-1', 'w1'), pod('hook-2', 'w2')] }],
  ]);

  test('one that is silent is asked once, since each try takes its whole timeout', async () => {
    const dryRuns: Request[] = [];
    const many = ['a', 'b', 'c'].map((app) => pod(`${app}-1`, 'w1'));
    expect(await findings({ ...evictions, pods: many, answer: SILENT }, dryRuns)).toEqual([
      expect.stringContaining('ns/a-1, ns/b-1, ns/c-1'),
    ]);
    expect(dryRuns).toHaveLength(1);
  });
});

test('a doubtful finding warns, and a sure one stops the run unless it is waived', () => {
  const found = [
    { check: 'drain' as const, message: 'sure' },
    { check: 'drain' as const, message: 'maybe', isDoubtful: true },
  ];
  expect(triage(specOf({ run: { maxFailedHosts: 1 } }), found)).toEqual({
    problems: [found[0]],
    waived: ['drain: maybe'],
    leftOut: [],
  });
  expect(triage(specOf({ run: { waive: ['drain'] } }), found)).toMatchObject({
    problems: [],
    waived: ['Waived: drain: sure', 'drain: maybe'],
  });
});
