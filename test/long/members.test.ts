import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { directly } from '../../activities/direct.js';
import { promoteEtcdLearner } from '../../activities/etcd/members.js';
import { loadClusterFile } from '../../config/index.js';
import { proveCluster } from '../../lab/proof.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { targetsIn } from '../support/spec.js';
import { deployWeb, etcdMembers, healthy, probeApi } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
const FIELDS: Record<string, object> = { cp4: { role: 'control-plane' }, w2: { group: 'db' } };

const list = (...names: string[]) =>
  cluster.edit({ hosts: cluster.hosts(Object.fromEntries(names.map((name) => [name, FIELDS[name] ?? {}]))) });
const nodes = async () => (await cluster.kubectl('get nodes -o name')).replaceAll('node/', '').split('\n');
const onAll = (hosts: string[], script: string) => Promise.all(hosts.map((host) => cluster.sh(host, script)));

async function expectWhole(members: string[]) {
  await healthy(cluster);
  expect(await etcdMembers(cluster)).toEqual(members);
  expect(atob(await cluster.kubectl('get secret precious -o jsonpath={.data.word}'))).toBe('swordfish');
  expect(await cluster.planned()).toEqual([]);
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-members', hosts: 4, controlPlanes: 3 });
  for (const name of ['cp4', 'w2']) await cluster.lab.addHost(name);
  cluster.env.PASSPHRASE = 'correct horse battery staple';
  cluster.edit({
    groups: { db: { labels: { pool: 'db' }, kubelet: { config: { maxPods: 33 } } } },
    backup: { to: { directory: 'backups' }, passphrase: { env: 'PASSPHRASE' } },
  });
  list('cp1', 'w1');
  await cluster.apply();
  await cluster.kubectl('create secret generic precious --from-literal word=swordfish');
});
afterAll(() => cluster?.down());

describe('workers', () => {
  test('a new one joins with the settings of its group, unless it is outside the limit', async () => {
    list('cp1', 'w1', 'w2');
    await cluster.apply('--limit', 'w1');
    expect(await nodes()).toEqual(['cp1', 'w1']);
    await cluster.apply();
    expect(await cluster.kubectl('get nodes -l pool=db -o jsonpath={..metadata.name},{..capacity.pods}')).toBe('w2,33');
    await proveCluster(cluster.lab, ['w1', 'w2']);
    await cluster.kubectl('delete pod client server');
  });

  test('a limit keeps a change to its hosts', async () => {
    cluster.edit({ kubeProxy: { config: { configSyncPeriod: '20m' } } });
    await cluster.apply('--limit', 'db');
    expect((await cluster.planned()).filter((line) => line.includes('restart'))).toEqual([
      'cp1: restart kube-proxy',
      'w1: restart kube-proxy',
    ]);
    await cluster.apply();
  });

  test('a budget that blocks a removal is named with its pod; Node and pod remain, uncordoned', async () => {
    await deployWeb(cluster, 1, { nodeSelector: { pool: 'db' } });
    const pod = await cluster.kubectl('get pods -l app=web -o jsonpath={..metadata.name}');
    list('cp1', 'w1');
    expect((await cluster.run('plan')).output).toContain(
      `default/web allows no eviction of the pod default/${pod} on w2`,
    );
    const back = cluster.edit({ run: { drain: { timeoutSeconds: 8 }, waive: ['drain'] } });
    const { code, output } = await cluster.run('apply', '--yes');
    back();
    expect(output).toMatch(new RegExp(`w2: drain failed[^]*pod default/${pod}: The disruption budget web needs 1`));
    expect(code).toBe(1);
    expect(await cluster.kubectl('get node w2 --no-headers')).toMatch(/^w2 +Ready /);
    expect(await cluster.kubectl(`get pod ${pod} -o jsonpath={.status.phase}`)).toBe('Running');
    await cluster.kubectl('delete deployment,pdb,service web');
  });

  test('one stays if its removal is rejected, and is drained and cleaned if it is approved', async () => {
    const rejected = cluster.start('apply');
    await rejected.says(/remove w2: drain it/);
    await cluster.json('reject');
    expect((await rejected.ended).output).toContain('Skipped: remove w2');
    expect(await nodes()).toContain('w2');

    expect((await cluster.apply()).results).toEqual(['Removed w2.']);
    expect(await nodes()).toEqual(['cp1', 'w1']);
    expect(await cluster.sh('w2', 'ls -d /etc/kubernetes /var/lib/slipway; pgrep ^kube || true')).toBe('');
    expect(await cluster.sh('w1', 'ip route show proto 171')).not.toContain(cluster.lab.host('w2').address);
    await expectWhole(['cp1']);
  });
});

