import { cilium as schema } from '../../schemas/cluster/addons/network.js';
import { rangesIn } from '../../schemas/cluster/ip.js';
import { isIPv6 } from '../addresses.js';
import { PORTS } from '../paths.js';
import type { Cluster } from '../view.js';
import type { Source } from './addon.js';
import { pinnedChart } from './pinned-chart.js';

const CHART = { repository: 'https://helm.cilium.io', name: 'cilium', version: '1.20.0' };

export function ciliumChart({ network, addons, kubeProxy }: Cluster): Source[] {
  if (network.plugin !== 'cilium') return [];
  const { podCidr, cilium: settings = schema.parse({}) } = network;
  const families = rangesIn(podCidr).map(isIPv6);
  // With no kube-proxy, the API's Service works only once Cilium does. Every host then has the loopback proxy.
  const inPlaceOfKubeProxy = {
    kubeProxyReplacement: true,
    k8sServiceHost: '127.0.0.1',
    k8sServicePort: PORTS.apiProxy,
  };
  const values = {
    imagePullSecrets: addons.imagePullSecrets?.map((name) => ({ name })),
    // Each Node has its range from Slipway.
    ipam: { mode: 'kubernetes' },
    ipv4: { enabled: families.includes(false) },
    ipv6: { enabled: families.includes(true) },
    underlayProtocol: families[0] ? 'ipv6' : 'ipv4',
    // The chart's two would never both start on one host.
    operator: { replicas: 1 },
    ...(!kubeProxy.enabled && inPlaceOfKubeProxy),
  };
  return [
    { ...pinnedChart(CHART, values, settings), addon: 'cilium', field: 'network.cilium', namespace: 'kube-system' },
  ];
}
