import { parseEnv } from 'node:util';
import ipaddr from 'ipaddr.js';
import { KUBEADM_DROP_INS } from '../../render/adoption.js';
import { FAMILIES } from '../../render/os.js';
import { CONTAINERD_CONFIG, HOSTS_CONTAINERD_CONFIG } from '../../render/paths.js';
import type { HostFacts, Link } from '../../schemas/facts.js';
import type { Output } from '../remote/script.js';
import type { Observation, Question } from './observe.js';

/** What `factsOf` needs beside all that facts.sh reads. */
export const QUESTIONS_FOR_FACTS: Question[] = [
  'unit\tfirewalld',
  ...KUBEADM_DROP_INS.map((path): Question => `presence\t${path}`),
  `content\t${CONTAINERD_CONFIG}`,
  `content\t${HOSTS_CONTAINERD_CONFIG}`,
];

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
  return (Object.keys(FAMILIES) as HostFacts['family'][]).find((name) => FAMILIES[name].ids.test(`${ID} ${ID_LIKE}`));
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

export function linksIn(output: Output): Link[] {
  return output.lines('links').flatMap((line) => {
    // An address with a peer has no subnet of its own.
    const [, device, address, prefix] = /^\d+: (\S+)\s+inet6? ([^\s/]+)(\/\d+)?/.exec(line) ?? [];
    if (!device || !address) return [];
    const subnet = address + (prefix ?? (address.includes(':') ? '/128' : '/32'));
    return [{ device, subnet, mtu: Number(output.text(`/sys/class/net/${device}/mtu`) ?? 1500) }];
  });
}

/** Until Slipway has written config.toml, that is the host's own. From then on they are in the copy beside it. */
function containerdSettings(seen: Observation): HostFacts['containerdSettings'] {
  const { paths } = seen.inventory;
  const hadNone = paths.includes(CONTAINERD_CONFIG) && !paths.includes(HOSTS_CONTAINERD_CONFIG);
  const path = [HOSTS_CONTAINERD_CONFIG, ...(hadNone ? [] : [CONTAINERD_CONFIG])].find(
    (each) => seen.output.text(each) !== undefined,
  );
  if (!path) return undefined;
  const text = seen.output.text(path) ?? '';
  const isReadable = ((seen.path(path).mode ?? 0) & 0o004) !== 0;
  return { text, isSecret: !isReadable || /^[^#]*(password|token|auth)/im.test(text) };
}

/** An OS or an architecture that is not known is taken for the most common. Preflight says so. */
export function factsOf(seen: Observation): HostFacts {
  const { output } = seen;
  const firewalld = seen.unit('firewalld');
  const find = (name: string, pattern: RegExp): string | undefined => pattern.exec(output.text(name) ?? '')?.[1];
  const cgroups = output.text('/sys/fs/cgroup/cgroup.controllers') === undefined ? 1 : 2;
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
    kernel: output.text('/proc/sys/kernel/osrelease')?.trim() ?? '',
    selinux: output.text('/sys/fs/selinux/enforce') !== undefined,
    firewalld: firewalld.active || firewalld.enabled,
    kubeadmDropIn: KUBEADM_DROP_INS.some((path) => seen.path(path).type !== 'absent'),
    containerd: find('containerd', /\sv?(\d+\.\d+\.\d+)/),
    containerdSettings: containerdSettings(seen),
    links: linksIn(output),
    resolvers: resolvers(output),
  };
}

export function controllersOf(output: Output): string[] {
  return (output.text('/sys/fs/cgroup/cgroup.controllers') ?? output.text('cgroup-controllers') ?? '').split(/[\s,]+/);
}
