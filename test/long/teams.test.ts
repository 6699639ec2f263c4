import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { stringify } from 'yaml';
import { stopEngine } from '../../workers/engine.js';
import { Command, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { deployWeb } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let ben: { directory: string; state: string };

const PASSWORD = 'swordfish-of-ana';
const settings = (size: string) =>
  `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: ${size}}}\n`;
const secret = `{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: ${PASSWORD}}}\n`;
const manifests = (...names: string[]) => ({
  addons: { manifests: names.map((name) => ({ name, source: { file: `${name}.yaml` } })) },
});
const record = () => cluster.sh('cp1', 'cat /var/lib/slipway/record.json');
const password = async () => atob(await cluster.kubectl('get secret db -o jsonpath={.data.password}'));

/** Ben has a checkout and an engine of his own, and nobody to ask. */
function asBen(command: string, ...args: string[]) {
  const env = { ...cluster.env, CI: '1', SLIPWAY_STATE_DIR: ben.state };
  return new Command([command, join(ben.directory, 'cluster.yaml'), '--by', 'ben', ...args], env);
}

function checkOut(files: Record<string, string>) {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(ben.directory, name), text);
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-teams', hosts: 2 });
  ben = { directory: join(cluster.directory, 'ben'), state: join(cluster.directory, 'ben-state') };
  mkdirSync(ben.directory);
  cluster.write('app.yaml', settings('small'));
  cluster.edit(manifests('app'));
  checkOut({ 'cluster.yaml': stringify({ ...cluster.spec, run: { concurrency: 3 } }), 'app.yaml': settings('small') });
  await cluster.apply('--by', 'ana');
});

afterAll(async () => {
  if (ben) await stopEngine(ben.state);
  await cluster?.down();
});

describe('an older copy of the file', () => {
  test('is held before anything changes, with the run that it would undo and who made it', async () => {
    cluster.write('db.yaml', secret);
    cluster.edit(manifests('app', 'db'));
    await cluster.apply('--by', 'ana');
    const before = await record();
    expect(before).not.toContain(PASSWORD);

    const apply = asBen('apply');
    await apply.says(
      /approval of overwrite:\n +cluster:\n +undo what run 2 \(apply\) by ana did .* to addons.manifests\[db]\n/,
    );
    expect((await asBen('reject').ended).code).toBe(0);
    expect(await apply.ended).toMatchObject({ code: 1, output: expect.stringContaining('rejected by ben') });
    expect([await record(), await password()]).toEqual([before, PASSWORD]);
  });

  test('differs from the record, which its place and its run settings alone do not', async () => {
    const { code, stdout } = await asBen('drift', '--exit-code', '--json').ended;
    expect({ code, ...JSON.parse(stdout) }).toMatchObject({ code: 3, fileDiffers: ['addons.manifests[db]'] });
  });

  inLongRuns(() => {
    test('goes through with --yes, after which the newer file differs; a rollback of it asks too', async () => {
      expect((await asBen('apply', '--yes').ended).code).toBe(0);
      expect(await cluster.kubectl('get secrets -o name')).toBe('');
      expect(await cluster.run('drift', '--exit-code')).toMatchObject({
        code: 3,
        output: expect.stringContaining('The file and the record differ in:\n  addons.manifests[db]\n'),
      });
      expect(await cluster.planned('rollback', '--plan', '--by', 'ana')).toContainEqual(
        expect.stringMatching(/undo what run 3 \(apply\) by ben/),
      );
      await cluster.json('rollback', '--yes', '--by', 'ana');
      expect(await password()).toBe(PASSWORD);
      expect((await cluster.json('drift')).drift).toEqual([]);
    });

    test('of a manifest is found under edits of its own, and an edit of the current one passes', async () => {
      const extra = '---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}\n';
      cluster.write('app.yaml', settings('large'));
      const { number } = await cluster.apply('--by', 'ana');
      checkOut({ 'cluster.yaml': stringify(cluster.spec), 'db.yaml': secret, 'app.yaml': settings('small') + extra });
      expect((await asBen('plan').ended).output).toMatch(
        new RegExp(
          `undo what run ${number} \\(apply\\) by ana .* to addons.manifests\\[app].source \\(ConfigMap settings\\)`,
        ),
      );

      checkOut({ 'app.yaml': settings('huge') + extra });
      expect(JSON.parse((await asBen('apply', '--json').ended).stdout)).toMatchObject({
        state: 'succeeded',
        decisions: [],
      });
      expect(await cluster.kubectl('get configmap settings -o jsonpath={.data.size}')).toBe('huge');
      cluster.write('app.yaml', settings('huge') + extra);
    });

    test('has nothing to undo in a run that failed and was rolled back', async () => {
      const back = cluster.edit({ controlPlane: { scheduler: { extraArgs: { 'tls-min-version': 'nonsense' } } } });
      expect((await cluster.run('apply', '--yes', '--by', 'ana')).output).toContain('Rolled back cp1');
      back();
      expect((await asBen('plan', '--exit-code').ended).code).toBe(0);
    });
  });
});

describe('the last worker', () => {
  const taints = () => cluster.kubectl('get node cp1 -o jsonpath={.spec.taints[*].effect}');
  const nodes = () => cluster.kubectl('get nodes -o name');

  test('stays in spite of --yes until its gate is named, and the control plane keeps its taint', async () => {
    await deployWeb(cluster, 1);
    cluster.edit({ hosts: cluster.hosts({ cp1: {} }) });
    expect((await cluster.run('plan')).output).toContain('drain: the disruption budget default/web allows no eviction');
    const apply = cluster.start('apply', '--yes', '--waive', 'drain');
    await apply.says(/leave the cluster with no worker[^]*slipway approve \S+ --gate remove-\w+\n/);
    await cluster.json('reject');
    expect((await apply.ended).output).toContain('Skipped: remove w1');
    expect([await nodes(), await taints()]).toEqual(['node/cp1\nnode/w1', 'NoSchedule']);
  });

  test('goes after the control plane has begun to take its pods, even one outside the limit', async () => {
    // The budget lets the old pod go only once this one runs, which it can only on the control plane.
    await cluster.kubectl('cordon w1');
    await cluster.kubectl('scale deployment web --replicas 2');
    await cluster.kubectl('wait --for jsonpath={.status.expectedPods}=2 pdb/web');
    const apply = cluster.start('apply', '--yes', '--limit', 'w1');
    const [, gate] = await apply.says(/--gate (\S+)\n/);
    await cluster.json('approve', '--gate', gate!);
    expect(await apply.ended).toMatchObject({ code: 0, output: expect.stringContaining('Removed w1.') });

    expect([await nodes(), await taints()]).toEqual(['node/cp1', '']);
    await cluster.kubectl('rollout status deployment/web --timeout 120s');
    expect((await cluster.planned()).filter((line) => /Node|taint/.test(line))).toEqual([]);
  });
});
