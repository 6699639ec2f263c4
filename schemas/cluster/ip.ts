import ipaddr from 'ipaddr.js';

export type Ip = ipaddr.IPv4 | ipaddr.IPv6;

export interface Cidr {
  address: Ip;
  prefix: number;
  /** 32 or 128. */
  bits: number;
}

/** Refuses the forms that programs disagree on: octal, hex or short IPv4, zones, and IPv4 mapped into IPv6. */
export function parseIp(text: string): Ip | undefined {
  if (text.length > 45) return undefined;
  if (/^[\d.]+$/.test(text)) return ipaddr.IPv4.isValidFourPartDecimal(text) ? ipaddr.IPv4.parse(text) : undefined;
  if (!ipaddr.IPv6.isValid(text)) return undefined;
  const address = ipaddr.IPv6.parse(text);
  return address.zoneId || address.isIPv4MappedAddress() ? undefined : address;
}

export function parseCidr(text: string): Cidr | undefined {
  const [, base = '', prefix] = /^([^/]+)\/(0|[1-9]\d*)$/.exec(text) ?? [];
  const address = parseIp(base);
  if (!address) return undefined;
  const bits = address.kind() === 'ipv4' ? 32 : 128;
  return Number(prefix) <= bits ? { address, prefix: Number(prefix), bits } : undefined;
}

/** The ranges of podCidr or serviceCidr. A second makes the cluster dual-stack. */
export const rangesIn = (text: string): [string, ...string[]] => text.split(',') as [string, ...string[]];

export const isDualStack = ({ podCidr }: { podCidr: string }): boolean => rangesIn(podCidr).length > 1;

export function formatCidr({ address, prefix }: Cidr): string {
  return `${address.toString()}/${prefix}`;
}

/** The same range with its host bits cleared. */
export function networkOf(cidr: Cidr): Cidr {
  const kind = cidr.bits === 32 ? ipaddr.IPv4 : ipaddr.IPv6;
  return { ...cidr, address: kind.networkAddressFromCIDR(formatCidr(cidr)) };
}

export function familyOf(address: Ip): 'IPv4' | 'IPv6' {
  return address.kind() === 'ipv4' ? 'IPv4' : 'IPv6';
}

export function contains(cidr: Cidr, address: Ip): boolean {
  return address.kind() === cidr.address.kind() && address.match(cidr.address, cidr.prefix);
}

/** Splits `host`, `host:port`, `[ipv6]` or `[ipv6]:port`. The host comes without brackets and is not checked. */
export function splitHostPort(text: string): { host: string; port: number | undefined } | undefined {
  const [, bracketed, plain, digits] = /^(?:\[([^\]:]*:[^\]]*)\]|([^:[\]]+))(?::([1-9]\d{0,4}))?$/.exec(text) ?? [];
  const host = bracketed ?? plain;
  const port = digits === undefined ? undefined : Number(digits);
  return host === undefined || (port ?? 0) > 65535 ? undefined : { host, port };
}

/** The address `offset` places into a range. */
export function addressIn(range: string, offset: bigint): string {
  const bytes = ipaddr.parseCIDR(range)[0].toByteArray();
  const value = bytes.reduce((sum, byte) => (sum << 8n) + BigInt(byte), 0n) + offset;
  const shifted = bytes.map((_, index) => Number((value >> BigInt(8 * (bytes.length - 1 - index))) & 0xffn));
  return ipaddr.fromByteArray(shifted).toString();
}
