import { spawn, type ChildProcess, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { once } from 'node:events';
import { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { hostPort } from '../../render/addresses.js';
import { Connection, type Channel } from './connection.js';
import type { Endpoint } from './endpoint.js';

/** ssh's own failure, as opposed to the command's. */
const SSH_FAILED = 255;
const MASTER_END_MS = 1000;

/** A running `ssh -M`, which has logged in. */
export interface Master {
  program: string;
  controlPath: string;
  process: ChildProcess;
  /** Its last words, once it has ended. */
  ended: Promise<string>;
}

/** A connection that the system's OpenSSH holds. Each channel is one more `ssh`, which borrows it. */
export class OpenSshConnection extends Connection {
  /** With ProxyCommand, one that finds the master gone fails, and does not make a connection of its own. */
  readonly borrowing: [string, ...string[]];

  constructor({ label, timeoutSeconds }: Endpoint, hostKey: string, master: Master, bastion: Connection | undefined) {
    super(label, hostKey, timeoutSeconds, bastion);
    this.borrowing = [master.program, '-F', '/dev/null', '-S', master.controlPath, '-o', 'ProxyCommand=false'];
    this.whenEnded(() => master.process.stdio[3]?.destroy());
    void master.ended.then((said) => (/Timeout, server/.test(said) ? this.giveUp() : this.drop('the host closed it')));
  }

  async exec(command: string): Promise<Channel> {
    const child = await this.borrow('-T', '-e', 'none', '--', 'host', command);
    const closed = once(child, 'close').then(async ([status]: (number | null)[]) => {
      if (status !== SSH_FAILED) return status ?? undefined;
      // If the master has gone, that is the better explanation, and is about to be known.
      return sleep(MASTER_END_MS, undefined, { signal: this.ended }).catch(() => undefined);
    });
    return { stdin: child.stdin, stdout: child.stdout, stderr: child.stderr, closed, close: () => end(child) };
  }

  /** ssh tells that the far end has accepted only in its debugging output. */
  async forward(host: string, port: number): Promise<Duplex> {
    const child = await this.borrow('-v', '-W', hostPort(host, port), 'host');
    await new Promise<void>((resolve, reject) => {
      child.stderr.on('data', (text: Buffer) => text.includes('master session id') && resolve());
      child.once('close', () => reject(new Error('it was refused')));
    });
    const stream = Duplex.from({ readable: child.stdout, writable: child.stdin });
    return stream.on('error', () => undefined).once('close', () => end(child));
  }

  private async borrow(...args: string[]): Promise<ChildProcessWithoutNullStreams> {
    this.ended.throwIfAborted();
    const [program, ...options] = this.borrowing;
    // In a session of its own, as the master is, so that a Ctrl-C cuts no command short.
    const child = spawn(program, [...options, ...args], { detached: true });
    // A script need not read all of its stdin.
    child.stdin.on('error', () => undefined);
    await once(child, 'spawn');
    return child;
  }
}

/** The master has copies of these pipes, and keeps the channel open for as long as they are. */
function end(child: ChildProcessWithoutNullStreams): void {
  child.kill();
  for (const stream of [child.stdin, child.stdout, child.stderr]) stream.destroy();
}
