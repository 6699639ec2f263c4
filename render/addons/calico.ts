import { calico as schema } from '../../schemas/cluster/addons/network.js';
import { rangesIn } from '../../schemas/cluster/ip.js';
import { isIPv6 } from '../addresses.js';
import type { Cluster } from '../view.js';
import type { Module, Source } from './addon.js';
import { splitImage } from './images.js';
import { pinnedChart } from './pinned-chart.js';

const CHART = { repository: 'https://docs.tigera.io/calico/charts', name: 'tigera-operator', version: 'v3.31.7' };
const ENCAPSULATIONS = { vxlan: 'VXLAN', ipip: 'IPIP', none: 'None' };
const OFF = { enabled: false };

export function calicoChart({ network, addons }: Cluster): Source[] {
  if (network.plugin !== 'calico') return [];
  const { podCidr, calico: settings = schema.parse({}) } = network;
  const ranges = rangesIn(podCidr);
  const detection = ranges.map((range): [string, object] => [
    `nodeAddressAutodetection${isIPv6(range) ? 'V6' : 'V4'}`,
    { kubernetes: 'NodeInternalIP' },
  ]);
  const { encapsulation, mtu, asNumber, metricsPort, imageRegistry, operatorImage } = settings;
  const operator = operatorImage === undefined ? undefined : splitImage(operatorImage);
  const values = {
    installation: {
      registry: imageRegistry && `${imageRegistry}/`,
      imagePullSecrets: addons.imagePullSecrets?.map((name) => ({ name })),
      nodeMetricsPort: metricsPort,
      cni: { type: 'Calico' },
      calicoNetwork: {
        bgp: encapsulation === 'vxlan' && asNumber === undefined ? 'Disabled' : 'Enabled',
        mtu,
        ...Object.fromEntries(detection),
        ipPools: ranges.map((cidr) => ({ cidr, encapsulation: ENCAPSULATIONS[encapsulation], natOutgoing: 'Enabled' })),
      },
    },
    tigeraOperator: operator && { registry: '', image: operator.repository, version: operator.tag },
    apiServer: OFF,
    goldmane: OFF,
    whisker: OFF,
  };
  const request = pinnedChart(CHART, values, settings);
  // The operator makes its CRDs and keeps them up to date, and would fight over them.
  return [{ ...request, includeCrds: false, addon: 'calico', field: 'network.calico', namespace: 'tigera-operator' }];
}

/** What the chart has no value for. */
export const calico: Module = ({ cluster: { network } }) => {
  const asNumber = network.calico?.asNumber;
  if (asNumber === undefined) return [];
  const apiVersion = 'crd.projectcalico.org/v1';
  return [{ apiVersion, kind: 'BGPConfiguration', metadata: { name: 'default' }, spec: { asNumber } }];
};
