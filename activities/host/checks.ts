import { basename } from 'node:path';
import ipaddr from 'ipaddr.js';
import { describeOtherCluster } from '../../policy/wording.js';
import { isIPv6, nodeAddressesOf } from '../../render/addresses.js';
import { KUBEADM_PODS, kubeadmManifest } from '../../render/adoption.js';
import { runsApiProxy } from '../../render/api-proxy.js';
import { COMPONENTS } from '../../render/binaries.js';
import { manifestPath, PORTS, UNDONE_DATA } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { Problem, Settings, Target } from '../../schemas/protocol/scope.js';
import type { CheckName } from '../../schemas/steps.js';
import type { Output } from '../remote/script.js';
import { listeningPorts } from './check-network.js';
import { architectureOf, controllersOf, familyOf, osRelease } from './facts.js';
import type { Observation } from './observe.js';

/** Certificates are backdated by an hour; tokens and leases are less forgiving. */
const MOST_SKEW_SECONDS = 300;
const NEW_HOST_MIB = 2048;
const MEMBER_MIB = 100;
const RTF_ADDRCONF = 0x40000;

/** What is wrong, or false. */
type Finding = string | false;

interface SurveyedHost {
  settings: Settings;
  host: Target;
  seen: Observation;
  /** The cluster's, if it has one. */
  uid: string | undefined;
  /** kubeadm's cluster is on it, and is the one that is meant. */
  isKubeadms: boolean;
  /** This machine's clock before and after the host was asked. */
  between: [number, number];
}

/** Each port that the host must have free, with the service that will own it. */
export function portsOf(settings: Settings, host: Target): [port: number, owner: string][] {
  const { controlPlane, etcd, kubeProxy } = settings;
  const owners: Record<string, number[]> = {
    kubelet: [PORTS.kubelet, PORTS.kubeletHealth],
    'kube-proxy': kubeProxy.enabled ? [PORTS.kubeProxyHealth, PORTS.kubeProxyMetrics] : [],
    'kube-api-proxy': runsApiProxy({ cluster: settings, host }) ? [PORTS.apiProxy] : [],
    ...(isControlPlane(host) && {
      'kube-apiserver': [controlPlane.apiServer.port],
      'kube-controller-manager': [PORTS.controllerManager],
      'kube-scheduler': [PORTS.scheduler],
      etcd: etcd.external ? [] : [PORTS.etcdClient, PORTS.etcdPeer, PORTS.etcdHealth],
    }),
  };
  return Object.entries(owners).flatMap(([owner, ports]) => ports.map((port): [number, string] => [port, owner]));
}

function hasAddress(output: Output, address: string): boolean {
  const parsed = ipaddr.parse(address);
  if (parsed.kind() === 'ipv6')
    return (output.text('/proc/net/if_inet6') ?? '').includes(Buffer.from(parsed.toByteArray()).toString('hex'));
  const local = (output.text('/proc/net/fib_trie') ?? '').matchAll(/-- (\S+)\n(?:\s+\/\d+ .*\n)*?\s+\/32 host LOCAL/g);
  return [...local].some(([, found]) => found === address);
}

/** Once it forwards, the kernel drops the default routes that routers gave it, unless accept_ra is 2. */
function advertisedRoute({ host, seen: { output } }: SurveyedHost): Finding {
  const device = output
    .lines('default-routes6')
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([, , , , , , , , flags = '0', name]) => (parseInt(flags, 16) & RTF_ADDRCONF ? [name] : []))
    .find((name) => !output.lines('always-accept-ra').includes(`/proc/sys/net/ipv6/conf/${name}/accept_ra`));
  return (
    device !== undefined &&
    nodeAddressesOf(host).some(isIPv6) &&
    `forwarding would end the IPv6 default route that a router advertises on ${device}. Set its accept_ra sysctl to 2.`
  );
}

function foreignFiles({ settings, seen, isKubeadms }: SurveyedHost): Finding {
  const { output, identity } = seen;
  const ours = [
    ...(identity ? COMPONENTS.map(manifestPath) : []),
    ...(isKubeadms ? KUBEADM_PODS.map(kubeadmManifest) : []),
  ].map((path) => basename(path));
  // The kubelet runs every file there, whatever its ending, and a second copy of a pod may win over ours.
  const manifests = output
    .lines('manifests')
    .filter((name) => !ours.includes(name) && /^(etcd|kube-(apiserver|controller-manager|scheduler))/.test(name));
  const networks = output
    .lines('cni')
    .filter((name) => /\.(conf|conflist|json)$/.test(name) && name < '10-slipway.conflist');
  const found = [
    ...(identity || isKubeadms ? [] : output.lines('cluster-files')),
    ...manifests.map((name) => `/etc/kubernetes/manifests/${name}`),
    ...(settings.network.plugin === 'bridge' ? networks.map((name) => `/etc/cni/net.d/${name}`) : []),
  ];
  if (found.length === 0) return false;
  return `files that are not this cluster's would get in its way: ${found.join(', ')}. Move them away.`;
}

