import { execFile } from 'node:child_process';
import { mkdir, rename } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { cacheDirectory } from './paths.js';

const VERSION = '1.7.0';
const RELEASES = 'https://github.com/temporalio/cli/releases/download';
const ADVICE = 'Install the Temporal CLI yourself, and put it on PATH or name it in SLIPWAY_TEMPORAL.';

/** The Temporal CLI, which holds the server. It is installed into the cache if the user has none. */
export async function temporalBinary({ cache = cacheDirectory(), releases = RELEASES } = {}): Promise<string> {
  const named = process.env.SLIPWAY_TEMPORAL;
  if (named) {
    const found = program(named);
    if (found) return found;
    throw new InputError(`SLIPWAY_TEMPORAL is ${named}, which is not a program. Name the Temporal CLI, or unset it.`);
  }
  const cached = join(cache, `temporal-${VERSION}`, 'temporal');
  return program('temporal') ?? program(cached) ?? install(cached, releases);
}

async function install(path: string, releases: string): Promise<string> {
  const { lock } = (await import('proper-lockfile')).default;
  const { withScratch } = await import('../activities/artifacts/files.js');
  await mkdir(dirname(path), { recursive: true });
  // The lock only saves a second download. The rename is what keeps the file whole, so losing the lock is harmless.
  const release = await lock(path, {
    realpath: false,
    retries: { retries: 2400, factor: 1, minTimeout: 250 },
    onCompromised: () => undefined,
  });
  try {
    if (program(path)) return path;
    process.stderr.write(`Installing the Temporal CLI ${VERSION} into ${dirname(path)}\n`);
    const micromamba = program('micromamba');
    await withScratch(path, async (scratch) => {
      await rename(await (micromamba ? fromConda(micromamba, scratch) : fromRelease(releases, scratch)), path);
    });
    return path;
  } finally {
    await release().catch(() => undefined);
  }
}

async function fromConda(micromamba: string, prefix: string): Promise<string> {
  const args = ['create', '--yes', '--quiet', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge'];
  try {
    await promisify(execFile)(micromamba, [...args, `temporalio-cli=${VERSION}`]);
  } catch (error) {
    throw new SlipwayError(
      `micromamba could not install the Temporal CLI. ${(error as Error).message.trim()}\n${ADVICE}`,
    );
  }
  return join(prefix, 'bin', 'temporal');
}

async function fromRelease(releases: string, scratch: string): Promise<string> {
  const { download, downloadChecksum } = await import('../activities/artifacts/download.js');
  const { extract } = await import('tar');
  const name = `temporal_cli_${VERSION}_${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}.tar.gz`;
  const file = join(scratch, name);
  const sha256 = await downloadChecksum(`${releases}/v${VERSION}/checksums.txt`, name, ADVICE);
  await download(`${releases}/v${VERSION}/${name}`, sha256, file, ADVICE);
  await extract({ file, cwd: scratch, strict: true, preserveOwner: false });
  return join(scratch, 'temporal');
}

/** `name` is looked for on PATH, unless it has a slash. */
function program(name: string): string | undefined {
  const found = which.sync(name, { nothrow: true });
  return found === null ? undefined : resolve(found);
}
