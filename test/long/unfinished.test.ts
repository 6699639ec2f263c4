// A removal and an upgrade are cancelled where no rollback can take them back.
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { LONG, TestCluster } from '../support/cluster.js';
import { Traps } from '../support/faults.js';
import { expectUnfinished, runAsNamed } from '../support/unfinished.js';
import { etcdMembers, healthy } from '../support/workload.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let traps: Traps;

const list = (...names: string[]) =>
  cluster.edit({ hosts: cluster.hosts(Object.fromEntries(names.map((name) => [name, { role: 'control-plane' }]))) });
const nodes = () => cluster.kubectl('get nodes --no-headers | tr -s " " | cut -d " " -f 1,2,5');

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-unfinished', hosts: 1, kubernetes: '1.33.4', upgrades: true });
  await cluster.lab.addHost('cp2');
  traps = new Traps(cluster);
  traps.install();
  cluster.edit({ run: { drain: { gracePeriodSeconds: 1 } } });
  list('cp1', 'cp2');
  await cluster.apply();
});
afterAll(() => cluster?.down());

describe('a removal that is cancelled as the member leaves etcd', () => {
  async function cancelRemoval() {
    list('cp1');
    traps.arm('cp1', 'etcd-remove');
    await traps.sprung('cp1', 'etcd-remove', cluster.start('apply', '--yes'));
    await cluster.json('cancel', '--detach');
    const watch = cluster.start('watch');
    traps.clear('cp1', 'etcd-remove');
    const { output } = await watch.ended;
    expect(await etcdMembers(cluster)).toEqual(['cp1']);
    await expectUnfinished(cluster, output, 'removal', `slipway apply ${cluster.file}`);
  }

  test('holds up repair, and is taken back by the old file', async () => {
    await cancelRemoval();
    list('cp1', 'cp2');
    expect((await cluster.run('drift', '--repair', '--yes')).output).toContain('the last removal is unfinished');
    const { digest } = await cluster.json<{ digest: string }>('plan');
    expect(await cluster.apply('--expect', digest)).toMatchObject({ outcome: 'succeeded' });
    await healthy(cluster);
    expect(await etcdMembers(cluster)).toEqual(['cp1', 'cp2']);
    expect(await nodes()).toBe('cp1 Ready v1.33.4\ncp2 Ready v1.33.4');
    expect(await cluster.sh('cp2', 'kubectl get --raw /readyz')).toBe('ok');
    expect(await cluster.planned()).toEqual([]);
  });

  test('is finished by the new file', async () => {
    await cancelRemoval();
    await runAsNamed(cluster, `slipway apply ${cluster.file}`);
    expect(await nodes()).toBe('cp1 Ready v1.33.4');
    expect(await cluster.sh('cp2', 'ls -d /etc/kubernetes /var/lib/slipway; pgrep "^kube|^etcd" || true')).toBe('');
    expect(await cluster.json('status')).toMatchObject({ healthy: true });
  });
});

test('an upgrade that is cancelled after its commit point is unfinished, and not on its new version', async () => {
  list('cp1');
  const back = cluster.edit({ kubernetes: { version: '1.34.3' }, run: { approveBefore: ['drain'] } });
  await cluster.start('upgrade', '--yes').says(/Waiting for approval of drain/);
  const { code, output } = await cluster.run('cancel');
  back();
  cluster.edit({ kubernetes: { version: '1.34.3' } });
  expect(await cluster.kubectl('get --raw /version')).toContain('v1.34.3');
  expect(await nodes()).toBe('cp1 Ready v1.33.4');
  expect(code).toBe(1);
  expect(output).toContain('What the run did before its last commit point stays.');
  const command = `slipway upgrade ${cluster.file}`;
  await expectUnfinished(cluster, output, 'upgrade', command);
  expect((await cluster.run('status')).output).toContain('Kubernetes 1.33.4, upgrade unfinished');

  await runAsNamed(cluster, command);
  expect(await nodes()).toBe('cp1 Ready v1.34.3');
  expect(await cluster.json('status')).toMatchObject({ healthy: true, version: '1.34.3' });
});
