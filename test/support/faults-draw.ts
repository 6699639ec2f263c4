// Which fault strikes where, in a run that changes a cluster which is there already.
import { diceFor } from './faults-cases.js';
import { PASSING_FAULTS, type PassingFault } from './faults-strikes.js';

export const FAILING = 'a step that always fails';
/** Each ends the run that it strikes, or pauses it. */
export const STOPS = ['cancel', 'terminate', FAILING] as const;
export const KILLED = 'kill -9 the worker';
export type Fault = PassingFault | (typeof STOPS)[number];

export const isPassing = (fault: Fault): fault is PassingFault => (PASSING_FAULTS as Fault[]).includes(fault);

/** A stretch of a run, and the faults that it takes, each at a step of its own. */
export interface Leg {
  /**
   * In the order of the run. Each is a point of trap.sh, as `POINT` on whichever host comes to it or as `POINT@HOST`.
   * Points share a step, with spaces between, if a run that is stopped at one may leave no work for the other.
   */
  steps: string[];
  faults: readonly Fault[];
  /** A failure here must pause the run. */
  pauses?: true;
  /** It lies in a rollback that goes on after the last fault, so it strikes the same run. */
  isWayBack?: true;
}

export interface Blow extends Pick<Leg, 'pauses' | 'isWayBack'> {
  fault: Fault;
  point: string;
  host: string | undefined;
  /** In thousandths of the commit's operations. */
  depth: number;
}

/** A read that fails is tried again for minutes, and a run whose end cannot be recorded has done its work. */
const NEVER_FAILING = /^(preflight|ready|node-ready|proof|record-end)\b/;

/** The items, in an order that hangs on the seed and the key. */
export function shuffled<Item>(items: readonly Item[], ...key: unknown[]): Item[] {
  const dice = new Map(items.map((item) => [item, diceFor(...key, item)]));
  return items.toSorted((a, b) => dice.get(a)!.compare(dice.get(b)!));
}

/** A passing fault other than the one that every kind of run meets. */
export const anotherFor = (key: string): PassingFault => shuffled(PASSING_FAULTS, key).find((each) => each !== KILLED)!;

/** Gives each fault its place, in the order of the run. */
export function draw(title: string, legs: Leg[]): Blow[] {
  return legs.flatMap(({ steps, faults, ...traits }, leg) => {
    const taken = new Map<string, Blow>();
    // It goes first, because not every step can take it.
    for (const fault of faults.toSorted((a, b) => Number(b === FAILING) - Number(a === FAILING))) {
      const key = [title, leg, fault];
      const placesIn = (step: string) => step.split(' ').filter((at) => fault !== FAILING || !NEVER_FAILING.test(at));
      const step = shuffled(steps, ...key).find((each) => !taken.has(each) && placesIn(each).length > 0);
      if (!step) throw new Error(`${title} has no step left for ${fault}.`);
      const [point, host] = shuffled(placesIn(step), ...key)[0]!.split('@');
      taken.set(step, { ...traits, fault, point: point!, host, depth: diceFor(...key).readUInt32BE(0) % 1000 });
    }
    return steps.flatMap((step) => taken.get(step) ?? []);
  });
}

export const describeBlow = ({ fault, point, host }: Blow): string =>
  `${fault} at ${point}${host ? ` on ${host}` : ''}`;
