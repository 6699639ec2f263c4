// What a cluster's hosts and its network go through over the years.
import { execFileSync } from 'node:child_process';
import { cpSync, readdirSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { parse } from 'yaml';
import { writeImage } from '../../lab/image.js';
import { unpackedPackages } from '../../lab/debian.js';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { deployBulk, expectBulkToFlow, FIREWALLS, install } from '../support/hosts.js';

jest.setTimeout(LONG);

let cluster: TestCluster;

describe('three control planes with ufw and a virtual IP', () => {
  const HOSTS = ['cp1', 'cp2', 'cp3'];
  let virtualIp: string;
  let isReady: () => Promise<boolean>;

  async function holders(among = HOSTS): Promise<string[]> {
    const found = await Promise.all(among.map((host) => cluster.sh(host, `ip address show to ${virtualIp}`)));
    return among.filter((_, index) => found[index]);
  }

  /** Prints how long the address took to answer again, which is the machine's to decide and so not held to a figure. */
  async function awaitMove(what: string, from: string): Promise<void> {
    const began = Date.now();
    while (!(await isReady())) await sleep(50);
    process.stderr.write(`The virtual IP answered ${Date.now() - began} ms after ${what}.\n`);
    expect(await holders(HOSTS.filter((host) => host !== from))).toHaveLength(1);
  }

  beforeAll(async () => {
    cluster = await TestCluster.up({ name: 'long-hosts', hosts: 3, controlPlanes: 3 });
    await Promise.all(HOSTS.map((host) => cluster.sh(host, FIREWALLS.ufw)));
    const inLab = (last: number) => cluster.lab.host('cp1').address.replace(/\d+$/, String(last));
    virtualIp = inLab(254);
    cluster.edit({ controlPlane: { virtualIp }, network: { firewall: { apiClients: [`${inLab(2)}/32`] } } });
    await cluster.apply();
    const { clusters, users } = parse((await cluster.run('kubeconfig')).stdout);
    const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
    const { 'client-certificate-data': cert, 'client-key-data': key } = users[0].user;
    expect(server).toBe(`https://${virtualIp}:6443`);
    const tls = { ca: atob(ca), cert: atob(cert), key: atob(key), agent: false };
    isReady = () =>
      new Promise((resolve) => {
        request(`${server}/api`, { ...tls, signal: AbortSignal.timeout(400) }, (response) =>
          resolve(response.resume().statusCode === 200),
        )
          .on('error', () => resolve(false))
          .end();
      });
  }, LONG);
  afterAll(() => cluster?.down(), LONG);

  test('it moves when its API server stops, and stays when that is back', async () => {
    const [first = '', ...more] = await holders();
    expect([more, await isReady()]).toEqual([[], true]);
    await cluster.sh(first, 'systemctl kill --signal STOP kube-apiserver');
    await awaitMove('its API server froze', first);
    await cluster.sh(first, 'systemctl kill --signal CONT kube-apiserver');
    await sleep(5000);
    expect(await holders()).not.toContain(first);
  });

  test('it moves when its host dies', async () => {
    const [first = ''] = await holders();
    await cluster.lab.stop(first);
    await awaitMove('its host lost power', first);
    await cluster.lab.start(first);
    await eventually('the plan to be empty', async () => (await cluster.planned()).length === 0);
    expect(await holders()).toHaveLength(1);
  });

  test("it cannot become another machine's address", async () => {
    const back = cluster.edit({ controlPlane: { virtualIp: virtualIp.replace(/254$/, '2') } });
    expect((await cluster.run('apply', '--yes').finally(back)).output).toContain('is in use');
  });

  test('it goes with its field', async () => {
    cluster.edit({ controlPlane: null });
    await cluster.apply();
    expect(await holders()).toEqual([]);
  });
});

describe('a cluster on one subnet, with Docker on a host', () => {
  const ids = () => cluster.kubectl('get pods -l app=bulk -o jsonpath={..containerID}');
  const fromDocker = () => cluster.sh('w1', `curl -sf -m 5 http://${cluster.lab.host('w1').address}:8088/ok`);

  beforeAll(async () => {
    cluster = await TestCluster.up({
      name: 'long-hosts',
      hosts: 2,
      controlPlanes: 2,
      network: 'routed',
      packages: ['docker.io'],
    });
    await cluster.lab.addHost('w1');
    const probe = join(
      cluster.lab.artifacts,
      'images',
      readdirSync(join(cluster.lab.artifacts, 'images'))[0]!,
      'probe.tar',
    );
    cpSync(probe, join(cluster.lab.directory, 'hosts/w1/rootfs/root/probe.tar'));
    await cluster.sh(
      'w1',
      `set -e; mkdir -p /etc/docker; echo '{"data-root":"/var/lib/containerd/docker"}' >/etc/docker/daemon.json
      ${install('docker.io')}; docker load -i /root/probe.tar
      docker run -d --name own --oom-score-adj 0 -p 8088:8080 ${PROBE_IMAGE} sh -c 'echo ok >/dev/shm/ok; httpd -f -p 8080 -h /dev/shm'`,
    );
    await cluster.apply();
    await deployBulk(cluster);
  }, LONG);
  afterAll(() => cluster?.down(), LONG);

  test('takes in a worker behind a router, whose Docker goes on working', async () => {
    const [pods, container] = [await ids(), await cluster.sh('w1', 'docker inspect -f {{.State.Pid}} own')];
    expect(await cluster.sh('cp1', 'ip route show proto 171')).toContain('dev eth0');
    cluster.edit({ hosts: cluster.hosts({ cp1: {}, cp2: {}, w1: {} }) });
    await cluster.apply();
    await expectBulkToFlow(cluster);
    expect((await ids()).split(' ')).toEqual(expect.arrayContaining(pods.split(' ')));
    expect([await fromDocker(), await cluster.sh('w1', 'docker inspect -f {{.State.Pid}} own')]).toEqual([
      'ok',
      container,
    ]);
    await cluster.sh('w1', 'docker restart -t 0 own');
    await eventually("Docker's container", fromDocker);
  });

  test('gets another containerd by upgrade, one host at a time, and no pod restarts', async () => {
    // The lab has one build, so the same one is offered as a later release.
    const directory = join(cluster.directory, 'artifacts');
    execFileSync('cp', ['-as', cluster.lab.artifacts, directory]);
    const [present = ''] = readdirSync(join(directory, 'containerd'));
    cpSync(join(directory, 'containerd', present), join(directory, 'containerd/v2.1.99'), { recursive: true });
    const pods = await ids();
    cluster.edit({ kubernetes: { artifacts: { directory } }, containerd: { version: '2.1.99' } });
    const { code, output } = await cluster.run('upgrade', '--yes');
    expect({ code, output }).toMatchObject({
      code: 0,
      output: expect.stringMatching(/cp1: runtime done[^]*proof done[^]*cp2: runtime done/),
    });
    for (const host of ['cp1', 'cp2'])
      expect(await cluster.sh(host, 'pgrep -ax containerd; ls /opt/slipway')).not.toMatch(new RegExp(`${present}\\b`));
    expect(await cluster.sh('w1', 'pgrep -ax containerd')).toContain('/usr/bin/containerd');
    expect(await ids()).toBe(pods);
    await cluster.kubectl('delete pods -l app=bulk --timeout 60s');
    await expectBulkToFlow(cluster);
  });

  test('rolls back an enforcer of policies that enforces none, and keeps one whose denial holds', async () => {
    // kube-network-policies' image cannot be had here. This one runs, and does nothing.
    const [image, archive] = [
      'slipway.test/idle:1',
      join(cluster.directory, 'artifacts/images', readdirSync(join(cluster.lab.artifacts, 'images'))[0]!, 'idle.tar'),
    ];
    const busybox = join(await unpackedPackages(['busybox-static', 'catatonit']), 'bin/busybox');
    const { file: idle } = cluster.write('idle', '#!/bin/busybox sh\nexec /bin/busybox sleep 99999\n');
    await writeImage(archive, { tags: [image], programs: { '/bin/busybox': busybox, '/bin/netpol': idle } });
    cluster.edit({ addons: { networkPolicies: { image } }, run: { proofTimeoutSeconds: 20 } });
    const { code, output } = await cluster.run('apply', '--yes');
    expect({ code, output }).toMatchObject({
      code: 1,
      output: expect.stringContaining('traffic that a NetworkPolicy denies'),
    });
    expect(await cluster.kubectl('get daemonsets -n kube-system -o name')).toBe('');

    for (const host of ['cp1', 'cp2', 'w1'])
      await cluster.sh(host, 'iptables -t raw -A PREROUTING -p tcp --dport 8081 -j DROP');
    expect((await cluster.apply()).proof).toEqual({ broken: [], unchecked: [] });
    expect(await cluster.kubectl('get validatingadmissionpolicies -o name')).toBe('');
  });

  test('is reset, and Docker stays', async () => {
    await cluster.json('reset', '--yes');
    expect(await fromDocker()).toBe('ok');
  });
});