describe('control planes', () => {
  test('a member that cannot start has its log quoted and is taken out again, and a later join works', async () => {
    const dropIn = '/etc/systemd/system/etcd.service.d';
    await cluster.sh(
      'cp2',
      `mkdir ${dropIn}; printf '[Service]\\nEnvironment=ETCD_HEARTBEAT_INTERVAL=5000\\n' >${dropIn}/wrong.conf`,
    );
    list('cp1', 'cp2', 'cp3', 'w1');
    const { code, output } = await cluster.run('apply', '--yes');
    expect(output).toMatch(/cp2: etcd failed: etcd exited[^]*heartbeat-interval[^]*The cluster is healthy/);
    expect(code).toBe(1);
    expect(await etcdMembers(cluster)).toEqual(['cp1']);
    expect(await onAll(['cp2', 'cp3'], 'ls /var/lib/slipway || true')).toEqual(['', '']);

    await cluster.sh('cp2', `rm -r ${dropIn}`);
    await cluster.apply();
    await expectWhole(['cp1', 'cp2', 'cp3']);
  });

  test('promoting a member twice is success', async () => {
    const { spec } = await loadClusterFile(cluster.file);
    const [cp1, cp2] = targetsIn(spec);
    const request = { scope: { settings: spec, controlPlanes: [cp1!, cp2!] }, sequence: 1, joiner: cp2! };
    await directly((context) => promoteEtcdLearner(context, request));
    expect(await etcdMembers(cluster)).toEqual(['cp1', 'cp2', 'cp3']);
  });

  test('apply brings back an etcd that is stopped on all three', async () => {
    await onAll(['cp1', 'cp2', 'cp3'], 'systemctl stop etcd');
    await cluster.apply();
    await expectWhole(['cp1', 'cp2', 'cp3']);
  });

  test('the first, wiped, founds nothing while the others are away, and rejoins after approval', async () => {
    await cluster.lab.wipe('cp1');
    await onAll(['cp2', 'cp3'], "systemctl stop ssh; pkill -f '^sshd: ops' || true");
    expect(await cluster.run('apply', '--yes')).toMatchObject({
      code: 1,
      output: expect.stringContaining('nothing was changed'),
    });
    expect(await cluster.sh('cp1', 'ls /var/lib/slipway /etc/kubernetes || true')).toBe('');

    await onAll(['cp2', 'cp3'], 'systemctl start ssh');
    const apply = cluster.start('apply');
    const [, gate] = await apply.says(/replace the etcd member cp1, whose data is gone[^]*--gate (\S+)\n/);
    await cluster.json('approve', '--gate', gate!);
    expect((await apply.ended).code).toBe(0);
    // The wipe may have taken a DNS pod, which Kubernetes brings back in its own time.
    await eventually('nothing to wait for', async () => (await cluster.planned()).length === 0);
    await expectWhole(['cp1', 'cp2', 'cp3']);
  });

  test('with the first dead, plan and kubeconfig work, and no step gives up the quorum', async () => {
    await cluster.lab.stop('cp1');
    cluster.controlPlane = 'cp2';
    expect(await cluster.json('plan')).toMatchObject({
      changes: [],
      warnings: [expect.stringContaining('end of life'), expect.stringMatching(/^cp1 .*cannot connect/)],
    });
    expect(
      await cluster.sh(
        'cp3',
        'cat >/tmp/config; kubectl --kubeconfig /tmp/config get secret precious -o name',
        (await cluster.run('kubeconfig')).stdout,
      ),
    ).toBe('secret/precious');

    const before = await cluster.pids(['cp2', 'cp3']);
    const back = cluster.edit({ etcd: { extraArgs: { 'max-txn-ops': 200 } } });
    for (const command of ['apply', 'maintain']) {
      const { code, output } = await cluster.run(command, '--yes', '--limit', 'cp2');
      expect({ code, output }).toEqual({
        code: 1,
        output: expect.stringContaining('etcd would lose its quorum without this host, since cp1 is not healthy'),
      });
    }
    back();
    expect(await cluster.pids(['cp2', 'cp3'])).toEqual(before);
  });

  test('the dead one is replaced in one run, with no object lost', async () => {
    list('cp2', 'cp3', 'cp4', 'w1');
    expect(await cluster.planned()).toContainEqual(expect.stringContaining('remove cp1, which does not answer'));
    await cluster.apply();
    expect(await nodes()).toEqual(['cp2', 'cp3', 'cp4', 'w1']);
    await expectWhole(['cp2', 'cp3', 'cp4']);
  });

  test('a switch to static pods is rolled back one API server at a time', async () => {
    const back = cluster.edit({ controlPlane: { mode: 'static-pods' } });
    await cluster.apply();
    back();
    const stop = await probeApi(cluster, ['cp2', 'cp3', 'cp4']);
    await cluster.json('rollback', '--yes');
    expect((await stop()).failures).toEqual([]);
    await expectWhole(['cp2', 'cp3', 'cp4']);
  });

  test('a living one is removed and cleaned, and a bad flag in the same run is not left to the next renewal', async () => {
    list('cp2', 'cp4', 'w1');
    const back = cluster.edit({ controlPlane: { apiServer: { extraArgs: { 'service-node-port-range': '30000-' } } } });
    expect((await cluster.run('apply', '--yes')).code).toBe(1);
    const { spec, applied } = JSON.parse(await cluster.sh('cp2', 'cat /var/lib/slipway/record.json'));
    expect([spec.controlPlane.apiServer.extraArgs, applied]).toEqual([{}, undefined]);
    await cluster.json('certs', '--renew', '--yes');
    back();
    await expectWhole(['cp2', 'cp4']);
    expect(await cluster.sh('cp3', 'ls -A /var/lib/etcd; pgrep "^(kube|etcd)" || true')).toBe('');
  });
});

