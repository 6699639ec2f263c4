import { mkdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import which from 'which';
import { InputError } from '../schemas/failure.js';
import { userPaths } from './paths.js';

const VERSION = '1.7.0';
const RELEASES = 'https://github.com/temporalio/cli/releases/download';
const ADVICE = 'Install the Temporal CLI yourself, and put it on PATH or name it in SLIPWAY_TEMPORAL.';

/** The Temporal CLI, which holds the server. It is installed into the cache if the user has none. */
export async function temporalBinary({ cache = userPaths().cache, releases = RELEASES } = {}): Promise<string> {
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
  const { installProgram } = await import('../activities/artifacts/install.js');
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
    const platform = `${process.platform}_${process.arch === 'x64' ? 'amd64' : process.arch}`;
    await installProgram(path, {
      conda: `temporalio-cli=${VERSION}`,
      archive: `${releases}/v${VERSION}/temporal_cli_${VERSION}_${platform}.tar.gz`,
      checksums: `${releases}/v${VERSION}/checksums.txt`,
      member: 'temporal',
      advice: ADVICE,
    });
    return path;
  } finally {
    await release().catch(() => undefined);
  }
}

/** `name` is looked for on PATH, unless it has a slash. */
function program(name: string): string | undefined {
  const found = which.sync(name, { nothrow: true });
  return found === null ? undefined : resolve(found);
}
