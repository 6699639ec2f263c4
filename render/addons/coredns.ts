import type { Container } from 'kubernetes-types/core/v1.js';
import { lines } from '../resource.js';
import { factsOfVersion } from '../versions.js';
import { whenEnabled, type AddonView } from './addon.js';
import { dnsPorts, dnsServer } from './cluster-dns.js';
import { CONFINED, mounts, readyAt } from './container.js';
import { etcdBackend } from './coredns-etcd.js';
import { allow } from './workload.js';

/** Above 1023, so that the server needs no privilege. */
const DNS_PORT = 1053;
const METRICS_PORT = 9153;
const LOW_PORTS = { name: 'net.ipv4.ip_unprivileged_port_start', value: '53' };

function corefile({ cluster, upstreams }: AddonView): string {
  const targets = cluster.addons.coredns.upstreams ?? (upstreams === 'host' ? ['/etc/resolv.conf'] : upstreams);
  const etcd = etcdBackend(cluster);
  const plugins = [
    'errors',
    'health :8080 {\n    lameduck 5s\n  }',
    'ready :8181',
    `prometheus :${METRICS_PORT}`,
    `kubernetes ${cluster.network.dnsDomain} in-addr.arpa ip6.arpa {\n    fallthrough in-addr.arpa ip6.arpa\n  }`,
    // With no zone, the plugin would claim every name.
    ...(etcd?.zones.length ? [`etcd ${etcd.zones.join(' ')} {\n    endpoint ${etcd.url}\n    fallthrough\n  }`] : []),
    ...(targets.length > 0 ? [`forward . ${targets.join(' ')}`, 'loop'] : []),
    'cache 30',
    'loadbalance',
  ];
  return lines(`.:${DNS_PORT} {`, ...plugins.map((plugin) => `  ${plugin}`), '}');
}

export const coredns = whenEnabled('coredns', ({ image, replicas, resources, corefile: given }, view) => {
  const { kubernetes } = view.cluster;
  const container: Container = {
    name: 'coredns',
    image: image ?? `${kubernetes.imageRegistry}/coredns/coredns:${factsOfVersion(kubernetes.version).coredns}`,
    args: ['-conf', '/etc/coredns/Corefile'],
    ports: [
      ...dnsPorts(given === undefined ? DNS_PORT : 53),
      { name: 'metrics', protocol: 'TCP', containerPort: METRICS_PORT },
    ],
    resources: resources ?? { requests: { cpu: '50m', memory: '64Mi' }, limits: { memory: '256Mi' } },
    readinessProbe: { ...readyAt(8181, '/ready'), periodSeconds: 1 },
    livenessProbe: { httpGet: { path: '/health', port: 8080 }, initialDelaySeconds: 30, timeoutSeconds: 5 },
    // It meets the restricted Pod Security Standard, or a cluster that enforces that would lose DNS at its next drain.
    securityContext: {
      ...CONFINED,
      runAsUser: 65532,
      runAsNonRoot: true,
      seccompProfile: { type: 'RuntimeDefault' },
      // The official binary carries this file capability, and cannot be executed without it.
      capabilities: { drop: ['ALL'], add: ['NET_BIND_SERVICE'] },
    },
    volumeMounts: mounts({ config: '/etc/coredns' }),
  };
  return dnsServer(view, 'coredns', {
    replicas,
    rules: [
      allow(['list', 'watch'], '', 'namespaces', 'services', 'endpoints', 'pods'),
      allow(['list', 'watch'], 'discovery.k8s.io', 'endpointslices'),
    ],
    config: { Corefile: given ?? corefile(view) },
    metricsPort: METRICS_PORT,
    pod: { containers: [container], ...(given !== undefined && { securityContext: { sysctls: [LOW_PORTS] } }) },
  });
});
