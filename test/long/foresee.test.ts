// What a plan says of a drain is held against what the drain then does.
import { afterAll, afterEach, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { listOf, runningVersions } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-foresee', hosts: 3, kubernetes: '1.33.4', upgrades: true });
  await cluster.apply();
});
afterAll(() => cluster?.down());

const KINDS = 'validatingwebhookconfigurations,pdb,deployments,daemonsets,pods';
afterEach(async () => {
  for (const args of [`delete ${KINDS} -l case --now`, 'wait --for delete pods -l case', 'uncordon w1 w2'])
    await cluster.kubectl(args);
});

const named = (name: string, labels = {}) => ({ name, labels: { case: name, ...labels } });
const selecting = (name: string) => ({ matchLabels: { case: name } });
const ON_W1 = { nodeSelector: { 'kubernetes.io/hostname': 'w1' } };
const SCRATCH = { volumes: [{ name: 'scratch', emptyDir: {} }] };

function podSpec(more: object, command = ['sleep', '9999']) {
  const containers = [{ name: 'main', image: PROBE_IMAGE, imagePullPolicy: 'Never', command }];
  return { terminationGracePeriodSeconds: 0, containers, ...more };
}

const pod = (metadata: object, spec: object) => ({ apiVersion: 'v1', kind: 'Pod', metadata, spec });

function workload(kind: string, name: string, spec: object, replicas?: number) {
  const template = { metadata: { labels: { case: name } }, spec };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: named(name),
    spec: { replicas, selector: selecting(name), template },
  };
}

const app = (replicas: number, more = {}) => workload('Deployment', 'app', podSpec(more), replicas);

function budget(spec: object, name = 'app') {
  const head = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', metadata: named(name) };
  return { ...head, spec: { selector: selecting('app'), ...spec } };
}

/** Its Service does not exist. */
function deadWebhook(operation: string, resource: string, more = {}) {
  const webhook = {
    name: 'dead.slipway.test',
    clientConfig: { service: { namespace: 'default', name: 'dead' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: [operation], resources: [resource] }],
    ...{ sideEffects: 'None', admissionReviewVersions: ['v1'], ...more },
  };
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  return { ...head, metadata: named('dead'), webhooks: [webhook] };
}

/** Its pods start on w1. Webhooks and budgets come once they run. */
async function create(objects: { kind: string }[]) {
  const isRule = ({ kind }: { kind: string }) => /Webhook|Budget/.test(kind);
  await cluster.kubectl('cordon w2');
  await cluster.kubectl('create -f -', listOf(...objects.filter((object) => !isRule(object))));
  await eventually('the pods', async () => {
    const rows = (await cluster.kubectl('get pods,deployments -l case --no-headers')).split('\n').filter(Boolean);
    return rows.length > 0 && rows.every((row) => /Completed| (\d)\/\1 /.test(row));
  });
  await cluster.kubectl('uncordon w2');
  if (objects.some(isRule)) await cluster.kubectl('create -f -', listOf(...objects.filter(isRule)));
  await eventually('the budgets', async () => {
    const { items } = JSON.parse(await cluster.kubectl('get pdb -o json'));
    return items.every(({ status }: { status: { observedGeneration?: number } }) => status.observedGeneration);
  });
}

const maintain = (...args: string[]) => cluster.run('maintain', '--limit', 'w1', '--no-reboot', ...args);
const podsAndCordons = () =>
  cluster.kubectl(
    'get nodes,pods -A -o custom-columns=:.metadata.uid,:.spec.unschedulable,:.metadata.deletionTimestamp',
  );
const WEBHOOK =
  'the webhook dead.slipway.test \\(ValidatingWebhookConfiguration dead\\) fails closed and does not answer';

describe('maintain is refused, and kubectl cannot drain the node either, with', () => {
  test.each<[string, { kind: string }[], string]>([
    ['an emptyDir', [app(1, SCRATCH)], 'the emptyDir data of the pod default/app-\\S+ on w1 would be lost'],
    ['a bare pod', [pod(named('bare'), podSpec({}))], 'no controller would replace the pod default/bare on w1'],
    [
      'a budget with nothing to spare',
      [app(1), budget({ minAvailable: 1 })],
      'the disruption budget default/app allows no eviction of the pod default/app-\\S+ on w1',
    ],
    [
      'a budget whose pods have nowhere to go',
      [app(2, ON_W1), budget({ maxUnavailable: 1 })],
      'default/app lets only 1 of the pods default/app-\\S+, default/app-\\S+ on w1 go',
    ],
    [
      'two budgets',
      [app(1), budget({ maxUnavailable: 1 }), budget({ maxUnavailable: 1 }, 'twin')],
      'the disruption budgets default/app and default/twin cover the pod default/app-',
    ],
    [
      'a dead webhook for evictions',
      [app(1), deadWebhook('CREATE', 'pods/eviction')],
      `${WEBHOOK}.* the eviction of .*default/app-`,
    ],
    ['a dead webhook for nodes', [app(1), deadWebhook('UPDATE', 'nodes')], `${WEBHOOK}.* the cordon of w1`],
    [
      'a dead webhook for new pods',
      [app(2), budget({ minAvailable: 1 }), deadWebhook('CREATE', 'pods', { objectSelector: selecting('app') })],
      `${WEBHOOK}.* the replacement of default/app-`,
    ],
  ])('%s', async (_, objects, finding) => {
    await create(objects);
    const before = await podsAndCordons();
    for (const flag of ['--plan', '--yes'])
      expect(await maintain(flag)).toMatchObject({ code: 1, output: expect.stringMatching(`  drain: .*${finding}`) });
    expect(await podsAndCordons()).toBe(before);
    // kubectl goes on without a cordon that is refused, and so may exit 0.
    const said = await cluster.kubectl('drain w1 --ignore-daemonsets --timeout 10s 2>&1 || true');
    expect(said).not.toMatch(/node\/w1 cordoned[^]*node\/w1 drained/);
  });
});

