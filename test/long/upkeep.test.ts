import { createHash } from 'node:crypto';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { issue } from '../../activities/pki/index.js';
import type { ScheduleStatus } from '../../client/index.js';
import { loadClusterFile } from '../../config/index.js';
import { architecture } from '../../lab/machine.js';
import { Command, eventually, LONG, TestCluster } from '../support/cluster.js';
import { Traps } from '../support/faults.js';
import { resourcesOf } from '../support/spec.js';
import { healthy } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let traps: Traps;

/** The lab has one etcd. Its real binaries, with the version that they report rewritten, stand for the next patch. */
function artifactsWithNextEtcd(): string {
  const directory = join(cluster.directory, 'artifacts');
  const [real, next] = [join(cluster.lab.artifacts, 'etcd/v3.5.16'), join(directory, 'etcd/v3.5.17', architecture())];
  mkdirSync(next, { recursive: true });
  for (const name of ['kubernetes', 'images', 'etcd/v3.5.16'])
    symlinkSync(join(cluster.lab.artifacts, name), join(directory, name));
  for (const name of ['etcd', 'etcdctl', 'etcdutl']) {
    const binary = Buffer.from(
      readFileSync(join(real, architecture(), name), 'latin1').replaceAll('3.5.16', '3.5.17'),
      'latin1',
    );
    writeFileSync(join(next, name), binary);
    writeFileSync(join(next, `${name}.sha256`), createHash('sha256').update(binary).digest('hex'));
  }
  return directory;
}

const serverVersion = async () => JSON.parse(await cluster.kubectl('get --raw /version')).gitVersion.match(/[\d.]+/)[0];
const kubeletVersions = async () =>
  (await cluster.kubectl('get nodes -o jsonpath={..kubeletVersion}')).match(/\d+\.\d+\.\d+/g)!;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-upkeep', hosts: 2, kubernetes: '1.33.4', upgrades: true });
  traps = new Traps(cluster);
  traps.install();
  cluster.edit({
    controlPlane: { mode: 'static-pods' },
    etcd: { version: '3.5.16' },
    kubernetes: { artifacts: { directory: artifactsWithNextEtcd() } },
  });
  await cluster.apply();
});
afterAll(() => cluster?.down());

describe('an upgrade of static pods', () => {
  const copy = '/etc/kubernetes/manifests/kube-scheduler.yaml.bak';

  test('does not start while a copy of a manifest lies beside it', async () => {
    cluster.edit({ kubernetes: { version: '1.34.3' } });
    await cluster.sh('cp1', `cp /etc/kubernetes/manifests/kube-scheduler.manifest ${copy}`);
    const { code, output } = await cluster.run('upgrade', '--yes');
    await cluster.sh('cp1', `rm ${copy}`);
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining(copy) });
  });

  test('goes back if its canary is rejected', async () => {
    const upgrade = cluster.start('upgrade', '--yes', '--canary');
    await upgrade.says(/the API server on cp1 runs 1.34.3/);
    expect(await serverVersion()).toBe('1.34.3');
    await cluster.json('reject');
    expect((await upgrade.ended).output).toContain('The cluster is healthy');
    expect(await serverVersion()).toBe('1.33.4');
  });

  test('pauses at a failure after its commit point, and with a limit leaves the rest for later', async () => {
    const mend = traps.break('w1', 'kubelet');
    const upgrade = cluster.start('upgrade', '--yes', '--limit', 'w1');
    await upgrade.says(/Paused at kubelet by slipway: w1: kubelet failed/);
    mend();
    await cluster.json('resume');
    expect((await upgrade.ended).output).toMatch(/Still to move to 1.34.3: cp1.\nThe upgrade from .* is unfinished/);
    expect(await kubeletVersions()).toEqual(['1.33.4', '1.34.3']);
    expect((await cluster.run('apply', '--yes')).output).toContain('the last upgrade is unfinished');

    await cluster.json('upgrade', '--yes');
    expect(await kubeletVersions()).toEqual(['1.34.3', '1.34.3']);
    expect(await cluster.planned()).toEqual([]);
  });

  test('can be taken back by restoring its snapshot', async () => {
    cluster.edit({ kubernetes: { version: '1.33.4' } });
    expect((await cluster.run('upgrade', '--yes')).output).toContain('cannot go back from 1.34.3');
    await cluster.json('restore', '--yes', '--before-upgrade');
    expect([await serverVersion(), ...(await kubeletVersions())]).toEqual(['1.33.4', '1.33.4', '1.33.4']);
    expect(await cluster.planned()).toEqual([]);
  });
});

