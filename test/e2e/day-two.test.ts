import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { placeArchive } from '../../activities/backup/retention.js';
import { confirmVersions } from '../../activities/cluster/upgrade.js';
import { directly } from '../../activities/direct.js';
import { sha256 } from '../../activities/remote/commit.js';
import { readArchive, writeArchive } from '../../activities/store/archive.js';
import { loadClusterFile } from '../../config/index.js';
import { PROBE_IMAGE } from '../../lab/index.js';
import { eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { installPackages, snapshotOf } from '../support/faults.js';
import { targetsIn } from '../support/spec.js';
import { healthy, runningVersions } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let bare: string[];

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-day-two', hosts: 2, kubernetes: '1.31.4', upgrades: true });
  cluster.env.PASSPHRASE = 'correct horse battery staple';
  cluster.edit({
    namespaces: { team: 'present' },
    backup: { to: { directory: 'backups' }, keep: 1, passphrase: { env: 'PASSPHRASE' } },
  });
  // Packages outlast a reset, so they are part of how the hosts were.
  await installPackages(cluster);
  bare = await snapshotOf(cluster);
});
afterAll(() => cluster?.down());

test('--no-services writes the files and starts nothing; the next apply starts them', async () => {
  const before = await cluster.pids();
  await cluster.apply('--no-services');
  expect(await cluster.pids()).toEqual(before);
  expect(await cluster.sh('cp1', 'systemctl is-enabled kube-apiserver; ls /etc/kubernetes/ssl')).toMatch(
    /^disabled\n[^]*kubernetes-server.crt/,
  );
  expect(await cluster.planned('plan', '--no-services')).toEqual([]);
  await cluster.apply();
  await healthy(cluster);
});

const archives = () =>
  readdirSync(join(cluster.directory, 'backups'))
    .sort()
    .map((name) => join(cluster.directory, 'backups', name));

describe('upgrade', () => {
  test('refuses while a client uses an API that the new version lacks', async () => {
    await cluster.kubectl('get flowschemas.v1beta3.flowcontrol.apiserver.k8s.io');
    cluster.edit({ kubernetes: { version: '1.32.3' } });
    const { code, output } = await cluster.run('upgrade', '--yes');
    expect(output).toContain(
      'removed-apis: a client still asks for flowschemas in flowcontrol.apiserver.k8s.io/v1beta3 (gone in 1.32)',
    );
    expect(code).toBe(1);
    expect(await cluster.sh('cp1', 'ls /opt/slipway')).not.toContain('1.32');
  });

  test('names a pod whose emptyDir would stop a drain, and moves nothing', async () => {
    const spec = JSON.stringify({ spec: { nodeName: 'w1', volumes: [{ name: 'scratch', emptyDir: {} }] } });
    await cluster.kubectl(
      `run cache --image ${PROBE_IMAGE} --image-pull-policy Never --overrides '${spec}' -- sleep 999`,
    );
    const { code, output } = await cluster.run('upgrade', '--yes', '--waive', 'removed-apis');
    await cluster.kubectl('delete pod cache --now');
    expect(output).toContain('drain: the emptyDir data of the pod default/cache on w1 would be lost');
    expect(code).toBe(1);
    expect(await cluster.sh('cp1', 'ls /opt/slipway')).not.toContain('1.32');
  });

  test('takes the word of the running process for its version', async () => {
    const { spec } = await loadClusterFile(cluster.file);
    const request = {
      scope: { settings: { ...spec, etcd: { ...spec.etcd, version: '3.5.30' } }, controlPlanes: [] },
      host: targetsIn(spec)[0]!,
      daemons: ['etcd', 'kube-scheduler'],
    };
    await expect(directly((context) => confirmVersions(context, request))).rejects.toThrow(
      /^kube-scheduler reports v1.31.4\S*, not 1.32.3/,
    );
  });

  test('moves every daemon, drains each node, and leaves a cordon that was there', async () => {
    await cluster.kubectl('cordon cp1');
    const dnsPods = async () => (await cluster.kubectl('-n kube-system get pods -o name')).split('\n');
    const before = await dnsPods();
    expect(await cluster.planned('plan', '--waive', 'removed-apis')).toEqual(
      expect.arrayContaining([
        'cp1: restart kube-apiserver',
        'w1: restart kubelet',
        expect.stringContaining('move from 1.31.4 to 1.32.3'),
      ]),
    );
    expect((await cluster.json('upgrade', '--yes', '--waive', 'removed-apis')).results).toEqual([
      'Now on Kubernetes 1.32.3.',
    ]);
    const { number } = (await cluster.json('history')).runs.at(-1);
    const kept = (await cluster.run('history', '--file', `${number}`)).stdout;
    expect([kept.includes('1.32.3'), kept.includes('removed-apis')]).toEqual([true, false]);

    for (const host of ['cp1', 'w1']) expect(await runningVersions(cluster, host)).toEqual(['1.32.3']);
    expect(await cluster.kubectl('get nodes --no-headers')).toMatch(
      /^cp1 +Ready,SchedulingDisabled .* v1.32.3\S*\nw1 +Ready .* v1.32.3\S*$/,
    );
    expect((await dnsPods()).filter((pod) => before.includes(pod))).toEqual([]);
    expect(await cluster.sh('cp1', 'ls /var/lib/slipway/snapshots/before-upgrade; find /opt/slipway -type f')).toMatch(
      /^etcd.db.gz\n(?![^]*1\.31)/,
    );
    expect(await cluster.planned()).toEqual([]);
  });
});

