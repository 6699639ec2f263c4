import { existsSync } from 'node:fs';
import { join } from 'node:path';
import which from 'which';
import { SlipwayError } from '../schemas/failure.js';
import { withLock } from './lock.js';
import { type Log, machineEnvironment, run } from './run.js';

/** One place for the whole machine, whoever runs the lab, because namespaces and subnets are machine-wide too. */
export const LABS = '/var/lib/slipway-lab';

/** The Debian package for each program or file that is needed on the machine. */
export type Needs = Record<string, string>;

const PACKAGES: Needs = {
  debootstrap: 'debootstrap',
  runc: 'runc',
  ip: 'iproute2',
  'ssh-keygen': 'openssh-client',
  curl: 'curl',
  '/etc/ssl/certs/ca-certificates.crt': 'ca-certificates',
  '/usr/share/keyrings/debian-archive-keyring.gpg': 'debian-archive-keyring',
};

export function architecture(): 'amd64' | 'arm64' {
  if (process.arch === 'x64') return 'amd64';
  if (process.arch === 'arm64') return 'arm64';
  throw new SlipwayError(`The lab runs on amd64 and arm64, and this machine is ${process.arch}.`);
}

export function requireLinuxRoot(): void {
  if (process.platform !== 'linux') {
    throw new SlipwayError('The lab needs Linux, since its hosts are Linux containers. Run it in a Debian VM.');
  }
  if (process.getuid?.() !== 0) {
    throw new SlipwayError('The lab needs root, to create namespaces and mounts. Run the command again with sudo.');
  }
}

export function isInstalled(programOrFile: string): boolean {
  if (programOrFile.startsWith('/')) return existsSync(programOrFile);
  return which.sync(programOrFile, { path: machineEnvironment().PATH, nothrow: true }) !== null;
}

function missingPackages(more: Needs): string[] {
  return Object.entries({ ...PACKAGES, ...more }).flatMap(([needed, name]) => (isInstalled(needed) ? [] : [name]));
}

/** Installs what the machine lacks, and nothing else. */
export async function prepareMachine(log: Log, more: Needs = {}): Promise<void> {
  requireLinuxRoot();
  if (missingPackages(more).length === 0) return;
  if (!isInstalled('apt-get')) {
    throw new SlipwayError(
      `The lab needs a machine with apt, and these packages: ${missingPackages(more).join(', ')}.`,
    );
  }
  await withLock(join(LABS, '.packages'), async () => {
    const missing = missingPackages(more);
    if (missing.length === 0) return;
    log(`Installing ${missing.join(', ')} on this machine`);
    await updatePackageLists();
    const install = ['install', '-y', '--no-install-recommends', '-o', 'DPkg::Lock::Timeout=300', ...missing];
    await run('env', ['DEBIAN_FRONTEND=noninteractive', 'apt-get', ...install]);
  });
}

/** One broken third-party source fails the whole update, so the step that needs the lists is the one to judge. */
export async function updatePackageLists(): Promise<void> {
  await run('apt-get', ['update']).catch(() => undefined);
}
