// What a run asks of its cluster before it changes anything, and what it learns.
import type { Choices } from '../cluster/choices.js';
import type { ClusterSpec } from '../cluster/spec.js';
import type { Member, Versions } from '../stored/record.js';
import type { Source } from './inputs.js';
import type { HostWork, Leaver, Pending, Problem, Purpose, Settings, Target, UndoRange } from './scope.js';

/** What a run means to do. */
export interface Intent {
  purpose: Purpose;
  limit?: string[] | undefined;
  from?: Source | undefined;
  /** The members of kubeadm's cluster, where no host has a record of it yet. */
  adopts?: Member[] | undefined;
  /** Where an upgrade ends. Until then, its spec has the record's versions. */
  versions?: Versions;
  /** Found already, and to be reported with preflight's own. */
  problems?: Problem[];
  drains?: {
    /** It removes the members that the file no longer has. */
    leavers?: boolean;
    /** It drains those within this limit and puts them back, less any whose kubelet is at `toVersion` already. */
    members?: { limit?: string[] | undefined; canary: boolean; toVersion?: string } | undefined;
  };
}

export interface OpenRequest extends Intent {
  spec: ClusterSpec;
  takeOver: boolean;
  /** Who asks. Their own runs are theirs to undo. */
  by?: string | undefined;
  waivedOnce?: string[] | undefined;
}

/** What a run learns of its cluster before it looks at each host. */
export interface Opening {
  /** The node addresses of each host whose file does not give them all, with a comma between. */
  addresses: Record<string, string>;
  /** For what the file leaves open. */
  choices?: Choices;
  /** Those of `QUESTIONS` that the run is to ask. */
  questions?: string[];
  /** Of the control-plane hosts that answered. */
  hostKeys: Record<string, string>;
  uid: string | undefined;
  revision: number | undefined;
  founded: boolean;
  /** As in the scope. */
  isKubeadms?: true | undefined;
  membersChanged: boolean;
  /** The API servers' port changes, or a restore brings other keys, so nodes lose them until each has had its own turn. */
  movesApi?: boolean;
  /** The hosts that the run makes members. */
  newcomers: string[];
  /** Those that are in the file and no members, but outside the run's limit. */
  deferred: string[];
  leaving: Leaver[];
  staying?: Staying;
  /** A line for each run of other people that this one would undo. */
  overwrites?: string[];
  /** The control-plane hosts that have yet to be voting members of etcd. */
  etcdJoiners: string[];
  /** Members whose removal stopped partway, and that the file has again. */
  returning?: string[];
  /** Those of them that etcd has dropped, so that their data is of no more use. */
  ousted?: string[];
  /** The record needs writing even if no host does. */
  recordStale: boolean;
  /** Who holds the cluster, if that is another run. */
  holder: string | undefined;
  problems: Problem[];
  /** The safeguards that `takeOver` sets aside. */
  waived?: string[];
  /** Of a restore: what it restores, for people, and the host that has it already. */
  origin?: string;
  holderOfData?: string | undefined;
  /** The saved data comes with keys that the cluster has since dropped. */
  bringsOldKeys?: boolean;
  /** Kubeconfigs have been revoked, whose bindings the saved data may have. */
  hasRevocations?: boolean;
}

/** How many members a run's removals leave. */
export interface Staying {
  /** Of those that are members now. One that joins later holds no copy of the data while the others go. */
  controlPlanes: number;
  /** With those that the run adds, since they join first. */
  workers: number;
}

export interface Survey {
  problems: Problem[];
  pending: HostWork;
  hostKey?: string;
  /** The host has yet to run a kubelet of this cluster. */
  isNew?: boolean;
  /** A router lies between it and a control plane. */
  isRouted?: true;
  resolvers?: string[];
  /** The highest run number that it has seen. */
  lastRun?: number;
}

export interface ObjectSurvey {
  pending: Pending;
  notReady: string[];
}

export interface Route {
  /** What the record's spec says. After an upgrade that stopped midway, not every host runs it. */
  recorded: Versions;
  /** What every host runs, at least. */
  from: Versions;
  /** From one to the next, either etcd or Kubernetes moves. */
  stops: Versions[];
  /** An earlier upgrade has begun this, and has saved the snapshot. With no stops, only its last steps remain. */
  resumed: boolean;
  /** The file names another containerd, runc or CNI plugins, which the last steps bring. */
  movesRuntime?: boolean;
  problems: Problem[];
}

/** What `rollback` would undo. */
export interface RollbackTarget extends UndoRange {
  hosts: Target[];
  revision: number;
  holder: string | undefined;
  founded: boolean;
  /** The hosts that the run brought in, of which nothing should remain. */
  newcomers: string[];
  /** Which run it is, for people. */
  title?: string;
  /** The run may have left a node cordoned. */
  cordons: boolean;
  /** Its own rollback stopped partway, so the other hosts may have no route to its newcomers' pods. */
  partlyUndone?: boolean | undefined;
  /** A line for the run, if it is another person's and changed the file. */
  overwrites?: string[];
}

export interface ResetTarget {
  /** Unset if no host that answers has anything of the cluster. */
  uid: string | undefined;
  /** Those that say that they are the cluster's. */
  hosts: Target[];
  revision: number | undefined;
  highestSeen: number;
  holder: string | undefined;
  unreachable: { host: string; message: string }[];
}

/** The cluster as it was applied, which is what upkeep goes by, and how a file stands to that. */
export interface Recorded {
  /** As this machine can carry it out. Its settings are those that the cluster's objects have. */
  spec: ClusterSpec;
  /** The hosts that have other settings. */
  applied?: { settings: Settings; hosts: string[] }[];
  holder: string | undefined;
  /** By the worker's clock. */
  now: string;
  /** The fields in which the file differs. */
  differences?: string[];
  /** The file's sources that could not be compared. */
  unchecked?: string[];
  /** The sources of which this machine has no copy. */
  elsewhere?: string[];
  /** The sources that the hosts need, and that have been edited since they were applied. */
  edited?: string[];
  /** The add-ons and Secrets that `spec` lacks for the same reason. */
  heldBack?: string[];
}

/** What a plan showed, in the little room that a history has for it. */
export interface Binding {
  digest: string;
  problems: Problem[];
  /** Each list of the digests of subjects, once. */
  subjects: string[][];
  /** The index of each host's list. A host that nothing uses yet has none, and is free. */
  hosts: Record<string, number>;
  objects?: number | undefined;
}
