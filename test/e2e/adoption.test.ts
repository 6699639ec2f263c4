// A small cluster of kubeadm's, from its description to the end of its adoption.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import {
  buildKubeadm,
  containerIds,
  daemons,
  describeCluster,
  expectKubeadms,
  expectWorking,
  kubeadmFiles,
  secretsStoredAs,
} from '../support/kubeadm.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let [files, containers] = [[] as string[], ''];

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-adoption', hosts: 2 });
  await buildKubeadm(cluster);
  await cluster.kubectl('create secret generic password --from-literal text=hunter2');
  await cluster.sh('w1', 'echo KUBELET_EXTRA_ARGS=--max-pods=77 >/etc/default/kubelet; systemctl restart kubelet');
  [files, containers] = [await kubeadmFiles(cluster), await containerIds(cluster)];
}, LONG);
afterAll(() => cluster?.down(), LONG);

test('it is described from the addresses of its hosts alone', async () => {
  expect((await cluster.run('plan')).output).toContain("kubeadm's cluster runs here");
  await describeCluster(cluster);
  expect(cluster.spec).toMatchObject({
    kubernetes: { version: '1.34.3' },
    hosts: [
      { name: 'cp1', role: 'control-plane' },
      { name: 'w1', role: 'worker', group: 'pool-1' },
    ],
    groups: { 'pool-1': { kubelet: { extraArgs: { 'max-pods': '77' } } } },
    network: { plugin: 'none', podCidr: '198.19.0.0/17', serviceCidr: '198.19.128.0/20' },
    addons: { coredns: { corefile: expect.stringContaining('intranet.example') } },
  });
});

test('a file that would lose a setting is refused, and no host has been touched so far', async () => {
  const back = cluster.edit({ auth: null, groups: { 'pool-1': { kubelet: null } } });
  const { code, output } = await cluster.run('adopt', '--yes').finally(back);
  expect({ code, output }).toMatchObject({
    code: 1,
    output: expect.stringMatching(/auth\.anonymous[^]*w1: .*max-pods/),
  });
  expect(await cluster.planned('adopt', '--plan')).toContain('cp1: remove /etc/kubernetes/manifests/etcd.yaml');
  expect(await kubeadmFiles(cluster)).toEqual(files);
});

async function adopt() {
  expect((await cluster.json('adopt', '--yes')).proof).toMatchObject({ broken: [] });
  expect([await daemons(cluster), await containerIds(cluster)]).toEqual([['slipway'], containers]);
  await expectWorking(cluster);
}

inLongRuns(() => {
  test('it is adopted, and given back', async () => {
    await adopt();
    await cluster.json('adopt', '--abort', '--yes');
    await expectKubeadms(cluster, files);
  });
});

test('it is adopted with its pods running on, and then nothing may end the way back', async () => {
  await adopt();
  expect(await cluster.kubectl('get node w1 -o jsonpath={.status.capacity.pods}')).toBe('77');
  expect(await secretsStoredAs(cluster)).toEqual(['k8s']);
  for (const command of ['apply', 'rotate', 'rollback', 'reset'])
    expect((await cluster.run(command, '--plan')).output).toContain('can still be given back to kubeadm');
});

inLongRuns(() => {
  test('once that is finished, it is like any other', async () => {
    await cluster.json('adopt', '--finish', '--yes');
    expect([await secretsStoredAs(cluster), await containerIds(cluster)]).toEqual([
      ['k8s:enc:secretbox:v1:key1'],
      containers,
    ]);
    const kubeadms = 'pki {admin,super-admin,controller-manager,scheduler,kubelet}.conf manifests/*';
    expect(await cluster.sh('cp1', `cd /etc/kubernetes; ls -d ${kubeadms} 2>/dev/null || true`)).toBe('');
    expect(await cluster.kubectl('get configmaps,daemonsets -A -o name')).not.toMatch(/kubeadm|kube-proxy/);
    await expectWorking(cluster);
    expect(await cluster.planned()).toEqual([]);
    expect((await cluster.run('audit')).output).toContain('passes 65 of the 65');
    expect((await cluster.run('adopt', '--abort', '--yes')).output).toContain('cannot be given back');
  });
});
