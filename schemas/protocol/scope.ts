import { parseIp } from '../cluster/ip.js';
import type { ClusterSpec, HostSpec, Machine } from '../cluster/spec.js';
import type { CheckName, HostStep, StepName } from '../steps.js';
import type { ADOPTING, Member } from '../stored/record.js';

/** What all hosts share. It leaves out the host list, so an activity's input does not grow with the fleet. */
export type Settings = Omit<ClusterSpec, 'hosts'>;

/** A host, with what the run has learnt of it. Labels and taints could be most of its size in a history. */
export interface Target extends Machine {
  nodeAddress: string;
  hostKey?: string | undefined;
  /** The index of its settings in the scope's `applied`, where they are not the scope's own. */
  applied?: number | undefined;
  /** In a run that is bound to a plan: the digests of all that may change on it. */
  planned?: string[] | undefined;
}

/** What a host's Node is made from. */
export type NodeSpec = Pick<Target, 'name' | 'role' | 'group' | 'nodeAddress' | 'secondAddress' | 'applied'> &
  Pick<HostSpec, 'labels' | 'taints'>;

/** A member that the file no longer has. */
export interface Leaver extends Target {
  /** It answers, and is still the host that it was. */
  alive: boolean;
}

/** The kinds of run. `KINDS` in policy/ says what each may do. */
export type Purpose =
  | 'apply'
  | 'upgrade'
  | 'rotate'
  | 'repair'
  | 'service'
  | 'restore'
  | 'rollback'
  | 'reset'
  | 'backup'
  | (typeof ADOPTING)[number];

/** A run's right to write to the cluster. */
export interface Claim {
  uid: string;
  number: number;
  /** A keyed digest of each reference's value when the run began. */
  pins: Record<string, string>;
  /** The sequence of the run's last change to the record, so that no worker goes by an earlier copy. */
  amended?: number;
  /** The run proves its changes. One that release 0.1.0 began does not, since its history has no proofs. */
  proves?: true;
  /** Unset in a run that began before removals were noted in the record. */
  notesRemovals?: boolean;
}

/** The part of an activity's input that names the cluster. */
export interface Scope {
  settings: Settings;
  controlPlanes: Target[];
  claim?: Claim | undefined;
  /** In upkeep: the settings of hosts that a change has reached, or missed, while the rest have `settings`. */
  applied?: Settings[] | undefined;
  /** kubeadm built the cluster, and its hosts have kubeadm's files still. */
  isKubeadms?: true | undefined;
  /** Files are written, and nothing is started. */
  noServices?: boolean;
  /** Nothing is removed. */
  noDeletions?: boolean;
  /** Certificates issued before this time are renewed, whether due or not. */
  renewBefore?: string | undefined;
}

/** The input of an activity that writes. A host refuses a lower sequence than it has seen. */
export interface Write {
  scope: Scope;
  sequence: number;
}

export interface Problem {
  host?: string | undefined;
  check: CheckName;
  message: string;
  /** It may not come true, so it only warns. */
  isDoubtful?: boolean;
  /** The network drops packets with a pod's address, which a tunnel would get around. */
  needsTunnel?: true;
}

/** What a person most needs to know before they approve a change. */
export interface Effects {
  restarts: string[];
  drains: string[];
  /** What no rollback takes back. */
  losses: string[];
}

/** What a step would change in one place, small enough for a workflow's history. */
export interface ChangeSummary {
  lines: string[];
  digest: string;
  /** It interrupts something that is working, so hosts must take turns. */
  disruptive: boolean;
  /** Losses that no rollback makes good. Each needs approval. */
  losses: string[];
  effects?: Partial<Effects> | undefined;
  /** What each kind of gate has to ask. */
  questions?: { overwrite?: Question; deletion?: Question };
}

/** What undoing a run would change on one host. */
export interface HostUndo extends ChangeSummary {
  /** The steps whose work is undone, on the host or through its API server. */
  steps?: string[];
  /** Its kubelet would stop, so its pods must leave first. */
  stopsKubelet?: boolean;
}

/** The changes that one gate asks about. */
export interface Question {
  lines: string[];
  /** One for each change, by which it is approved or refused. */
  ids: string[];
  irreversible: boolean;
}

/** What the gates said of the changes, by their IDs. */
export interface Answers {
  approved: string[];
  refused?: string[];
}

export interface ObjectOutcome {
  /** What was changed. */
  lines: string[];
  /** What is not as was asked, and why. */
  left: string[];
  /** Nothing was changed, because something has come up that no gate has asked about. */
  unasked?: boolean;
}

/** Steps with nothing to do are left out. */
export type Pending = Partial<Record<StepName, ChangeSummary>>;

/** A host's steps with work, as small as can be, since a history holds one for each host. */
export type HostWork = Partial<
  Record<HostStep, Pick<ChangeSummary, 'disruptive'> & { restarts?: string[]; uploads?: true }>
>;

/** Where cluster DNS sends other names: to each node's own resolvers, or to these addresses. */
export type Upstreams = 'host' | string[];

/** The node address that the file gives. Where it gives only a name, the run asks the host. */
export function literalNodeAddress({ address, nodeAddress }: Machine): string | undefined {
  return nodeAddress ?? parseIp(address)?.toString();
}

/** The hosts whose node address is known, with what has been learnt of them. A second address follows a comma. */
export function targetsOf(
  hosts: HostSpec[],
  learnt: { addresses: Record<string, string>; hostKeys: Record<string, string> },
): Target[] {
  return hosts.flatMap(({ labels, taints, ...host }) => {
    const [nodeAddress = literalNodeAddress(host), secondAddress = host.secondAddress] =
      learnt.addresses[host.name]?.split(',') ?? [];
    return nodeAddress
      ? [{ ...host, nodeAddress, ...(secondAddress && { secondAddress }), hostKey: learnt.hostKeys[host.name] }]
      : [];
  });
}

/** The Nodes of those `targets` that are among `hosts`. One that is leaving the cluster has none to keep. */
export function nodesOf(targets: Target[], hosts: HostSpec[]): NodeSpec[] {
  const byName = new Map(hosts.map((host) => [host.name, host]));
  return targets.flatMap(({ name, role, group, nodeAddress, secondAddress, applied }) => {
    const host = byName.get(name);
    if (!host) return [];
    return [{ name, role, group, nodeAddress, secondAddress, applied, labels: host.labels, taints: host.taints }];
  });
}

/** A pod on a host with no usable resolver could not forward to its own, so then all use the other hosts'. */
export function upstreamsOf(resolvers: string[][]): Upstreams {
  return resolvers.every(({ length }) => length > 0) ? 'host' : [...new Set(resolvers.flat())].sort().slice(0, 3);
}

/** The commits of run `run` with a sequence above `after`. */
export interface UndoRange {
  run: number;
  after: number;
}

/** `peers` is each member's name and URL, as etcd has them now. */
export type FirstStart = { state: 'new' } | { state: 'existing'; peers: string[] };

export interface ObjectsRequest {
  scope: Scope;
  hosts: NodeSpec[];
  upstreams: Upstreams;
  /** In place of the record's, for a plan that shows the members as they will be. */
  members?: Member[];
}

export interface StepOptions {
  /** Of its step, only the binaries with nothing pointing at them yet, or only the API server. */
  part?: 'staging' | 'api-server';
  /** For the packages step: the host that is sent its programs meanwhile. */
  seed?: string | undefined;
  /** For the etcd step. */
  firstStart?: FirstStart;
}

export function settingsOf({ settings, applied }: Scope, host: Target): Settings {
  return applied?.[host.applied ?? -1] ?? settings;
}
