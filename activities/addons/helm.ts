import { execFile, type ExecFileException } from 'node:child_process';
import { existsSync } from 'node:fs';
import { chmod, copyFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import envPaths from 'env-paths';
import { SlipwayError } from '../../schemas/failure.js';
import { createAtomically, shared } from '../artifacts/files.js';
import { installProgram } from '../artifacts/install.js';

const VERSION = '4.2.0';
const ADVICE = 'Install Helm yourself, and name it in SLIPWAY_HELM.';
const MOST_OUTPUT_MIB = 32;
const TIMEOUT_MS = 300_000;
const PLATFORM = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
const RELEASE = {
  conda: `kubernetes-helm==${VERSION}`,
  archive: `https://get.helm.sh/helm-v${VERSION}-${PLATFORM}.tar.gz`,
  member: `${PLATFORM}/helm`,
  advice: ADVICE,
  timeoutMs: TIMEOUT_MS,
};

export const helmCache = (): string => join(envPaths('slipway', { suffix: '' }).cache, 'helm');

/** Where a bundle has the Helm for machines like this one. */
export const helmIn = (directory: string): string => join(directory, 'helm', `v${VERSION}`, PLATFORM, 'helm');

const installedPath = (): string => join(helmCache(), `helm-${VERSION}`);

/** Not the one on PATH: workers with different versions could render one chart differently. */
export async function pinnedHelm(): Promise<string> {
  const path = installedPath();
  if (!existsSync(path)) await shared(path, () => installProgram(path, RELEASE));
  return path;
}

/** Installs a bundle's Helm, unless there is one. It is copied, since the bundle's disk may not let programs run. */
export async function installHelm(bundled: () => Promise<string | undefined>): Promise<void> {
  const source = process.env.SLIPWAY_HELM || existsSync(installedPath()) ? undefined : await bundled();
  if (!source) return;
  await createAtomically(installedPath(), async (scratch) => {
    await copyFile(source, scratch);
    await chmod(scratch, 0o755);
  });
}

/** Runs Helm, which is installed into the cache on first use, and gives its output. */
export async function helm(args: string[], stdin = '', env = process.env): Promise<string> {
  const program = process.env.SLIPWAY_HELM || (await pinnedHelm());
  const running = promisify(execFile)(program, args, { env, maxBuffer: MOST_OUTPUT_MIB << 20, timeout: TIMEOUT_MS });
  // A program that ends without reading says why by its status.
  running.child.stdin?.on('error', () => undefined).end(stdin);
  try {
    return (await running).stdout;
  } catch (error) {
    const { code, stderr = '', killed } = error as ExecFileException;
    if (code === 'ERR_CHILD_PROCESS_STDIO_MAXBUFFER') throw new SlipwayError(`it is over ${MOST_OUTPUT_MIB} MiB`);
    if (typeof code === 'string') throw new SlipwayError(`cannot run ${program} (${code}). ${ADVICE}`);
    if (killed) throw new SlipwayError(`${program} did not finish in ${TIMEOUT_MS / 1000} s`);
    const withheld = stderr
      .replace(/^[^]*?^Error: /m, '')
      .replace(/Use --debug flag.*/, '')
      .trim();
    throw new SlipwayError(`${basename(program)} failed`, { withheld });
  }
}
