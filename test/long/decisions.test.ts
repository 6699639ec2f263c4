// Upkeep goes by what was applied, and a rollback undoes the right run in the right way.
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { Traps } from '../support/faults.js';
import { deployWeb } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

const MARK = '/etc/kubernetes/note.txt';
const manifest = (size: string) =>
  `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: ${size}}}\n`;
const size = () => cluster.kubectl('get configmap settings -o jsonpath={.data.size}');
const nodes = () => cluster.kubectl('get nodes -o jsonpath={..metadata.name}');
const cordoned = () => cluster.kubectl('get nodes --field-selector spec.unschedulable=true -o name');
const holding = async (text: string) => {
  const found = await Promise.all(
    ['cp1', 'w1'].map((host) => cluster.sh(host, `grep -rl '${text}' /etc/kubernetes || true`)),
  );
  return ['cp1', 'w1'].filter((_, index) => found[index]);
};

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-decisions', hosts: 3 });
  cluster.edit({
    hosts: cluster.hosts({ cp1: {}, w1: {} }),
    auth: { tokens: [{ user: 'ci', token: cluster.write('token', 'admin') }] },
    controlPlane: { scheduler: { extraFiles: [{ path: MARK, content: 'user: kubernetes-admin\n' }] } },
    addons: { manifests: [{ name: 'app', source: cluster.write('app.yaml', manifest('small')) }] },
  });
  await cluster.apply();
});
afterAll(() => cluster?.down());

describe('upkeep', () => {
  test('keeps an edit on the host that it was applied to, and leaves a manifest that was only edited', async () => {
    cluster.edit({ kubeProxy: { config: { configSyncPeriod: '27m' } }, namespaces: { later: 'present' } });
    await cluster.apply('--limit', 'w1');
    cluster.write('app.yaml', manifest('large'));
    await cluster.sh('cp1', `rm ${MARK}`);
    await cluster.sh('w1', 'rm $(grep -rl 27m /etc/kubernetes)');

    const { fileDiffers, warnings } = await cluster.json('drift', '--repair', '--yes');
    expect(await holding('27m')).toEqual(['w1']);
    expect([await size(), await cluster.kubectl('get namespace later --ignore-not-found')]).toEqual(['small', '']);
    expect(fileDiffers).toContain('kubeProxy.config.configSyncPeriod');
    expect(warnings).toContainEqual(expect.stringContaining('addons.manifests[app] has been edited'));
  });

  test("has written a file whole, though a part of it is some secret's value", async () => {
    expect(await cluster.sh('cp1', `cat ${MARK}`)).toBe('user: kubernetes-admin');
  });

  inLongRuns(() => {
    test('renews certificates by the same settings', async () => {
      await cluster.json('certs', '--renew', '--yes');
      expect([await holding('27m'), await size()]).toEqual([['w1'], 'small']);
    });
  });

  test('refuses to hand out a token that was only edited', async () => {
    cluster.write('token', 'a-second-token');
    const { code, output } = await cluster.run('certs', '--renew', '--yes');
    cluster.write('token', 'admin');
    expect({ code, output }).toEqual({
      code: 1,
      output: expect.stringContaining('auth.tokens[ci].token has been edited'),
    });
    expect(await holding('a-second-token')).toEqual([]);
  });
});

test('rollback undoes the maintenance that failed, and not the apply before it', async () => {
  cluster.edit({ run: { onFailure: 'keep', drain: { gracePeriodSeconds: 1 } } });
  await cluster.apply();
  expect((await cluster.run('maintain', '--yes', '--limit', 'w1', '--command', 'false')).code).toBe(1);
  expect(await cordoned()).toBe('node/w1');

  expect((await cluster.planned('rollback', '--plan'))[0]).toMatch(/^cluster: undo run \d+ \(maintain\)/);
  await cluster.json('rollback', '--yes');
  expect([await cordoned(), await holding('27m'), await size()]).toEqual(['', ['cp1', 'w1'], 'large']);
  cluster.edit({ run: { onFailure: null } });
});

test('a run that is bound to its plan does not overwrite what is edited while it waits', async () => {
  const traps = new Traps(cluster);
  traps.install();
  const back = cluster.edit({
    containerd: { mirrors: { 'r.test': ['https://mirror.test'] } },
    controlPlane: {
      scheduler: {
        extraFiles: [
          { path: MARK, content: 'user: kubernetes-admin\n' },
          { path: `${MARK}.2`, content: 'second' },
        ],
      },
    },
  });
  const { digest } = await cluster.json<{ digest: string }>('plan');
  traps.arm('cp1', 'runtime');
  const apply = cluster.start('apply', '--expect', digest);
  await traps.sprung('cp1', 'runtime', apply);
  await cluster.sh('cp1', `echo mine >${MARK}`);
  traps.clear('cp1', 'runtime');
  expect(await apply.ended).toMatchObject({
    code: 1,
    output: expect.stringContaining(`update ${MARK}, which the plan did not show`),
  });
  expect(await cluster.sh('cp1', `cat ${MARK}; echo 'user: kubernetes-admin' >${MARK}`)).toBe('mine');
  back();
});

test('the rollback of a run that added a worker node asks, and drains it within its budgets', async () => {
  cluster.edit({ hosts: cluster.hosts({ cp1: {}, w1: {}, w2: {} }), run: { drain: { timeoutSeconds: 4 } } });
  await cluster.apply();
  await cluster.kubectl('cordon w1');
  await deployWeb(cluster, 1);
  await cluster.kubectl('uncordon w1');
  const pod = () => cluster.kubectl('get pods -l app=web -o jsonpath={..nodeName},{..phase}');

  const refused = cluster.start('rollback');
  const [, gate] = await refused.says(/remove w2: drain it[^]*--gate (\S+)\n/);
  await cluster.json('approve', '--gate', gate!);
  expect(await refused.ended).toMatchObject({ code: 1, output: expect.stringContaining('The disruption budget web') });
  expect([await pod(), await cordoned()]).toEqual(['w2,Running', '']);
  expect(await cluster.sh('cp1', 'ip route')).toContain(cluster.lab.host('w2').address);

  await cluster.kubectl('delete pdb web');
  cluster.edit({ run: { drain: { timeoutSeconds: null } } });
  await cluster.json('rollback', '--yes');
  expect([await nodes(), await cluster.sh('w2', "pgrep '^(kube|httpd)' || true")]).toEqual(['cp1 w1', '']);
  await eventually('the pod on w1', async () => (await pod()) === 'w1,Running');
});

inLongRuns(() => {
  test("a failing run takes back the worker node that it added, though its own add-on's pod was in the drain's way", async () => {
    const spec = {
      nodeSelector: { 'kubernetes.io/hostname': 'w2' },
      volumes: [{ name: 'scratch', emptyDir: {} }],
      containers: [{ name: 'cache', image: 'missing.test/cache', imagePullPolicy: 'Never' }],
    };
    const labels = { app: 'cache' };
    const template = { metadata: { labels }, spec };
    cluster.write(
      'app.yaml',
      JSON.stringify({
        apiVersion: 'apps/v1',
        kind: 'Deployment',
        metadata: { name: 'cache' },
        spec: { selector: { matchLabels: labels }, template },
      }),
    );
    cluster.edit({ run: { readyTimeoutSeconds: 40 } });
    expect(await cluster.run('apply', '--yes')).toMatchObject({
      code: 1,
      output: expect.stringContaining('addons failed'),
    });
    expect([await nodes(), await cluster.sh('w2', "pgrep '^kube' || true")]).toEqual(['cp1 w1', '']);
  });
});
