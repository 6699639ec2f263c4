import { once } from 'node:events';
import { createReadStream, readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { helm } from '../../activities/addons/helm.js';
import { inBatches } from '../../activities/kube/commit.js';
import { asStream } from '../../activities/kube/objects.js';
import { ADDON_IMAGES, addonImageArchives, PROBE_IMAGE } from '../../lab/index.js';
import { objectsIn } from '../../render/addons/index.js';
import { addonsOf, EVERY_ADDON } from '../fixtures/addons/every.js';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

const CHART = resolve('test/fixtures/addons/greeter');
const PASSWORD = 'chart-password-3d81f0';
const DNS = '198.19.128.10';

let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'd-e2e-addons', hosts: 1 });
  cluster.env.CHART_PASSWORD = PASSWORD;
});
afterAll(() => cluster?.down());

const sh = (script: string, stdin?: string) => cluster.sh('cp1', script, stdin);
const names = async (args: string) => (await cluster.kubectl(`get ${args} -o name`)).split('\n').filter(Boolean);

/** Asks a Service, at its cluster address. */
async function ask(service: string, path: string, options = ''): Promise<string> {
  const [namespace, name] = service.split('/');
  const address = `$(kubectl -n ${namespace} get service ${name} -o 'jsonpath={.spec.clusterIP}:{.spec.ports[0].port}')`;
  return sh(`curl -fsS --max-time 5 ${options} "http://${address}${path}"`);
}

const lookUp = (name: string) =>
  sh(`ctr -n k8s.io run --rm --net-host ${PROBE_IMAGE} lookup nslookup -type=a ${name} ${DNS}`);

test('a new cluster keeps its node and its DNS when an add-on is refused', async () => {
  const objects = [
    'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: fine }',
    'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: misspelt }\ndate: {}',
  ];
  const source = cluster.write('refused.yaml', objects.join('\n---\n'));
  const back = cluster.edit({ addons: { manifests: [{ name: 'refused', source }] } });
  const { code, output } = await cluster.run('apply', '--yes');
  back();
  expect(output).toMatch(/addons failed: .*\n.*misspelt: it has a field that its kind does not/);
  expect(output).toContain('The cluster is healthy.');
  expect(code).toBe(1);
  expect(await names('configmaps')).toEqual(['configmap/kube-root-ca.crt']);
  expect(await cluster.kubectl('get node cp1 --no-headers')).toMatch(/ Ready /);
  expect(await eventually('DNS', () => lookUp('kubernetes.default.svc.cluster.local'))).toMatch(/ 198.19.128.1$/);
});

test.each(Object.entries(EVERY_ADDON))('the API server accepts the add-ons with %s, strictly', async (_, fields) => {
  const network = { ...(cluster.spec.network as object), ...fields.network };
  // The custom kinds are Calico's and MetalLB's, whose definitions only their charts bring.
  // This cluster has no enforcer, and so refuses a NetworkPolicy.
  const all = addonsOf({ ...fields, network })
    .flatMap(objectsIn)
    .filter(({ kind }) => kind !== 'NetworkPolicy');
  const objects = inBatches(all.map((object) => ({ object })))[0].map(({ object }) => object);
  const namespaces = objects.filter(({ kind }) => kind === 'Namespace');
  if (namespaces.length > 0) await cluster.kubectl('apply --server-side -f -', asStream(namespaces));
  const strictly = '--server-side --force-conflicts --dry-run=server --validate=strict --warnings-as-errors';
  const taken = await cluster.kubectl(`apply ${strictly} -f -`, asStream(objects));
  expect(taken.split('\n')).toHaveLength(objects.length);
});