test('etcd.version moves by itself, and not straight to 3.6', async () => {
  cluster.edit({ etcd: { version: '3.6.4' } });
  expect((await cluster.run('upgrade', '--yes')).output).toContain('Upgrade to 3.5.26 or a later 3.5 first');
  const before = await cluster.pids();
  cluster.edit({ etcd: { version: '3.5.17' } });
  expect((await cluster.json('upgrade', '--yes')).results).toEqual(['Now on etcd 3.5.17.']);
  expect(await cluster.etcdctl('endpoint status')).toContain('3.5.17');
  expect(await cluster.pids()).toEqual({ ...before, 'cp1 etcd': expect.not.stringMatching(`^${before['cp1 etcd']}$`) });
});

test('maintain drains, runs the command, reboots and uncordons, one host at a time', async () => {
  const boots = () => Promise.all(['cp1', 'w1'].map((host) => cluster.sh(host, 'cat /proc/sys/kernel/random/boot_id')));
  const before = await boots();
  const command = `echo "it's $(hostname), with $(pgrep -c coredns) DNS pods" | tee -a /root/maintained`;
  expect(await cluster.json('maintain', '--yes', '--command', command)).toMatchObject({
    output: ['cp1', 'w1'].map((host) => ({ host, text: `it's ${host}, with 0 DNS pods` })),
  });
  for (const [index, boot] of (await boots()).entries()) expect(boot).not.toBe(before[index]);
  for (const host of ['cp1', 'w1'])
    expect(await cluster.sh(host, 'cat /root/maintained')).toBe(`it's ${host}, with 0 DNS pods`);
  expect(await cluster.kubectl('get nodes --no-headers')).toMatch(/^cp1 +Ready .*\nw1 +Ready /);

  const { code, output } = await cluster.run(
    'maintain',
    '--yes',
    '--limit',
    'w1',
    '--command',
    'echo no such patch; exit 7',
  );
  expect({ code, output }).toEqual({
    code: 1,
    output: expect.stringContaining('w1: command failed: the command exited 7\n'),
  });
  expect(output).toContain('w1: the command exited 7\n  | no such patch\n');
  expect((await cluster.run('logs')).stdout).toContain('| no such patch');
  expect(await cluster.kubectl('get nodes')).not.toContain('SchedulingDisabled');
});

test('a cluster whose certificates have all expired is recovered', async () => {
  const keys = JSON.parse(await cluster.sh('cp1', 'cat /var/lib/slipway/keys.json'));
  const { spec } = await loadClusterFile(cluster.file);
  for (const host of ['cp1', 'w1']) {
    for (const resource of resourcesOf(spec, host).get('certificates')!) {
      if (resource.kind !== 'certificate') continue;
      const { cert, key } = await issue(resource.spec, keys, { lifetimeSeconds: -60 });
      await cluster.sh(host, `cat >${resource.path}.crt`, cert);
      await cluster.sh(host, `cat >${resource.path}.key`, key);
    }
    await cluster.lab.reboot(host);
  }
  expect((await cluster.run('certs')).stdout.match(/EXPIRED/g)).toHaveLength(12 + 3);
  await expect(cluster.kubectl('get nodes --request-timeout 5s')).rejects.toThrow();
  await cluster.json('certs', '--renew', '--due');
  await healthy(cluster);
  expect((await cluster.run('certs')).stdout).not.toContain('EXPIRED');
});

