import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { pipeline, type Duplex } from 'node:stream';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { builtState } from '../store/state.js';

/** Every API server's certificate names this address. */
export const LOOPBACK = '127.0.0.1';

export interface Tunnel {
  port: number;
  close(): void;
}

/** Gives a function that reaches an API server over SSH: the one that answered last, or else each of the others. */
async function apiDialler(context: Context, spec: ClusterSpec): Promise<() => Promise<Duplex>> {
  const { record, copies } = await builtState(context, spec);
  const addresses = new Map(record.members.filter(isControlPlane).map(({ name, address }) => [name, address]));
  let preferred = copies[0]?.remote.name;
  return async () => {
    const hosts = spec.hosts
      .filter(({ name }) => addresses.has(name))
      .sort((a, b) => Number(b.name === preferred) - Number(a.name === preferred));
    const reasons: string[] = [];
    for (const host of hosts) {
      try {
        const remote = await context.tools.connect(spec, host);
        const channel = await remote.forward(addresses.get(host.name) ?? '', record.spec.controlPlane.apiServer.port);
        preferred = host.name;
        return channel;
      } catch (error) {
        if (!(error instanceof SlipwayError)) throw error;
        reasons.push(error.message);
      }
    }
    throw new SlipwayError(['No API server can be reached.', ...reasons].join('\n  '));
  };
}

/** Listens on loopback, on a free port if `port` is 0, and carries each connection to an API server. */
export async function openTunnel(
  context: Context,
  spec: ClusterSpec,
  port: number,
  complain: (message: string) => void,
): Promise<Tunnel> {
  const dial = await apiDialler(context, spec);
  // An sshd that forbids forwarding is told of now, and not as kubectl's EOF.
  (await dial()).resume().end();

  const sockets = new Set<Socket>();
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.add(socket);
    // A client that hangs up is no fault of the tunnel.
    socket.on('error', () => undefined).on('close', () => sockets.delete(socket));
    dial().then(
      (channel) => pipeline(socket, channel, socket, () => channel.destroy()),
      (error: Error) => {
        complain(context.tools.redactor.text(error.message));
        socket.destroy();
      },
    );
  });
  await once(server.listen(port, LOOPBACK), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    throw new InputError(`Cannot listen on ${LOOPBACK}:${port} (${code}). Choose another --port, or leave it out.`);
  });
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
