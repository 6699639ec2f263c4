// A cluster that kubeadm has built, and how to judge it with none of Slipway's own word.
import { readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { parse } from 'yaml';
import { buildWithKubeadm, type KubeadmOptions } from '../../lab/kubeadm.js';
import { eventually, type TestCluster } from './cluster.js';
import { deployWeb } from './workload.js';

/** An edit of the operator's, which must go on working. */
const COREFILE = `.:53 {
  errors
  health {
    lameduck 5s
  }
  ready
  hosts {
    192.0.2.77 intranet.example
    fallthrough
  }
  kubernetes cluster.local in-addr.arpa
  reload
}
`;

export const DNS_ADDRESS = '198.19.128.10';

export async function buildKubeadm(cluster: TestCluster, options: KubeadmOptions = {}) {
  await buildWithKubeadm(cluster.lab, { corefile: COREFILE, ...options });
  await deployWeb(cluster, 2);
}

/** Leaves the cluster's file with no more than the hosts' addresses and how to reach them, and has it described. */
export async function describeCluster(cluster: TestCluster) {
  const [out, { name, ssh }] = [join(cluster.directory, `described-${Date.now()}.yaml`), cluster.spec];
  const hosts = cluster.lab.hosts.map(({ address }) => address);
  cluster.spec = {};
  cluster.edit({ name, ssh, hosts, kubernetes: { artifacts: { directory: cluster.lab.artifacts } } });
  const described = await cluster.json<{ notes: string[]; secrets: string[] }>('adopt', '--describe', '--out', out);
  renameSync(out, cluster.file);
  cluster.spec = parse(readFileSync(cluster.file, 'utf8'));
  return described;
}

export const onHosts = (cluster: TestCluster, script: string) =>
  Promise.all(cluster.lab.hosts.map(({ name }) => cluster.sh(name, script)));

/** Each file that kubeadm, its packages or the operator has made, with its mode, owner and digest. */
export function kubeadmFiles(cluster: TestCluster) {
  const places = `/etc/kubernetes /etc/containerd /etc/cni /etc/default/kube* /etc/systemd/system/{kube,etcd,containerd}*
    /var/lib/kubelet/{*.yaml,*.env,pki} /root/.kube/config /usr/local/bin /opt/slipway /var/lib/slipway`;
  const each = `-printf '%p %m %U:%G %l\\n' -type f -exec sha256sum {} +`;
  return onHosts(cluster, `{ find ${places.replace('\n', '')} ${each} 2>/dev/null || true; } | sort`);
}

/** The IDs of the workload's containers, which change if one restarts, and each Node's UID and pod range. */
export const containerIds = (cluster: TestCluster) =>
  cluster.kubectl(
    "get pods -l app=web -o jsonpath={..containerID} && kubectl get nodes -o jsonpath='{.items[*].metadata.uid} {..podCIDR}'",
  );

/** `NAME PROGRAM` for each daemon of the control plane and the kubelet, with whether a pod or a unit runs it. */
export async function daemons(cluster: TestCluster) {
  const script = `for process in $(pgrep -x 'etcd|kube-apiserver|kube-controller|kube-scheduler|kubelet'); do
    case $(readlink /proc/$process/exe) in /opt/slipway/*) echo slipway ;; ?*) echo kubeadm ;; esac; done | sort -u`;
  return [...new Set((await onHosts(cluster, script)).flatMap((each) => each.split('\n')))];
}

/** A new pod starts, is reached for its log, and finds both a Service and the operator's own name. */
export async function expectWorking(cluster: TestCluster) {
  const pod = await cluster.kubectl('get pods -l app=web -o name | head -n 1');
  const address = await cluster.kubectl('get service web -o jsonpath={.spec.clusterIP}');
  const asked = 'nslookup -type=a web.default.svc.cluster.local. && nslookup -type=a intranet.example.';
  const answers = await eventually('the names', () => cluster.kubectl(`exec ${pod} -- sh -c '${asked}'`), 60);
  expect(answers).toMatch(new RegExp(`${address}[^]*192.0.2.77`));
  expect(await eventually('the Service', () => cluster.sh('cp1', `curl -sS -m 5 http://${address}:8080`), 60)).toBe(
    'ok',
  );
  await cluster.kubectl('run fresh --image slipway.test/probe:1 --restart Never -- echo fresh');
  await cluster.kubectl('wait --for jsonpath={.status.phase}=Succeeded pod/fresh --timeout 90s');
  expect(await cluster.kubectl('logs fresh')).toBe('fresh');
  await cluster.kubectl('delete pod fresh');
}

/** kubeadm's files are as they were, its daemons run, and nothing of Slipway's is left in the cluster. */
export async function expectKubeadms(cluster: TestCluster, files: string[]) {
  expect(await kubeadmFiles(cluster)).toEqual(files);
  expect(await daemons(cluster)).toEqual(['kubeadm']);
  expect(await cluster.kubectl('get clusterrolebindings,configmaps,pods -A -o name')).not.toContain('slipway');
  await expectWorking(cluster);
}

/** What each Secret in etcd is encrypted by. */
export async function secretsStoredAs(cluster: TestCluster) {
  const starts = `grep -aoE '^"Value" : "k8s(:enc:[a-z]+:v1:[a-z0-9]+)?' | cut -d '"' -f 4 | sort -u`;
  return (await cluster.etcdctl(`get /registry/secrets/ --prefix --write-out fields | ${starts}`)).split('\n');
}
