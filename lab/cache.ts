import { createHash } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import envPaths from 'env-paths';
import { withLock } from './lock.js';
import { run } from './run.js';

export const CACHE = join(envPaths('slipway', { suffix: '' }).cache, 'lab');

/** Whatever decides a directory's contents. A URL stands for the text of that script. */
export type Recipe = (string | URL)[];
type Build = (staging: string) => Promise<unknown>;

export function sha256(data: string | Uint8Array): string {
  return createHash('sha256').update(data).digest('hex');
}

export const sha256OfFile = async (file: string): Promise<string> => sha256(await readFile(file));

async function digestOf(recipe: Recipe): Promise<string> {
  const parts = await Promise.all(recipe.map(async (part) => (part instanceof URL ? readFile(part, 'utf8') : part)));
  return sha256(JSON.stringify(parts));
}

/** Never descends into another file system, should a mount have been left behind. */
export async function removeTree(path: string): Promise<void> {
  await run('rm', ['-rf', '--one-file-system', '--', path]);
}

/** Makes `directory` hold what `build` makes of `recipe`. Nobody sees it half built. */
export async function buildOnce(directory: string, recipe: Recipe, build: Build): Promise<string> {
  const digest = await digestOf(recipe);
  const isCurrent = async (): Promise<boolean> =>
    (await readFile(join(directory, '.recipe'), 'utf8').catch(() => '')) === digest;
  if (await isCurrent()) return directory;

  const staging = join(dirname(directory), `.${basename(directory)}.partial`);
  await withLock(staging, async () => {
    if (await isCurrent()) return;
    await removeTree(staging);
    await mkdir(staging);
    await build(staging);
    await writeFile(join(staging, '.recipe'), digest);
    await removeTree(directory);
    await rename(staging, directory);
  });
  return directory;
}

/** A cache entry named after its recipe, so that a new recipe leaves alone what running hosts have mounted. */
export async function cached(name: string, recipe: Recipe, build: Build): Promise<string> {
  return buildOnce(join(CACHE, `${name}-${(await digestOf(recipe)).slice(0, 12)}`), recipe, build);
}
