// Installs a program that Slipway runs on this machine: from conda-forge if there is micromamba, else from its release.
import { execFile } from 'node:child_process';
import { rename } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { extract } from 'tar';
import which from 'which';
import { SlipwayError } from '../../schemas/failure.js';
import { download, downloadChecksum } from './download.js';
import { withScratch } from './files.js';

const CONDA = ['create', '--yes', '--quiet', '--no-deps', '--override-channels', '--channel', 'conda-forge'];

interface Program {
  /** The conda package, with its version. */
  conda: string;
  /** The URL of the release's archive. */
  archive: string;
  /** The URL of a list of several files' checksums. Without one, the archive's own lies beside it. */
  checksums?: string;
  /** The program's path in the archive. */
  member: string;
  advice: string;
  /** For micromamba. */
  timeoutMs?: number;
}

async function fromConda(micromamba: string, program: Program, prefix: string): Promise<string> {
  const { conda, member, advice, timeoutMs: timeout } = program;
  await promisify(execFile)(micromamba, [...CONDA, '--prefix', prefix, conda], { timeout }).catch((error: Error) => {
    throw new SlipwayError(`micromamba could not install ${basename(member)}. ${error.message.trim()}\n${advice}`);
  });
  return join(prefix, 'bin', basename(member));
}

async function fromRelease({ archive, checksums, member, advice }: Program, cwd: string): Promise<string> {
  const file = join(cwd, basename(archive));
  const sha256 = await downloadChecksum(checksums ?? `${archive}.sha256sum`, checksums && basename(archive), advice);
  await download(archive, sha256, file, advice);
  await extract({ file, cwd, strict: true, preserveOwner: false });
  return join(cwd, member);
}

export function installProgram(path: string, program: Program): Promise<void> {
  const micromamba = which.sync('micromamba', { nothrow: true });
  return withScratch(path, async (scratch) =>
    rename(await (micromamba ? fromConda(micromamba, program, scratch) : fromRelease(program, scratch)), path),
  );
}
