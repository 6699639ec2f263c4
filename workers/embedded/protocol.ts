import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { isDeepStrictEqual } from 'node:util';
import type { TLSConfig } from '@temporalio/client';
import type { Launch } from './launch.js';
import type { Endpoints, Ports } from './ports.js';

export const TLS_NAME = 'engine.slipway.invalid';

/**
 * `keep` uses a living worker or starts one. `fresh` also replaces one of another environment or build, unless a run
 * is open; `own` replaces it even then.
 */
export type WorkerMode = 'none' | 'keep' | 'fresh' | 'own';

export interface Ready {
  type: 'ready';
  /** The owner's way in. Only a `slipway server` of the first release has none. */
  tls?: { address: string; pem: string };
  endpoints?: Endpoints;
}

/** It has endpoints while it is open. */
export interface EngineProcesses extends Partial<Endpoints> {
  tlsAddress?: string;
  supervisorPid: number;
  /** Undefined between a death and the restart. */
  serverPid: number | undefined;
  /** Process IDs by cluster, of the workers that are polling. */
  workers: Record<string, number>;
  logs: { server: string; workers: Record<string, string> };
}

/** From a command, which counts as attached while its connection lasts. With `launch` it needs a worker. */
export interface Attach {
  type: 'attach';
  cluster?: string;
  launch?: Launch;
  replace?: 'fresh' | 'own';
  idleSeconds?: number;
  /** From `slipway server`: opens the server for as long as the connection lasts. */
  open?: Partial<Ports>;
  /** Whether the sender can use TLS, as the first release cannot. */
  tls?: boolean;
}

/** From a worker, which counts as alive while its connection lasts. `launch` is how to start it again. */
export interface Serve {
  type: 'serve';
  cluster: string;
  launch: Launch;
  pid: number;
  polling: boolean;
  tls?: boolean;
}

/** `stop` asks the supervisor to stop; from the supervisor, it says that the coming disconnection is deliberate. */
export type Message =
  | Attach
  | Serve
  | { type: 'status' }
  | { type: 'stop' }
  | Ready
  | { type: 'processes'; processes: EngineProcesses }
  | { type: 'failed'; message: string; input?: boolean };

/** How a command or a worker connects. */
export function connectionOptions({ tls, endpoints }: Ready): { address: string | undefined; tls?: TLSConfig } {
  if (!tls) return { address: endpoints?.address };
  const pem = Buffer.from(tls.pem);
  return {
    address: tls.address,
    tls: { serverNameOverride: TLS_NAME, serverRootCACertificate: pem, clientCertPair: { crt: pem, key: pem } },
  };
}

/** Whether a connection that was made for one answer still serves after the next. */
export function sameConnection(first: Ready, next: Ready): boolean {
  return isDeepStrictEqual(connectionOptions(first), connectionOptions(next));
}

/** One connection to the supervisor, from either end: a line of JSON for each message. */
export class Link {
  readonly closed: Promise<void>;
  onMessage: ((message: Message) => void) | undefined;
  private onReply: ((message: Message) => void) | undefined;

  constructor(readonly socket: Socket) {
    this.closed = new Promise((resolve) => socket.once('close', () => resolve()));
    // An error means that the other end has died, which `closed` reports.
    socket.on('error', () => this.close());
    createInterface({ input: socket })
      .on('error', () => this.close())
      .on('line', (line) => this.receive(line));
  }

  send(message: Message): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(message)}\n`);
  }

  /** One at a time. Gives undefined if the connection ends first. */
  request(message: Message): Promise<Message | undefined> {
    return new Promise((resolve) => {
      if (this.socket.destroyed) return resolve(undefined);
      const settle = (reply?: Message): void => {
        this.socket.off('close', lost);
        resolve(reply);
      };
      const lost = (): void => settle();
      this.socket.once('close', lost);
      this.onReply = settle;
      this.send(message);
    });
  }

  close(): void {
    this.socket.destroy();
  }

  private receive(line: string): void {
    let message: Message;
    try {
      message = JSON.parse(line) as Message;
    } catch {
      // The sender died in mid-line.
      return this.close();
    }
    this.onReply?.(message);
    this.onMessage?.(message);
  }
}
