import { rangesIn } from '../schemas/cluster/ip.js';
import { isIPv6 } from './addresses.js';
import { containerdFiles } from './containerd-config.js';
import { binaryPath, CONTAINERD_CONFIG, PROXY_SETTINGS, unitPath } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import { containerdVersionOn, ownRuntime, pinnedRuntime, RUNTIME_LINKS, runtimePrograms } from './runtime-programs.js';
import { KEEP_RUNNING, noteInputs, unit } from './unit.js';
import type { HostView } from './view.js';

const DROP_IN = `${unitPath('containerd')}.d/slipway.conf`;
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

function service(view: HostView): Resource[] {
  const [own, pinned] = [ownRuntime(view), pinnedRuntime(view)];
  // In a file, since any user can read a unit's Environment= with systemctl show.
  const environment = view.cluster.proxy ? [PROXY_SETTINGS] : [];
  const settings = [
    ...environment.map((path) => `EnvironmentFile=${path}`),
    // Pods inherit it, and containerd 2's own unit leaves them 1,024.
    ...(own || containerdVersionOn(view)?.startsWith('2.') ? ['LimitNOFILE=1048576'] : []),
    // A new runc or new plugins need no restart. With one, they reach the hosts in turns, each of which is proved.
    ...(pinned ? [`# With ${own ? `runc ${own.runcVersion} and ` : ''}the CNI plugins ${pinned.cniVersion}`] : []),
  ];
  if (!own) {
    const inputs = [DROP_IN, CONTAINERD_CONFIG, ...environment];
    return [
      file(DROP_IN, lines('[Service]', ...settings, noteInputs(inputs, settings))),
      { kind: 'service', name: 'containerd', inputs },
    ];
  }
  return unit({
    name: 'containerd',
    description: 'containerd, the container runtime',
    inputs: [CONTAINERD_CONFIG, ...environment],
    service: [
      ...settings,
      `Environment=PATH=${RUNTIME_LINKS}:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin`,
      `ExecStart=${binaryPath('containerd', own.version, 'containerd')}`,
      'Type=notify',
      // The pods' processes go on while it restarts.
      ...['Delegate=yes', 'KillMode=process', 'TasksMax=infinity', 'OOMScoreAdjust=-999'],
      ...KEEP_RUNNING,
    ],
  });
}

export function runtime(view: HostView): Resource[] {
  return [...kernel(view), ...runtimePrograms(view), ...containerdFiles(view), ...service(view)];
}
