export interface Period {
  from: number;
  to: number;
}

/** The most that one wait may take of the chart, as a share of the time in which something ran. */
const LONGEST_WAIT = 0.15;
const SHORTEST_CUT_MS = 1000;

/** Places times along a chart. A night spent at a gate would leave no room for the work, so long waits are shrunk. */
export class Scale {
  readonly isShrunk: boolean;
  /** Times with their distances from the start, between which all is linear. */
  private readonly knots: { time: number; distance: number }[];
  private readonly length: number;

  /** `busy` is sorted by its starts. */
  constructor(whole: Period, busy: Period[]) {
    const waits: Period[] = [];
    let reached = whole.from;
    for (const { from, to } of [...busy, { from: whole.to, to: whole.to }]) {
      if (from > reached) waits.push({ from: reached, to: from });
      reached = Math.max(reached, to);
    }
    const working = waits.reduce((rest, { from, to }) => rest - (to - from), whole.to - whole.from);
    const longest = Math.max(working * LONGEST_WAIT, SHORTEST_CUT_MS);
    const cuts = waits.filter(({ from, to }) => to - from > longest);
    let origin = whole.from;
    const knot = (time: number): { time: number; distance: number } => ({ time, distance: time - origin });
    this.knots = [knot(whole.from)];
    for (const { from, to } of cuts) {
      this.knots.push(knot(from));
      origin += to - from - longest;
      this.knots.push(knot(to));
    }
    this.knots.push(knot(whole.to));
    this.length = Math.max(1, whole.to - origin);
    this.isShrunk = cuts.length > 0;
  }

  /** From 0 to 100. */
  position(time: number): number {
    return (100 * this.between('time', time, 'distance')) / this.length;
  }

  timeAt(position: number): number {
    return this.between('distance', (position * this.length) / 100, 'time');
  }

  private between(known: 'time' | 'distance', value: number, wanted: 'time' | 'distance'): number {
    const before = this.knots.findLast((knot) => knot[known] <= value);
    const after = this.knots.find((knot) => knot[known] > value);
    if (!before || !after) return (before ?? after)?.[wanted] ?? 0;
    const share = (value - before[known]) / (after[known] - before[known]);
    return before[wanted] + share * (after[wanted] - before[wanted]);
  }
}
