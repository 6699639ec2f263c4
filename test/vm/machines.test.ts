// A cluster on a kernel of its own. Without KVM each case takes about a quarter of an hour.
import { afterEach, expect, jest, test } from '@jest/globals';
import { TestCluster } from '../support/cluster.js';
import { deployBulk, expectBulkToFlow, FIREWALLS } from '../support/hosts.js';

jest.setTimeout(5_400_000);

let cluster: TestCluster;
afterEach(() => cluster?.down());

test.each(['ufw', 'firewalld'] as const)('with %s, a cluster is built, and comes back from a reboot', async (name) => {
  cluster = await TestCluster.up({
    name: `vm-${name}`,
    hosts: Number(process.env.SLIPWAY_VMS ?? 1),
    os: 'debian-13',
    vm: true,
  });
  const onEach = (script: string) => Promise.all(cluster.lab.hosts.map((host) => cluster.sh(host.name, script)));
  await onEach(FIREWALLS[name]);
  const kind = `stat -fc %T /sys/fs/cgroup; cat /sys/module/apparmor/parameters/enabled
    systemctl is-active systemd-networkd; swapon --noheadings --show=TYPE`;
  expect(await cluster.sh('cp1', kind)).toBe('cgroup2fs\nY\nactive\npartition');

  expect((await cluster.apply()).proof).toMatchObject({ broken: [] });
  await deployBulk(cluster);
  await expectBulkToFlow(cluster, 600);
  const pod = await cluster.sh('cp1', 'cd /proc/$(pgrep -xo httpd); cat cgroup attr/current');
  expect(pod).toMatch(/kubepods\.slice.*\.scope\ncri-containerd\.apparmor\.d \(enforce\)/);

  await onEach(`networkctl reconfigure eth0; ${name === 'ufw' ? 'ufw reload' : 'firewall-cmd --reload'}`);
  await expectBulkToFlow(cluster, 600);

  const boots = await onEach('cat /proc/sys/kernel/random/boot_id');
  await cluster.json('maintain', '--yes');
  expect((await onEach('cat /proc/sys/kernel/random/boot_id')).filter((id) => boots.includes(id))).toEqual([]);
  await expectBulkToFlow(cluster, 600);
  expect(await cluster.sh('cp1', name === 'ufw' ? 'ufw status' : 'firewall-cmd --state')).toMatch(/: active|^running/);
});
