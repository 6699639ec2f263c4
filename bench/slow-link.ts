// An operator's link to the hosts: a port on loopback for each host's sshd. It needs no netem, which kernels may lack.
import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import type { Lab } from '../lab/index.js';

/** How far a sender may run ahead of the link, as it does into a router's queue. */
const QUEUE_MS = 50;

export interface Link {
  ports: Record<string, number>;
  /** The bytes that have gone to each address. */
  sent: Record<string, number>;
  /** The `hosts` of a cluster file that goes through it. */
  hosts: object[];
  close(): void;
}

/** `delayOf` gives how long each chunk waits for its turn. */
function relay(from: Socket, to: Socket, latencyMs: number, delayOf: (bytes: number) => number = () => 0): void {
  let passed: Promise<unknown> = Promise.resolve();
  const later = (ms: number, act: () => unknown): void => {
    const due = new Promise((resolve) => setTimeout(resolve, ms));
    // Timers of different lengths may fire out of order.
    passed = passed.then(() => due).then(act);
  };
  from.setNoDelay();
  from.on('data', (data: Buffer) => {
    const delayMs = delayOf(data.length);
    later(delayMs + latencyMs, () => to.write(data));
    if (delayMs <= QUEUE_MS) return;
    from.pause();
    setTimeout(() => from.resume(), delayMs - QUEUE_MS);
  });
  from.on('close', () => later(latencyMs, () => to.end()));
  from.on('error', () => undefined);
}

/** All the hosts share `bitsPerSecond`, on the way to them. */
export async function slowLink(
  { hosts }: Lab,
  { roundTripMs, bitsPerSecond = Infinity }: { roundTripMs: number; bitsPerSecond?: number },
): Promise<Link> {
  const addresses = hosts.map(({ address }) => address);
  const sent = Object.fromEntries(addresses.map((address) => [address, 0]));
  let freeAt = 0;
  const servers = addresses.map((address) =>
    createServer((near) => {
      const far = connect(22, address);
      relay(near, far, roundTripMs / 2, (bytes) => {
        sent[address] = (sent[address] ?? 0) + bytes;
        freeAt = Math.max(freeAt, performance.now()) + (bytes * 8000) / bitsPerSecond;
        return Math.max(0, freeAt - performance.now());
      });
      relay(far, near, roundTripMs / 2);
    }),
  );
  await Promise.all(servers.map((server) => once(server.listen(0, '127.0.0.1'), 'listening')));
  const ports = Object.fromEntries(
    addresses.map((address, index) => [address, (servers[index]?.address() as AddressInfo).port]),
  );
  return {
    ports,
    sent,
    hosts: hosts.map(({ name, role, address }) => ({
      name,
      role,
      address: '127.0.0.1',
      nodeAddress: address,
      ssh: { port: ports[address] },
    })),
    close: () => servers.forEach((server) => server.close()),
  };
}
