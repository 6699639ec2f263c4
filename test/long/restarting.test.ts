// A daemon that has lost its lease, or crashed, is between two starts for a moment. A run may meet it just then.
import { afterAll, expect, jest, test } from '@jest/globals';
import { eventually, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
afterAll(() => cluster?.down());

test('a rollback leaves a daemon running, with its old flags, that the run found between two starts', async () => {
  cluster = await TestCluster.up({ name: 'restarting', hosts: 1 });
  cluster.edit({ addons: { coredns: { enabled: false } } });
  await cluster.apply();
  cluster.edit({
    controlPlane: { scheduler: { extraArgs: { v: 3 } } },
    namespaces: { team: 'present' },
    run: { approveBefore: ['control-plane', 'namespaces'] },
  });
  const apply = cluster.start('apply', '--yes');
  await apply.says(/--gate control-plane/);

  const dropIn = '/run/systemd/system/kube-scheduler.service.d';
  await cluster.sh(
    'cp1',
    `mkdir ${dropIn}; cat >${dropIn}/slow.conf; systemctl daemon-reload; systemctl kill --signal KILL kube-scheduler`,
    '[Service]\nRestartSec=600\n',
  );
  const state = () => cluster.sh('cp1', 'systemctl show --value --property ActiveState kube-scheduler');
  await eventually('it to exit', async () => (await state()) === 'activating');
  const flags = () => cluster.sh('cp1', 'pgrep --list-full --exact kube-scheduler');
  // The gate may open a second time, since the scheduler is now to be started.
  await eventually('the next gate', async () => {
    const { gate } = (await cluster.json('status')).run;
    if (gate?.step === 'control-plane') await cluster.json('approve', '--gate', gate.id);
    return gate?.step === 'namespaces';
  });
  expect(await flags()).toContain('--v=3');

  await cluster.json('reject');
  expect((await apply.ended).output).toContain('The cluster is healthy');
  expect(await state()).toBe('active');
  expect(await flags()).not.toContain('--v=3');
});
