import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { SlipwayError } from '../../schemas/failure.js';
import { logger } from '../logger.js';
import { type Detached, startDetached } from './detached.js';
import { Usage } from './idle.js';
import type { Launch } from './launch.js';
import type { Link, Serve } from './protocol.js';

const RETRY_MS = 3000;
const EXIT_MS = 5000;

/** Keeps exactly one worker alive for a cluster. The first to report holds the slot; any other is told to stop. */
export class WorkerSlot {
  readonly usage = new Usage();
  private readonly changes = new EventEmitter().setMaxListeners(0);
  private holder: { link: Link; pid: number; polling: boolean } | undefined;
  /** A worker started here that is not yet polling. */
  private starting: Detached | undefined;
  private failure: string | undefined;
  private retry: NodeJS.Timeout | undefined;
  private stopped = false;

  constructor(
    private readonly place: { stateDir: string; cluster: string; log: string },
    private launch: Launch,
  ) {}

  get pid(): number | undefined {
    return this.holder?.polling ? this.holder.pid : undefined;
  }

  matches(launch: Launch): boolean {
    return isDeepStrictEqual(this.launch, launch);
  }

  /** Starts a worker if there is none. A dead one comes back as it was, unless that has been tried and failed. */
  want(fallback: Launch): void {
    if (this.failure !== undefined) this.launch = fallback;
    this.start();
  }

  async polling(): Promise<void> {
    while (this.pid === undefined) {
      if (this.failure !== undefined) throw new SlipwayError(`The Temporal worker did not start:\n${this.failure}`);
      await once(this.changes, 'change');
    }
  }

  /** False when the slot is another worker's. */
  admit(link: Link, { launch, pid, polling }: Serve): boolean {
    if (this.stopped || (this.holder && this.holder.link !== link)) return false;
    if (!this.holder) void link.closed.then(() => this.vacate(link));
    this.holder = { link, pid, polling };
    this.launch = launch;
    if (polling) {
      // Either it is this worker, or one that is no longer needed since this one outlived the last supervisor.
      if (this.starting?.pid !== pid) this.starting?.kill();
      this.starting = this.failure = undefined;
      this.changes.emit('change');
    }
    return true;
  }

  /** The new worker loads while the old one leaves. */
  async replace(launch: Launch): Promise<void> {
    const gone = this.dismiss();
    this.launch = launch;
    this.start();
    await gone;
  }

  stop(): Promise<void> {
    this.stopped = true;
    return this.dismiss();
  }

  /** Leaves a polling worker running, for the next supervisor to admit. */
  abandon(): void {
    this.stopped = true;
    clearTimeout(this.retry);
    this.starting?.kill();
  }

  private async dismiss(): Promise<void> {
    const { holder, starting } = this;
    this.holder = this.starting = undefined;
    clearTimeout(this.retry);
    starting?.kill();
    holder?.link.send({ type: 'stop' });
    // A frozen worker holds nothing up: it will read the message when it thaws.
    await Promise.race([holder?.link.closed, sleep(EXIT_MS, undefined, { ref: false })]);
  }

  private vacate(link: Link): void {
    if (this.holder?.link !== link) return;
    logger.warn({ cluster: this.place.cluster, workerPid: this.holder.pid }, 'Worker left');
    this.holder = undefined;
    this.start();
  }

  private start(): void {
    if (this.stopped || this.holder || this.starting) return;
    const { stateDir, cluster, log } = this.place;
    clearTimeout(this.retry);
    this.failure = undefined;
    const child = (this.starting = startDetached(this.launch, [stateDir, cluster], log));
    logger.info({ cluster, workerPid: child.pid }, 'Worker starting');
    void child.ended.then((failure) => {
      if (this.starting !== child) return;
      this.starting = undefined;
      this.failure = failure;
      this.retry = setTimeout(() => this.start(), failure === undefined ? 100 : RETRY_MS);
      this.changes.emit('change');
    });
  }
}
