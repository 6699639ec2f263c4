import type { Proof, Symptom } from '../schemas/protocol/proof.js';
import { distinct } from './distinct.js';

/** What the proofs of a run have shown so far. */
export class Evidence {
  #excused: Symptom[] = [];
  #unsettled: string[] = [];
  #isCurrent = true;

  /** What is not held against the run. */
  get excused(): Symptom[] {
    return this.#excused;
  }

  /** The objects that Kubernetes had not made good when the run began. */
  get unsettled(): string[] {
    return this.#unsettled;
  }

  /** Nothing has changed since the whole proof was last made, or since the run began. */
  get isCurrent(): boolean {
    return this.#isCurrent;
  }

  excuse(symptoms: Symptom[]): void {
    const all = [...this.#excused, ...symptoms].map(({ part, host, subject }) => ({ part, host, subject }));
    this.#excused = distinct(all);
  }

  /** Takes the proof of `hosts` that was made before any change. What ails the pods of all would ail a new host's too. */
  begin({ failures, unchecked, unsettled = [] }: Proof, hosts: string[]): void {
    this.#unsettled = unsettled;
    const found = [...failures, ...unchecked.filter(({ hidden }) => hidden)];
    const hostsWith = new Map<string, Set<string | undefined>>();
    const keyOf = ({ part, subject }: Symptom): string => `${part} ${subject}`;
    for (const each of found) hostsWith.set(keyOf(each), (hostsWith.get(keyOf(each)) ?? new Set()).add(each.host));
    const isEverywhere = (each: Symptom): boolean =>
      ['nodes', 'traffic'].includes(each.part) && hosts.every((name) => hostsWith.get(keyOf(each))?.has(name));
    this.excuse(found.map((each) => (isEverywhere(each) ? { ...each, host: undefined } : each)));
  }

  outdate(): void {
    this.#isCurrent = false;
  }

  renew(): void {
    this.#isCurrent = true;
  }
}
