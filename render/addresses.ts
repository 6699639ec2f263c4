import ipaddr from 'ipaddr.js';
import { addressIn, rangesIn } from '../schemas/cluster/ip.js';
import { NODE_PREFIX } from '../schemas/cluster/network-rules.js';
import { SlipwayError } from '../schemas/failure.js';
import type { Target } from '../schemas/protocol/scope.js';
import type { Member } from '../schemas/stored/record.js';

export const isIPv6 = (addressOrRange: string): boolean => addressOrRange.includes(':');

export function hostPort(host: string, port: number): string {
  return isIPv6(host) ? `[${host}]:${port}` : `${host}:${port}`;
}

export const httpsUrl = (host: string, port: number): string => `https://${hostPort(host, port)}`;

/** The API's own Service has only the first family. */
export const apiServiceAddress = (serviceCidr: string): string => addressIn(rangesIn(serviceCidr)[0], 1n);
export const dnsServiceAddresses = (serviceCidr: string): string[] =>
  rangesIn(serviceCidr).map((range) => addressIn(range, 10n));

export function nodeAddressesOf({
  nodeAddress,
  secondAddress,
}: Pick<Target, 'nodeAddress' | 'secondAddress'>): string[] {
  return secondAddress ? [nodeAddress, secondAddress] : [nodeAddress];
}

/** A member's address and pod range in each of the cluster's families. */
export function familiesOf({ address, podRange, second }: Member): { address: string; podRange: string }[] {
  return [{ address, podRange }, ...(second ? [second] : [])];
}

function nodeRange(range: string, index: number): string {
  const [bits, prefix] = isIPv6(range) ? [128, NODE_PREFIX.IPv6] : [32, NODE_PREFIX.IPv4];
  if (index >= 2 ** (prefix - ipaddr.parseCIDR(range)[1])) {
    throw new SlipwayError(`network.podCidr ${range} has no range left for another host.`, { check: 'safeguards' });
  }
  return `${addressIn(range, BigInt(index) << BigInt(bits - prefix))}/${prefix}`;
}

function overlap(one: string, other: string): boolean {
  const [[a, aPrefix], [b, bPrefix]] = [ipaddr.parseCIDR(one), ipaddr.parseCIDR(other)];
  return a.kind() === b.kind() && a.match(b, Math.min(aPrefix, bPrefix));
}

/** Members keep their pod ranges and their place; each new host gets the lowest free range, the same in each family. */
export function assignMembers(
  podCidr: string,
  hosts: Pick<Target, 'name' | 'role' | 'nodeAddress' | 'secondAddress'>[],
  known: Member[],
): Member[] {
  const ranges = rangesIn(podCidr);
  const taken = new Set(known.map((member) => member.podRange));
  // The Nodes of an adopted cluster may have ranges of another size.
  const odd = known.filter(({ podRange }) => !podRange.endsWith(`/${NODE_PREFIX[isIPv6(podRange) ? 'IPv6' : 'IPv4']}`));
  const isTaken = (range: string): boolean => taken.has(range) || odd.some(({ podRange }) => overlap(podRange, range));
  let index = 0;
  const nextFree = (): string[] => {
    while (isTaken(nodeRange(ranges[0], index))) index++;
    const free = index++;
    return ranges.map((range) => nodeRange(range, free));
  };
  const members = new Map(known.map((member) => [member.name, member]));
  for (const { name, role, nodeAddress, secondAddress } of hosts) {
    const member = members.get(name);
    const [podRange = '', other] = member ? familiesOf(member).map((each) => each.podRange) : nextFree();
    const second = other && { address: secondAddress ?? member?.second?.address ?? '', podRange: other };
    members.set(name, { name, role, address: nodeAddress, podRange, ...(second && { second }) });
  }
  return [...members.values()];
}
