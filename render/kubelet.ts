import { dnsServiceAddresses, nodeAddressesOf } from './addresses.js';
import { kubeadmDropIn } from './adoption.js';
import { kubernetesBinary } from './binaries.js';
import { pairOf } from './certificates.js';
import { merge, toYaml } from './documents.js';
import { credentialsOf } from './files.js';
import { toArguments } from './flags.js';
import { caPath, CONTAINERD_SOCKET, kubeconfigPath, KUBERNETES, MANIFESTS, PORTS } from './paths.js';
import { file, lines, PRIVATE_MODE, type Resource } from './resource.js';
import { tokenKeyName } from './trust.js';
import { daemonUnit } from './unit.js';
import { groupOf, type HostView } from './view.js';

export const KUBELET_CONFIG = `${KUBERNETES}/kubelet.yaml`;
const RESOLV_CONF = `${KUBERNETES}/resolv.conf`;

function config({ cluster, facts }: HostView): Record<string, unknown> {
  const [tlsCertFile, tlsPrivateKeyFile] = pairOf('kubelet-server');
  return {
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: { clientCAFile: caPath('cluster') },
    },
    authorization: { mode: 'Webhook' },
    tlsCertFile,
    tlsPrivateKeyFile,
    containerRuntimeEndpoint: `unix://${CONTAINERD_SOCKET}`,
    staticPodPath: MANIFESTS,
    // Every pod has the first family, and one server listed twice would only double its timeouts.
    clusterDNS: dnsServiceAddresses(cluster.network.serviceCidr).slice(0, 1),
    clusterDomain: cluster.network.dnsDomain,
    resolvConf: facts.resolvers.file ?? RESOLV_CONF,
    featureGates: cluster.kubernetes.featureGates,
    ...(facts.cgroups === 2 ? { cgroupDriver: 'systemd' } : { cgroupDriver: 'cgroupfs', failCgroupV1: false }),
    ...(facts.mayRaiseLimits ? {} : { oomScoreAdj: 0, maxOpenFiles: Math.min(facts.maxOpenFiles, 1_000_000) }),
    // Whether or not swap is on today. Pods get none unless memorySwap says so.
    failSwapOn: false,
  };
}

/** A loopback resolver would be the pod itself. The file is never empty, or containerd would copy the host's. */
function podResolvers({ facts }: HostView): Resource[] {
  if (facts.resolvers.file) return [];
  return [
    file(RESOLV_CONF, lines(...facts.resolvers.servers.map((server) => `nameserver ${server}`), 'options ndots:1')),
  ];
}

export function kubelet(view: HostView): Resource[] {
  const { cluster, host } = view;
  const group = groupOf(view)?.kubelet;
  const flags = {
    config: KUBELET_CONFIG,
    kubeconfig: kubeconfigPath('kubelet'),
    'hostname-override': host.name,
    'node-ip': nodeAddressesOf(host).join(','),
    'cloud-provider': cluster.controlPlane.cloudProvider?.name,
  };
  const daemon = {
    name: 'kubelet',
    description: 'Kubernetes node agent',
    args: toArguments(flags, cluster.kubelet.extraArgs, group?.extraArgs ?? {}),
    inputs: [KUBELET_CONFIG, caPath('cluster'), ...credentialsOf('kubelet'), ...pairOf('kubelet-server')],
    healthUrl: `http://127.0.0.1:${PORTS.kubeletHealth}/healthz`,
  };
  return [
    ...podResolvers(view),
    ...kubeadmDropIn(view),
    file(KUBELET_CONFIG, toYaml(merge(config(view), cluster.kubelet.config, group?.config)), PRIVATE_MODE),
    ...daemonUnit(daemon, kubernetesBinary(view, 'kubelet'), {
      unit: ['Wants=containerd.service', 'After=containerd.service'],
      // A kubelet that starts gets each pod a new token, and would otherwise take most of an hour.
      service: tokenKeyName(view.keys).map((name) => `# Its pods' tokens are signed by the key ${name}`),
    }),
  ];
}
