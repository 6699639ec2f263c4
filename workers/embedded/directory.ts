// Environments cross the supervisor's socket, and the runs and the key are stored beside it. So only the owner may
// enter the directory, and nobody else may be able to put another in its place.
import { execFile } from 'node:child_process';
import type { Stats } from 'node:fs';
import { chmod, lstat, mkdir, readlink, stat } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { promisify } from 'node:util';
import { SlipwayError } from '../../schemas/failure.js';
import type { EnginePaths } from '../paths.js';

const STICKY = 0o1000;

export async function prepareDirectory(paths: EnginePaths): Promise<void> {
  await mkdir(paths.directory, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
    throw unusable(paths.directory, error);
  });
  await secureDirectory(paths);
}

/** Refuses a directory that another user controls, and closes one that was left open. False if there is none. */
export async function secureDirectory({ directory }: EnginePaths): Promise<boolean> {
  try {
    const { mode } = await stat(directory);
    // In a sandbox with a user namespace, root's files show under another ID. Whoever ran sudo is root already.
    const sudoer = process.geteuid?.() === 0 ? Number(process.env.SUDO_UID) : undefined;
    await checkPath(directory, new Set([0, (await stat(sep)).uid, process.geteuid?.(), sudoer]));
    if (mode & 0o077) await chmod(directory, 0o700);
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ENOENT') return false;
    throw unusable(directory, error);
  }
}

export function unusable(directory: string, cause: unknown): SlipwayError {
  const advice = 'Set SLIPWAY_STATE_DIR to a directory that only you can change.';
  return new SlipwayError(`Cannot use ${directory}: ${(cause as Error).message}. ${advice}`, { cause });
}

/** Walks the path as the kernel does, through each link, and gives where it leads. */
async function checkPath(path: string, trusted: Set<number | undefined>): Promise<string> {
  if (path === dirname(path)) return path;
  const parent = await checkPath(dirname(path), trusted);
  if (await othersCanRename(await stat(parent))) throw new Error(`other users can write to ${parent}`);
  const entry = join(parent, path.slice(dirname(path).length));
  const found = await lstat(entry);
  if (!trusted.has(found.uid)) throw new Error(`${entry} belongs to another user`);
  if (!found.isSymbolicLink()) return entry;
  const target = await readlink(entry);
  return checkPath(target.startsWith(sep) ? target : parent + sep + target, trusted);
}

async function othersCanRename({ mode, gid }: Stats): Promise<boolean> {
  if (mode & STICKY) return false;
  return !!(mode & 0o002) || (!!(mode & 0o020) && !(await isPersonalGroup(gid)));
}

/** Many systems give each user a group of the user's name, and a umask that lets it write. */
async function isPersonalGroup(gid: number): Promise<boolean> {
  if (gid === 0) return true;
  if (gid !== process.getegid?.()) return false;
  const name = async (flags: string): Promise<string> => (await promisify(execFile)('id', [flags])).stdout;
  return (await name('-gn')) === (await name('-un'));
}