describe('restore', () => {
  let archive: string;

  test('rebuilds a lost quorum from one survivor', async () => {
    archive = (await cluster.json('backup')).archive!.path;
    await cluster.kubectl('create configmap after-the-backup');
    await cluster.lab.stop('cp4');
    list('cp2', 'w1');
    expect((await cluster.run('apply', '--yes')).output).toMatch(/only 1 of the 2 control-plane hosts[^]*--survivor/);
    expect(await cluster.planned('apply', '--plan', '--take-over')).toContainEqual(
      expect.stringContaining('waive the majority safeguard'),
    );
    await cluster.json('restore', '--yes', '--survivor', 'cp2');
    expect(await nodes()).toEqual(['cp2', 'w1']);
    expect(await cluster.kubectl('get configmap after-the-backup -o name')).toBe('configmap/after-the-backup');
    await expectWhole(['cp2']);
  });

  test('brings the whole cluster back on fresh hosts, with its Secrets readable', async () => {
    await Promise.all(['cp2', 'w1'].map((host) => cluster.lab.stop(host)));
    await Promise.all(['cp1', 'cp3', 'cp4', 'w2'].map((host) => cluster.lab.wipe(host)));
    list('cp1', 'cp3', 'cp4', 'w2');
    cluster.controlPlane = 'cp1';
    await cluster.json('restore', '--yes', '--from', archive);
    expect(await nodes()).toEqual(['cp1', 'cp3', 'cp4', 'w2']);
    await expectWhole(['cp1', 'cp3', 'cp4']);
    await proveCluster(cluster.lab, ['cp4', 'w2']);
    await cluster.kubectl('delete pod client server');
  });
});

test('two of three control planes go only when their gate is named, in spite of --yes', async () => {
  cluster.edit({ hosts: cluster.hosts({ cp1: {}, w2: FIELDS.w2! }) });
  expect(await cluster.planned()).toContainEqual(expect.stringContaining('2 of the 3 control planes, a majority'));
  const apply = cluster.start('apply', '--yes');
  const [, gate] = await apply.says(/a majority[^]*--gate (\S+)\n/);
  expect(await etcdMembers(cluster)).toEqual(['cp1', 'cp3', 'cp4']);
  await cluster.json('approve', '--gate', gate!);
  expect(await apply.ended).toMatchObject({ code: 0 });
  await expectWhole(['cp1']);
});
