// What on a host would clash with the cluster's network.
import { familiesOf, nodeAddressesOf } from '../../render/addresses.js';
import { isOnLink, usesVxlan, vxlanPort } from '../../render/routes.js';
import { controlPlanes, linkOf, type HostView } from '../../render/view.js';
import { holdsVirtualIp } from '../../render/virtual-ip.js';
import { contains, parseCidr, parseIp, rangesIn, type Cidr } from '../../schemas/cluster/ip.js';
import type { Problem } from '../../schemas/protocol/scope.js';
import type { Output } from '../remote/script.js';
import type { Observation } from './observe.js';

/** As /proc/net has them: listening for TCP, and not connected for UDP. */
const OPEN_STATES = { tcp: '0A', udp: '07' };
/** What a pod network that runs in pods leaves on a host until it reboots, and takes up again. */
const OF_ADDONS = /^blackhole | dev (cni0|flannel|cali|vxlan|tunl|cilium|lxc)| proto (bird|80|bgp)\b| via /;

type Finding = Pick<Problem, 'message' | 'isDoubtful'>;

export function listeningPorts(output: Output, protocol: keyof typeof OPEN_STATES): number[] {
  return [...output.lines(`/proc/net/${protocol}`), ...output.lines(`/proc/net/${protocol}6`)]
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([, local = '', , state]) => (state === OPEN_STATES[protocol] ? [parseInt(local.slice(-4), 16)] : []));
}

/** Whether a router lies between the host and a control plane. */
export function isRouted(view: HostView): boolean {
  return nodeAddressesOf(view.host).some((own, family) => {
    const subnet = linkOf(view.facts, own)?.subnet;
    const peers = controlPlanes(view).flatMap((member) => familiesOf(member)[family]?.address || []);
    return !!subnet && peers.some((peer) => !isOnLink([subnet], peer));
  });
}

function destinationOf(route: string): Cidr | undefined {
  const [word = ''] = route.replace(/^(blackhole|unreachable|prohibit) /, '').split(' ');
  return parseCidr(word) ?? parseCidr(`${word}/${parseIp(word)?.kind() === 'ipv6' ? 128 : 32}`);
}

/** A wider route through a router is only a kind of default route, which the cluster's own routes win over. */
function clashingRoutes({ cluster: { network } }: HostView, seen: Observation): Finding[] {
  const isBridge = network.plugin === 'bridge';
  const routes = seen.output.lines('routes').filter((route) => isBridge || !OF_ADDONS.test(route));
  return (['podCidr', 'serviceCidr'] as const).flatMap((field) =>
    rangesIn(network[field]).flatMap((text): Finding[] => {
      const range = parseCidr(text);
      const clashes = routes.flatMap((route) => {
        const to = destinationOf(route);
        if (!range || !to) return [];
        const isInside = to.prefix >= range.prefix && contains(range, to.address);
        const isAround = contains(to, range.address) && / dev /.test(route) && !/ via /.test(route);
        return isInside || isAround ? [{ route: route.replace(/ (proto|scope|metric) .*/, '').trim(), isInside }] : [];
      });
      const worst = clashes.find(({ isInside }) => isInside) ?? clashes[0];
      if (!worst) return [];
      const message = `its route ${worst.route} overlaps network.${field}, ${text}. Remove it, or choose another range.`;
      // Routers may have been told of Services' addresses on purpose, and part of a wide subnet may be set aside.
      const isDoubtful = !worst.isInside || (field === 'serviceCidr' && worst.route.includes(' via '));
      return [{ message, ...(isDoubtful && { isDoubtful }) }];
    }),
  );
}

function foreignBridge({ cluster, facts }: HostView): Finding[] {
  const bridge = facts.links.find(({ device }) => device === 'cni0');
  return bridge && cluster.network.plugin === 'bridge'
    ? [{ message: `another pod network has left the bridge cni0, with ${bridge.subnet}. Run: ip link delete cni0` }]
    : [];
}

function takenTunnelPort({ cluster: { network } }: HostView, { output }: Observation): Finding[] {
  const isOurs = output.names('/sys/class/net/slipway').length > 0;
  return usesVxlan(network) && !isOurs && listeningPorts(output, 'udp').includes(vxlanPort(network))
    ? [{ message: `the UDP port ${vxlanPort(network)} is in use. Free it, or choose another in network.bridge.port.` }]
    : [];
}

function strayVirtualIp(view: HostView): Finding[] {
  const { virtualIp = '' } = view.cluster.controlPlane;
  const subnet = linkOf(view.facts, view.host.nodeAddress)?.subnet;
  return holdsVirtualIp(view) && subnet && !isOnLink([subnet], virtualIp)
    ? [{ message: `controlPlane.virtualIp, ${virtualIp}, is outside its subnet, ${subnet}. Choose a free one in it.` }]
    : [];
}

export function checkNetwork(view: HostView, seen: Observation): Problem[] {
  const isNew =
    !view.keys.adoption && !['pod-network', 'kubelet'].some((name) => seen.inventory.services.includes(name));
  return [
    ...(isNew ? [...clashingRoutes(view, seen), ...foreignBridge(view)] : []),
    ...takenTunnelPort(view, seen),
    ...strayVirtualIp(view),
  ].map((finding) => ({ host: view.host.name, check: 'network', ...finding }));
}
