// Hosts with containerd 2, uutils and sudo-rs, whose workers are behind a router. One has nftables rules of its own.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { LONG, TestCluster } from '../support/cluster.js';
import { deployBulk, expectBulkToFlow, FIREWALLS, isOpen, leftByPods, networkState } from '../support/hosts.js';

jest.setTimeout(LONG);

const HOSTS = ['cp1', 'w1', 'w2'];

let cluster: TestCluster;
let before: string[];

const states = () => Promise.all(HOSTS.map((host) => networkState(cluster, host)));

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-forky', hosts: 3, os: 'forky', network: 'routed' });
  await cluster.sh('w2', FIREWALLS.nftables);
  before = await states();
}, LONG);
afterAll(() => cluster?.down(), LONG);

test('the hosts are of that kind', async () => {
  const said = await cluster.sh('w1', 'install --version; sudo --version; containerd --version');
  expect(said).toMatch(/uutils[^]*sudo-rs[^]* v?2\./);
});

test('a first apply tunnels across the router, and routes directly within a subnet', async () => {
  await cluster.apply();
  await deployBulk(cluster);
  await expectBulkToFlow(cluster);
  expect((await cluster.sh('w1', 'ip route show proto 171')).split('\n')).toEqual([
    expect.stringContaining('dev slipway4'),
    expect.stringContaining(`via ${cluster.lab.host('w2').address} dev eth0`),
  ]);
  expect(Number(await cluster.kubectl("exec daemonset/bulk -- sh -c 'ulimit -n'"))).toBeGreaterThan(1024);
  expect(await Promise.all(['w1', 'w2'].map((host) => isOpen(cluster, 'cp1', host, 10256)))).toEqual([true, false]);
  expect(await cluster.planned()).toEqual([]);
});

test("a group's containerd settings are applied and rolled back, and its data root does not move under its pods", async () => {
  const gpu = { runtime_type: 'io.containerd.runc.v2', options: { BinaryName: 'runc' } };
  const config = { plugins: { 'io.containerd.grpc.v1.cri': { containerd: { runtimes: { gpu } } } } };
  const hosts = cluster.hosts({ cp1: {}, w1: { group: 'gpu' }, w2: {} });
  const handlers = () => cluster.sh('w1', "containerd config dump | grep -c 'runtimes.gpu]' || true");
  const back = cluster.edit({ hosts, groups: { gpu: { containerd: { config: { ...config, root: '/srv/data' } } } } });
  expect((await cluster.run('plan')).output).toContain('would lose sight of its containers in /srv/data');
  cluster.edit({ groups: { gpu: { containerd: { config: { root: null } } } }, run: { waive: ['proof'] } });
  await cluster.apply();
  expect(await handlers()).toBe('1');
  await cluster.json('rollback', '--yes');
  back();
  expect(await handlers()).toBe('0');
});

test('reset leaves no shim, sandbox, rule or route', async () => {
  await cluster.json('reset', '--yes');
  expect(await Promise.all(HOSTS.map((host) => leftByPods(cluster, host)))).toEqual(['', '', '']);
  expect(await states()).toEqual(before);
});
