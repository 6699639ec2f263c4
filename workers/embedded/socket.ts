// The supervisor's socket is the engine's lock. The kernel stops answering on it the moment its owner dies, so unlike
// a pid file it cannot go stale or come to mean another process.
import { once } from 'node:events';
import { mkdtemp, rm, symlink } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import type { EnginePaths } from '../paths.js';
import { prepareDirectory, secureDirectory, unusable } from './directory.js';
import { outdatedSupervisor } from './earlier-release.js';
import { Link } from './protocol.js';

const MAX_SOCKET_PATH = 100;

/** Undefined when no supervisor is alive. */
export async function connectToSupervisor(paths: EnginePaths): Promise<Link | undefined> {
  if (!(await secureDirectory(paths))) return undefined;
  return withShortPath(paths.socket, async (path) => {
    const socket = connect(path);
    try {
      await once(socket, 'connect');
      return new Link(socket);
    } catch (error) {
      if (['ENOENT', 'ECONNREFUSED', 'ECONNRESET'].includes((error as NodeJS.ErrnoException).code ?? ''))
        return undefined;
      throw unusable(paths.directory, error);
    }
  });
}

/** Becomes the state directory's supervisor; undefined when it has one already. */
export async function claimSocket(paths: EnginePaths, accept: (link: Link) => void): Promise<Server | undefined> {
  const { lock } = (await import('proper-lockfile')).default;
  await prepareDirectory(paths);
  // Without the lock file, two claimants could both find the socket dead, and one unlink what the other had just bound.
  const release = await lock(paths.socket, { realpath: false, retries: { retries: 1000, factor: 1, minTimeout: 20 } });
  try {
    const rival = await connectToSupervisor(paths);
    if (rival && !(await supplant(rival))) return undefined;
    await rm(paths.socket, { force: true });
    const server = createServer((socket) => accept(new Link(socket)));
    await withShortPath(paths.socket, (path) => once(server.listen(path), 'listening'));
    return server;
  } finally {
    await release();
  }
}

/** By SIGKILL, since a supervisor that is asked to stop ends its workers, and their environments are lost with them. */
async function supplant(rival: Link): Promise<boolean> {
  const pid = await outdatedSupervisor(rival);
  if (pid === undefined) rival.close();
  else process.kill(pid, 'SIGKILL');
  await rival.closed;
  return pid !== undefined;
}

/** A longer socket path would be cut short without a word, so it is reached through a link. */
export async function withShortPath<T>(path: string, use: (path: string) => Promise<T>): Promise<T> {
  if (Buffer.byteLength(path) <= MAX_SOCKET_PATH) return use(path);
  const scratch = await mkdtemp(join(tmpdir().length < 60 ? tmpdir() : '/tmp', 'slipway-'));
  try {
    await symlink(dirname(path), join(scratch, 'd'));
    return await use(join(scratch, 'd', basename(path)));
  } finally {
    await rm(scratch, { recursive: true });
  }
}
