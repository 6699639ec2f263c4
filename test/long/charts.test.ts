import { resolve } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { answer } from '../support/objects.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'd-e2e-charts', hosts: 1 });
  cluster.edit({ run: { readyTimeoutSeconds: 90 } });
});
afterAll(() => cluster?.down());

const chart = (name: string, values = {}) => ({ name, chart: { path: resolve('test/fixtures/addons', name) }, values });
const withStore = (values: object) =>
  cluster.edit({ addons: { charts: [chart('store', { image: PROBE_IMAGE, ...values }), chart('till')] } });

/** What the hooks have written since the last look. Each gives its name and revision, and a Pod the Secret's motto. */
const ran = async () => (await cluster.sh('cp1', 'cd /srv/hooks && touch ran && cat ran && rm ran')).split('\n').join();
const dataOf = async (object: string) => JSON.parse(await cluster.kubectl(`get ${object} -o jsonpath={.data}`));
const records = () => cluster.kubectl('-n kube-system get secrets -l slipway/release -o jsonpath={..data}');

let secret: Record<string, string>;

test('a new cluster gets its charts in order, each with its hooks and a view of the one before', async () => {
  withStore({});
  const price = cluster.write('price.yaml', 'apiVersion: slipway.test/v1\nkind: Price\nmetadata: { name: tea }');
  cluster.edit({ addons: { coredns: { enabled: false }, manifests: [{ name: 'price', source: price }] } });
  const { changes } = await cluster.json<{ changes: Record<string, string>[] }>('plan');
  expect(
    changes
      .filter(({ step }) => step === 'addons')
      .map((each) => `${each.action} ${each.subject} ${each.irreversible}`),
  ).toEqual([
    'note the release chart-store false',
    'run Job default/prepare true',
    'create Secret default/store false',
    'create CustomResourceDefinition prices.slipway.test false',
    'run ConfigMap default/licence true',
    'run Pod default/announce true',
    'create Price.slipway.test default/tea false',
    'install the release chart-till true',
  ]);

  await cluster.apply();
  expect(await ran()).toBe('prepare 1,announce 1,open');
  expect(await cluster.kubectl('get jobs,pods,prices -o name')).toBe('pod/announce\nprice.slipway.test/tea');
  expect(await dataOf('configmap till')).toEqual({
    holder: 'store',
    hasPrices: 'true',
    hasOldPolicy: 'false',
    nodes: 'cp1',
  });
  secret = await dataOf('secret store');
  expect(await cluster.planned()).toEqual([]);
  expect((await cluster.apply()).changed).toBe(false);
});

test('an upgrade passes its gate, outlives its worker, runs each hook once, and keeps what was generated', async () => {
  withStore({ motto: 'sale', script: 'until [ -e /log/go ]; do sleep 0.2; done' });
  const ungated = cluster.edit({ run: { approveBefore: ['addons'] } });
  const apply = cluster.start('apply');
  await apply.says(/run Job default\/prepare \(pre-upgrade hook/);
  expect((await cluster.run('approve')).code).toBe(0);
  await eventually('the hook', () => cluster.sh('cp1', 'cat /srv/hooks/ran'));
  process.kill((await cluster.engine()).workers[cluster.spec.name as string]!, 'SIGKILL');
  await cluster.sh('cp1', 'touch /srv/hooks/go');
  expect(await apply.ended).toMatchObject({ code: 0 });
  ungated();
  expect(await ran()).toBe('prepare 2,announce 2,sale');
  expect(await dataOf('secret store')).toEqual({
    ...secret,
    motto: btoa('sale'),
    hash: expect.not.stringContaining(secret.hash!),
  });
});

test('a failed hook fails the run without its log, and the release is as it was', async () => {
  const before = await records();
  const back = withStore({ motto: 'never', script: 'echo $password | cut -c 1-12; exit 1' });
  const { code, output } = await cluster.run('apply', '--yes');
  back();
  expect(output).toContain('a pre-upgrade hook of chart-store failed: Job default/prepare failed');
  const part = atob(secret.password!).slice(0, 12);
  expect(output).not.toContain(part);
  expect(code).toBe(1);
  expect(await ran()).toBe('prepare 3');
  expect(await records()).toBe(before);
  expect(await cluster.planned()).toEqual([]);
});

inLongRuns(() => {
  test("a hook replaces somebody else's object only with approval", async () => {
    await cluster.kubectl('delete configmap licence');
    await cluster.kubectl('create configmap licence --from-literal=holder=store --from-literal=theirs=x');
    const back = withStore({ motto: 'mine' });
    const apply = cluster.start('apply');
    await apply.says(/remove ConfigMap default\/licence \(a hook replaces it, and Slipway did not make it\)/);
    await cluster.run('reject');
    await apply.ended;
    expect([await ran(), await dataOf('configmap licence')]).toEqual(['', { holder: 'store', theirs: 'x' }]);

    await cluster.apply();
    expect([await ran(), await dataOf('configmap licence')]).toEqual([
      'prepare 3,announce 3,mine',
      { holder: 'store' },
    ]);
    await cluster.json('rollback', '--yes');
    back();
    expect([await ran(), await dataOf('configmap licence')]).toEqual(['', { holder: 'store', theirs: 'x' }]);
    expect((await cluster.planned()).filter((line) => line.startsWith('cluster'))).toEqual([]);
  });

  test('a chart that has no record gets its install hooks, at a gate and never from a repair, and the password that it had', async () => {
    const stored = await cluster.kubectl('-n kube-system get secret slipway-release-chart-store -o name');
    await cluster.kubectl(`-n kube-system delete ${stored}`);
    await cluster.json('drift', '--repair', '--yes');
    expect(await ran()).toBe('');
    await cluster.kubectl('delete configmap licence');
    expect(await cluster.planned()).toContain('cluster: run Job default/prepare');
    const apply = cluster.start('apply');
    expect(await answer(cluster, apply, 'approve')).toMatch(/It is running already[^]*runs Job default\/prepare/);
    expect((await apply.ended).code).toBe(0);
    expect(await ran()).toBe('prepare 1,announce 1,sale');
    expect((await dataOf('secret store')).password).toBe(secret.password);
  });
});

test('delete hooks run around the removal, and only if it is approved', async () => {
  cluster.edit({ addons: { charts: null, manifests: null } });
  const apply = cluster.start('apply');
  await apply.says(/runs Pod default\/close \(pre-delete hook/);
  await cluster.run('reject');
  await apply.ended;
  expect(await ran()).toBe('');

  await cluster.apply();
  expect(await ran()).toMatch(/^close \d,sale,sweep \d,none$/);
  expect(await records()).toBe('');
  expect(await cluster.planned()).toEqual([]);
});