test('an edited unit, a stopped service and a deleted namespace are drift, and are repaired', async () => {
  expect((await cluster.json('drift')).drift).toEqual([]);
  await cluster.sh('cp1', "sed -i 's/^RestartSec=2/RestartSec=9/' /etc/systemd/system/kube-scheduler.service");
  await cluster.sh('w1', 'systemctl stop kube-proxy');
  await cluster.kubectl('delete namespace team');
  // What the file has come to say is no drift, and no repair carries it out.
  const back = cluster.edit({ namespaces: { unapplied: 'present' } });
  const { code, output } = await cluster.run('drift', '--exit-code');
  for (const line of [
    'update /etc/systemd/system/kube-scheduler.service',
    '-RestartSec=9',
    'start kube-proxy',
    'create Namespace team',
  ])
    expect(output).toContain(line);
  expect(code).toBe(3);
  await cluster.sh('w1', '! systemctl is-active kube-proxy');

  await cluster.json('drift', '--repair');
  back();
  expect(await cluster.planned()).toEqual([]);
  expect(await cluster.kubectl('get namespaces -l slipway/step -o name')).toBe('namespace/team');
});

inLongRuns(() =>
  describe("the operator's hosts.toml and an audit log", () => {
    const TOML = '/etc/containerd/certs.d/registry.test/hosts.toml';
    const toml = () => cluster.sh('w1', `stat -c '%a %U' ${TOML}; cat ${TOML}`);
    let back: () => void;

    test('the file comes back when its mirror is dropped', async () => {
      await cluster.sh('w1', `echo '# theirs' | install -D -m 640 -o ops /dev/stdin ${TOML}`);
      const drop = cluster.edit({ containerd: { mirrors: { 'registry.test': ['https://mirror.test'] } } });
      await cluster.apply();
      expect(await toml()).toMatch(/^644 root\n.*mirror.test/);
      drop();
      expect(await cluster.planned('plan', '--no-services')).toEqual([]);
      back = cluster.edit({ controlPlane: { apiServer: { audit: { path: '/var/log/audits/audit.log' } } } });
      await cluster.apply();
      expect(await toml()).toBe('640 ops\n# theirs');
      await cluster.sh('cp1', `! test -e ${TOML}`);
    });

    test('the log outlasts the rollback of the run that moved it', async () => {
      const plan = await cluster.planned('rollback', '--plan');
      expect(plan).toContain('cp1: restore /etc/default/kube-apiserver');
      expect(plan.filter((line) => line.includes('/var/log'))).toEqual([]);
      await cluster.json('rollback', '--yes');
      back();
      expect(await cluster.sh('cp1', 'head -n 1 /var/log/audits/audit.log')).toContain('audit.k8s.io');
      expect(await toml()).toContain('mirror.test');

      await cluster.apply();
      expect(await toml()).toBe('640 ops\n# theirs');
      await cluster.sh('w1', 'rm -r /etc/containerd/certs.d');
    });
  }),
);

