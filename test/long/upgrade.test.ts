import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import type { ListedCertificate } from '../../activities/inspect/certificates.js';
import { LONG, TestCluster } from '../support/cluster.js';
import { deployWeb, etcdMembers, healthy, probeApi, probeService, runningVersions } from '../support/workload.js';

jest.setTimeout(2 * LONG);

const HOSTS = ['cp1', 'cp2', 'cp3', 'w1', 'w2'];
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({
    name: 'long-upgrade',
    hosts: 5,
    controlPlanes: 3,
    kubernetes: '1.32.3',
    upgrades: true,
  });
  await cluster.apply();
  await deployWeb(cluster, 2);
});
afterAll(() => cluster?.down());

async function expectEverywhere(version: string) {
  expect((await healthy(cluster)).version).toBe(version);
  for (const host of HOSTS) expect([host, await runningVersions(cluster, host)]).toEqual([host, [version]]);
  expect(await cluster.kubectl('get nodes')).not.toContain('SchedulingDisabled');
}

async function withoutOutage(what: string, work: () => Promise<unknown>) {
  const stops = [await probeApi(cluster), await probeService(cluster, 'cp1')];
  const began = Date.now();
  const failure = await work().then(
    () => undefined,
    (error: unknown) => error,
  );
  const [api, service] = await Promise.all(stops.map((stop) => stop()));
  if (failure) throw failure;
  process.stdout.write(
    `${what}: ${(Date.now() - began) / 1000} s, ${api!.tries} API writes, ${service!.tries} requests to the Service\n`,
  );
  expect({ api: api!.failures, service: service!.failures }).toEqual({ api: [], service: [] });
  expect(Math.min(api!.tries, service!.tries)).toBeGreaterThan(20);
}

test('three control planes are three voting members', async () => {
  expect(await etcdMembers(cluster)).toEqual(['cp1', 'cp2', 'cp3']);
  expect(await cluster.planned()).toEqual([]);
});

test('a new API server that fails on the second host leaves every host healthy on the old version', async () => {
  const dropIn = '/etc/systemd/system/kube-apiserver.service.d';
  const refuse = `ExecStartPre=/bin/sh -c 'if grep -q v1.33 /etc/systemd/system/%n; then echo no room for 1.33; exit 1; fi'`;
  await cluster.sh(
    'cp2',
    `mkdir ${dropIn}; cat >${dropIn}/refuse.conf; systemctl daemon-reload`,
    `[Service]\n${refuse}\n`,
  );
  const back = cluster.edit({ kubernetes: { version: '1.34.3' } });
  const { code, output } = await cluster.run('upgrade', '--yes');
  back();
  await cluster.sh('cp2', `rm -r ${dropIn}; systemctl daemon-reload`);
  expect(output).toMatch(
    /cp1: version done[^]*cp2: control-plane failed: kube-apiserver[^]*slipway logs [^]*The cluster is healthy/,
  );
  expect((await cluster.run('logs')).stdout).toContain('| no room for 1.33');
  expect(code).toBe(1);
  await expectEverywhere('1.32.3');
  expect(await cluster.planned()).toEqual([]);
});

test('1.32 becomes 1.34 in one run, with the worker killed midway, and no write or request fails', async () => {
  cluster.edit({ kubernetes: { version: '1.34.3' } });
  await withoutOutage('1.32 to 1.34 on five hosts', async () => {
    const upgrade = cluster.start('upgrade', '--yes');
    await upgrade.says(/w1: drain running/);
    process.kill((await cluster.engine()).workers['long-upgrade']!, 'SIGKILL');
    const { code, output } = await upgrade.ended;
    expect(output).toContain('Now on Kubernetes 1.33.4.\nNow on Kubernetes 1.34.3.');
    expect(code).toBe(0);
  });
  await expectEverywhere('1.34.3');
  expect(await cluster.planned()).toEqual([]);
});

test('every certificate is renewed, and no write or request fails', async () => {
  const leaves = async () =>
    (await cluster.json<{ certificates: ListedCertificate[] }>('certs')).certificates.filter(
      ({ authority }) => !authority,
    );
  const before = await leaves();
  expect(before).toHaveLength(3 * 12 + 2 * 3);
  expect((await cluster.json('certs', '--renew', '--due')).changed).toBe(false);
  await withoutOutage('Renewal on five hosts', () => cluster.json('certs', '--renew'));
  expect((await leaves())[0]!.expiresAt > before.at(-1)!.expiresAt).toBe(true);
  expect(await cluster.planned()).toEqual([]);
});
