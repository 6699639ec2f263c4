// The newest release builds a cluster and leaves a run open. From there on, today's code runs it.
import { existsSync } from 'node:fs';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { LONG, TestCluster } from '../support/cluster.js';
import {
  approveToTheEnd,
  askEngine,
  buildRelease,
  configMap,
  giveToRelease,
  mirrorFile,
  operatorsText,
  RELEASES,
  SECRET,
  setManifest,
} from '../support/release.js';
import { deployWeb, healthy, onePerHost, probeService } from '../support/workload.js';

jest.setTimeout(LONG);

const GATE = /--gate (\S+)\n/;

let cluster: TestCluster;
let release: string;
let archive: string;
let openGate: string;

const textOf = (name: string) => cluster.kubectl(`get configmap ${name} --ignore-not-found -o jsonpath={.data.text}`);
const secrets = () => cluster.kubectl('get secrets -o name');

beforeAll(async () => {
  release = await buildRelease(RELEASES.at(-1)!);
  cluster = await TestCluster.up({ name: 'long-release', hosts: 2 });
  await giveToRelease(cluster, release);
  setManifest(cluster, configMap('prices', 'first'), SECRET);
  await cluster.apply();
  archive = (await cluster.json('backup')).archive!.path;

  setManifest(cluster, configMap('prices', 'second'), configMap('hours', 'new'), SECRET);
  cluster.edit({ containerd: { mirrors: { 'dropped.test': null } }, controlPlane: { apiServer: { audit: {} } } });
  await cluster.apply();

  setManifest(cluster, configMap('prices', 'third'), configMap('hours', 'new'), SECRET);
  cluster.edit({ run: { approveBefore: ['addons'] } });
  const apply = cluster.start('apply');
  openGate = (await apply.says(GATE))[1]!;
  apply.child.kill('SIGINT');
  await apply.ended;
  await askEngine(release, cluster, 'stop');
  cluster.program = undefined;
}, 2 * LONG);

afterAll(async () => {
  if (cluster?.program) await askEngine(release, cluster, 'stop');
  await cluster?.down();
});

test('the run that the release left at a gate is finished', async () => {
  expect(await textOf('prices')).toBe('second');
  expect(await approveToTheEnd(cluster, openGate)).toMatchObject({ code: 0 });
  expect(await textOf('prices')).toBe('third');
});

test('a plan of the same file keeps its etcd and its runtime', async () => {
  const isHarm = /: (stop|remove) |restart containerd|\/opt\/slipway\/(etcd|containerd|runc|cni)/;
  // The pod network's files have moved into a directory.
  const moved = ['cp1', 'w1'].flatMap((host) =>
    ['routes', 'rules'].map((kind) => `${host}: remove /etc/kubernetes/pod-network.${kind}`),
  );
  expect((await cluster.planned()).filter((line) => isHarm.test(line))).toEqual(moved);
});

test("that run is rolled back, and then the release's last, whose audit log stays", async () => {
  cluster.edit({ run: null });
  await cluster.json('rollback', '--yes');
  expect([await textOf('prices'), await textOf('hours')]).toEqual(['second', 'new']);

  expect((await cluster.planned('rollback', '--plan')).filter((line) => line.includes('/var/log'))).toEqual([]);
  await cluster.json('rollback', '--yes');
  expect([await textOf('prices'), await textOf('hours')]).toEqual(['first', '']);
  expect(await cluster.sh('cp1', `cat ${mirrorFile('dropped.test')}`)).toContain('mirror.test');
  expect(await cluster.sh('cp1', 'pgrep -a kube-apiserver')).not.toContain('audit');
  expect(await cluster.sh('cp1', 'head -n 1 /var/log/kubernetes/audit.log')).toContain('audit.k8s.io');
  await healthy(cluster);
});

test('an ordinary apply hardens it, and asks about the two defaults that could break a workload', async () => {
  // One pod on each host, since a kubelet that restarts takes its probed pods for unready for a moment.
  await deployWeb(cluster, 2, {
    tolerations: [{ key: 'node-role.kubernetes.io/control-plane', operator: 'Exists' }],
    affinity: onePerHost('web'),
  });
  const stopProbe = await probeService(cluster, 'w1');
  setManifest(cluster, configMap('prices', 'first'), SECRET);
  cluster.edit({ controlPlane: null });
  const apply = cluster.start('apply');
  for (const step of ['policies', 'token-lifetime'])
    await cluster.json('approve', '--gate', (await apply.says(new RegExp(`--gate (${step}\\S+)\\n`)))[1]!);
  expect([await apply.ended, await stopProbe()]).toMatchObject([{ code: 0 }, { failures: [] }]);
  expect((await cluster.run('audit')).output).toContain('passes 65 of the 65');
});

test("an object that the release applied is pruned at a gate, and the operator's files come back", async () => {
  const pids = await cluster.pids();
  setManifest(cluster, configMap('prices', 'first'));
  cluster.edit({ containerd: null });
  const apply = cluster.start('apply');
  const [, gate] = await apply.says(GATE);
  expect(apply.output).toMatch(/Secret default\/login.*not known who made it/);
  expect(await secrets()).toBe('secret/login');
  await cluster.json('approve', '--gate', gate!);
  expect(await apply.ended).toMatchObject({ code: 0 });

  expect(await secrets()).toBe('');
  expect(await textOf('notice')).toBe('open');
  for (const registry of ['kept.test', 'dropped.test'])
    expect(await cluster.sh('cp1', `cat ${mirrorFile(registry)}`)).toBe(operatorsText(registry));
  expect(await cluster.pids()).toEqual(pids);
});

test("the release's backup is restored", async () => {
  await cluster.kubectl('create configmap later --from-literal text=later');
  setManifest(cluster, configMap('prices', 'first'), SECRET);
  await cluster.json('restore', '--yes', '--from', archive);
  expect([await textOf('later'), await textOf('prices'), await secrets()]).toEqual(['', 'first', 'secret/login']);
  await healthy(cluster);
  expect(
    (await cluster.planned()).filter((line) => !/NetworkPolicies|tokens|slipway-unenforced|kube-apiserver/.test(line)),
  ).toEqual([]);
});

test("the restored cluster counts the release's archive as its own", async () => {
  cluster.edit({ backup: { keep: 2 } });
  await cluster.json('backup');
  expect(existsSync(archive)).toBe(true);
  await cluster.json('backup');
  expect(existsSync(archive)).toBe(false);
});