describe('a backup', () => {
  let archive: string;

  test('is encrypted, for its owner alone, and the only one kept', async () => {
    await cluster.kubectl('create secret generic kept --from-literal word=swordfish');
    const plain = (await cluster.json('backup', '--no-encrypt')).archive!;
    expect(readFileSync(plain.path, 'latin1')).toContain('PRIVATE KEY');
    archive = (await cluster.json('backup')).archive!.path;
    expect(readFileSync(archive, 'latin1')).toMatch(/^age-encryption.org\/v1\n(?![^]*PRIVATE KEY)/);
    expect(statSync(archive).mode & 0o777).toBe(0o600);
    expect(readdirSync(join(cluster.directory, 'backups'))).toHaveLength(1);
  });

  test('leaves the archive of another cluster with the same name, as its plan says', async () => {
    const passphrase = async () => cluster.env.PASSPHRASE!;
    const { record, keys } = await readArchive(archive, passphrase);
    const { spec } = await loadClusterFile(cluster.file);
    const [uid, createdAt] = [randomUUID(), '2020-01-01T00:00:00.000Z'];
    const { path } = await directly((context) => placeArchive(context, spec, uid, createdAt));
    const snapshot = { bytes: 1, sha256: sha256('x'), pieces: Readable.from([Buffer.from('x')]) };
    await writeArchive(path, { record: { ...record, uid }, keys, createdAt, snapshot }, await passphrase());

    expect((await cluster.planned('backup', '--plan')).slice(1)).toEqual([`cluster: remove ${archive}`]);
    archive = (await cluster.json('backup')).archive!.path;
    expect(archives()).toEqual([path, archive]);
  });

  test('that is damaged is refused before anything is touched', async () => {
    const damaged = readFileSync(archive);
    damaged[damaged.length - 2000]! ^= 1;
    writeFileSync(join(cluster.directory, 'damaged'), damaged);
    const [before, record] = [await cluster.pids(), await cluster.sh('cp1', 'cat /var/lib/slipway/record.json')];
    const { code, output } = await cluster.run('restore', '--yes', '--from', join(cluster.directory, 'damaged'));
    expect({ code, output }).toEqual({ code: 1, output: expect.stringContaining('is damaged') });
    expect([await cluster.pids(), await cluster.sh('cp1', 'cat /var/lib/slipway/record.json')]).toEqual([
      before,
      record,
    ]);
  });

  inLongRuns(() => {
    test('restored in place takes later objects out of every cache, the kubelet included', async () => {
      await cluster.kubectl('delete secret kept');
      await cluster.kubectl(`run later --image ${PROBE_IMAGE} --image-pull-policy Never -- sleep 424242`);
      await cluster.kubectl('create service clusterip later --tcp 4242');
      await cluster.kubectl('wait --for condition=Ready pod/later --timeout 120s');
      // By its argument, since the unit pod-network sleeps too.
      const findPod = "pgrep -fx 'sleep 424242'";
      await eventually('the pod and the rule', () =>
        cluster.sh('w1', `${findPod} && iptables-save | grep default/later`),
      );

      await cluster.json('restore', '--yes', '--from', archive);
      expect(atob(await cluster.kubectl('get secret kept -o jsonpath={.data.word}'))).toBe('swordfish');
      expect(
        JSON.parse(await cluster.kubectl('get --raw /api/v1/namespaces/default/pods?resourceVersion=0')).items,
      ).toEqual([]);
      await eventually('the pod and the rule to go', () =>
        cluster.sh('w1', `! ${findPod} && ! iptables-save | grep default/later && echo gone`),
      );
      await healthy(cluster);
      expect(await cluster.planned()).toEqual([]);
    });
  });
});

describe('reset', () => {
  test('waits for an approval that names its gate', async () => {
    const reset = cluster.start('reset');
    await reset.says(/which cannot be undone[^]*destroy the cluster/);
    expect(await cluster.run('approve')).toMatchObject({ code: 1, output: expect.stringContaining('add --gate') });
    await cluster.json('reject');
    expect((await reset.ended).code).toBe(1);
    await healthy(cluster);
  });

  test("removes what Slipway put there, and spares a busy volume, etcd's disk and the operator's firewall", async () => {
    const volume = '/var/lib/kubelet/pods/1/volumes/busy one';
    await cluster.sh(
      'w1',
      `mkdir -p /data '${volume}' && echo precious >/data/file && mount --bind /data '${volume}'
      systemd-run --quiet --unit holder --working-directory '${volume}' sleep infinity
      iptables -A INPUT -i lo -j ACCEPT; iptables -A INPUT -m conntrack --ctstate ESTABLISHED -j ACCEPT
      iptables -A INPUT -p tcp --dport 22 -j ACCEPT; iptables -P INPUT DROP`,
    );
    await cluster.sh('cp1', 'mkdir -p /var/lib/etcd/lost+found; rm -rf /root/.kube/cache');
    const { warnings } = await cluster.json('reset', '--yes');

    expect(warnings).toEqual([`w1: ${volume} is in use, so it stays mounted, with its files.`]);
    expect(await cluster.sh('w1', 'cat /data/file')).toBe('precious');
    const rules = await cluster.sh('w1', 'iptables-save');
    expect(rules).toMatch(/:INPUT DROP[^]*--dport 22 -j ACCEPT/);
    expect(rules).not.toMatch(/KUBE-|SLIPWAY-/);
    expect(await cluster.sh('cp1', 'mountpoint -q /var/lib/etcd && ls -A /var/lib/etcd /var/lib/kubelet')).toBe(
      '/var/lib/etcd:\nlost+found\n\n/var/lib/kubelet:',
    );
    expect(await snapshotOf(cluster)).toEqual(bare);
    for (const host of ['cp1', 'w1'])
      expect(
        await cluster.sh(
          host,
          'ls -d /var/lib/slipway; ip route show proto 171; ctr -n k8s.io containers ls -q; pgrep "^(kube|etcd|coredns|pause)" || true',
        ),
      ).toBe('');
    expect((await cluster.json('reset', '--yes')).results).toEqual(['No host has anything of e2e-day-two.']);
  });

  inLongRuns(() => {
    test('leaves hosts on which a bootstrap works again', async () => {
      await cluster.sh(
        'w1',
        'iptables -P INPUT ACCEPT; systemctl stop holder; umount /var/lib/kubelet/pods/1/volumes/*',
      );
      await cluster.apply();
      await healthy(cluster);
    });

    test("and the new cluster's backups leave those of the old one", async () => {
      const before = archives();
      const { path } = (await cluster.json('backup')).archive!;
      expect(archives()).toEqual([...before, path]);
    });
  });
});
