import { once } from 'node:events';
import { connect, type NetConnectOpts, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { LOOPBACK } from './ports.js';

export async function dial(target: NetConnectOpts): Promise<Socket> {
  const socket = connect(target);
  await once(socket, 'connect');
  // Whoever takes it over hears of an error as its close.
  return socket.on('error', () => undefined);
}

/** Copies bytes both ways until either side ends. Clients take a failure for a server that is away, and try again. */
export function relay(client: Socket, upstream: Promise<Socket>): void {
  client.on('error', () => undefined).setNoDelay();
  upstream.then(
    (server) => pipeline(client, server.setNoDelay(), client, () => undefined),
    () => client.destroy(),
  );
}

/** Listens on loopback. The function that it gives also cuts the connections that were made. */
export async function listen(server: Server, port: number): Promise<() => void> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(server.listen(port, LOOPBACK), 'listening');
  return () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
}
