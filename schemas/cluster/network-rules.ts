// Rules on how the pod range, the Service range and the nodes' addresses fit together.
import { fault, type Fault, type FieldPath, type Problem } from '../issues.js';
import { contains, familyOf, formatCidr, parseCidr, parseIp, rangesIn, type Cidr, type Ip } from './ip.js';
import { itemsThatPassed, repeats, type Passed, type Rule } from './rule.js';
import type { ClusterSpec } from './spec.js';

/** The prefix length of each node's share of the pod range. */
export const NODE_PREFIX = { IPv4: 24, IPv6: 64 } as const;

/** In host bits. The API server refuses a larger range, and a smaller one has no tenth address for DNS. */
const SERVICE_BITS = { most: 20, fewest: 4 };

const RANGE_FIELDS = ['podCidr', 'serviceCidr'] as const;

interface NodeAddress {
  index: number;
  field: 'address' | 'nodeAddress' | 'secondAddress';
  ip: Ip;
}

/** None, if the field is wrong in itself. */
function rangesOf(spec: ClusterSpec, passed: Passed, field: (typeof RANGE_FIELDS)[number]): Cidr[] {
  return passed('network', field) ? rangesIn(spec.network[field]).flatMap((range) => parseCidr(range) ?? []) : [];
}

const familiesOf = (ranges: Cidr[]): string[] => ranges.map(({ address }) => familyOf(address));

/** The cluster's IP families in order, or none while its two fields disagree. */
function agreedFamilies(spec: ClusterSpec, passed: Passed): string[] {
  const [pods = [], services = []] = RANGE_FIELDS.map((field) => familiesOf(rangesOf(spec, passed, field)));
  return pods.join() === services.join() ? pods : [];
}

/** A host given only by name is left out: its address is known once it has been reached. */
function nodeAddresses(spec: ClusterSpec, passed: Passed): NodeAddress[] {
  const hosts = itemsThatPassed(passed, ['hosts'], () => spec.hosts, ['address', 'nodeAddress', 'secondAddress']);
  return hosts.flatMap((host) =>
    ([host.nodeAddress === undefined ? 'address' : 'nodeAddress', 'secondAddress'] as const).flatMap((field) => {
      const ip = parseIp(host[field] ?? '');
      return ip ? [{ index: host.index, field, ip }] : [];
    }),
  );
}

function* rangesApart(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const [pods = [], services = []] = RANGE_FIELDS.map((field) => rangesOf(spec, passed, field));
  if (pods.length === 0 || services.length === 0) return;
  const path = ['network', 'serviceCidr'];
  if (agreedFamilies(spec, passed).length === 0) {
    const [ours, theirs] = [services, pods].map(
      (ranges) => `${ranges.map(formatCidr).join()} is ${familiesOf(ranges).join(' then ')}`,
    );
    const fix = 'Give both fields the same IP families, in the same order.';
    yield { path, message: `${ours}, but podCidr ${theirs}`, fix };
  }
  for (const ours of services) {
    for (const theirs of pods.filter((range) => contains(range, ours.address) || contains(ours, range.address))) {
      const message = `${formatCidr(ours)} overlaps podCidr ${formatCidr(theirs)}`;
      yield { path, message, fix: 'Choose ranges that share no address.' };
    }
  }
}

function* roomForPods(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  if (!passed('hosts')) return;
  const count = spec.hosts.length;
  for (const pods of rangesOf(spec, passed, 'podCidr')) {
    const share = NODE_PREFIX[familyOf(pods.address)];
    const longest = share - Math.ceil(Math.log2(count));
    if (pods.prefix <= longest) continue;
    const message = `${formatCidr(pods)} is too small to give a /${share} to ${count > 1 ? `${count} hosts` : 'the host'}`;
    yield { path: ['network', 'podCidr'], message, fix: `Use a /${longest} or a larger range.` };
  }
}

