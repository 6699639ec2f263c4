// kubeadm's two add-ons, as settings of a cluster file.
import type { DaemonSet, Deployment } from 'kubernetes-types/apps/v1.js';
import type { ConfigMap, Service } from 'kubernetes-types/core/v1.js';
import { dnsServiceAddresses } from '../../render/addresses.js';
import type { Table } from '../../render/containerd-layout.js';
import { KUBE_PROXY_CONFIG } from '../../render/kube-proxy.js';
import { PLACEHOLDER_KEYS, type HostView } from '../../render/view.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, silence, type Server } from '../kube/api.js';
import { FlagSet } from '../kubeadm/flags.js';
import { parseYaml, refuse } from '../kubeadm/host.js';
import { rendered, type Draft } from './draft.js';
import { beyond, tableOf, type Leaf } from './tables.js';

export const SYSTEM = '/api/v1/namespaces/kube-system';
const APPS = '/apis/apps/v1/namespaces/kube-system';
export const PROXY_PODS = `${APPS}/daemonsets/kube-proxy`;
export const DNS_OBJECTS = [
  `${APPS}/deployments/coredns`,
  `${SYSTEM}/configmaps/coredns`,
  `${SYSTEM}/services/kube-dns`,
  `${SYSTEM}/serviceaccounts/coredns`,
];

/** Undefined for each that does not exist. */
export async function getEach<Bodies extends unknown[]>(
  context: Context,
  server: Server,
  paths: string[],
): Promise<Partial<Bodies>> {
  const responses = await ask(
    context,
    server,
    paths.map((path) => get(path)),
  );
  if (responses.some((response) => !isSuccess(response) && response.status !== 404)) throw silence(server);
  return responses.map((response) => (isSuccess(response) ? response.body : undefined)) as Partial<Bodies>;
}

/** Slipway gives each host its own. */
const OF_HOST = /^(bindAddress|hostnameOverride|clientConnection\.kubeconfig)$/;
/** Of these, a zero means something else than none. */
const ZERO_COUNTS =
  /^(oomScoreAdj|featureGates\..*|.*\.(masqueradeBit|localhostNodePorts)|conntrack\.(maxPerCore|min|tcp\w+Timeout))$/;

function isProxySetting([path, value]: Leaf): boolean {
  const key = path.join('.');
  const isZero = ['', '0', '0s', 'false'].includes(String(value));
  return value !== null && !OF_HOST.test(key) && (!isZero || ZERO_COUNTS.test(key));
}

export async function describeKubeProxy(context: Context, server: Server, view: HostView): Promise<Table> {
  const [pods, settings] = await getEach<[DaemonSet, ConfigMap]>(context, server, [
    PROXY_PODS,
    `${SYSTEM}/configmaps/kube-proxy`,
  ]);
  if (!pods) return { enabled: false };
  const { command = [], args = [] } = pods.spec?.template.spec?.containers[0] ?? {};
  const flags = new FlagSet([...command, ...args]);
  for (const flag of ['config', 'hostname-override']) flags.take(flag);
  const text =
    settings?.data?.['config.conf'] ??
    refuse("the DaemonSet kube-proxy is not kubeadm's, since its ConfigMap is missing.");
  const ours = parseYaml<Table>(
    KUBE_PROXY_CONFIG,
    rendered({ ...view, keys: PLACEHOLDER_KEYS }).textOf(KUBE_PROXY_CONFIG),
  );
  const theirs = parseYaml<Table>('the ConfigMap kube-proxy', text);
  // With no range it masquerades nothing, and the one in the file is then only a stand-in.
  const ranges: Leaf[] = theirs.clusterCIDR ? [] : [[['clusterCIDR'], '']];
  const config = tableOf([...beyond(theirs, ours).filter(isProxySetting), ...ranges]);
  return { enabled: true, config, extraArgs: flags.beyond(new FlagSet([])) };
}

export async function describeDns(
  context: Context,
  { notes }: Draft,
  server: Server,
  { cluster }: HostView,
): Promise<Table> {
  const [pods, settings, service] = await getEach<[Deployment, ConfigMap, Service]>(context, server, DNS_OBJECTS);
  const corefile = settings?.data?.Corefile;
  const isStock =
    JSON.stringify(pods?.spec?.selector) === JSON.stringify({ matchLabels: { 'k8s-app': 'kube-dns' } }) &&
    !pods?.metadata?.labels?.['app.kubernetes.io/managed-by'] &&
    service?.spec?.clusterIP === dnsServiceAddresses(cluster.network.serviceCidr)[0];
  if (!isStock || corefile === undefined) {
    notes.add("Cluster DNS is not kubeadm's, so it stays yours to look after.");
    return { enabled: false };
  }
  const { image, resources } = pods?.spec?.template.spec?.containers[0] ?? {};
  return { enabled: true, image, replicas: pods?.spec?.replicas, resources, corefile };
}
