import { stringify } from 'smol-toml';
import { rangesIn } from '../schemas/cluster/ip.js';
import { isIPv6 } from './addresses.js';
import { CNI_DIRECTORY } from './packages.js';
import { CNI_PLUGINS, PROXY_SETTINGS, unitPath } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import { noteInputs } from './unit.js';
import { factsOfVersion } from './versions.js';
import { groupOf, type HostView } from './view.js';

const CONFIG = '/etc/containerd/config.toml';
const DROP_IN = `${unitPath('containerd')}.d/slipway.conf`;
const REGISTRIES = '/etc/containerd/certs.d';
const MODULES = ['overlay', 'br_netfilter'];
export const SYSCTL_FILE = '/etc/sysctl.d/90-slipway.conf';

function kernel({ cluster }: HostView): Resource[] {
  const switches = rangesIn(cluster.network.podCidr).flatMap((range) =>
    isIPv6(range)
      ? ['net.ipv6.conf.all.forwarding', 'net.bridge.bridge-nf-call-ip6tables']
      : ['net.ipv4.ip_forward', 'net.bridge.bridge-nf-call-iptables'],
  );
  return [
    file('/etc/modules-load.d/slipway.conf', lines(...MODULES)),
    file(SYSCTL_FILE, lines(...switches.map((name) => `${name} = 1`))),
    ...MODULES.map((name): Resource => ({ kind: 'module', name })),
    ...switches.map((name): Resource => ({ kind: 'sysctl', name, value: '1' })),
  ];
}

export function pauseImage({ kubernetes }: { kubernetes: { imageRegistry: string; version: string } }): string {
  return `${kubernetes.imageRegistry}/pause:${factsOfVersion(kubernetes.version).pause}`;
}

function containerdConfig({ cluster, facts }: HostView): object {
  const pause = pauseImage(cluster);
  const registry = { config_path: REGISTRIES };
  const plugins = cluster.network.plugin === 'bridge' ? CNI_DIRECTORY[facts.family] : CNI_PLUGINS;
  const runc = { runtime_type: 'io.containerd.runc.v2', options: { SystemdCgroup: facts.cgroups === 2 } };
  const runtime = {
    restrict_oom_score_adj: !facts.mayRaiseLimits,
    disable_hugetlb_controller: !facts.hugetlb,
    disable_apparmor: !facts.apparmor,
    cni: { bin_dir: plugins, conf_dir: '/etc/cni/net.d' },
    containerd: { runtimes: { runc } },
  };
  if (facts.containerdMajor < 2) {
    return { version: 2, plugins: { 'io.containerd.grpc.v1.cri': { sandbox_image: pause, ...runtime, registry } } };
  }
  return {
    version: 3,
    plugins: {
      'io.containerd.cri.v1.images': { pinned_images: { sandbox: pause }, registry },
      'io.containerd.cri.v1.runtime': runtime,
    },
  };
}

function mirror(url: string): object {
  // containerd adds /v2 to a path, which is wrong where one goes on after it, as Harbor's and ECR's do.
  const isWhole = /^https?:\/\/.+\/v2\/./.test(url);
  return { capabilities: ['pull', 'resolve'], ...(isWhole && { override_path: true }) };
}

/** containerd reads these at each pull, so they are no input of the service. */
function mirrors(view: HostView): Resource[] {
  const all = { ...view.cluster.containerd.mirrors, ...groupOf(view)?.containerd.mirrors };
  return Object.entries(all).map(([registry, urls]) => {
    const host = Object.fromEntries(urls.map((url) => [url, mirror(url)]));
    return file(`${REGISTRIES}/${registry}/hosts.toml`, stringify({ host }));
  });
}

export function runtime(view: HostView): Resource[] {
  // In a file, since any user can read a unit's Environment= with systemctl show.
  const environment = view.cluster.proxy ? [PROXY_SETTINGS] : [];
  const inputs = [DROP_IN, CONFIG, ...environment];
  const settings = environment.map((path) => `EnvironmentFile=${path}`);
  return [
    ...kernel(view),
    ...mirrors(view),
    file(CONFIG, stringify(containerdConfig(view))),
    file(DROP_IN, lines('[Service]', ...settings, noteInputs(inputs, settings))),
    { kind: 'service', name: 'containerd', inputs },
  ];
}
