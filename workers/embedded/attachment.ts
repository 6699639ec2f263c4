import { setTimeout as sleep } from 'node:timers/promises';
import { InputError, SlipwayError } from '../../schemas/failure.js';
import { built, type EnginePaths, enginePaths } from '../paths.js';
import { temporalBinary } from '../temporal-cli.js';
import { startDetached } from './detached.js';
import { prepareDirectory } from './directory.js';
import { outdatedSupervisor } from './earlier-release.js';
import { idleSeconds } from './idle.js';
import type { Attach, Link, Ready, Serve } from './protocol.js';
import { connectToSupervisor } from './socket.js';

const ANSWER_SECONDS = 120;
const REVIVAL_ATTEMPTS = 60;

/** A command's or worker's hold on the supervisor. It starts one when there is none, and again if that one dies. */
export class Attachment {
  /** Settles once the supervisor has the first request, and so is at work. */
  readonly asked: Promise<void>;
  /** The engine was stopped on purpose, or is past reviving. */
  onStop: (() => void) | undefined;
  onRevived: ((ready: Ready) => void) | undefined;

  private readonly paths: EnginePaths;
  private readonly idleSeconds = idleSeconds();
  private markAsked: (() => void) | undefined;
  private link: Link | undefined;
  private pending: Promise<Ready> | undefined;
  private startFailure: string | undefined;
  private supervisorStarted = false;
  private closed = false;

  constructor(
    private readonly stateDir: string,
    private readonly request: () => Attach | Serve,
  ) {
    this.paths = enginePaths(stateDir);
    this.asked = new Promise((resolve) => (this.markAsked = resolve));
  }

  /** Returns once all that the request needs is up. */
  ensure(): Promise<Ready> {
    return (this.pending ??= this.ask().finally(() => (this.pending = undefined)));
  }

  close(): void {
    this.closed = true;
    this.link?.close();
  }

  private async ask(): Promise<Ready> {
    this.startFailure = undefined;
    let late = false;
    // This timer is also what keeps the process alive, since an attachment at rest does not.
    const deadline = setTimeout(() => {
      late = true;
      this.drop();
    }, ANSWER_SECONDS * 1000);
    try {
      while (!late && !this.closed) {
        const ready = await this.askOnce();
        if (ready) return ready;
        await sleep(15);
        if (this.startFailure)
          throw new SlipwayError(`The embedded Temporal server did not start:\n${this.startFailure}`);
      }
    } finally {
      clearTimeout(deadline);
    }
    if (this.closed) throw new SlipwayError('The engine was closed.');
    throw new SlipwayError(`The embedded engine gave no answer in ${ANSWER_SECONDS} s. See ${this.paths.serverLog}.`);
  }

  /** Undefined when there is no supervisor yet, or it was on its way out. */
  private async askOnce(): Promise<Ready | undefined> {
    const link = this.link ?? (await this.connect());
    if (!link) return undefined;
    const request = { ...this.request(), tls: true };
    const answer = link.request(request.type === 'attach' ? { ...request, idleSeconds: this.idleSeconds } : request);
    this.markAsked?.();
    const reply = await answer;
    if (reply?.type === 'failed') throw new (reply.input ? InputError : SlipwayError)(reply.message);
    return reply?.type === 'ready' ? reply : undefined;
  }

  private async connect(): Promise<Link | undefined> {
    const link = await connectToSupervisor(this.paths);
    // While it is `link`, the deadline can cut the question short.
    this.link = link;
    const usable = link && (this.request().type === 'serve' || (await outdatedSupervisor(link)) === undefined);
    if (this.closed || !usable) {
      this.drop();
      return void (this.closed || (await this.startSupervisor()));
    }
    link.socket.unref();
    link.onMessage = ({ type }) => {
      if (type !== 'stop') return;
      // The link stays open: the supervisor takes its end to mean that this process has gone.
      this.link = undefined;
      this.onStop?.();
    };
    void link.closed.then(() => (this.link === link ? this.revive() : undefined));
    return link;
  }

  /** Several commands may each start one; all but the first find the socket taken, and exit. */
  private async startSupervisor(): Promise<void> {
    if (this.supervisorStarted || this.startFailure) return;
    await prepareDirectory(this.paths);
    const args = [this.stateDir, await temporalBinary()];
    // It serves every cluster and long outlasts this command, so it gets none of the command's secrets.
    const { PATH, HOME, TMPDIR, SUDO_UID, SLIPWAY_ALLOW_OPEN_ENGINE } = process.env;
    const settings = { SLIPWAY_ALLOW_OPEN_ENGINE, SLIPWAY_IDLE_SECONDS: String(this.idleSeconds) };
    const env = { PATH, HOME, TMPDIR, SUDO_UID, ...settings };
    const script = built('workers/embedded/supervisor-main.js');
    this.supervisorStarted = true;
    void startDetached({ node: process.execPath, script, env }, args, this.paths.serverLog).ended.then((failure) => {
      this.supervisorStarted = false;
      this.startFailure = failure;
    });
  }

  private async revive(): Promise<void> {
    this.link = undefined;
    // A request under way starts a supervisor itself, and has a caller to tell if it cannot.
    if (this.pending) return;
    for (let attempt = 0; attempt < REVIVAL_ATTEMPTS; attempt++) {
      if (this.closed) return;
      const ready = await this.ensure().catch(() => undefined);
      if (ready) return this.onRevived?.(ready);
      await sleep(attempt * 500, undefined, { ref: false });
    }
    this.onStop?.();
  }

  private drop(): void {
    const { link } = this;
    this.link = undefined;
    link?.close();
  }
}
