import { randomInt } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../../schemas/failure.js';

export const LOOPBACK = '127.0.0.1';

export const SERVER_PORTS = ['grpc', 'ui', 'http'] as const;

export type Ports = Record<(typeof SERVER_PORTS)[number], number>;
type Saved = Partial<Ports & { tls: number }>;

/** Where anyone on the machine can reach a server that is open. */
export interface Endpoints {
  address: string;
  uiUrl: string;
}

export function endpointsAt({ grpc, ui }: Ports): Endpoints {
  return { address: `${LOOPBACK}:${grpc}`, uiUrl: `http://${LOOPBACK}:${ui}` };
}

/** The ports of an open server. */
export function choosePorts(file: string, asked: Partial<Ports>): Promise<Ports> {
  return choose(file, SERVER_PORTS, asked);
}

export async function chooseTlsPort(file: string, asked: Partial<Ports>): Promise<number> {
  return (await choose(file, ['tls'], asked)).tls;
}

/** The ports asked for, else last time's, so that clients and bookmarks survive a restart, else free ones. */
async function choose<Name extends keyof Saved>(
  file: string,
  names: readonly Name[],
  asked: Saved,
): Promise<Record<Name, number>> {
  const saved = await readFile(file, 'utf8')
    .then((text) => JSON.parse(text) as Saved)
    .catch((): Saved => ({}));
  const taken = new Set(Object.values(asked));
  const ports = {} as Record<Name, number>;
  for (const name of names) {
    const [wanted, last] = [asked[name], saved[name]];
    if (wanted !== undefined && !(await comesFree(wanted))) {
      throw new InputError(`Cannot listen on ${LOOPBACK}:${wanted}. Stop what is using it, or choose another port.`);
    }
    const reusable = wanted === undefined && last !== undefined && !taken.has(last) && (await comesFree(last));
    ports[name] = wanted ?? (reusable ? last : await freePort(new Set([...taken, ...Object.values(saved)])));
    taken.add(ports[name]);
  }
  await writeFile(file, `${JSON.stringify({ ...saved, ...ports })}\n`);
  return ports;
}

/** Below the ephemeral range, where any outgoing connection could take the port while the server is down. */
async function freePort(taken: Set<number>): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 30_000);
    if (!taken.has(port) && (await isFree(port))) return port;
  }
}

/** The server of a supervisor that has just died may hold its ports a moment longer. */
async function comesFree(port: number): Promise<boolean> {
  for (let attempt = 0; attempt < 40; attempt++) {
    if (await isFree(port)) return true;
    await sleep(50);
  }
  return false;
}

function isFree(port: number): Promise<boolean> {
  return new Promise((resolve) => {
    // A client that is trying to reconnect may get in, and would hold up the close.
    const probe = createServer((socket) => socket.destroy());
    probe.once('error', () => resolve(false)).listen(port, LOOPBACK, () => probe.close(() => resolve(true)));
  });
}
