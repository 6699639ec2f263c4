import { isHeld } from './adoption.js';
import { kubernetesBinary } from './binaries.js';
import { merge, toYaml } from './documents.js';
import { credentialsOf } from './files.js';
import { toArguments } from './flags.js';
import { kubeconfigPath, KUBERNETES, PORTS } from './paths.js';
import { file, type Resource } from './resource.js';
import { daemonUnit } from './unit.js';
import type { HostView } from './view.js';

export const KUBE_PROXY_CONFIG = `${KUBERNETES}/kube-proxy.yaml`;

export function kubeProxy(view: HostView): Resource[] {
  const { cluster, host, facts, keys } = view;
  if (!cluster.kubeProxy.enabled || isHeld(keys)) return [];
  const config = {
    apiVersion: 'kubeproxy.config.k8s.io/v1alpha1',
    kind: 'KubeProxyConfiguration',
    mode: 'iptables',
    clientConnection: { kubeconfig: kubeconfigPath('kube-proxy') },
    hostnameOverride: host.name,
    bindAddress: host.nodeAddress,
    healthzBindAddress: `0.0.0.0:${PORTS.kubeProxyHealth}`,
    metricsBindAddress: `127.0.0.1:${PORTS.kubeProxyMetrics}`,
    clusterCIDR: cluster.network.podCidr,
    featureGates: cluster.kubernetes.featureGates,
    ...(facts.container ? { conntrack: { maxPerCore: 0 } } : {}),
    ...(facts.mayRaiseLimits ? {} : { oomScoreAdj: 0 }),
  };
  const daemon = {
    name: 'kube-proxy',
    description: 'Kubernetes Service proxy',
    args: toArguments({ config: KUBE_PROXY_CONFIG }, cluster.kubeProxy.extraArgs),
    inputs: [KUBE_PROXY_CONFIG, ...credentialsOf('kube-proxy')],
    healthUrl: `http://127.0.0.1:${PORTS.kubeProxyHealth}/livez`,
  };
  return [
    file(KUBE_PROXY_CONFIG, toYaml(merge(config, cluster.kubeProxy.config))),
    ...daemonUnit(daemon, kubernetesBinary(view, 'kube-proxy')),
  ];
}
