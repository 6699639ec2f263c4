// How the `bridge` network carries a packet to another node's pods: by a route to that node, or inside VXLAN.
import { contains, parseCidr, parseIp } from '../schemas/cluster/ip.js';
import { shortDigest } from '../schemas/digest.js';
import type { Member } from '../schemas/stored/record.js';
import { familiesOf, isIPv6 } from './addresses.js';
import { PORTS } from './paths.js';
import { lines } from './resource.js';
import { listOthers } from './roster.js';
import { linkOf, type Cluster, type HostView } from './view.js';

/** Marks our routes, so that they can be told from the operator's. keep-network.sh has it too. */
const ROUTE_PROTOCOL = 171;
const VXLAN_ID = 171;
export const USUAL_MTU = 1500;

type Placement = ReturnType<typeof familiesOf>[number];
type Network = Pick<Cluster['network'], 'plugin' | 'bridge'>;

export const usesVxlan = ({ plugin, bridge }: Network): boolean =>
  plugin === 'bridge' && (bridge?.backend ?? 'direct') !== 'direct';

export const vxlanPort = ({ bridge }: Network): number => bridge?.port ?? PORTS.vxlan;

/** Whether a host with these addresses and prefixes reaches `address` without a router. */
export function isOnLink(subnets: string[], address: string): boolean {
  const ip = parseIp(address);
  return subnets.map(parseCidr).some((subnet) => !!subnet && !!ip && contains(subnet, ip));
}

/** The first address of a node's pod range, which no pod gets. */
export const tunnelAddress = (podRange: string): string => podRange.split('/')[0] ?? '';

/** Every host works it out for itself, so none has to learn another's. */
const macOf = ({ podRange }: Placement): string => `0e${shortDigest(podRange).slice(0, 10).replace(/../g, ':$&')}`;

export function podMtu(view: HostView, own: Member): number {
  const { network } = view.cluster;
  const sizes = familiesOf(own).map(({ address }) => {
    const overhead = usesVxlan(network) ? (isIPv6(address) ? 70 : 50) : 0;
    return (linkOf(view.facts, address)?.mtu ?? USUAL_MTU) - overhead;
  });
  return network.bridge?.mtu ?? Math.min(...sizes);
}

/** Batches for `ip` and `bridge`, by the ending of each one's file. */
export function routing(view: HostView, own: Member, family: number): Record<'link' | 'fdb' | 'routes', string> {
  const { network } = view.cluster;
  const here = familiesOf(own)[family];
  if (!here || network.plugin !== 'bridge') return { link: '', fdb: '', routes: '' };
  const device = `slipway${isIPv6(here.address) ? 6 : 4}`;
  const { backend = 'direct' } = network.bridge ?? {};
  const subnet = backend === 'direct' || backend === 'vxlan' ? undefined : linkOf(view.facts, here.address)?.subnet;
  const isTunnelled = ({ address }: Placement): boolean =>
    backend !== 'direct' && !isOnLink(subnet ? [subnet] : [], address);
  const toOthers = (kind: string, lineOf: (peer: Placement) => string | false): string =>
    listOthers(view.members, own.name, [kind, family, backend, subnet], (member) => {
      const peer = familiesOf(member)[family];
      const line = peer && lineOf(peer);
      return line ? lines(line) : '';
    });
  const wayTo = (peer: Placement): string =>
    isTunnelled(peer) ? `${tunnelAddress(peer.podRange)} dev ${device} onlink` : peer.address;
  const routes = toOthers(
    'route',
    (peer) => `route replace ${peer.podRange} via ${wayTo(peer)} proto ${ROUTE_PROTOCOL}`,
  );
  if (backend === 'direct') return { link: '', fdb: '', routes };

  const vxlan = `type vxlan id ${VXLAN_ID} local ${here.address} dstport ${vxlanPort(network)} nolearning`;
  const ownAddress = `${tunnelAddress(here.podRange)} dev ${device}${isIPv6(here.address) ? ' nodad' : ''}`;
  const neighbours = toOthers(
    'neigh',
    (peer) => isTunnelled(peer) && `neigh replace ${tunnelAddress(peer.podRange)} lladdr ${macOf(peer)} dev ${device}`,
  );
  return {
    link: lines(`link add ${device} address ${macOf(here)} mtu ${podMtu(view, own)} ${vxlan}`),
    fdb: toOthers('fdb', (peer) => isTunnelled(peer) && `fdb replace ${macOf(peer)} dev ${device} dst ${peer.address}`),
    routes:
      lines(`link set ${device} mtu ${podMtu(view, own)} up`, `address replace ${ownAddress}`) + neighbours + routes,
  };
}
