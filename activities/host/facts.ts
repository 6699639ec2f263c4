import { parseEnv } from 'node:util';
import ipaddr from 'ipaddr.js';
import type { HostFacts } from '../../schemas/facts.js';
import type { Output } from '../remote/script.js';

const CAP_SYS_RESOURCE = 1n << 24n;
const ARCHITECTURES: Record<string, HostFacts['arch']> = { x86_64: 'amd64', aarch64: 'arm64', arm64: 'arm64' };

export function architectureOf(output: Output): HostFacts['arch'] | undefined {
  return ARCHITECTURES[output.text('machine') ?? ''];
}

export function osRelease(output: Output): Record<string, string | undefined> {
  return parseEnv(output.text('/etc/os-release') ?? '') as Record<string, string>;
}

export function familyOf(output: Output): HostFacts['family'] | undefined {
  const { ID = '', ID_LIKE = '' } = osRelease(output);
  const kin = `${ID} ${ID_LIKE}`;
  if (/\b(debian|ubuntu)\b/.test(kin)) return 'debian';
  return /\b(rhel|fedora|centos)\b/.test(kin) ? 'redhat' : undefined;
}

/** A router may announce its IPv6 link-local address, but a pod is on another link. IPv4's are routed, as in clouds. */
function podCanReach(server: string): boolean {
  if (!ipaddr.isValid(server)) return false;
  const address = ipaddr.process(server);
  return !['loopback', 'unspecified', ...(address.kind() === 'ipv6' ? ['linkLocal'] : [])].includes(address.range());
}

function resolvers(output: Output): HostFacts['resolvers'] {
  // Behind systemd-resolved's stub, the second file has the real servers.
  const files = ['/etc/resolv.conf', '/run/systemd/resolve/resolv.conf'].map((file) => {
    const listed = output.lines(file).flatMap((line) => /^\s*nameserver\s+(\S+)/.exec(line)?.[1] ?? []);
    const servers = listed.filter(podCanReach);
    return { servers, file: servers.length === listed.length ? file : undefined };
  });
  return files.find(({ servers }) => servers.length > 0) ?? { servers: [], file: undefined };
}

/** An OS or an architecture that is not known is taken for the most common. Preflight says so. */
export function factsOf(output: Output): HostFacts {
  const find = (name: string, pattern: RegExp): string | undefined => pattern.exec(output.text(name) ?? '')?.[1];
  const cgroups = output.text('cgroup-type') === 'cgroup2fs' ? 2 : 1;
  return {
    family: familyOf(output) ?? 'debian',
    arch: architectureOf(output) ?? 'amd64',
    cgroups,
    hugetlb: controllersOf(output).includes('hugetlb'),
    apparmor:
      output.text('/sys/module/apparmor/parameters/enabled')?.trim() === 'Y' && !!output.text('apparmor-parser'),
    container: output.text('container') !== undefined,
    mayRaiseLimits: (BigInt(`0x${find('/proc/1/status', /^CapEff:\s*(\w+)/m) ?? '0'}`) & CAP_SYS_RESOURCE) !== 0n,
    maxOpenFiles: Number(find('/proc/1/limits', /^Max open files\s+\S+\s+(\d+)/m) ?? 1_048_576),
    swap: output.lines('/proc/swaps').length > 1,
    containerdMajor: Number(find('containerd', /\sv?(\d+)\.\d+\.\d+/) ?? 1),
    resolvers: resolvers(output),
  };
}

export function controllersOf(output: Output): string[] {
  return (output.text('/sys/fs/cgroup/cgroup.controllers') ?? output.text('cgroup-controllers') ?? '').split(/[\s,]+/);
}
