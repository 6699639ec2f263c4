// The cluster's address ranges, its pod network, and its load balancer.
import { fault } from '../../issues.js';
import { cidr, cidrs, dnsDomain, nodeAddress, sshAddress } from '../addresses.js';
import { choice, listOf, plainText, port, section, text, toggle, type Check, whole } from '../fields.js';
import { parseCidr, parseIp } from '../ip.js';
import { imageRegistry, labelKey } from '../names.js';
import { enabled, image, namespace, podArgs, resources } from './common.js';
import { pinnedChart } from './sources.js';

/** The plugins that run in pods, and have a section of their own. */
export const NETWORK_ADDONS = ['flannel', 'calico', 'cilium', 'opencontrail'] as const;

export const DEFAULT_SERVICE_CIDR = '10.96.0.0/12';

const asNumber = whole(1, 2 ** 32 - 1);

const bridge = section({
  backend: choice(['direct', 'cross-subnet', 'vxlan'])
    .optional()
    .describe(
      'Whether packets cross between nodes by routes, by VXLAN between subnets alone, or always by VXLAN. If unset, Slipway tries, and keeps what works.',
    ),
  port: port.optional().describe("VXLAN's UDP port; 8472 if unset."),
  mtu: whole(576, 65535).optional().describe("The pods' MTU, in place of the one that follows from the host's."),
});

const firewall = section({
  open: toggle.default(true).describe("Whether Slipway opens each host's firewall to the cluster's own traffic."),
  apiClients: listOf(cidr).default([]).describe('The ranges outside the cluster to which it also opens the API.'),
});

export const flannel = section({
  namespace: namespace('kube-flannel'),
  image: image(),
  cniImage: image('The image that holds the CNI plugin'),
  backend: choice(['vxlan', 'host-gw', 'wireguard']).default('vxlan').describe('How packets cross between nodes.'),
  extraArgs: podArgs,
});

export const calico = section({
  operatorImage: image("The operator's image"),
  imageRegistry: imageRegistry.optional().describe('The registry of the images that the operator starts.'),
  encapsulation: choice(['vxlan', 'ipip', 'none']).default('vxlan').describe('How packets cross between nodes.'),
  mtu: whole(576, 65535).optional().describe("The pods' MTU, in place of the one that Calico detects."),
  asNumber: asNumber.optional().describe("The nodes' BGP AS number."),
  metricsPort: port.optional().describe('The port on which each node serves Prometheus metrics.'),
  ...pinnedChart,
});

export const cilium = section(pinnedChart);

const opencontrail = section({
  namespace: namespace('kube-system'),
  image: image(),
  apiHost: sshAddress.describe("The host of OpenContrail's configuration API."),
  apiPort: port.default(8082).describe('Its port.'),
  publicCidr: cidr.optional().describe('The range for floating IP addresses.'),
  domain: plainText.default('default-domain').describe('The OpenContrail domain.'),
  project: plainText.default('default-domain:default-project').describe('The default project.'),
  publicNetwork: plainText.default('default-domain:default-project:Public').describe('The public network.'),
  clusterService: plainText.default('kube-system/default').describe('The network that every pod can reach.'),
  networkLabel: labelKey.default('opencontrail.org/name').describe("The label that names a pod's network."),
  serviceLabel: labelKey.default('opencontrail.org/uses').describe('The label that names the networks it uses.'),
});

export const network = section({
  podCidr: cidrs
    .default('10.244.0.0/16')
    .describe(
      'The range for pods, of which each node gets a /24, or a /64 on IPv6. For dual stack, one of each family, with a comma between.',
    ),
  serviceCidr: cidrs
    .default(DEFAULT_SERVICE_CIDR)
    .describe(
      'The range for Services, whose tenth address is the DNS server. For dual stack, two in the order of the pod ranges.',
    ),
  dnsDomain: dnsDomain.default('cluster.local').describe("The cluster's DNS domain."),
  plugin: choice(['bridge', ...NETWORK_ADDONS, 'none'])
    .default('bridge')
    .describe('The pod network to set up, or none if you install your own.'),
  bridge: bridge.optional().describe('Settings for the plugin bridge.'),
  flannel: flannel.optional().describe('Settings for the plugin flannel.'),
  calico: calico.optional().describe('Settings for the plugin calico.'),
  cilium: cilium.optional().describe('Settings for the plugin cilium.'),
  opencontrail: opencontrail.optional().describe('Settings for the plugin opencontrail.'),
  firewall: firewall.prefault({}).describe("What Slipway opens in ufw, firewalld or a host's own rules."),
  unenforcedPolicies: choice(['refuse', 'accept'])
    .optional()
    .describe('What the API server does with a NetworkPolicy that nothing would enforce; refuse if unset.'),
});

export const networkPolicies = section({ enabled, image: image(), resources, extraArgs: podArgs });

/** The pod networks that enforce no NetworkPolicy themselves. Of the operator's own, nothing is known. */
export const WITHOUT_POLICIES: string[] = ['bridge', 'flannel'];

export function lacksEnforcer(spec: {
  network: { plugin: string };
  addons: { networkPolicies?: { enabled: boolean } | undefined };
}): boolean {
  return WITHOUT_POLICIES.includes(spec.network.plugin) && !spec.addons.networkPolicies?.enabled;
}

const POOL_FIX = 'Write first-last, as in 192.0.2.200-192.0.2.220, or a CIDR range, as in 192.0.2.200/32.';

const checkPool: Check = (value) => {
  if (parseCidr(value)) return undefined;
  const [first, last, ...rest] = value.split('-').map((part) => parseIp(part.trim()));
  if (!first || first.kind() !== last?.kind() || rest.length > 0) return fault('is not a range of addresses', POOL_FIX);
  const [from, to] = [first.toByteArray(), last.toByteArray()];
  const order = from.map((byte, index) => byte - (to[index] ?? 0)).find(Boolean) ?? 0;
  return order > 0 ? fault('ends before it starts', POOL_FIX) : undefined;
};

const peer = section({
  address: nodeAddress.describe("The router's IP address."),
  asNumber: asNumber.describe("The router's AS number."),
  localAsNumber: asNumber.describe('The AS number that the nodes speak as.'),
});

export const metallb = section({
  enabled,
  namespace: namespace('metallb-system'),
  addresses: listOf(text(POOL_FIX, checkPool)).default([]).describe('The ranges to give LoadBalancer Services.'),
  protocol: choice(['layer2', 'bgp']).default('layer2').describe('How the addresses are announced.'),
  peers: listOf(peer).default([]).describe('The routers to announce them to, over BGP.'),
  controllerImage: image("The controller's image"),
  speakerImage: image("The speakers' image"),
  ...pinnedChart,
});
