import { sshdOf, type Endpoint } from './endpoint.js';

/** A host that has greeted us is alive, so its login gets this many times as long. */
export const LOGIN_FACTOR = 6;
const MOST_FACTOR = 8;

/**
 * Tells a slow host from a dead one. Both fall silent, but the slow one's kernel still takes the next connection. So each
 * silence doubles a host's time, until it is found to be away.
 */
export class Patience {
  private readonly factors = new Map<string, number>();

  secondsFor(endpoint: Endpoint): number {
    return endpoint.timeoutSeconds * (this.factors.get(sshdOf(endpoint)) ?? 1);
  }

  wasSilent(endpoint: Endpoint): void {
    this.factors.set(sshdOf(endpoint), Math.min(MOST_FACTOR, 2 * (this.factors.get(sshdOf(endpoint)) ?? 1)));
  }

  wasAway(endpoint: Endpoint): void {
    this.factors.delete(sshdOf(endpoint));
  }
}