describe('maintain drains the node in spite of', () => {
  const OVERRIDES = { deleteEmptyDirData: true, force: true, disableEviction: true };
  const exempt = { matchConditions: [{ name: 'never', expression: 'request.userInfo.username == "nobody"' }] };
  test.each<[string, { kind: string }[], object?]>([
    ['a budget that lets its pods go one by one', [app(3), budget({ minAvailable: 2 })]],
    [
      "a DaemonSet's emptyDir, a pod that has finished, and a proof's pod",
      [
        workload('DaemonSet', 'agent', podSpec({ ...SCRATCH, ...ON_W1 })),
        pod(named('done'), podSpec({ ...SCRATCH, restartPolicy: 'Never' }, ['true'])),
        pod(named('proof', { 'slipway/proof': 'true' }), podSpec({})),
      ],
    ],
    ['a dead webhook that fails open', [app(1), deadWebhook('*', 'pods/*', { failurePolicy: 'Ignore' })]],
    ['a dead webhook whose conditions exempt the drain', [app(1), deadWebhook('*', 'pods/*', exempt)]],
    [
      'all that run.drain overrides',
      [
        app(1, SCRATCH),
        pod(named('bare'), podSpec({})),
        budget({ minAvailable: 1 }),
        deadWebhook('CREATE', 'pods/eviction'),
      ],
      OVERRIDES,
    ],
  ])('%s', async (_, objects, drain = {}) => {
    await create(objects);
    const back = cluster.edit({ run: { drain } });
    const { code, output } = await maintain('--yes').finally(back);
    expect({ code, output }).toEqual({ code: 0, output: expect.not.stringContaining('Warning') });
    const left = 'get pods -l "case in (app,bare)" --field-selector spec.nodeName=w1 -o name';
    expect(await cluster.kubectl(left)).toBe('');
  });
});

test('a dry run of a deletion deletes nothing', async () => {
  await create([
    app(1),
    deadWebhook('DELETE', 'pods', { failurePolicy: 'Fail', matchConditions: [{ name: 'never', expression: 'false' }] }),
  ]);
  const before = await podsAndCordons();
  const back = cluster.edit({ run: { drain: { disableEviction: true } } });
  expect((await maintain('--plan').finally(back)).code).toBe(0);
  expect(await podsAndCordons()).toBe(before);
});

test("a removal is refused for the pods of the host that leaves, and for no other's", async () => {
  await create([app(1, SCRATCH)]);
  const back = cluster.edit({ hosts: cluster.hosts({ cp1: {}, w1: {} }) });
  expect(await cluster.planned()).toContainEqual(expect.stringContaining('remove w2'));
  cluster.edit({ hosts: cluster.hosts({ cp1: {}, w2: {} }) });
  const before = await podsAndCordons();
  const refusals = [await cluster.run('plan'), await cluster.run('apply', '--yes')];
  back();
  for (const refusal of refusals)
    expect(refusal).toMatchObject({ code: 1, output: expect.stringMatching(/drain: the emptyDir data of .* on w1/) });
  expect(await podsAndCordons()).toBe(before);
});

test('an emptyDir stops an upgrade before anything moves; if that is waived, resume takes up the advised field', async () => {
  await create([app(1, SCRATCH)]);
  const name = await cluster.kubectl('get pods -l case=app -o jsonpath={..metadata.name}');
  cluster.edit({ kubernetes: { version: '1.34.3' } });
  const before = await cluster.pids();
  for (const { code, output } of [await cluster.run('plan'), await cluster.run('upgrade', '--yes')]) {
    expect(output).toContain(`the emptyDir data of the pod default/${name} on w1 would be lost`);
    expect(code).toBe(1);
  }
  expect(await cluster.pids()).toEqual(before);
  expect(await cluster.sh('cp1', 'ls /opt/slipway')).not.toContain('1.34');

  const upgrade = cluster.start('upgrade', '--yes', '--waive', 'drain');
  await upgrade.says(/Paused[^]*use run.drain.deleteEmptyDirData/);
  expect(await runningVersions(cluster, 'w1')).toEqual(['1.33.4']);
  cluster.edit({ run: { drain: { deleteEmptyDirData: true } } });
  const back = cluster.edit({ namespaces: { late: 'present' } });
  const { output } = await cluster.run('resume');
  back();
  expect(output).toContain('The run takes up run.drain.deleteEmptyDirData.');
  expect(output).toContain('The run ignores the edits to namespaces.late.');
  expect(await upgrade.ended).toMatchObject({ code: 0 });
  for (const host of ['cp1', 'w1', 'w2']) expect(await runningVersions(cluster, host)).toEqual(['1.34.3']);
  expect(await cluster.kubectl('get nodes,namespaces')).not.toMatch(/SchedulingDisabled|late/);
  expect(await cluster.planned()).toEqual([]);
});
