// One run of a command, which takes blows until it ends.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Command, eventually } from './cluster.js';
import { type Blow, FAILING, isPassing } from './faults-draw.js';
import type { Site } from './faults-site.js';
import { PASSING } from './faults-strikes.js';
import { connectionCount } from './ssh-hosts.js';
import { withRun } from './unfinished.js';

/** By point: a lasting failure that no trap can cause. Each gives its cure. */
export type Obstacles = Record<string, () => () => void>;

/** Time for a run that is being cancelled to get ahead of the commit that it has left behind, if it can. */
const HEAD_START_MS = 2500;

export class Attempt {
  readonly struck: Blow[] = [];
  /** The lasting failures at which the run paused. */
  readonly paused: Blow[] = [];
  cancel: Command | undefined;
  private armed: Blow | undefined;
  private cure: (() => void) | undefined;

  /** It takes from `blows` those that strike. */
  constructor(
    private readonly site: Site,
    private readonly blows: Blow[],
    private readonly obstacles: Obstacles = {},
  ) {}

  async run(words: string[]): Command['ended'] {
    this.armNext();
    const command = this.site.start([...words, '--yes', '--json']);
    for (let read = 0; command.running; await sleep(25)) {
      const blow = this.armed;
      const holder = blow && this.hostsOf(blow).find((host) => this.site.traps.isHolding(host, blow.point));
      if (holder) await this.strike(blow, holder);
      if (!command.output.includes('Go on with: slipway resume', read)) continue;
      if (!blow || !this.hasFailed(blow)) throw new Error(`It paused with no lasting failure:\n${command.output}`);
      read = command.output.length;
      this.paused.push(this.take());
      this.disarm(blow);
      this.armNext();
      await this.site.cluster.json('resume');
    }
    const blow = this.armed;
    if (blow && this.hasFailed(blow)) this.take();
    if (blow) this.disarm(blow);
    await this.cancel?.ended;
    // A commit goes on to its end whatever has become of its run.
    const settle = '[ ! -e /run/slipway/lock ] || flock /run/slipway/lock true';
    await Promise.all(this.site.hosts.map((host) => this.site.cluster.sh(host, settle)));
    // What a terminated run had set going may have taken it further since its command ended.
    const isTerminated = this.struck.some(({ fault }) => fault === 'terminate');
    return isTerminated ? this.site.start(['watch', this.site.cluster.file, '--json']).ended : command.ended;
  }

  private hostsOf({ host }: Blow): string[] {
    return host ? [host] : this.site.hosts;
  }

  private hasFailed(blow: Blow): boolean {
    return !!this.cure || this.hostsOf(blow).some((host) => this.site.traps.hasFailed(host, blow.point));
  }

  private take(): Blow {
    this.armed = undefined;
    this.struck.push(this.blows.shift()!);
    return this.struck.at(-1)!;
  }

  /** Only one point is armed at a time, so that one which a run passes twice is struck where it is meant. */
  private armNext(): void {
    const blow = (this.armed = this.blows[0]);
    if (!blow) return;
    this.cure = this.obstacles[blow.point]?.();
    for (const host of this.hostsOf(blow))
      this.site.traps[blow.fault === FAILING ? 'break' : 'arm'](host, blow.point, blow.depth);
  }

  private disarm(blow: Blow): void {
    for (const host of this.hostsOf(blow)) this.site.traps.clear(host, blow.point);
    if (this.obstacles[blow.point]) this.cure?.();
  }

  private async strike(blow: Blow, host: string): Promise<void> {
    const { site } = this;
    const { fault } = this.take();
    if (isPassing(fault)) {
      // A commit goes on by itself after the last fault, and the next is to strike a run that has recovered.
      await eventually('a connection', async () => (await connectionCount(site.cluster.lab, host)) > 0);
      await PASSING[fault](site.cluster, host);
    } else if (fault === 'terminate') await withRun(site.cluster, (run) => run.terminate());
    else await this.askToCancel();
    if (isPassing(fault) || this.blows[0]?.isWayBack) this.armNext();
    if (fault === 'cancel') await sleep(HEAD_START_MS);
    this.disarm(blow);
  }

  /** Returns when the workflow has heard of it. */
  private async askToCancel(): Promise<void> {
    const { site } = this;
    this.cancel = site.start(['cancel', site.cluster.file]);
    await withRun(site.cluster, (run) =>
      eventually('the run to hear of its cancellation', async () => {
        const events = (await run.fetchHistory()).events ?? [];
        const asked = events.findIndex((event) => event.workflowExecutionCancelRequestedEventAttributes);
        return asked >= 0 && events.slice(asked).some((event) => event.workflowTaskCompletedEventAttributes);
      }),
    );
  }
}