test('add-ons, a manifest, a local chart and a remote one are installed', async () => {
  for (const archive of await addonImageArchives()) {
    const { code } = await cluster.lab.exec('cp1', 'ctr -n k8s.io images import -', {
      stdin: createReadStream(archive),
    });
    expect(code).toBe(0);
  }
  const server = createServer(({ url = '' }, response) => response.end(readFileSync(join(cluster.directory, url))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const repository = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  await helm(['package', CHART, '--destination', cluster.directory]);
  await helm(['repo', 'index', cluster.directory, '--url', repository]);

  const quota = 'apiVersion: v1\nkind: ResourceQuota\nmetadata: { name: quota }\nspec: { hard: { pods: 9 } }';
  cluster.edit({
    addons: {
      coredns: { etcd: { image: ADDON_IMAGES.etcd, zones: ['lab.test'] } },
      prometheus: { image: ADDON_IMAGES.prometheus, scrapeInterval: '2s', dataDirectory: '/srv/prometheus' },
      alertmanager: { image: ADDON_IMAGES.alertmanager },
      influxdb: { image: ADDON_IMAGES.influxdb },
      manifests: [{ name: 'quota', namespace: 'shop', source: cluster.write('quota.yaml', quota) }],
      charts: [
        { name: 'near', namespace: 'shop', chart: { path: CHART }, values: { password: { env: 'CHART_PASSWORD' } } },
        { name: 'far', chart: { repository, name: 'greeter', version: '1.0.0' }, includeCrds: false },
      ],
    },
  });
  const { code, output } = await cluster.run('apply', '--yes').finally(() => server.close());
  expect(output).toContain('is as its file says');
  expect(code).toBe(0);
  expect(await eventually('the local chart', () => ask('shop/near', '/'))).toBe(`hello ${PASSWORD}`);
  expect(await eventually('the remote chart', () => ask('default/far', '/'))).toBe('hello unset');
  expect(await names('greetings,quota -n shop')).toEqual([
    'greeting.slipway.test/far',
    'greeting.slipway.test/near',
    'resourcequota/quota',
  ]);
  expect((await sh("cd /etc/kubernetes/addons && stat -c '%a %n' *")).split('\n').sort()).toEqual([
    ...['alertmanager', 'chart-far', 'chart-near', 'manifest-quota', 'prometheus'].map((name) => `600 ${name}.yaml`),
    ...['coredns-etcd', 'coredns', 'influxdb'].map((name) => `644 ${name}.yaml`),
  ]);
});

test('nothing is left to do, although the server respells values and the chart repository is gone', async () => {
  expect(await cluster.planned()).toEqual([]);
});

test('Prometheus scrapes the cluster, has its alerts, and knows Alertmanager', async () => {
  const api = async (path: string) => JSON.parse(await ask('monitoring/prometheus', `/api/v1/${path}`)).data;
  const jobs = ['alertmanager', 'apiserver', 'cadvisor', 'kube-dns', 'kubelet', 'prometheus'];
  const up = await eventually('every target', async () => {
    const { result } = await api('query?query=up==1');
    const found = new Set<string>(result.map(({ metric }: { metric: { job: string } }) => metric.job));
    return found.size >= jobs.length ? [...found].sort() : undefined;
  });
  expect(up).toEqual(jobs);
  expect((await api('rules')).groups[0].rules).toMatchObject([
    { name: 'TargetsDownMinor', query: expect.stringMatching(/> 30$/) },
    { name: 'TargetsDownMajor', query: expect.stringMatching(/> 60$/) },
    { name: 'TargetsOutage' },
  ]);
  expect((await api('alertmanagers')).activeAlertmanagers).toEqual([
    { url: 'http://alertmanager.monitoring.svc:9093/api/v2/alerts' },
  ]);
});

test('Alertmanager routes an alert, and InfluxDB keeps a point', async () => {
  const alert = `--json '[{"labels":{"alertname":"Trial"}}]'`;
  await ask('monitoring/alertmanager', '/api/v2/alerts', alert);
  expect(JSON.parse(await ask('monitoring/alertmanager', '/api/v2/alerts?filter=alertname=Trial'))).toMatchObject([
    { receivers: [{ name: 'nobody' }] },
  ]);
  await ask('monitoring/influxdb', '/query', "--data 'q=CREATE DATABASE trial'");
  await ask('monitoring/influxdb', '/write?db=trial', "--data 'load value=42'");
  expect(await ask('monitoring/influxdb', '/query?db=trial&q=SELECT+value+FROM+load')).toContain(',42]');
});

test('CoreDNS answers from its etcd', async () => {
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  const record = { key: base64('/skydns/test/lab/www'), value: base64('{"host":"198.19.200.7"}') };
  await ask('kube-system/coredns-etcd', '/v3/kv/put', `--data '${JSON.stringify(record)}'`);
  expect(await eventually('the record', () => lookUp('www.lab.test'))).toContain('198.19.200.7');
});

test("drift is found, and a plan names a secret chart's fields but not their values", async () => {
  await cluster.kubectl(`patch greeting far --type merge -p '{"text":"tampered"}'`);
  cluster.env.CHART_PASSWORD = 'rotated-password-77aa';
  const { output } = await cluster.run('plan');
  cluster.env.CHART_PASSWORD = PASSWORD;
  expect(output).toMatch(/update Greeting.slipway.test far\n[^]*-text: tampered\n\s*\+text: hello/);
  expect(output).toContain('update Deployment shop/near (spec.template.spec.containers[0].env[0].value');
  expect(output).not.toMatch(/chart-password|rotated-password/);
});

inLongRuns(() => {
  test('an add-on that does not start is undone, and the one that it would replace goes on serving', async () => {
    const back = cluster.edit({
      addons: { alertmanager: { extraArgs: { 'no-such-flag': 1 } } },
      run: { readyTimeoutSeconds: 8 },
    });
    const pids = await cluster.pids();
    const { code, output } = await cluster.run('apply', '--yes');
    back();
    expect(output).toContain('Deployment monitoring/alertmanager is not available after 8 s');
    expect(output).toContain('The cluster is healthy.');
    expect(code).toBe(1);
    expect(await cluster.pids()).toEqual(pids);
    expect(await cluster.kubectl('-n monitoring get deployment alertmanager -o yaml')).not.toContain('no-such-flag');
    expect(await ask('monitoring/alertmanager', '/api/v2/alerts')).toContain('Trial');
  });
});

test('a disabled add-on goes, of whatever kind, but only with approval', async () => {
  const [near] = (cluster.spec.addons as { charts: object[] }).charts;
  cluster.edit({ addons: { influxdb: { enabled: false }, manifests: null, charts: [{ ...near, enabled: false }] } });
  const apply = cluster.start('apply');
  await apply.says(/remove CustomResourceDefinition greetings.slipway.test/);
  expect((await cluster.run('reject')).code).toBe(0);
  expect((await apply.ended).code).toBe(0);
  expect(await names('crds')).toHaveLength(1);
  expect(await names('deployments,quota -n shop')).toEqual(['deployment.apps/near', 'resourcequota/quota']);

  await cluster.apply();
  expect(await names('deployments,services,secrets,quota -n shop')).toEqual([]);
  expect((await names('deployments,services,configmaps,serviceaccounts -A')).join()).not.toMatch(/influxdb|far/);
  expect(await sh('echo /etc/kubernetes/addons/*')).not.toMatch(/influxdb|chart|manifest/);
  expect(await names('crds')).toEqual([]);
  expect(await names('namespace shop')).toHaveLength(1);
});

test("the chart's password is in no history or log", () => {
  const files = readdirSync(cluster.stateDir, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const text = Buffer.concat(files.map((each) => readFileSync(join(each.parentPath, each.name))));
  expect(text.includes('CHART_PASSWORD')).toBe(true);
  expect(text.includes(PASSWORD)).toBe(false);
});
