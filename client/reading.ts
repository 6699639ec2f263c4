import { setTimeout as delay } from 'node:timers/promises';
import { asSlipwayError } from '../activities/problems.js';

/** A read may take no more than this share of the time, however eagerly it is asked for. */
const MOST_SHARE = 0.2;

/** The last that was read of something. After a failure it has the value from before, if any, and says so. */
export interface Seen<T> {
  value?: T;
  error?: string | undefined;
  /** When the read of `value` began. */
  at?: number;
}

/** Something slow to read that many ask for. They share one read, and none of them has to wait for it. */
export class Reading<T> {
  private seen: Seen<T> = {};
  private pending: { since: number; done: Promise<void> } | undefined;
  private restsUntil = 0;
  private outdatedAt = 0;

  /** Where the reads are `costly`, the rest after one grows with the time that it took. */
  constructor(
    private readonly read: () => Promise<T>,
    private readonly restMs: number,
    private readonly costly = true,
  ) {}

  /** Begins a read if one is due, and waits for it until it is `patienceMs` old. */
  async get(patienceMs = 0): Promise<Seen<T>> {
    if (Date.now() >= this.restsUntil) this.pending ??= { since: Date.now(), done: this.refresh() };
    const { since = 0, done } = this.pending ?? {};
    const left = since + patienceMs - Date.now();
    if (done && left > 0) await Promise.race([done, delay(left, undefined, { ref: false })]);
    return this.seen;
  }

  /** The next `get` reads anew. A read that is under way may have missed the change. */
  outdate(): void {
    this.restsUntil = 0;
    this.outdatedAt = Date.now();
  }

  private async refresh(): Promise<void> {
    const at = Date.now();
    this.seen = await this.read().then(
      (value) => ({ value, at }),
      (error: unknown) => ({ ...this.seen, error: asSlipwayError(error).message }),
    );
    const rest = Math.max(this.restMs, this.costly ? (Date.now() - at) / MOST_SHARE : 0);
    this.restsUntil = this.outdatedAt > at ? 0 : Date.now() + rest;
    this.pending = undefined;
  }
}
