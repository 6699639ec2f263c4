// What a host's firewall must let in for the cluster to work.
import { rangesIn } from '../schemas/cluster/ip.js';
import type { Settings } from '../schemas/protocol/scope.js';
import type { Member } from '../schemas/stored/record.js';
import { familiesOf, isIPv6 } from './addresses.js';
import { PORTS } from './paths.js';
import { listOthers } from './roster.js';
import { usesVxlan, vxlanPort } from './routes.js';
import { isControlPlane, type Cluster } from './view.js';

export type Peers = 'nodes' | 'control-planes' | 'pods' | 'clients';

/** A TCP or UDP port, or a whole IP protocol by its number. */
export type Way = { protocol: 'tcp' | 'udp'; port: number } | { protocol: number; port?: undefined };

/** The addresses and ranges of one IP family, each between `before` and `after`, run together. */
type Sources = (family: 4 | 6, before: string, after: string) => string;

export interface Openings {
  ways: [way: Way, from: Peers][];
  sources: Record<Peers, Sources>;
}

const tcp = (port: number): Way => ({ protocol: 'tcp', port });
const udp = (port: number): Way => ({ protocol: 'udp', port });
const [IPIP, VRRP] = [{ protocol: 4 }, { protocol: 112 }];

/** What the pod network sends from node to node. */
export function waysOfNetwork({ network }: Settings | Cluster): Way[] {
  switch (network.plugin) {
    case 'bridge':
      return usesVxlan(network) ? [udp(vxlanPort(network))] : [];
    case 'flannel':
      return { vxlan: [udp(8472)], wireguard: [udp(51820), udp(51821)], 'host-gw': [] }[
        network.flannel?.backend ?? 'vxlan'
      ];
    case 'calico': {
      const { encapsulation = 'vxlan', asNumber } = network.calico ?? {};
      const bgp = encapsulation === 'vxlan' && asNumber === undefined ? [] : [tcp(179)];
      // 5473 is Typha's.
      return [tcp(5473), ...bgp, ...{ vxlan: [udp(4789)], ipip: [IPIP], none: [] }[encapsulation]];
    }
    case 'cilium':
      // 4240 is for its agents' health checks.
      return [udp(8472), tcp(4240)];
    default:
      return [];
  }
}

const listing =
  (addresses: string[]): Sources =>
  (family, before, after) =>
    addresses.flatMap((address) => (isIPv6(address) === (family === 6) ? before + address + after : [])).join('');

export function openingsOf(
  cluster: Settings | Cluster,
  host: Pick<Member, 'name' | 'role'>,
  members: Member[],
): Openings {
  const { network, controlPlane, etcd, addons } = cluster;
  const from = (peers: Peers[], ...ways: Way[]): Openings['ways'] =>
    ways.flatMap((way) => peers.map((each): [Way, Peers] => [way, each]));
  const ofControlPlane = [
    ...from(['nodes', 'pods', 'clients'], tcp(controlPlane.apiServer.port)),
    ...from(['control-planes'], ...(etcd.external ? [] : [PORTS.etcdClient, PORTS.etcdPeer].map(tcp))),
    ...from(['control-planes'], ...(controlPlane.virtualIp ? [VRRP] : [])),
  ];
  const ways = [
    ...(isControlPlane(host) ? ofControlPlane : []),
    // A pod such as metrics-server's reaches another node's kubelet from the address of its own node.
    ...from(['nodes', 'pods'], tcp(PORTS.kubelet)),
    ...from(['nodes'], ...waysOfNetwork(cluster), ...(addons.metallb?.enabled ? [tcp(7946), udp(7946)] : [])),
  ];
  const ofMembers =
    (role?: Member['role']): Sources =>
    (...form) =>
      listOthers(members, host.name, [role, ...form], (member) =>
        role && member.role !== role ? '' : listing(familiesOf(member).map(({ address }) => address))(...form),
      );
  return {
    ways: network.firewall.open ? ways : [],
    sources: {
      nodes: ofMembers(),
      'control-planes': ofMembers('control-plane'),
      pods: listing(rangesIn(network.podCidr)),
      clients: listing(network.firewall.apiClients),
    },
  };
}
