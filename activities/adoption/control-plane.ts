// One control-plane host's static pods, as settings of a cluster file.
import { httpsUrl } from '../../render/addresses.js';
import type { KubeadmPod } from '../../render/adoption.js';
import type { Table } from '../../render/containerd-layout.js';
import { ETCD_DATA, PORTS } from '../../render/paths.js';
import type { HostView } from '../../render/view.js';
import { COMPONENT_FIELDS } from '../../schemas/cluster/components.js';
import { refuse, type KubeadmHost, type StaticPod } from '../kubeadm/host.js';
import { apiServerFields } from './api-server.js';
import { rendered, type Draft } from './draft.js';
import { carryFiles, dropStock } from './pod-files.js';
import { combine } from './tables.js';

/** The registry and the release in an image's name. etcd's tags end in a number of their own. */
function releaseOf({ name, image, manifest }: StaticPod): { registry: string; version: string } {
  const [, registry, version] = new RegExp(`^(.+)/${name}:v?(\\d+\\.\\d+\\.\\d+)(-\\d+)?(@.*)?$`).exec(image) ?? [];
  return registry && version
    ? { registry, version }
    : refuse(`${manifest} has the image ${image}, which names no release.`);
}

/** Slipway's member must be the same one: at the same addresses, and on the same data. */
function etcdFields(pod: StaticPod, address: string): Table {
  const { flags, manifest } = pod;
  const data = pod.onHost(flags.take('data-dir') ?? '');
  if (data !== ETCD_DATA)
    refuse(`etcd's data is in ${data}, and Slipway needs it in ${ETCD_DATA}. Move it or mount it there.`);
  const [peer, client] = [httpsUrl(address, PORTS.etcdPeer), httpsUrl(address, PORTS.etcdClient)];
  for (const [flag, url] of Object.entries({ 'initial-advertise-peer-urls': peer, 'advertise-client-urls': client }))
    if (flags.take(flag) !== url) refuse(`${manifest} must have --${flag}=${url}, at the API server's address.`);
  for (const flag of ['name', 'initial-cluster', 'initial-cluster-state', 'initial-cluster-token']) flags.take(flag);
  const metrics = flags.get('listen-metrics-urls') ?? '';
  if (!new RegExp(`http://(127\\.0\\.0\\.1|0\\.0\\.0\\.0):${PORTS.etcdHealth}`).test(metrics))
    refuse(`${manifest} must have http://127.0.0.1:${PORTS.etcdHealth} in --listen-metrics-urls, for its health.`);
  return { etcd: { version: releaseOf(pod).version } };
}

function controllerFields({ flags }: StaticPod): Table {
  flags.dropIf('controllers', '*,bootstrapsigner,tokencleaner');
  flags.take('service-cluster-ip-range');
  const controllerManager = {
    clusterName: flags.take('cluster-name') ?? 'kubernetes',
    allocateNodeCidrs: flags.takeSwitch('allocate-node-cidrs') ?? false,
    terminatedPodGcThreshold: flags.takeNumber('terminated-pod-gc-threshold'),
  };
  return { controlPlane: { controllerManager }, network: { podCidr: flags.take('cluster-cidr') } };
}

/** `viewWith` gives the host as Slipway would see it under some settings. */
export async function describeControlPlane(
  draft: Draft,
  host: KubeadmHost,
  viewWith: (settings: Table) => Promise<HostView>,
): Promise<Table> {
  const podOf = (name: KubeadmPod): StaticPod =>
    host.pod(name) ?? refuse(`it has no manifest ${name}.yaml, so this is not kubeadm's layout.`);
  const pods = {
    apiServer: podOf('kube-apiserver'),
    controllerManager: podOf('kube-controller-manager'),
    scheduler: podOf('kube-scheduler'),
  };
  const etcd = host.pod('etcd');
  const { registry: imageRegistry, version } = releaseOf(pods.apiServer);
  const behind = Object.values(pods).find((pod) => releaseOf(pod).version !== version);
  if (behind) refuse(`its ${behind.name} is not at ${version}, as its API server is. Finish the upgrade first.`);

  const fields = combine(
    { kubernetes: { version, imageRegistry } },
    etcd ? etcdFields(etcd, pods.apiServer.flags.get('advertise-address') ?? '') : {},
    controllerFields(pods.controllerManager),
    await apiServerFields(draft, host, pods.apiServer),
  );
  for (const pod of [...Object.values(pods), ...(etcd ? [etcd] : [])]) dropStock(pod);
  const ours = rendered(await viewWith(fields));
  const rest: Table[] = [{ etcd: { extraArgs: etcd?.flags.beyond(ours.flagsOf('etcd')) } }];
  for (const [field, name] of COMPONENT_FIELDS) {
    const carried = await carryFiles(draft, host, pods[field]);
    rest.push({ controlPlane: { [field]: { ...carried, extraArgs: pods[field].flags.beyond(ours.flagsOf(name)) } } });
  }
  return combine(fields, ...rest);
}
