import type { Stats } from 'node:fs';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { quote } from 'shell-quote';
import { SlipwayError } from '../../schemas/failure.js';
import { hashFile, ifPresent, parseChecksum } from './files.js';
import type { Artifact } from './layout.js';

const hashed = new Map<string, { stamp: string; sha256: Promise<string> }>();

const refusal = (message: string): SlipwayError => new SlipwayError(message, { check: 'inputs' });

export async function localBinary(path: string): Promise<Artifact> {
  const stats = await ifPresent(stat(path));
  if (!stats?.isFile())
    throw refusal(`${path} is missing. Put it there, or remove kubernetes.artifacts to use the official downloads.`);
  const sha256 = await declaredChecksum(path);
  if (!sha256) throw checksumError(path, 'is missing');
  return artifact(path, sha256, stats);
}

export async function localImage(path: string): Promise<Artifact | undefined> {
  const stats = await ifPresent(stat(path));
  if (!stats?.isFile()) return undefined;
  return artifact(path, (await declaredChecksum(path)) ?? (await computedChecksum(path, stats)), stats);
}

export async function localImages(directory: string): Promise<Artifact[]> {
  const names = (await ifPresent(readdir(directory))) ?? [];
  // As the shell's `*.tar`: dot files are unfinished copies or macOS metadata.
  const archives = names.filter((name) => /^[^.].*\.tar$/.test(name)).sort();
  const images = await Promise.all(archives.map((name) => localImage(join(directory, name))));
  return images.filter((image) => image !== undefined);
}

/** `fetch` does not hash the file again, since the host checks what it receives. */
function artifact(path: string, sha256: string, stats: Stats): Artifact {
  return { name: basename(path), sha256, size: stats.size, fetch: () => Promise.resolve(path) };
}

async function declaredChecksum(path: string): Promise<string | undefined> {
  const text = await ifPresent(readFile(`${path}.sha256`, 'utf8'));
  if (text === undefined) return undefined;
  const sha256 = parseChecksum(text);
  if (!sha256) throw checksumError(path, 'holds no SHA-256 digest');
  return sha256;
}

/** Every host asks about every archive, so each is hashed once for as long as it stays the same. */
function computedChecksum(path: string, stats: Stats): Promise<string> {
  const stamp = `${stats.size} ${stats.mtimeMs}`;
  const known = hashed.get(path);
  if (known?.stamp === stamp) return known.sha256;
  const sha256 = hashFile(path);
  hashed.set(path, { stamp, sha256 });
  sha256.catch(() => hashed.delete(path));
  return sha256;
}

function checksumError(path: string, problem: string): SlipwayError {
  const file = `${path}.sha256`;
  return refusal(`${file} ${problem}. Make it with: sha256sum ${quote([path])} > ${quote([file])}`);
}

/** A file that this machine itself is to use, so that no host will check it. Undefined if it is absent. */
export async function verifiedFile(path: string): Promise<string | undefined> {
  const stats = await ifPresent(stat(path));
  if (!stats?.isFile()) return undefined;
  if ((await computedChecksum(path, stats)) === (await declaredChecksum(path))) return path;
  throw refusal(`${path} does not have the checksum beside it. Copy it again, or run slipway bundle.`);
}
