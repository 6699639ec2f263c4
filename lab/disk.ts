import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { removeTree } from './cache.js';
import { driverOf } from './host.js';
import { attempt, run, runScript } from './run.js';
import { hostDirectory, type LabHost, type LabState, privateKeyFile } from './state.js';

const DISK = new URL('./disk.sh', import.meta.url);

export async function createDisk(state: LabState, host: LabHost): Promise<void> {
  const { name, image } = state;
  await runScript(DISK, [hostDirectory(name, host.name), image.rootfs, host.name, `${privateKeyFile(name)}.pub`]);
  await driverOf(state).fitDisk(state, host);
}

export async function removeDisk(lab: string, host: string): Promise<void> {
  const rootfs = join(hostDirectory(lab, host), 'rootfs');
  if (existsSync(rootfs) && (await attempt('mountpoint', ['--quiet', rootfs])).code === 0) {
    // Lazily, since a shell on the machine may be standing in it.
    await run('umount', ['--lazy', rootfs]);
  }
  await removeTree(join(hostDirectory(lab, host), 'disk'));
}
