import { readFileSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { abortable } from './abortable.js';
import { buildCommand, type Command } from './command.js';
import type { Channel, Connection } from './connection.js';
import { StuckLogin, transientError } from './errors.js';
import { FramedOutput, type Login } from './framed-output.js';
import { explainNoStart, quoteEnd, sudoPasswordRefused, type Account } from './login-failure.js';
import type { RunOptions, RunResult } from './remote.js';

const STOP = readFileSync(new URL('./stop.sh', import.meta.url), 'utf8');
const STOP_TIMEOUT_MS = 3_000;
/** A login shell and sudo get this many times as long as a silence. */
const START_FACTOR = 3;

/**
 * One script on one channel. Nothing is written until the far end asks: the password when sudo prompts, and the script
 * and its stdin when the first mark arrives. So neither can be read by the wrong process.
 */
export class Execution {
  /** Until the script is sent, it has certainly not run. */
  sent = false;
  private readonly command: Command;
  private readonly stdout: FramedOutput;
  private readonly stderr: FramedOutput;
  private readonly failure = new AbortController();
  private channel: Channel | undefined;
  private source: Readable | undefined;
  private passwordSent = false;
  private closed = false;

  constructor(
    private readonly connection: Connection,
    private readonly account: Account,
    private readonly script: string,
    private readonly options: RunOptions = {},
    private readonly onStart?: (login: Login | undefined) => void,
  ) {
    this.command = buildCommand(script, account.privilege, options);
    this.stdout = new FramedOutput(this.command.mark, options.onLine);
    this.stderr = new FramedOutput(this.command.mark);
  }

  async run(): Promise<RunResult> {
    const { signal } = this.options;
    signal?.throwIfAborted();
    const timers = this.startTimers();
    try {
      return await abortable(abortable(abortable(this.converse(), this.failure.signal), this.connection.ended), signal);
    } catch (error) {
      this.failure.abort(error);
      // Before the channel closes, or the script would take a cut stdin for a whole one.
      await this.stopScript();
      throw error;
    } finally {
      timers.forEach(clearTimeout);
      this.source?.destroy();
      this.channel?.close();
    }
  }

  private startTimers(): NodeJS.Timeout[] {
    const { label, user } = this.account;
    const { timeoutMs } = this.options;
    const fail = (problem: string): void => this.failure.abort(transientError(label, problem));
    const startSeconds = this.connection.patienceSeconds * START_FACTOR;
    const start = setTimeout(() => {
      if (this.sent) return;
      const fix = `Check that no login script of ${user} waits for input, and that sudo answers.`;
      const waited = `waited ${startSeconds} s${quoteEnd(this.noise)}`;
      this.failure.abort(new StuckLogin(label, `the login did not start our command (${waited}). ${fix}`));
    }, startSeconds * 1000);
    if (timeoutMs === undefined) return [start];
    const problem = `a command did not finish in ${timeoutMs / 1000} s. Check the host's load and disks.`;
    return [start, setTimeout(fail, timeoutMs, problem)];
  }

  private async converse(): Promise<RunResult> {
    const channel = await this.connection.exec(this.command.line);
    this.channel = channel;
    if (this.failure.signal.aborted) channel.close();
    return new Promise((resolve, reject) => {
      const receive = (output: FramedOutput) => (chunk: string) => {
        if (this.failure.signal.aborted) return;
        try {
          output.push(chunk);
          this.respond(channel);
        } catch (error) {
          this.failure.abort(error);
        }
        // Not waiting for the channel to close: a process left in the background may hold it open.
        const { status, text } = this.stdout;
        if (status !== undefined && this.stderr.status !== undefined) {
          resolve({ code: status, stdout: text, stderr: this.stderr.text });
        }
      };
      channel.stdout.setEncoding('utf8').on('data', receive(this.stdout));
      channel.stderr.setEncoding('utf8').on('data', receive(this.stderr));
      const onClose = (status: number | undefined): void => {
        this.closed = true;
        reject(!this.sent && status !== undefined ? this.noStart(status) : this.cutShort());
      };
      channel.closed.then(onClose, (cause: Error) => reject(this.cutShort(cause)));
    });
  }

  private respond(channel: Channel): void {
    if (this.sent) return;
    if (this.stdout.processGroup !== undefined) return this.send(channel);
    const { privilege } = this.account;
    if (privilege.as === 'root' || privilege.password === undefined) return;
    const prompts = this.stderr.noise.split(this.command.prompt).length - 1;
    if (prompts > 1) {
      channel.stdin.end();
      throw sudoPasswordRefused(this.account);
    }
    if (prompts === 1 && !this.passwordSent) {
      this.passwordSent = true;
      // One line only: sudo would take a second for another attempt, or leave it to the script.
      channel.stdin.write(`${privilege.password.split(/\r?\n/)[0]}\n`);
    }
  }

  private send(channel: Channel): void {
    const { stdin = '' } = this.options;
    this.source = typeof stdin === 'function' ? stdin() : undefined;
    this.sent = true;
    this.onStart?.(this.stdout.login);
    channel.stdin.write(this.command.payload);
    if (!this.source) {
      channel.stdin.end(stdin);
      return;
    }
    // Not pipeline(): it would end the channel when the source fails, and the script would see a whole stdin.
    finished(this.source, { writable: false }).catch((error: unknown) => this.failure.abort(error));
    this.source.pipe(channel.stdin);
  }

  /** Closing the channel does not end a silent script, and sshd does not pass signals to root's. */
  private async stopScript(): Promise<void> {
    const { processGroup } = this.stdout;
    if (!this.sent || processGroup === undefined || this.closed || this.script === STOP) return;
    this.source?.unpipe();
    const options = { args: [processGroup], timeoutMs: STOP_TIMEOUT_MS };
    // The caller needs the first failure, not this one.
    await new Execution(this.connection, this.account, STOP, options).run().catch(() => undefined);
  }

  private noStart(status: number): Error {
    const inSudo = this.account.privilege.as === 'sudo' || this.stdout.login?.isRoot === false;
    return explainNoStart(this.account, inSudo, status, this.noise);
  }

  private cutShort(cause?: Error): Error {
    const problem = 'a command ended without an exit status. Check whether the host restarted or ran out of memory.';
    return transientError(this.account.label, problem, cause);
  }

  private get noise(): string {
    return `${this.stdout.noise}\n${this.stderr.noise}`.replaceAll(this.command.prompt, '');
  }
}
