// Fields that hold an address, a range or a URL.
import { fault, type Fault } from '../issues.js';
import { matching, text, type Check } from './fields.js';
import { formatCidr, networkOf, parseCidr, parseIp, rangesIn, splitHostPort } from './ip.js';
import { isDnsName } from './names.js';

const IP_FIX = 'Write four numbers up to 255 with no leading zeros, as in 192.0.2.10, or IPv6, as in 2001:db8::10.';
const NOT_IP = fault('is not an IP address', IP_FIX);

const canonicalIp = (value: string): string => parseIp(value)?.toString() ?? value;
const canonicalHost = (value: string): string => canonicalIp(value).toLowerCase();
const isHost = (value: string): boolean => parseIp(value) !== undefined || isDnsName(value);
const isEndpoint = (value: string): boolean => isHost(splitHostPort(value)?.host ?? '');
const unless = (valid: boolean, found: Fault): Fault | undefined => (valid ? undefined : found);

function canonicalEndpoint(value: string): string {
  return value.toLowerCase().replace(/^\[([^\]]+)\]/, (_, address: string) => `[${canonicalIp(address)}]`);
}

const checkSshAddress: Check = (value) => {
  if (parseIp(value)) return undefined;
  if (value.includes('@')) return fault('includes a user', 'Write the host alone, and set the user in its own field.');
  const parts = splitHostPort(value);
  if (parts?.port) return fault('includes a port', 'Write the host alone, and set the port in its own field.');
  if (parts && value.startsWith('[')) return fault('is in brackets', 'Write the IPv6 address without them.');
  // The resolver would take 192.0.2.011 as octal, and reach another host.
  if (/^(?:[\d.]|0x[\da-f])[\da-fx.]*\.\d+(?:\/\d+)?$|^[\d.]+$|:/i.test(value) && !value.includes('://')) return NOT_IP;
  if (/^\w[\w.-]{0,252}$/.test(value)) return undefined;
  return fault('is not an IP address, a DNS name or an ssh alias', 'Write one such as 192.0.2.10 or cp1.example.com.');
};

/** Keeps its case, since an alias in ssh_config may have capitals. */
export const sshAddress = text('Write an IP address, a DNS name or an ssh alias.', checkSshAddress, canonicalIp);

const checkNodeAddress: Check = (value) => {
  const range = parseIp(value)?.range();
  if (!range) return NOT_IP;
  if (!['unspecified', 'multicast', 'broadcast'].includes(range)) return undefined;
  return fault('is not the address of one host', 'Write the address at which the other nodes reach this one.');
};

export const nodeAddress = text(IP_FIX, checkNodeAddress, canonicalIp);

const TWO_ADDRESSES = fault('holds two addresses', 'Keep the first here, and write the other as secondAddress.');

/** Those who know the kubelet's --node-ip will try its form. */
export const firstNodeAddress = text(
  IP_FIX,
  (value) => (value.includes(',') ? TWO_ADDRESSES : checkNodeAddress(value)),
  canonicalIp,
);

const ENDPOINT_FIX = 'Write host or host:port with no https://, as in api.example.com:6443 or "[2001:db8::1]:6443".';

export const endpoint = matching(isEndpoint, 'a host with an optional port', ENDPOINT_FIX, canonicalEndpoint);

const SAN_FIX = 'Write a name such as k8s.example.com or "*.example.com", or an address, with no port.';
const isAltName = (value: string): boolean => isHost(value) || isDnsName(value.replace(/^\*\./, ''));

export const subjectAltName = matching(isAltName, 'a DNS name or an IP address', SAN_FIX, canonicalHost);

const DOMAIN_FIX = 'Write one such as cluster.local, with no dot at either end.';

export const dnsDomain = matching(isDnsName, 'a DNS domain', DOMAIN_FIX, canonicalHost);

const RESOLVER_FIX = 'Write one such as 192.0.2.53, 192.0.2.53:5353 or "[2001:db8::53]:5353".';
const isResolver = (value: string): boolean => parseIp(splitHostPort(value)?.host ?? value) !== undefined;

// CoreDNS takes brackets only before a port.
export const resolver = matching(isResolver, 'an IP address with an optional port', RESOLVER_FIX, (value) =>
  canonicalEndpoint(canonicalIp(value.replace(/^\[(.*:.*)\]$/, '$1'))),
);

export function checkUrl(allowedPath: RegExp, fix: string): Check {
  return (value) => {
    const [, authority = '', path = ''] = /^https?:\/\/([^/]*)(.*)$/.exec(value) ?? [];
    if (authority.includes('@')) return fault('holds a user name or password', 'Remove them from the URL.');
    return unless(isEndpoint(authority.toLowerCase()) && allowedPath.test(path), fault('is not a usable URL', fix));
  };
}

const MIRROR_FIX = 'Write http(s)://host[:port][/path], as in https://mirror.example.com.';
const ETCD_FIX = 'Write http(s)://host:port, as in https://etcd.example.com:2379.';

export const mirrorUrl = text(MIRROR_FIX, checkUrl(/^[\w./~%+-]*$/, MIRROR_FIX));
export const etcdUrl = text(ETCD_FIX, checkUrl(/^$/, ETCD_FIX), (value) => value.replace(/(?<=[^/])\/$/, ''));

const CIDR_FIX = 'Write network/prefix, as in 10.244.0.0/16 or fd00:10:244::/56.';

const UNROUTABLE: Record<string, string> = { loopback: 'loopback', linkLocal: 'link-local', multicast: 'multicast' };

const checkCidr: Check = (value) => {
  if (value.includes(',')) return fault('holds several ranges', 'Keep one.');
  const range = parseCidr(value);
  if (!range) return fault('is not a CIDR range', CIDR_FIX);
  const kind = UNROUTABLE[range.address.range()];
  if (kind) return fault(`${value} is a ${kind} range, which cannot be routed`, 'Choose one of private addresses.');
  const network = formatCidr(networkOf(range));
  return unless(network === value, fault('has host bits set', `Write ${network}.`));
};

const canonicalCidr = (value: string): string => value.trim().replace(/^[^/]+/, canonicalIp);

export const cidr = text(CIDR_FIX, checkCidr, canonicalCidr);

const PAIR_FIX = 'Write one range, or for dual stack one of each family, as in "10.244.0.0/16,fd00:10:244::/56".';

const checkCidrs: Check = (value) => {
  const ranges = rangesIn(value);
  const families = new Set(ranges.map((range) => parseCidr(range)?.bits));
  const oneOfEach = unless(families.size === ranges.length, fault('has two ranges of one IP family', PAIR_FIX));
  return ranges.map(checkCidr).find(Boolean) ?? oneOfEach;
};

/** One range, or one of each family with a comma between, as Kubernetes' own flags take them. */
export const cidrs = text(PAIR_FIX, checkCidrs, (value) => rangesIn(value).map(canonicalCidr).join(','));

const PORTS_FIX = 'Write first-last, both from 1 to 65535, as in 30000-32767.';

export const portRange = text(PORTS_FIX, (value) => {
  const [, first, last] = /^([1-9]\d*)-([1-9]\d*)$/.exec(value) ?? [];
  return unless(Number(first) <= Number(last) && Number(last) <= 65535, fault('is not a range of ports', PORTS_FIX));
});
