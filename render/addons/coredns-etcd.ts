import { addressIn, rangesIn } from '../../schemas/cluster/ip.js';
import { hostPort } from '../addresses.js';
import type { Cluster } from '../view.js';
import type { Module } from './addon.js';
import { dnsApp } from './cluster-dns.js';
import { ETCD_PORT, etcdContainer, readyAt } from './container.js';
import { ownImage } from './images.js';
import { refusesPolicies } from './network-policies.js';
import { appOf, metadataOf, service, workload } from './workload.js';

const app = appOf('coredns-etcd', 'kube-system');

/** Where the backend is and what it answers for, if there is one. Its address is fixed, as CoreDNS cannot look it up. */
export function etcdBackend({
  addons,
  network,
}: Cluster): { address: string; url: string; zones: string[] } | undefined {
  const { coredns, externalDns } = addons;
  const published = externalDns?.enabled && externalDns.provider === 'coredns' ? externalDns.domains : undefined;
  if (!coredns.enabled || !(coredns.etcd ?? published)) return undefined;
  const address = coredns.etcd?.address ?? addressIn(rangesIn(network.serviceCidr)[0], 11n);
  const zones = [...new Set([...(coredns.etcd?.zones ?? []), ...(published ?? [])])];
  return { address, url: `http://${hostPort(address, ETCD_PORT)}`, zones };
}

export const corednsEtcd: Module = (view) => {
  const { cluster } = view;
  const backend = etcdBackend(cluster);
  if (!backend) return [];
  const { coredns, externalDns } = cluster.addons;
  const container = etcdContainer(coredns.etcd?.image ?? ownImage(cluster, 'etcd'), '0.0.0.0');
  const clients = [dnsApp('coredns'), ...(externalDns?.enabled ? [appOf('external-dns', externalDns.namespace)] : [])];
  const from = clients.map(({ namespace, labels }) => ({
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
    podSelector: { matchLabels: labels },
  }));
  const policy = {
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: metadataOf(app),
    spec: { podSelector: { matchLabels: app.labels }, ingress: [{ from }] },
  };
  return [
    service(app, [{ name: 'client', port: ETCD_PORT }], { clusterIP: backend.address }),
    ...(refusesPolicies(cluster) ? [] : [policy]),
    ...workload(view, app, {
      replicas: 1,
      data: coredns.etcd ?? {},
      pod: { containers: [{ ...container, readinessProbe: readyAt(ETCD_PORT, '/health') }] },
    }),
  ];
};
