import type { Resolved } from '../schemas/cluster/reference.js';
import type { HostFacts, Link } from '../schemas/facts.js';
import type { Settings, Target } from '../schemas/protocol/scope.js';
import type { KeyBundle, KeyPair } from '../schemas/stored/keys.js';
import type { Member } from '../schemas/stored/record.js';
import type { KubeObject } from './object.js';

/** The settings that shape a cluster, with references replaced by their text. */
export type Cluster = Resolved<Omit<Settings, 'ssh' | 'backup' | 'run'>>;

/** Everything that one host's resources are made from. */
export interface HostView {
  cluster: Cluster;
  host: Omit<Target, 'ssh'>;
  members: Member[];
  facts: HostFacts;
  keys: KeyBundle;
  /** The text of keep-network.sh. */
  keeper?: string;
  expansions?: Expansions | undefined;
  /** `pki.server`, checked. `signedByCluster` says whether the cluster's own components would trust it. */
  serving?: (KeyPair & { names: string[]; signedByCluster: boolean }) | undefined;
}

export const isControlPlane = (host: { role: string }): boolean => host.role === 'control-plane';
export const controlPlanes = (view: Pick<HostView, 'members'>): Member[] => view.members.filter(isControlPlane);
export const runsEtcd = ({ cluster, host }: HostView): boolean => isControlPlane(host) && !cluster.etcd.external;

export function runsStaticPods({ cluster, host }: HostView): boolean {
  return isControlPlane(host) && cluster.controlPlane.mode === 'static-pods';
}

export function writesLogFiles(view: HostView): boolean {
  return runsStaticPods(view) || (isControlPlane(view.host) && view.cluster.controlPlane.logs.toFiles);
}

export function groupOf({
  cluster,
  host,
}: {
  cluster: Cluster;
  host: Pick<Target, 'group'>;
}): Cluster['groups'][string] | undefined {
  return host.group === undefined ? undefined : cluster.groups[host.group];
}

export const linkOf = ({ links }: Pick<HostFacts, 'links'>, address: string): Link | undefined =>
  links.find(({ subnet }) => subnet.startsWith(`${address}/`));

/** A common host, for rendering where there is none to ask. */
export const ASSUMED_FACTS: HostFacts = {
  family: 'debian',
  arch: 'amd64',
  cgroups: 2,
  hugetlb: true,
  apparmor: true,
  container: false,
  mayRaiseLimits: true,
  maxOpenFiles: 1_048_576,
  kernel: '',
  selinux: false,
  firewalld: false,
  kubeadmDropIn: false,
  containerd: undefined,
  containerdSettings: undefined,
  links: [],
  resolvers: { servers: [], file: '/etc/resolv.conf' },
};

const placeholder = (what: string): string => `<${what}>\n`;
const placeholderAuthority = (name: string): KeyBundle['authorities']['cluster'] => ({
  cert: placeholder(`certificate of the ${name} CA`),
  chain: placeholder(`certificate of the ${name} CA`),
  key: placeholder(`key of the ${name} CA`),
});

/** Stands for the keys of a cluster that has none yet. */
export const PLACEHOLDER_KEYS: KeyBundle = {
  version: 1,
  uid: '<cluster UID>',
  authorities: {
    cluster: placeholderAuthority('cluster'),
    etcd: placeholderAuthority('etcd'),
    'front-proxy': placeholderAuthority('front-proxy'),
  },
  serviceAccount: { key: placeholder('service-account key'), publicKey: placeholder('service-account public key') },
  encryptionKey: '<encryption key>',
  digestKey: '',
};

/** What a source turned out to hold. `yaml` is the same objects as text, which is slow to make for a large chart. */
export interface Expansion {
  objects: KubeObject[];
  /** A chart's, which are not among its objects. */
  hooks?: KubeObject[];
  yaml: string;
}

/** By add-on. */
export type Expansions = ReadonlyMap<string, Expansion>;
