import pLimit from 'p-limit';
import { SlipwayError } from '../../schemas/failure.js';
import { abortable } from './abortable.js';
import type { Privilege } from './command.js';
import type { Connection } from './connection.js';
import { Execution } from './execution.js';
import type { Login } from './framed-output.js';
import type { RunOptions, RunResult } from './remote.js';

/** sshd allows ten, but still counts those that have just closed. */
const MAX_CHANNELS = 5;

/** The connection had already ended when it was picked, so the script can safely be tried on a new one. */
export class StaleConnection extends Error {}

/** Runs scripts as root on one connection. The first also finds the way to root, so that no exec is spent on that. */
export class RootShell {
  private readonly channels = pLimit(MAX_CHANNELS);
  /** Settles when the first script has started. With no login, that one was called off, and the next takes its place. */
  private first: Promise<Login | undefined> | undefined;

  constructor(
    private readonly connection: Connection,
    private readonly user: string,
    private readonly password: string | undefined,
  ) {}

  /** The others wait for the first, so that callers who share the connection do not each spend a wrong password. */
  async run(script: string, options: RunOptions): Promise<RunResult> {
    const { password } = this;
    while (this.first) {
      const login = await abortable(this.first, options.signal);
      if (login) return this.execute(login.isRoot ? { as: 'root' } : { as: 'sudo', password }, script, options);
    }
    return new Promise((resolve, reject) => {
      this.first = new Promise((settle, fail) => {
        let started = false;
        const onStart = (login: Login | undefined): void => {
          started = true;
          settle(login);
        };
        this.execute({ as: 'either', password }, script, options, onStart).then(resolve, (error: unknown) => {
          reject(error);
          if (started) return;
          const blamesHost = error instanceof SlipwayError || error instanceof StaleConnection;
          if (options.signal?.aborted || !blamesHost) return settle((this.first = undefined));
          fail(error);
          this.connection.close();
        });
      });
      this.first.catch(() => undefined);
    });
  }

  /** The host's own address on this connection. */
  async localAddress(): Promise<string | undefined> {
    for (;;) {
      if (!this.first) await this.run('true', {});
      const login = await this.first;
      if (login) return login.address;
    }
  }

  private async execute(
    privilege: Privilege,
    script: string,
    options: RunOptions,
    onStart?: (login: Login | undefined) => void,
  ): Promise<RunResult> {
    const { connection, user } = this;
    const execution = new Execution(connection, { label: connection.label, user, privilege }, script, options, onStart);
    return new Promise((resolve, reject) => {
      // Once it has a channel, the execution watches the signal itself, and stops the script before it throws.
      const leaveQueue = (): void => reject(options.signal?.reason);
      options.signal?.throwIfAborted();
      options.signal?.addEventListener('abort', leaveQueue, { once: true });
      this.channels(() => {
        options.signal?.removeEventListener('abort', leaveQueue);
        return execution.run();
      }).then(resolve, (cause: unknown) => {
        const stale = !execution.sent && cause === connection.ended.reason && !connection.timedOut;
        reject(stale ? new StaleConnection('stale connection', { cause }) : cause);
      });
    });
  }
}
