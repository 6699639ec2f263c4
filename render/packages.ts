import { runsApiProxy } from './api-proxy.js';
import { FAMILIES, type Package } from './os.js';
import { proxySettings } from './proxy.js';
import type { Resource } from './resource.js';
import { pinnedRuntime, usesCniPlugins } from './runtime-programs.js';
import { holdsVirtualIp } from './virtual-ip.js';
import { writesLogFiles, type HostView } from './view.js';

const always = (): boolean => true;
const isUnpinned = (view: HostView): boolean => !pinnedRuntime(view);
const proxiesBy =
  (mode: string) =>
  ({ cluster: { kubeProxy } }: HostView): boolean =>
    kubeProxy.enabled && kubeProxy.config.mode === mode;

/** Each command, and which hosts need it. */
const COMMANDS: Record<string, (view: HostView) => boolean> = {
  containerd: isUnpinned,
  runc: isUnpinned,
  iptables: always,
  conntrack: always,
  ip: always,
  socat: always,
  curl: always,
  openssl: always,
  modprobe: ({ facts }) => !facts.container,
  nft: proxiesBy('nftables'),
  ipset: proxiesBy('ipvs'),
  haproxy: runsApiProxy,
  keepalived: holdsVirtualIp,
  logrotate: writesLogFiles,
};

export function packages(view: HostView): Resource[] {
  const { packageOf, cniDirectory, more } = FAMILIES[view.facts.family];
  const wanted: Package[] = [
    ...Object.entries(COMMANDS)
      .filter(([, isNeeded]) => isNeeded(view))
      .map(([command]): Package => [packageOf[command] ?? command, command]),
    ...(isUnpinned(view) && usesCniPlugins(view)
      ? [['containernetworking-plugins', `${cniDirectory}/bridge`] as Package]
      : []),
    ...more(view.facts),
  ];
  return [...proxySettings(view), ...wanted.map(([name, provides]): Resource => ({ kind: 'package', name, provides }))];
}
