// Debian 13 as in a cloud: the network drops pods' addresses, has a small MTU, and the hosts have firewalls.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import {
  deployBulk,
  expectBulkToFlow,
  FIREWALLS,
  install,
  isOpen,
  leftByPods,
  networkState,
} from '../support/hosts.js';

jest.setTimeout(LONG);

const HOSTS = ['cp1', 'w1', 'w2'];
const CONFIG = '/etc/containerd/config.toml';
const OPERATORS_SETTINGS = `version = 2
root = "/var/lib/containerd/elsewhere"
disabled_plugins = ["io.containerd.grpc.v1.cri"]
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.second]
  runtime_type = "io.containerd.runc.v2"`;
const DENY_ALL = JSON.stringify({
  ...{ apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy', metadata: { name: 'deny-all' } },
  spec: { podSelector: {}, policyTypes: ['Ingress'] },
});

let cluster: TestCluster;
let before: string[];

const states = () => Promise.all(HOSTS.map((host) => networkState(cluster, host)));

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-debian-13', hosts: 3, os: 'debian-13', network: 'filtered' });
  await Promise.all([
    cluster.sh('cp1', `ip link set eth0 mtu 1400 && ${FIREWALLS.ufw}`),
    cluster.sh('w2', `ip link set eth0 mtu 1400 && ${FIREWALLS.firewalld}`),
    cluster.sh(
      'w1',
      `set -e; ip link set eth0 mtu 1400; ${FIREWALLS.iptables}; ${install('containerd')}
      cat >${CONFIG}; systemctl restart containerd; ctr namespaces create operators`,
      OPERATORS_SETTINGS,
    ),
  ]);
  before = await states();
}, LONG);
afterAll(() => cluster?.down(), LONG);

test('preflight names what clashes with the pod network, and a backend that cannot work, and leaves no trace', async () => {
  await cluster.sh('w1', 'ip route add 198.19.5.0/24 dev eth0');
  const back = cluster.edit({ network: { bridge: { backend: 'direct' } } });
  const { code, output } = await cluster.run('apply', '--yes').finally(back);
  await cluster.sh('w1', 'ip route delete 198.19.5.0/24');
  expect(code).toBe(1);
  expect(output).toContain('its route 198.19.5.0/24 dev eth0 overlaps network.podCidr');
  expect(output).toContain("packets with a pod's address do not pass");
  expect(output).not.toContain('cannot connect');
  expect(await states()).toEqual(before);
});

test('with default settings, pods reach each other by VXLAN, in packets that fit', async () => {
  await cluster.apply();
  await deployBulk(cluster);
  await expectBulkToFlow(cluster);
  expect(await cluster.sh('w1', 'ip route show proto 171')).toContain('dev slipway4');
  expect(await cluster.kubectl('exec daemonset/bulk -- cat /sys/class/net/eth0/mtu')).toBe('1350');
  expect(await cluster.planned()).toEqual([]);
});

test('the firewalls let in what the cluster needs, and no more', async () => {
  const ports = [6443, 10250, 2379, 2380, 10256];
  const open = await Promise.all(ports.map((port) => isOpen(cluster, 'w1', 'cp1', port)));
  expect(ports.filter((_, index) => open[index])).toEqual([6443, 10250]);
  await cluster.lab.addHost('stranger');
  const toStranger = await Promise.all(HOSTS.map((host) => isOpen(cluster, 'stranger', host, 10250)));
  expect([...toStranger, await isOpen(cluster, 'stranger', 'cp1', 22)]).toEqual([false, false, false, true]);
});

test("a host keeps its own containerd, with its data and its second runtime, and a bare one gets Slipway's", async () => {
  const runtimes = await cluster.kubectl('get nodes -o jsonpath={.items[*].status.nodeInfo.containerRuntimeVersion}');
  expect(runtimes).toMatch(/^containerd:..2\.\S+ containerd:..1\.7/);
  expect(await cluster.sh('w1', 'ctr namespaces ls -q')).toBe('k8s.io\noperators');
  expect(await cluster.sh('w1', 'containerd config dump')).toContain('containerd.runtimes.second]');
});

test('a NetworkPolicy that nothing would enforce is refused, with the field to set', async () => {
  await expect(cluster.kubectl('create -f -', DENY_ALL)).rejects.toThrow('addons.networkPolicies');
});

test('lost routes and rules show until they are back, and come back by themselves', async () => {
  const keeper = (signal: string) => cluster.sh('w1', `kill -${signal} $(systemctl show -P MainPID pod-network)`);
  const gateway = await cluster.sh('w1', 'ip route show default');
  await keeper('STOP');
  await cluster.sh(
    'w1',
    `ip link set eth0 down; ip link set eth0 up; ip route add ${gateway}; ip route flush proto 171; iptables -t nat -F`,
  );
  const [status, drift] = await Promise.all([cluster.run('status'), cluster.planned()]);
  expect(status.output).toMatch(/w1 .*not healthy: pod-network/);
  expect(drift).toEqual(['w1: restart pod-network']);
  await keeper('CONT');
  await eventually('the route', () => cluster.sh('w1', 'ip route show proto 171'), 30);
  await expectBulkToFlow(cluster);
});

test("reset closes the firewalls, and gives back the operator's settings", async () => {
  await cluster.json('reset', '--yes');
  expect(await states()).toEqual(before);
  expect(await Promise.all(HOSTS.map((host) => leftByPods(cluster, host)))).toEqual(['', '', '']);
  expect(await cluster.sh('w1', `cat ${CONFIG}; ctr namespaces ls -q | grep operators`)).toBe(
    `${OPERATORS_SETTINGS}operators`,
  );
});
