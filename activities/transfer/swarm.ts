// Who gets each file from whom. One copy of it comes from the Temporal worker, and every host that has it passes it on.
import pLimit from 'p-limit';

/** After so many passes that failed, a host is sent the rest directly, and a peer that never served is asked no more. */
const MOST_FAILURES = 2;
/** With so many such peers and none that served, the hosts cannot reach each other. */
const MOST_DROPPED = 3;

export interface Peer {
  name: string;
  address: string;
  /** The digests of what it has, or may have. */
  has: Set<string>;
  needs: Set<string>;
}

export interface Links<Host extends Peer> {
  /** Sends one file from the Temporal worker. */
  send(to: Host, file: string): Promise<void>;
  /** Gives those of the files that arrived whole. */
  pass(from: Host, to: Host, files: string[]): Promise<string[]>;
}

/** Hosts whose addresses begin alike are the likeliest to share a switch. */
function nearness(a: string, b: string): number {
  const [own, other] = [a.split(/[.:]/), b.split(/[.:]/)];
  return own.findIndex((part, index) => part !== other[index]);
}

export class Swarm<Host extends Peer> {
  private readonly giving = new Set<Host>();
  private readonly served = new Set<Host>();
  private readonly failures = new Map<Host, number>();
  private readonly dropped = new Set<Host>();
  private readonly onTheirWay = new Set<string>();
  private readonly waiting: (() => void)[] = [];

  constructor(
    private readonly hosts: Host[],
    private readonly links: Links<Host>,
  ) {}

  /** A host to which not even the Temporal worker can send is left with what it still needs. */
  async fill(concurrency: number): Promise<void> {
    await pLimit(concurrency).map(this.hosts, (host) => this.supply(host).catch(() => undefined));
  }

  private get isCutOff(): boolean {
    return this.served.size === 0 && this.dropped.size >= MOST_DROPPED;
  }

  private async supply(host: Host): Promise<void> {
    const tried = new Set<Host>();
    while (host.needs.size > 0) {
      const isAlone = tried.size >= MOST_FAILURES || this.isCutOff;
      const peers = isAlone ? [] : this.hosts.filter((peer) => !tried.has(peer) && !this.dropped.has(peer));
      const needs = [...host.needs];
      const lacking = needs.filter(
        (file) => isAlone || !(this.onTheirWay.has(file) || peers.some(({ has }) => has.has(file))),
      );
      const offer = (peer: Host): string[] => needs.filter((file) => peer.has.has(file));
      const [best] = peers
        .filter((peer) => !this.giving.has(peer) && offer(peer).length > 0)
        .sort(
          (a, b) =>
            nearness(b.address, host.address) - nearness(a.address, host.address) || offer(b).length - offer(a).length,
        );
      if (lacking.length > 0) await this.send(host, lacking);
      else if (!best) await new Promise<void>((resolve) => this.waiting.push(resolve));
      else if (!(await this.pass(best, host, offer(best)))) tried.add(best);
    }
  }

  private async send(host: Host, files: string[]): Promise<void> {
    const results = await Promise.allSettled(
      files.map(async (file) => {
        this.onTheirWay.add(file);
        try {
          await this.links.send(host, file);
          this.received(host, [file]);
        } finally {
          this.onTheirWay.delete(file);
          this.wake();
        }
      }),
    );
    for (const result of results) if (result.status === 'rejected') throw result.reason;
  }

  private async pass(from: Host, to: Host, files: string[]): Promise<boolean> {
    this.giving.add(from);
    const arrived = await this.links.pass(from, to, files).catch((): string[] => []);
    this.giving.delete(from);
    this.received(
      to,
      files.filter((file) => arrived.includes(file)),
    );
    const isWhole = files.every((file) => arrived.includes(file));
    if (isWhole) this.served.add(from);
    else this.failures.set(from, (this.failures.get(from) ?? 0) + 1);
    if (!this.served.has(from) && (this.failures.get(from) ?? 0) >= MOST_FAILURES) this.dropped.add(from);
    this.wake();
    return isWhole;
  }

  private received({ has, needs }: Host, files: string[]): void {
    for (const file of files) {
      needs.delete(file);
      has.add(file);
    }
  }

  private wake(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
