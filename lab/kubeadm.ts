// A cluster that stock kubeadm builds on a lab's hosts, to rehearse an adoption on.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { parse, stringify } from 'yaml';
import { InputError } from '../schemas/failure.js';
import { COREDNS_IMAGE } from './artifacts.js';
import { KUBELET_CONFIG, RANGES } from './cluster-file.js';
import { installRelease, newestEtcd } from './kubeadm-programs.js';
import type { Lab } from './lab.js';
import { type Log, settleAll } from './run.js';

const PREPARE = new URL('./kubeadm-host.sh', import.meta.url);
const API = 'kubeadm.k8s.io/v1beta4';
/** kubeadm's own has a setting that the lab's CoreDNS is too old for, and an upstream that the lab lacks. */
const COREFILE =
  '.:53 {\n  errors\n  health\n  ready\n  kubernetes cluster.local in-addr.arpa\n  cache 30\n  reload\n}\n';

/** What to change in kubeadm's configuration. Each top-level key is replaced. */
export interface KubeadmOptions {
  cluster?: object;
  kubeProxy?: object;
  corefile?: string;
  log?: Log;
}

/** Stands for the operator's own pod network: a bridge on each host, and a route to each other's. */
export async function joinPodNetwork(lab: Lab, podRanges: Record<string, string>): Promise<void> {
  const each = Object.entries(podRanges).map(([name, subnet]) => {
    const ipam = { type: 'host-local', subnet, routes: [{ dst: '0.0.0.0/0' }] };
    const plugins = [{ type: 'bridge', bridge: 'pods', isGateway: true, hairpinMode: true, ipam }];
    const routes = Object.entries(podRanges)
      .filter(([other]) => other !== name)
      .map(([other, range]) => `ip route replace ${range} via ${lab.host(other).address}`);
    const script = ['mkdir -p /etc/cni/net.d', 'cat >/etc/cni/net.d/10-pods.conflist', ...routes].join(' && ');
    return lab.sh(name, script, JSON.stringify({ cniVersion: '0.4.0', name: 'pods', plugins }));
  });
  await settleAll(each);
}

export async function buildWithKubeadm(lab: Lab, options: KubeadmOptions = {}): Promise<void> {
  const { version } = (parse(await readFile(lab.clusterFile, 'utf8')) as { kubernetes: { version: string } })
    .kubernetes;
  const [first, ...others] = lab.hosts;
  if (!first) throw new InputError(`Lab "${lab.name}" has no hosts.`);
  options.log?.(`Building Kubernetes ${version} with kubeadm`);
  const prepare = await readFile(PREPARE, 'utf8');
  await settleAll(lab.hosts.map(({ name }) => lab.sh(name, prepare).then(() => installRelease(lab, name, version))));

  const token = `${randomBytes(3).toString('hex')}.${randomBytes(8).toString('hex')}`;
  const [certificateKey, endpoint] = [randomBytes(32).toString('hex'), `${first.address}:6443`];
  // Its checks of the kernel and of the processors are for machines, and these are containers.
  const skipPhases = ['preflight'];
  const kubeadm = (host: string, command: string, ...documents: object[]): Promise<string> =>
    lab.sh(
      host,
      `cat >/root/kubeadm.yaml && kubeadm ${command} --config /root/kubeadm.yaml`,
      documents.map((document) => stringify(document)).join('---\n'),
    );
  await kubeadm(
    first.name,
    'init --upload-certs',
    { apiVersion: API, kind: 'InitConfiguration', bootstrapTokens: [{ token }], certificateKey, skipPhases },
    {
      ...{ apiVersion: API, kind: 'ClusterConfiguration' },
      kubernetesVersion: `v${version}`,
      controlPlaneEndpoint: endpoint,
      etcd: { local: { imageTag: `${await newestEtcd(lab)}-0` } },
      networking: { podSubnet: RANGES.podCidr, serviceSubnet: RANGES.serviceCidr },
      dns: { imageTag: COREDNS_IMAGE.split(':')[1] },
      ...options.cluster,
    },
    {
      ...{ apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' },
      ...{ cgroupDriver: 'cgroupfs', failCgroupV1: false, failSwapOn: false, oomScoreAdj: 0, maxOpenFiles: 16_384 },
      ...KUBELET_CONFIG,
    },
    {
      ...{ apiVersion: 'kubeproxy.config.k8s.io/v1alpha1', kind: 'KubeProxyConfiguration' },
      ...{ oomScoreAdj: 0, conntrack: { maxPerCore: 0 } },
      ...options.kubeProxy,
    },
  );
  const kubectl = (args: string, stdin?: string): Promise<string> =>
    lab.sh(first.name, `kubectl --kubeconfig /etc/kubernetes/admin.conf ${args}`, stdin);
  const corefile = JSON.stringify({ data: { Corefile: options.corefile ?? COREFILE } });
  await kubectl('-n kube-system patch configmap coredns --patch-file /dev/stdin', corefile);

  const discovery = { bootstrapToken: { token, apiServerEndpoint: endpoint, unsafeSkipCAVerification: true } };
  for (const { name, role } of others) {
    const controlPlane = role === 'worker' ? undefined : { certificateKey };
    await kubeadm(name, 'join', { apiVersion: API, kind: 'JoinConfiguration', discovery, controlPlane, skipPhases });
  }
  for (const { name } of lab.hosts.filter(({ role }) => role !== 'worker'))
    await lab.sh(name, 'install -D -m 600 /etc/kubernetes/admin.conf /root/.kube/config');
  await kubectl('wait --for jsonpath={.spec.podCIDR} --timeout 180s node --all');
  const rows = await kubectl('get nodes --no-headers -o custom-columns=:metadata.name,:spec.podCIDR');
  await joinPodNetwork(lab, Object.fromEntries(rows.split('\n').map((row) => row.split(/\s+/) as [string, string])));
  await kubectl('-n kube-system wait --for condition=Ready --timeout 300s pod --all');
}