function otherCluster({ settings, host, seen, uid, isKubeadms }: SurveyedHost): Finding {
  const { identity, output } = seen;
  if (identity && identity.uid !== uid) return describeOtherCluster(identity, settings.name);
  if (identity && identity.host !== host.name)
    return `this host is the cluster's ${identity.host}. A host keeps its name.`;
  const data = output.lines('etcd-data').filter((name) => name !== 'lost+found' && !name.startsWith(UNDONE_DATA));
  const wantsEtcd = isControlPlane(host) && !settings.etcd.external;
  if (identity || isKubeadms || !wantsEtcd || data.length === 0) return false;
  if (output.lines('manifests').includes('etcd.yaml'))
    return "kubeadm's cluster runs here. To take it over, begin with: slipway adopt FILE --describe --out NEW";
  return `/var/lib/etcd holds data that is not this cluster's (${data.slice(0, 3).join(', ')}). Move it away.`;
}

function missingAddress({ host, seen }: SurveyedHost): Finding {
  const missing = nodeAddressesOf(host).find((address) => !hasAddress(seen.output, address));
  const field = missing === host.nodeAddress ? 'nodeAddress' : 'secondAddress';
  return missing !== undefined && `no interface has the address ${missing}. Set ${field} to one that the host has.`;
}

const CHECKS: { [Name in CheckName]?: (surveyed: SurveyedHost) => Finding | Finding[] } = {
  systemd: ({ seen }) => seen.output.text('init') === undefined && 'systemd is not the init system. Slipway needs it.',
  os: ({ seen: { output } }) =>
    !familyOf(output) &&
    `${osRelease(output).PRETTY_NAME ?? 'the system'} is of neither the Debian nor the RedHat family.`,
  architecture: ({ seen: { output } }) =>
    !architectureOf(output) && `${output.text('machine')} is neither amd64 nor arm64.`,
  cgroups({ seen }) {
    const missing = ['cpu', 'cpuset', 'memory', 'pids'].filter((name) => !controllersOf(seen.output).includes(name));
    if (missing.length === 0) return false;
    return `the cgroup controllers ${missing.join(', ')} are missing. Enable them on the kernel's command line.`;
  },
  ports({ settings, host, seen, isKubeadms }) {
    const listening = listeningPorts(seen.output, 'tcp');
    const isOurs = (owner: string): boolean =>
      !seen.unit(owner).dead || seen.pod(owner).length > 0 || (isKubeadms && owner !== 'kube-api-proxy');
    const taken = portsOf(settings, host).filter(([port, owner]) => listening.includes(port) && !isOurs(owner));
    const ports = taken.map(([port, owner]) => `${port} (for ${owner})`).join(', ');
    return taken.length > 0 && `in use: ${ports}. Stop what listens there; ss -ltnp names it.`;
  },
  address: (surveyed) => [missingAddress(surveyed), advertisedRoute(surveyed)],
  clock({ seen, between: [before, after] }) {
    const time = Number(seen.output.text('time')) * 1000;
    const skew = Math.round(Math.max(before - time, time - after) / 1000);
    const gap = `${skew} s ${time < before ? 'behind' : 'ahead of'}`;
    return skew > MOST_SKEW_SECONDS && `its clock is ${gap} the Temporal worker's. Turn on time synchronisation.`;
  },
  disk({ seen }) {
    const free = Math.floor(Math.min(...seen.output.lines('free-kib').slice(1).map(Number)) / 1024);
    const needed = seen.inventory.services.includes('kubelet') ? MEMBER_MIB : NEW_HOST_MIB;
    return free < needed && `${free} MiB are free in /var/lib or /opt, and ${needed} are needed.`;
  },
  'other-cluster': otherCluster,
  'foreign-files': foreignFiles,
};

export function checkHost(surveyed: SurveyedHost): Problem[] {
  return Object.entries(CHECKS).flatMap(([check, find]) => {
    const messages = [find(surveyed)].flat().filter((finding) => finding !== false);
    return messages.map((message) => ({ host: surveyed.host.name, check: check as CheckName, message }));
  });
}
