// What a run learns of a cluster that kubeadm built. None of it is secret.
import type { Adoption } from '../stored/keys.js';
import type { ADOPTING, Member } from '../stored/record.js';
import type { Problem, Target } from './scope.js';

export type AdoptingName = (typeof ADOPTING)[number];

/** The next stage, or the end of them. */
export type AdoptionMove = Exclude<Adoption['stage'], 'held'> | 'end';

export interface AdoptionState {
  /** Unset before it has begun, and after its end. */
  stage?: Adoption['stage'] | undefined;
  /** Every host has been moved, by an earlier run. */
  isSettled?: boolean;
  /** Before it has begun: the Nodes, as the record is to have them. */
  members?: Member[];
  /** The numbers of the runs whose changes stand between the hosts and kubeadm. */
  runs: number[];
  /** For an abort, which has no preflight. The control planes that are `ailing` go first. */
  claimable?: { hosts: Target[]; ailing: string[]; revision: number; highestSeen: number; holder: string | undefined };
  /** A line for each thing that uses a file of kubeadm's which is about to go. */
  dependents?: string[];
  problems: Problem[];
}
