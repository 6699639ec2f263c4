/** One of a host's addresses. */
export interface Link {
  device: string;
  /** The address, with the length of its prefix. */
  subnet: string;
  mtu: number;
}

/** What rendering needs to know about a host. */
export interface HostFacts {
  family: 'debian' | 'redhat';
  arch: 'amd64' | 'arm64';
  cgroups: 1 | 2;
  hugetlb: boolean;
  apparmor: boolean;
  /** The host is a container, so the kernel's global settings are not its own. */
  container: boolean;
  /** A process may lower its OOM score and raise its limits (CAP_SYS_RESOURCE). */
  mayRaiseLimits: boolean;
  maxOpenFiles: number;
  /** The running kernel's release. */
  kernel: string;
  selinux: boolean;
  firewalld: boolean;
  /** kubeadm's package has a drop-in that would start its own kubelet. */
  kubeadmDropIn: boolean;
  /** The release of a containerd that Slipway did not install. */
  containerd: string | undefined;
  /** The settings that it had before Slipway came. */
  containerdSettings: { text: string; isSecret: boolean } | undefined;
  links: Link[];
  /** The name servers that a pod could reach, and a file that lists none but those, if the host has one. */
  resolvers: { servers: string[]; file: string | undefined };
}
