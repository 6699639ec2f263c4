// Advice must be true and safe: each case does as it is told, and the host says whether that was right.
import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { LONG, TestCluster } from '../support/cluster.js';
import { Traps } from '../support/faults.js';
import { expectUnfinished, runAsNamed, withRun } from '../support/unfinished.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let traps: Traps;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'unfinished', hosts: 1 });
  traps = new Traps(cluster);
  traps.install();
  cluster.edit({ backup: { to: { directory: 'my backups' }, encrypt: false } });
  await cluster.apply();
});
afterAll(() => cluster?.down());

test('a mistyped name is called that, and nobody is told to clean the host', async () => {
  const back = cluster.edit({ name: 'unfinishde' });
  const results = await Promise.all([cluster.run('plan'), cluster.run('status'), cluster.run('upgrade', '--plan')]);
  back();
  for (const { output } of results) {
    expect(output).toContain('If the file is for unfinished, correct its name');
    expect(output).not.toMatch(/wipe|reset/);
  }
});

test('a run whose state directory is deleted is finished by a take-over, as it says', async () => {
  cluster.edit({ namespaces: { team: 'present' }, run: { approveBefore: ['namespaces'] } });
  const apply = cluster.start('apply', '--yes');
  await apply.says(/Waiting for approval/);
  rmSync(cluster.stateDir, { recursive: true });
  const { code, output } = await apply.ended;
  expect(output).toMatch(/no longer has the run[^]*same command again[^]*add --take-over[^]*run 2: abandoned/);
  expect(code).toBe(1);
  expect((await cluster.run('status')).output).toContain('add --take-over');

  cluster.edit({ run: { approveBefore: null } });
  await cluster.apply('--take-over');
  expect(await cluster.kubectl('get namespace team -o name')).toBe('namespace/team');
  expect((await cluster.run('history')).output).toMatch(/^2 +apply +abandoned/m);
});

test('a cancelled restore says that the cluster may be down, and names its archive', async () => {
  const { path } = (await cluster.json('backup')).archive!;
  await cluster.kubectl('create configmap later');
  const back = cluster.edit({ run: { approveBefore: ['etcd'] } });
  await cluster.start('restore', '--from', path, '--yes').says(/Waiting for approval of etcd/);
  const { code, output } = await cluster.run('cancel');
  back();
  await expect(cluster.kubectl('get nodes')).rejects.toThrow('refused');
  expect(output).toContain('The cluster may be down');
  expect(code).toBe(1);
  const command = `slipway restore ${cluster.file} --from '${path}'`;
  await expectUnfinished(cluster, output, 'restore', command);

  await runAsNamed(cluster, command);
  expect(await cluster.kubectl('get configmap later --ignore-not-found')).toBe('');
  expect(await cluster.json('status')).toMatchObject({ healthy: true });
});

test('a terminated reset is finished by a reset', async () => {
  cluster.edit({ run: { onFailure: 'pause' } });
  const cure = traps.break('cp1', 'clean', 300);
  const reset = cluster.start('reset', '--yes');
  await reset.says(/Paused at reset/);
  await withRun(cluster, (run) => run.terminate());
  cure();
  const command = `slipway reset ${cluster.file}`;
  await expectUnfinished(cluster, (await reset.ended).output, 'reset', command);

  await runAsNamed(cluster, command);
  expect(await cluster.sh('cp1', 'ls -d /etc/kubernetes /var/lib/slipway; pgrep ^kube || true')).toBe('');
});
