// A kubelet that has not yet heard from an API server removes no pod, and starts no second one of the same name.
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { eventually, LONG, TestCluster } from '../support/cluster.js';

jest.setTimeout(LONG);

const MANIFEST = '/etc/kubernetes/manifests/kube-apiserver.manifest';
let cluster: TestCluster;

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'stuck-pod', hosts: 1 });
  cluster.edit({ controlPlane: { mode: 'static-pods' }, addons: { coredns: { enabled: false } } });
  await cluster.apply();
});
afterAll(() => cluster?.down());

test.each([
  ['keeps exiting', 's/--secure-port=6443/--secure-port=none/', 'grep -q secure-port /var/log/kube-apiserver.log'],
  ['runs and does not answer', 's/--secure-port=6443/--secure-port=6444/', "ss -Htln | grep -q ':6444 '"],
])("an API server's pod that %s is replaced, though its kubelet has restarted since", async (_, edit, isBroken) => {
  await cluster.sh(
    'cp1',
    `: >/var/log/kube-apiserver.log; sed '${edit}; s/value: kube-apiserver:/&x/' ${MANIFEST} >/root/edited; mv /root/edited ${MANIFEST}`,
  );
  await eventually('the edit to take', () => cluster.sh('cp1', `${isBroken} && echo taken`));
  await cluster.sh('cp1', 'systemctl restart kubelet');
  const seen =
    'journalctl --output cat _SYSTEMD_INVOCATION_ID="$(systemctl show -P InvocationID kubelet)" | grep -m 1 "kube-apiserver-cp1"';
  await eventually('the kubelet to take the pod', () => cluster.sh('cp1', seen));

  await cluster.apply();
  expect(await cluster.kubectl('get --raw /readyz')).toBe('ok');
  expect(await cluster.planned()).toEqual([]);
});