function* roomForServices(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const path = ['network', 'serviceCidr'];
  for (const services of rangesOf(spec, passed, 'serviceCidr')) {
    const [shortest, longest] = [services.bits - SERVICE_BITS.most, services.bits - SERVICE_BITS.fewest];
    if (services.prefix < shortest) {
      const message = `${formatCidr(services)} is too large for the API server`;
      yield { path, message, fix: `Use a /${shortest} or a smaller range.` };
    } else if (services.prefix > longest) {
      const message = `${formatCidr(services)} is too small to hold the DNS address, its tenth`;
      yield { path, message, fix: `Use a /${longest} or a larger range.` };
    }
  }
}

function wrongFamily({ field, ip }: NodeAddress, [first, second]: string[]): Fault | undefined {
  const family = familyOf(ip);
  const is = `${ip.toString()} is ${family}, but`;
  if (!first || family === (field === 'secondAddress' ? second : first)) return undefined;
  if (field === 'secondAddress') {
    return second
      ? fault(`${is} the second ranges are ${second}`, `Write the host's ${second} address.`)
      : fault('has no use with one IP family', 'Give network.podCidr and serviceCidr a second range, or remove it.');
  }
  const fix = `Set nodeAddress to the host's ${first} address, or`;
  return second
    ? fault(`${is} the first ranges are ${first}`, `${fix} put the ${family} ranges first.`)
    : fault(`${is} the pod and Service ranges are ${first}`, `${fix} set ${family} ranges under network.`);
}

function* nodesFitRanges(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const ranges = RANGE_FIELDS.flatMap((name) => rangesOf(spec, passed, name).map((range) => ({ name, range })));
  const families = agreedFamilies(spec, passed);
  for (const address of nodeAddresses(spec, passed)) {
    const { index, field, ip } = address;
    const path: FieldPath = ['hosts', index, field];
    const found = wrongFamily(address, families);
    if (found) yield { path, ...found };
    for (const { name, range } of ranges.filter(({ range }) => contains(range, ip))) {
      const message = `${ip.toString()} is inside network.${name} ${formatCidr(range)}`;
      yield { path, message, fix: `Set network.${name} to a range that no host is in.` };
    }
  }
}

function* distinctNodeAddresses(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  for (const [{ index, field, ip }, first] of repeats(nodeAddresses(spec, passed), ({ ip }) => ip.toString())) {
    const message = `${ip.toString()} is also the node address of hosts[${first.index}]`;
    yield { path: ['hosts', index, field], message, fix: 'Give each host its own address, or its own nodeAddress.' };
  }
}

function* usableVirtualIp(spec: ClusterSpec, passed: Passed): Iterable<Problem> {
  const path = ['controlPlane', 'virtualIp'];
  const ip = passed(...path) ? parseIp(spec.controlPlane.virtualIp ?? '') : undefined;
  if (!ip) return;
  const fix = "Choose a free address on the control planes' subnet.";
  const [family = familyOf(ip)] = agreedFamilies(spec, passed);
  const host = nodeAddresses(spec, passed).find((each) => each.ip.toString() === ip.toString());
  const field = RANGE_FIELDS.find((name) => rangesOf(spec, passed, name).some((range) => contains(range, ip)));
  if (family !== familyOf(ip)) yield { path, message: `is not ${family}, as the node addresses are`, fix };
  if (host) yield { path, message: `is the address of hosts[${host.index}]`, fix };
  if (field) yield { path, message: `is inside network.${field}`, fix };
  if (passed('controlPlane', 'apiServer', 'bindAddress') && spec.controlPlane.apiServer.bindAddress === 'node')
    yield { path, message: 'would have no API server listening on it', fix: 'Remove apiServer.bindAddress.' };
}

export const NETWORK_RULES: Rule[] = [
  usableVirtualIp,
  distinctNodeAddresses,
  rangesApart,
  roomForPods,
  roomForServices,
  nodesFitRanges,
];
