// What a run asks of its cluster's keys, and learns of them. None of it is secret.
import type { KeyPart, Rotation } from '../stored/keys.js';
import type { Problem } from './scope.js';

/** `settle` notes that every host is in the present phase, and `end` that nothing of the old keys is left. */
export type Move = 'trust' | 'use' | 'drop' | 'settle' | 'abort' | 'end';

export interface RotationState extends Pick<Rotation, 'parts' | 'settledAt' | 'isAborted'> {
  /** Unset before it has begun. */
  phase?: Rotation['phase'] | undefined;
  /** The old CA cannot sign the new one, so a client that knows only the old fails as soon as the new is used. */
  lacksCrossSigning?: boolean;
  problems: Problem[];
}

export interface RotationRequest {
  parts?: KeyPart[] | undefined;
  abort: boolean;
}

/** What would stop working without the other generation of keys. */
export interface Dependents {
  /** Those that a controller would replace, as `namespace/name`. Only the first few of each list are named. */
  restartable: { names: string[]; count: number };
  /** A line for each of the rest. */
  others: string[];
}
