import ipaddr from 'ipaddr.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { LabHost, LabState } from './state.js';

/** The last part of each address in a lab. */
export const GATEWAY = 1;
export const MACHINE = 2;
const FIRST_HOST = 11;
const MAX_HOSTS = 240;
const MAX_ROUTED_HOSTS = 110;

/** A routed lab has a second subnet in the upper half of its /24. */
export const FAR_SIDE = 128;

export interface Addresses {
  address: string;
  address6: string;
}

type Site = Pick<LabState, 'subnet' | 'network'>;

export const isFar = ({ network }: Site, position: number): boolean => network === 'routed' && position >= FAR_SIDE;
export const positionOf = ({ address }: Addresses): number => Number(address.split('.')[3]);

export function addressesOf(site: Site, position: number): Addresses {
  const address6 = ipaddr.parse(`fd51:1b:1ab:${site.subnet + (isFar(site, position) ? 1000 : 0)}::${position}`);
  return { address: `198.18.${site.subnet}.${position}`, address6: address6.toString() };
}

export function gatewayOf(site: Site, host: Addresses): Addresses {
  return addressesOf(site, GATEWAY + (isFar(site, positionOf(host)) ? FAR_SIDE : 0));
}

/** Both addresses, with the lengths of their subnets' prefixes. */
export function withPrefixes({ network }: Site, { address, address6 }: Addresses): [string, string] {
  return [`${address}/${network === 'routed' ? 25 : 24}`, `${address6}/64`];
}

/** The first /24 of 198.18.0.0/16 that no lab has taken and that no route of the machine leads into. */
export function freeSubnet(taken: number[], routes: string[]): number {
  const ranges = routes
    .map((route) => (route.includes('/') ? route : `${route}/32`))
    .filter((route) => ipaddr.IPv4.isValidCIDR(route))
    .map((route) => ipaddr.IPv4.parseCIDR(route))
    // Wider routes are catch-alls, such as a VPN's 128.0.0.0/1.
    .filter(([, bits]) => bits >= 15);
  for (let subnet = 1; subnet <= 255; subnet++) {
    const network = ipaddr.IPv4.parse(addressesOf({ subnet, network: 'flat' }, 0).address);
    const routed = ranges.some(([range, bits]) => network.match(range, Math.min(bits, 24)));
    if (!routed && !taken.includes(subnet)) return subnet;
  }
  throw new SlipwayError("Other labs or this machine's routes take all of 198.18.0.0/16. Run: slipway lab down");
}

/** The host at `index` of a lab. Its name gives its role: cp1, cp2… are control planes. */
export function hostAt(site: Site, index: number, name: string): LabHost {
  const isRouted = site.network === 'routed';
  const most = isRouted ? MAX_ROUTED_HOSTS : MAX_HOSTS;
  if (index >= most) throw new InputError(`A ${isRouted ? 'routed ' : ''}lab holds at most ${most} hosts.`);
  const role = /^cp\d+$/.test(name) ? 'control-plane' : 'worker';
  return { name, role, ...addressesOf(site, FIRST_HOST + index + (isRouted && role === 'worker' ? FAR_SIDE : 0)) };
}

export function hostNames(hosts: number, controlPlanes: number): string[] {
  if (!Number.isInteger(hosts) || hosts < 1 || hosts > MAX_HOSTS) {
    throw new InputError(`A lab has from 1 to ${MAX_HOSTS} hosts, not ${hosts}.`);
  }
  if (!Number.isInteger(controlPlanes) || controlPlanes < 1 || controlPlanes > hosts) {
    throw new InputError(`Control planes count among the hosts: ask for 1 to ${hosts}, not ${controlPlanes}.`);
  }
  return Array.from({ length: hosts }, (_, index) =>
    index < controlPlanes ? `cp${index + 1}` : `w${index + 1 - controlPlanes}`,
  );
}
