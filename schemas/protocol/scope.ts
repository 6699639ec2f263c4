import type { ClusterSpec, HostSpec } from '../cluster/index.js';
import { isWithin } from './inputs.js';
import { parseIp } from '../cluster/ip.js';
import type { CheckName, HostStep, StepName } from '../steps.js';

/** What all hosts share. It leaves out the host list, so an activity's input does not grow with the fleet. */
export type Settings = Omit<ClusterSpec, 'hosts'>;

/** A host, with what the run has learnt of it. */
export interface Target extends HostSpec {
  nodeAddress: string;
  hostKey?: string | undefined;
}

/** A member that the file no longer has. */
export interface Leaver extends Target {
  /** It answers, and is still the host that it was. */
  alive: boolean;
}

/**
 * What a run may do to a cluster. `apply` changes all but versions. `upgrade` changes versions, and adds no host.
 * `repair` changes no member. `service` converges nothing. `restore` starts from saved data.
 */
export type Purpose = 'apply' | 'upgrade' | 'repair' | 'service' | 'restore';

/** A run's right to write to the cluster. */
export interface Claim {
  uid: string;
  number: number;
  /** A keyed digest of each reference's value when the run began. */
  pins: Record<string, string>;
  /** The sequence of the run's last change to the record, so that no worker goes by an earlier copy. */
  amended?: number;
}

/** The part of an activity's input that names the cluster. */
export interface Scope {
  settings: Settings;
  controlPlanes: Target[];
  claim?: Claim | undefined;
  /** Files are written, and nothing is started. */
  noServices?: boolean;
  /** Nothing is removed. */
  noDeletions?: boolean;
  /** Certificates issued before this time are renewed, whether due or not. */
  renewBefore?: string;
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
}

/** What a step would change in one place, small enough for a workflow's history. */
export interface ChangeSummary {
  lines: string[];
  digest: string;
  /** It interrupts something that is working, so hosts must take turns. */
  disruptive: boolean;
  /** Losses that no rollback makes good. Each needs approval. */
  losses: string[];
  /** Of objects: what each kind of gate has to ask. */
  questions?: { overwrite?: Question; deletion?: Question };
}

/** The changes to objects that one gate asks about. */
export interface Question {
  lines: string[];
  /** One for each change, by which it is approved or refused. */
  ids: string[];
  irreversible: boolean;
}

/** What the gates said of the changes to objects, by their IDs. */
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
export type HostWork = Partial<Record<HostStep, Pick<ChangeSummary, 'disruptive'>>>;

/** Where cluster DNS sends other names: to each node's own resolvers, or to these addresses. */
export type Upstreams = 'host' | string[];

/** The node address that the file gives. Where it gives only a name, the run asks the host. */
export function literalNodeAddress({ address, nodeAddress }: HostSpec): string | undefined {
  return nodeAddress ?? parseIp(address)?.toString();
}

/** The hosts whose node address is known, with what has been learnt of them. A second address follows a comma. */
export function targetsOf(
  hosts: HostSpec[],
  learnt: { addresses: Record<string, string>; hostKeys: Record<string, string> },
): Target[] {
  return hosts.flatMap((host) => {
    const [nodeAddress = literalNodeAddress(host), secondAddress = host.secondAddress] =
      learnt.addresses[host.name]?.split(',') ?? [];
    return nodeAddress
      ? [{ ...host, nodeAddress, ...(secondAddress && { secondAddress }), hostKey: learnt.hostKeys[host.name] }]
      : [];
  });
}

/** The hosts that a run works on, and the control planes through which it reaches the cluster. */
export function reachOf(
  { hosts }: ClusterSpec,
  learnt: Parameters<typeof targetsOf>[1] & { deferred: string[]; leaving: Leaver[] },
  limit: string[] | undefined,
): { targets: Target[]; controlPlanes: Target[] } {
  const all = targetsOf(hosts, learnt).filter(({ name }) => !learnt.deferred.includes(name));
  const usable = all.filter((host) => isWithin(limit, host) || host.hostKey);
  return {
    targets: all.filter((host) => isWithin(limit, host)),
    controlPlanes: [...usable, ...learnt.leaving.filter(({ alive }) => alive)].filter(
      ({ role }) => role === 'control-plane',
    ),
  };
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
