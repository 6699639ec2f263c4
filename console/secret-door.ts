// For one person: the secret is in every page's path. A cookie would also be sent to other users' ports on loopback.
import { readFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { timingSafeEqual } from 'hono/utils/buffer';
import { keptSecret } from './secret.js';
import { Refusal, type Door } from './visitor.js';

/** The user IDs at the other end of a connection, where that is on this machine and the kernel tells. */
async function peerUsers({ remotePort, localPort }: Socket): Promise<number[]> {
  const tables = await Promise.all(
    ['tcp', 'tcp6'].map((name) => readFile(`/proc/net/${name}`, 'utf8').catch(() => '')),
  );
  const portOf = (address = ''): number => parseInt(address.split(':')[1] ?? '', 16);
  return (
    tables
      .flatMap((table) => table.split('\n').map((row) => row.trim().split(/ +/)))
      .filter(([, local, remote]) => portOf(local) === remotePort && portOf(remote) === localPort)
      // A socket that has been closed is listed as root's, with no inode, so it is nobody's.
      .map((row) => (row[9] === '0' ? NaN : Number(row[7])))
  );
}

export async function secretDoor(name: string): Promise<Door> {
  const base = `/${await keptSecret('console-secret')}`;
  const owners = [0, process.getuid?.(), Number(process.env.SUDO_UID ?? 0)];
  const checked = new WeakMap<Socket, Promise<number[]>>();
  return {
    base,
    guard: (app) =>
      void app.use(async (c, next) => {
        if (!(await timingSafeEqual(`/${c.req.path.split('/')[1]}`, base)))
          throw new Refusal(401, 'Open the whole address that slipway console printed.');
        // Whoever listens on the port while the console is down learns the secret from any page that is still open.
        const { socket } = c.env.incoming;
        if (!checked.has(socket)) checked.set(socket, peerUsers(socket));
        if ((await checked.get(socket))?.some((user) => !owners.includes(user)))
          throw new Refusal(403, 'This console belongs to another user of this machine.');
        c.set('visitor', { name, role: 'operator', canSignOut: false });
        c.set('base', base);
        await next();
      }),
  };
}
