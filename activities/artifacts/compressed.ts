// Programs go to hosts at a third of their size. Each is compressed once, and the result kept in the cache.
import { createReadStream, createWriteStream } from 'node:fs';
import { readdir, rm, stat, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { createGzip } from 'node:zlib';
import envPaths from 'env-paths';
import { createAtomically, ifPresent, shared } from './files.js';

const UNUSED_MS = 30 * 86_400_000;
const CHUNK = 1 << 20;
/** Beyond this, each further percent costs more time than a 100 Mbit/s link gives back. */
const LEVEL = 4;

async function prune(directory: string): Promise<void> {
  for (const path of (await readdir(directory)).map((name) => join(directory, name))) {
    const { mtimeMs = Infinity } = (await ifPresent(stat(path))) ?? {};
    if (mtimeMs < Date.now() - UNUSED_MS) await rm(path, { force: true });
  }
}

/** The path of a gzip of the file. Undefined if the cache cannot be written, as in a read-only home. */
export async function compressed(source: string, sha256: string): Promise<string | undefined> {
  // A file may not be what its checksum says, and only a host finds that out.
  const { size, mtimeMs } = await stat(source);
  const path = join(
    envPaths('slipway', { suffix: '' }).cache,
    'compressed',
    `${sha256}-${size}-${Math.floor(mtimeMs)}.gz`,
  );
  return shared(path, async () => {
    if (await ifPresent(stat(path))) return utimes(path, new Date(), new Date());
    await createAtomically(path, (scratch) =>
      pipeline(
        createReadStream(source, { highWaterMark: CHUNK }),
        createGzip({ level: LEVEL, chunkSize: CHUNK }),
        createWriteStream(scratch, { flush: true }),
      ),
    );
    return prune(dirname(path));
  }).then(
    () => path,
    () => undefined,
  );
}
