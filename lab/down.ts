import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { removeTree } from './cache.js';
import { containers } from './container.js';
import { removeDisk } from './disk.js';
import { withLock } from './lock.js';
import { LABS, requireLinuxRoot } from './machine.js';
import { removeNamespace, removeNetwork } from './network.js';
import { attempt, run, settleAll } from './run.js';
import { checkName, labDirectory, qualifiedName } from './state.js';
import { virtualMachines } from './vm.js';

/** runc removes a host's cgroups, unless it was killed before it had recorded them. */
async function removeCgroups(lab: string): Promise<void> {
  // Other cgroups come and go during the search, which makes find's status meaningless.
  const search = ['/sys/fs/cgroup', '-type', 'd', '-name', qualifiedName(lab, '*'), '-prune', '-print'];
  const left = (await attempt('find', search)).stdout.split('\n').filter(Boolean);
  if (left.length > 0) await run('find', [...left, '-type', 'd', '-delete']);
}

/**
 * Removes all that a lab has on the machine, and says whether there was one. It goes by directories rather than by the
 * lab's record: each is made before what it stands for and removed after, so a crash at any point hides nothing.
 */
export async function labDown(name = 'lab'): Promise<boolean> {
  checkName('lab', name);
  requireLinuxRoot();
  if (!existsSync(labDirectory(name))) return false;
  await withLock(join(LABS, `.${name}.down`), async () => {
    const hostsDirectory = join(labDirectory(name), 'hosts');
    const hosts = existsSync(hostsDirectory) ? await readdir(hostsDirectory) : [];
    const limit = pLimit(8);
    const removeHost = async (host: string): Promise<void> => {
      for (const driver of [containers, virtualMachines]) await driver.stop(name, host);
      await removeNamespace(qualifiedName(name, host));
      await removeDisk(name, host);
    };
    await settleAll(hosts.map((host) => limit(removeHost, host)));
    await removeNetwork(name);
    await removeCgroups(name);
    await removeTree(labDirectory(name));
  });
  return true;
}
