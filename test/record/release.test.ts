// Has the newest release work on a lab, and keeps what it stores as fixtures. CONTRIBUTING.md says when to run it.
import { copyFileSync, existsSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { LONG, TestCluster, type Command } from '../support/cluster.js';
import {
  askEngine,
  buildRelease,
  CLAIM,
  configMap,
  FIXTURES,
  giveToRelease,
  RELEASES,
  SECRET,
  setManifest,
} from '../support/release.js';

jest.setTimeout(LONG);

const COMMIT = RELEASES.at(-1)!;
const KEPT = join(FIXTURES, COMMIT);
const BY = ['--by', 'operator'];

let cluster: TestCluster;
let release: string;

beforeAll(async () => {
  if (existsSync(KEPT)) throw new Error(`${COMMIT} has its fixtures already, and they are never made again.`);
  release = await buildRelease(COMMIT);
  cluster = await TestCluster.up({ name: 'fixture', hosts: 3, kubernetes: '1.33.4', upgrades: true });
  mkdirSync(KEPT);
});

afterAll(async () => {
  if (cluster) await askEngine(release, cluster, 'stop').finally(() => cluster.down());
});

async function keepHistory(name: string): Promise<void> {
  const history = JSON.parse(await askEngine(release, cluster, 'history'), (key, value) => {
    if (key === 'taskQueue') return { name: 'slipway' };
    return ['identity', 'stackTrace'].includes(key) ? undefined : value;
  });
  const text = JSON.stringify({ workflowId: cluster.lab.name, history });
  writeFileSync(`test/histories/${COMMIT}-${name}.json.gz`, gzipSync(text));
}

const answered = new Set<string>();

/** Waits for the command's next gate, which must be that of this step, and keeps the history as it is there. */
async function atGate(command: Command, step: string, name: string, answer?: 'approve' | 'reject'): Promise<void> {
  const [id] = await command.says(new RegExp(`\\b(?!${[...answered, '$'].join('|')})${step}-[0-9a-f]{6,}\\b`));
  answered.add(id);
  await keepHistory(`gate-${name}`);
  if (answer) await cluster.json(answer, '--gate', id, ...BY);
}

async function succeeds(command: Command, name: string): Promise<void> {
  expect(await command.ended).toMatchObject({ code: 0 });
  await keepHistory(name);
}

test('the release builds, changes, rolls back, shrinks and upgrades a cluster', async () => {
  // By a link, so that the fixtures name nobody's home.
  const artifacts = join(cluster.directory, 'artifacts');
  symlinkSync(cluster.lab.artifacts, artifacts);
  cluster.edit({ kubernetes: { artifacts: { directory: artifacts } } });
  await giveToRelease(cluster, release);
  setManifest(cluster, configMap('prices', 'first'), SECRET, CLAIM);
  await succeeds(cluster.start('apply', '--yes', ...BY), 'bootstrap');

  const archive = (await cluster.json<RunSummary>('backup', ...BY)).archive!.path;
  copyFileSync(archive, join(KEPT, basename(archive)));

  setManifest(cluster, configMap('prices', 'second'), configMap('hours', 'new'), SECRET);
  cluster.edit({
    containerd: { mirrors: { 'dropped.test': null } },
    controlPlane: { apiServer: { audit: {} } },
    run: { approveBefore: ['control-plane', 'addons'] },
  });
  const change = cluster.start('apply', ...BY);
  await atGate(change, 'control-plane', 'host-step', 'approve');
  await atGate(change, 'addons', 'object-step', 'approve');
  await atGate(change, 'addons', 'deletion', 'approve');
  await succeeds(change, 'change');

  const state = await cluster.sh('cp1', 'tar -cz -C /var/lib slipway | base64 -w0');
  writeFileSync(join(KEPT, 'var-lib-slipway.tar.gz'), Buffer.from(state, 'base64'));
  const inventory = await cluster.kubectl('-n kube-system get configmap slipway-objects -o json --show-managed-fields');
  writeFileSync(join(KEPT, 'slipway-objects.json'), `${inventory}\n`);

  cluster.edit({ run: null });
  await cluster.sh('cp1', "echo '# edited' >>/etc/kubernetes/audit-policy.yaml");
  const rollback = cluster.start('rollback', ...BY);
  await atGate(rollback, 'rollback', 'overwrite', 'approve');
  await succeeds(rollback, 'rollback');

  setManifest(cluster, configMap('prices', 'first'), SECRET, CLAIM);
  cluster.edit({ hosts: cluster.hosts({ cp1: {}, w1: {} }), controlPlane: null });
  const removal = cluster.start('apply', ...BY);
  await atGate(removal, 'remove', 'removal', 'approve');
  await succeeds(removal, 'removal');

  for (const [name, ...args] of [['reset'], ['restore', '--from', archive]] as const) {
    const refused = cluster.start(name, ...args, ...BY);
    await atGate(refused, name, name, 'reject');
    expect((await refused.ended).code).toBe(1);
  }

  cluster.edit({ kubernetes: { version: '1.34.3' } });
  const upgrade = cluster.start('upgrade', '--canary', '--yes', ...BY);
  await atGate(upgrade, 'canary', 'canary');
  upgrade.child.kill('SIGINT');
  await upgrade.ended;
});
