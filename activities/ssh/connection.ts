import { setMaxListeners } from 'node:events';
import type { Duplex, Readable, Writable } from 'node:stream';
import { transientError } from './errors.js';

/** One command on a connection. */
export interface Channel {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Gives the exit status, if there was one, once all output has been read. */
  closed: Promise<number | undefined>;
  close(): void;
}

/** One logged-in SSH connection, and whether it is still alive. */
export abstract class Connection {
  private readonly ending = new AbortController();
  /** Aborts when the connection ends, with the error for whatever was using it. */
  readonly ended: AbortSignal = this.ending.signal;
  /** It ended because the host was silent. */
  timedOut = false;

  protected constructor(
    readonly label: string,
    readonly hostKey: string,
    /** How long the host may be silent. */
    readonly patienceSeconds: number,
    bastion: Connection | undefined,
  ) {
    setMaxListeners(0, this.ended);
    if (!bastion) return;
    const follow = (): void => this.drop(`${bastion.label} was lost`);
    bastion.ended.addEventListener('abort', follow);
    this.whenEnded(() => bastion.ended.removeEventListener('abort', follow));
  }

  abstract exec(command: string): Promise<Channel>;

  /** Forwards do not count towards MaxSessions, so one bastion connection serves a fleet. */
  abstract forward(host: string, port: number): Promise<Duplex>;

  whenEnded(callback: () => void): void {
    if (this.ended.aborted) callback();
    else this.ended.addEventListener('abort', callback);
  }

  close(): void {
    this.drop('Slipway closed it');
  }

  protected giveUp(): void {
    this.timedOut ||= !this.ended.aborted;
    this.drop(`no answer for ${this.patienceSeconds} s`);
  }

  protected drop(reason: string): void {
    const problem = `the SSH connection was lost (${reason}). Check that the host is up and reachable.`;
    this.ending.abort(transientError(this.label, problem));
  }
}