describe('on a standing server, a schedule', () => {
  const services: Command[] = [];
  let client: Client;
  const backups = () => readdirSync(join(cluster.directory, 'backups'));
  const schedules = async (...args: string[]) =>
    (await cluster.json<{ schedules: ScheduleStatus[] }>('schedule', ...args)).schedules;

  async function trigger(task: string) {
    const lastOf = async () => (await schedules('--list')).find((each) => each.task === task)!.last?.workflowId;
    const before = await lastOf();
    await schedules('--trigger', task);
    return client.workflow
      .getHandle(await eventually('its run', async () => [await lastOf()].find((id) => id !== before)))
      .result();
  }

  beforeAll(async () => {
    services.push(new Command(['server', '--json'], cluster.env));
    const { address } = JSON.parse((await services[0]!.says(/\{.*\}/))[0]);
    cluster.env.TEMPORAL_ADDRESS = address;
    services.push(
      new Command(['worker', '--allow-file', cluster.directory, '--allow-file', cluster.lab.directory], cluster.env),
    );
    client = new Client({ connection: await Connection.connect({ address }) });
    const cron = '0 3 1 1 *';
    cluster.edit({
      backup: { to: { directory: 'backups' }, keep: 2, passphrase: cluster.write('passphrase', 'correct horse') },
      schedule: { drift: { cron, repair: true }, certs: { cron }, backup: { cron }, defragment: { cron } },
    });
  });
  afterAll(async () => {
    await client?.connection.close();
    for (const { child, ended } of services.toReversed()) await (child.kill(), ended);
  });

  test('is made for each task, once its settings are in the record', async () => {
    expect((await cluster.run('schedule')).output).toContain('Run slipway apply first');
    await cluster.apply();
    expect((await schedules()).map(({ task, next }) => `${task} ${next?.slice(4)}`)).toEqual(
      ['drift', 'certs', 'backup', 'defragment'].map((task) => `${task} -01-01T03:00:00.000Z`),
    );
  });

  test('repairs by the record as it is now, and deletes nothing', async () => {
    cluster.edit({ namespaces: { later: 'present', unwanted: 'absent' } });
    await cluster.apply();
    await cluster.kubectl('delete namespace later');
    await cluster.kubectl('create namespace unwanted');
    expect(await trigger('drift')).toMatchObject({ state: 'succeeded', by: 'the drift schedule', changed: true });
    expect(await cluster.kubectl('get namespace later unwanted -o jsonpath={..phase}')).toBe('Active Active');
  });

  test('waits its turn while a run is open', async () => {
    const apply = cluster.start('apply');
    await apply.says(/remove Namespace unwanted/);
    const tasks = Promise.all([trigger('drift'), trigger('certs')]);
    await eventually('both to wait', async () => {
      const ids = (await schedules('--list')).flatMap(({ last }) => last?.workflowId ?? []);
      const runs = await Promise.all(ids.map((id) => client.workflow.getHandle(id).describe()));
      return runs.filter(({ raw }) => raw.pendingActivities?.[0]?.activityType?.name === 'awaitTurn').length === 2;
    });
    await cluster.json('reject');
    await apply.ended;
    expect(await tasks).toMatchObject([
      { workflow: 'drift', state: 'succeeded' },
      { workflow: 'certs', state: 'succeeded' },
    ]);
  });

  test('checks certificates, and defragments', async () => {
    expect((await trigger('certs')).results).toEqual(['No certificate is due.']);
    await cluster.sh(
      'cp1',
      'head -c 900000 /dev/urandom >/tmp/big; for n in $(seq 12); do kubectl create secret generic big-$n --from-file /tmp/big; kubectl delete secret big-$n; done',
    );
    await cluster.etcdctl(
      `compact --physical ${JSON.parse(await cluster.etcdctl('endpoint status -w json'))[0].Status.header.revision}`,
    );
    const [, before, after] = /from ([\d.]+) to ([\d.]+) MiB/.exec((await trigger('defragment')).results[0])!;
    expect(Number(after)).toBeLessThan(Number(before) - 5);
  });

  test('backs up by the clock, keeps the newest, and goes when removed', async () => {
    cluster.edit({ schedule: { backup: { cron: '@every 8s' }, certs: null } });
    expect((await schedules()).map(({ task }) => task)).toEqual(['drift', 'backup', 'defragment']);
    const [first] = await eventually(
      'a backup',
      () => backups().some((name) => !name.startsWith('.')) && backups().filter((name) => !name.startsWith('.')),
    );
    await eventually('the first to go', () => !backups().includes(first!));
    expect(await schedules('--remove')).toEqual([]);
    await eventually('two to remain', () => backups().length === 2);
  });
});
