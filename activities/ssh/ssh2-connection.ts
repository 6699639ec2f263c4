import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, ClientChannel } from 'ssh2';
import { abortable } from './abortable.js';
import { Connection, type Channel } from './connection.js';
import type { Endpoint } from './endpoint.js';
import { messageOf, transientError } from './errors.js';

/**
 * ssh2 sends the pings, but we judge the silence: it waits for the reply itself, which on a slow link is queued behind
 * megabytes of upload, while any byte from the host shows that it lives.
 */
export const KEEPALIVE = { keepaliveInterval: 2_000, keepaliveCountMax: Number.MAX_SAFE_INTEGER };
const CHANNEL_ATTEMPTS = 8;

function channelOf(channel: ClientChannel): Channel {
  const stderrEnded = new Promise((ended) => channel.stderr.once('end', ended));
  const closed = new Promise<number | undefined>((resolve, reject) => {
    channel.on('error', reject);
    channel.on('close', (status?: number | null) => void stderrEnded.then(() => resolve(status ?? undefined)));
  });
  return { stdin: channel, stdout: channel, stderr: channel.stderr, closed, close: () => channel.close() };
}

/** A connection by Slipway's own client. */
export class Ssh2Connection extends Connection {
  constructor(
    { label, timeoutSeconds }: Endpoint,
    hostKey: string,
    private readonly client: Client,
    socket: Duplex,
    bastion: Connection | undefined,
  ) {
    super(label, hostKey, timeoutSeconds, bastion);
    // Counting ticks, not reading a clock: a stall in this process is not the host's silence.
    let silentSeconds = 0;
    const watchdog = setInterval(() => ++silentSeconds >= timeoutSeconds && this.giveUp(), 1_000);
    this.whenEnded(() => {
      clearInterval(watchdog);
      socket.destroy();
    });
    socket.on('data', () => (silentSeconds = 0));
    client.on('error', (error) => this.drop(error.message));
    client.on('end', () => this.drop('the host closed it'));
    client.on('close', () => this.drop('the host closed it'));
  }

  async exec(command: string): Promise<Channel> {
    for (let attempt = 1; ; attempt++) {
      try {
        return channelOf(await this.openChannel((opened) => this.client.exec(command, opened)));
      } catch (cause) {
        this.ended.throwIfAborted();
        // sshd frees a session a moment after closing it, and refuses, not queues, those beyond MaxSessions.
        if (attempt < CHANNEL_ATTEMPTS) await sleep(10 * 2 ** attempt);
        else {
          const fix = 'Check that MaxSessions in its sshd_config is 5 or more.';
          throw transientError(this.label, `sshd would not open a session (${messageOf(cause)}). ${fix}`, cause);
        }
      }
    }
  }

  forward(host: string, port: number): Promise<Duplex> {
    return this.openChannel((opened) => this.client.forwardOut('127.0.0.1', 0, host, port, opened));
  }

  override close(): void {
    this.client.end();
    super.close();
  }

  private openChannel(
    request: (opened: (error: Error | undefined, channel: ClientChannel) => void) => void,
  ): Promise<ClientChannel> {
    const opening = new Promise<ClientChannel>((resolve, reject) => {
      this.ended.throwIfAborted();
      request((error, channel) => (error ? reject(error) : resolve(channel)));
    });
    return abortable(opening, this.ended);
  }
}
