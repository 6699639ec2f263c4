// All that differs between families of operating systems.
import type { HostFacts } from '../schemas/facts.js';

/** A package, and the command or the path that shows it is there. */
export type Package = [name: string, provides: string];

interface Family {
  /** Matches ID or ID_LIKE in /etc/os-release. */
  ids: RegExp;
  /** The package of each command, where that has another name. */
  packageOf: Record<string, string>;
  /** Whether its stock repositories have containerd and runc. */
  packagesRuntime: boolean;
  /** Where its package puts the CNI plugins. */
  cniDirectory: string;
  more(facts: HostFacts): Package[];
}

export const FAMILIES: Record<HostFacts['family'], Family> = {
  debian: {
    ids: /\b(debian|ubuntu)\b/,
    packageOf: { ip: 'iproute2', modprobe: 'kmod', nft: 'nftables' },
    packagesRuntime: true,
    cniDirectory: '/usr/lib/cni',
    more: () => [],
  },
  redhat: {
    ids: /\b(rhel|fedora|centos)\b/,
    packageOf: {
      ip: 'iproute',
      modprobe: 'kmod',
      nft: 'nftables',
      conntrack: 'conntrack-tools',
      iptables: 'iptables-nft',
    },
    packagesRuntime: false,
    cniDirectory: '/usr/libexec/cni',
    more: ({ kernel, container, selinux }) => [
      // Release 10 keeps br_netfilter and iptables' modules apart, and they must be the running kernel's.
      ...(kernel.includes('.el10') && !container
        ? [[`kernel-modules-extra-${kernel}`, `/lib/modules/${kernel}/kernel/net/bridge/br_netfilter.ko.xz`] as Package]
        : []),
      ...(selinux ? [['container-selinux', '/usr/share/selinux/packages/container.pp.bz2'] as Package] : []),
    ],
  },
};

/**
 * What goes before a distribution's program in a unit. SELinux confines HAProxy and keepalived to their usual ports and
 * files when systemd starts them itself, and not when another program does.
 */
export const unconfined = ({ selinux }: HostFacts): string => (selinux ? '/usr/bin/env ' : '');
