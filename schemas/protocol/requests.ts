// What a run asks of its cluster's record.
import type { ClusterSpec } from '../cluster/spec.js';
import type { Decision, Member, RunEntry, Unfinished, Versions } from '../stored/record.js';
import type { Source } from './inputs.js';
import type { Purpose, Scope } from './scope.js';

export interface ClaimRequest {
  scope: Scope;
  purpose?: Purpose;
  run: Pick<RunEntry, 'workflow' | 'by' | 'note'>;
  takeOver: boolean;
  /** The record's revision when the run looked. */
  revision: number | undefined;
  /** The highest run number that any host has seen. */
  highestSeen: number;
  /** The hosts of a run that converges them. Those in `deferred` are in its file, but do not join yet. */
  goal?: { hosts: ClusterSpec['hosts']; addresses: Record<string, string>; deferred?: string[] } | undefined;
  /** What the scope does not say of the run's cluster file. */
  file?: { versions: Versions; directory?: string | undefined; waivedOnce?: string[] | undefined };
  /** The record and keys come from this saved data. */
  from?: Source | undefined;
  /** They come from kubeadm's cluster, which has these members. */
  adopts?: Member[] | undefined;
}

/** Where the run has applied all that is wanted. */
export interface Reached {
  hosts: string[];
  objects: boolean;
}

export interface Milestone {
  /** Hosts that are members no longer. */
  removed?: string[];
  /** The hosts are as the record's spec says again, after a hop, a restore or an adoption. */
  finished?: boolean;
}

export interface CommitPoint extends Milestone {
  /** From here on, a rollback undoes only the writes with a higher sequence. */
  after: number;
  reached?: Reached | undefined;
}

/** Members whose removal begins, or that are whole again after one which stopped partway. */
export type Removal = { leaving: string[] } | { back: string[] };

/** What a write of the record gives back. An open run's history may have nothing in its place. */
export interface Standing {
  unfinished?: Unfinished | undefined;
}

export interface Ending extends Pick<RunEntry, 'outcome' | 'cancelled' | 'partlyUndone'> {
  /** A commit point that the run has passed, and could not write down then. */
  unrecorded?: CommitPoint | undefined;
  decisions: Decision[];
  reached?: Reached | undefined;
  /** The run whose changes have all been undone: this one, or an earlier one. */
  undone?: number | undefined;
}
