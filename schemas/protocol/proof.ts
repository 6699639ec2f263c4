// What a run asks to have shown of its cluster, and what comes of that.
import type { Target } from './scope.js';

/** The parts of the proof. `nodes` has the scheduler place a pod on each host, and `traffic` goes through those pods. */
export const PARTS = ['daemons', 'etcd', 'api', 'controllers', 'nodes', 'traffic', 'addons', 'checks'] as const;
export type Part = (typeof PARTS)[number];

/** Names something that does not work. With no host or no subject, it stands for every one. */
export interface Symptom {
  part: Part;
  host?: string | undefined;
  subject?: string | undefined;
}

export interface Finding extends Symptom {
  message: string;
  /** It is of a check whose workload or program does not exist. */
  absent?: boolean | undefined;
}

/**
 * `before` a run's first change, after a `turn` of hosts or one whose nodes are still `drained`, at the `end`, or when
 * it is `undone`. `status` is outside any run, and `glance` is the same with nothing written.
 */
export type Moment = 'before' | 'turn' | 'drained' | 'end' | 'undone' | 'status' | 'glance';

export interface ProofRequest {
  moment: Moment;
  parts: readonly Part[];
  /** Those that have changed come first. Any others are there to be reached from. */
  hosts: Target[];
  /** How many of them have changed. */
  changed?: number | undefined;
  /** New hosts to whose pods not every other host has a route yet. */
  unrouted?: string[] | undefined;
  /** What did not work before the run, or could not be looked at for that reason. */
  excused: Symptom[];
}

export interface Proof {
  failures: Finding[];
  /** Those that would be failures, had they not been excused. */
  excused: Finding[];
  /** One that is `hidden` lies behind something that does not work. The others do not apply to this cluster. */
  unchecked: (Finding & { hidden?: boolean })[];
  /** Before a run: those of Slipway's workloads, Pods and Jobs that are not as far as they should be. */
  unsettled?: string[];
  /** `run.waive` has left only the operator's own checks. */
  waived?: boolean;
}

export function covers(excuse: Symptom, { part, host, subject }: Symptom): boolean {
  return excuse.part === part && (excuse.host ?? host) === host && (excuse.subject ?? subject) === subject;
}

/** The objects that were unsettled before the run. A step `isAlone` if the run has no other. */
export interface Excused {
  unsettled: string[];
  isAlone: boolean;
}
