import { createHash, randomUUID } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';

/** Undefined when the file is absent; any other failure is thrown. */
export async function ifPresent<T>(read: Promise<T>): Promise<T | undefined> {
  try {
    return await read;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR'].includes((error as NodeJS.ErrnoException).code ?? '')) return undefined;
    throw error;
  }
}

/** Lends an unused path beside `path`, on the same file system, and removes whatever is left there. */
export async function withScratch<T>(path: string, use: (scratch: string) => Promise<T>): Promise<T> {
  const scratch = join(dirname(path), `.${basename(path)}.${randomUUID()}`);
  await mkdir(dirname(path), { recursive: true });
  try {
    return await use(scratch);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/** Other processes see all of the file or none of it. */
export function createAtomically(path: string, write: (scratch: string) => Promise<void>): Promise<void> {
  return withScratch(path, async (scratch) => {
    await write(scratch);
    await rename(scratch, path);
  });
}

export async function hashFile(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path, { highWaterMark: 1 << 20 }), hash);
  return hash.digest('hex');
}

/** Reads bare hex or sha256sum's format; `name` picks the line from a list of several files. */
export function parseChecksum(text: string, name?: string): string | undefined {
  const entries = [...text.matchAll(/^\s*([0-9a-f]{64})(?:[ \t]+\*?(.*?))?[ \t]*$/gim)];
  return entries.find(([, , file = '']) => name === undefined || basename(file) === name)?.[1]?.toLowerCase();
}

/** What the file beside `path` says its SHA-256 is. */
export async function savedChecksum(path: string): Promise<string | undefined> {
  return parseChecksum((await ifPresent(readFile(`${path}.sha256`, 'utf8'))) ?? '');
}

/** In the format that `sha256sum --check` reads. */
export function saveChecksum(path: string, sha256: string): Promise<void> {
  return createAtomically(`${path}.sha256`, (scratch) => writeFile(scratch, `${sha256}  ${basename(path)}\n`));
}

const inFlight = new Map<string, Promise<unknown>>();

/** Callers that overlap share one piece of work. Nothing is kept after it ends, so a failure can be retried. */
export function shared<T>(key: string, work: () => Promise<T>): Promise<T> {
  const running = (inFlight.get(key) as Promise<T> | undefined) ?? work().finally(() => inFlight.delete(key));
  inFlight.set(key, running);
  return running;
}
