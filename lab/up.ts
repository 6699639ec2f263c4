import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { SlipwayError } from '../schemas/failure.js';
import { freeSubnet, hostAt, hostNames } from './addresses.js';
import { checkVersion, DEFAULT_KUBERNETES, ensureArtifacts, newerVersions } from './artifacts.js';
import { renderClusterFile } from './cluster-file.js';
import { ensureHostImage, type ImageOptions } from './debian.js';
import { createDisk } from './disk.js';
import { labDown } from './down.js';
import { powerOn } from './host.js';
import { Lab } from './lab.js';
import { withLock } from './lock.js';
import { LABS, prepareMachine } from './machine.js';
import { createNetwork, machineRoutes } from './network.js';
import { type Log, run, settleAll } from './run.js';
import { checkName, labDirectory, type LabHost, type LabState, subnetsOfLabs, writeState } from './state.js';
import { needsOfVms } from './vm.js';

/** More at once would only make each host slower to answer. */
const PARALLEL_BOOTS = 8;

export interface LabOptions extends ImageOptions {
  name?: string;
  /** How many hosts in all, control planes included. */
  hosts: number;
  controlPlanes?: number;
  kubernetes?: string;
  network?: LabState['network'] | undefined;
  /** Also prepare the artifacts of every tested newer version. */
  upgrades?: boolean;
  /** A directory of files that every host has over the base image's. */
  layer?: string;
  log?: Log;
}

function refuseExisting(name: string): void {
  if (existsSync(labDirectory(name))) {
    throw new SlipwayError(`A lab named "${name}" already exists. Remove it with: slipway lab down --name ${name}`);
  }
}

/** Takes the name and a subnet, which no other process can then take. */
function claim(lab: Omit<LabState, 'subnet' | 'hosts'>, names: string[]): Promise<LabState> {
  return withLock(join(LABS, '.subnets'), async () => {
    refuseExisting(lab.name);
    const subnet = freeSubnet(await subnetsOfLabs(), await machineRoutes());
    const state = { ...lab, subnet, hosts: names.map((name, index) => hostAt({ ...lab, subnet }, index, name)) };
    await mkdir(labDirectory(lab.name), { mode: 0o700 });
    await writeState(state);
    return state;
  });
}

/** Starts a lab and returns once every host answers on SSH. A failure leaves nothing behind. */
export async function labUp(options: LabOptions): Promise<Lab> {
  const { name = 'lab', controlPlanes = 1, kubernetes = DEFAULT_KUBERNETES, log = () => undefined } = options;
  const names = hostNames(options.hosts, controlPlanes);
  checkName('lab', name);
  checkVersion(kubernetes);
  const { network = 'flat', vm = false } = options;
  await prepareMachine(log, { ...(vm && needsOfVms()), ...(network === 'filtered' && { nft: 'nftables' }) });
  refuseExisting(name);

  const versions = [kubernetes, ...(options.upgrades ? newerVersions(kubernetes) : [])];
  const [image, artifacts] = await settleAll([ensureHostImage(log, options), ensureArtifacts(versions, log)]);
  const rootfs = options.layer ? `${options.layer}:${image.rootfs}` : image.rootfs;
  const state = await claim({ name, network, vm, artifacts, image: { ...image, rootfs } }, names);
  const lab = new Lab(state);
  const limit = pLimit(PARALLEL_BOOTS);
  const boot = async (host: LabHost): Promise<void> => {
    await createDisk(state, host);
    await powerOn(state, host);
    log(`${host.name} is up at ${host.address}`);
  };
  try {
    await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-C', name, '-f', lab.privateKey]);
    await writeFile(join(lab.directory, 'known_hosts'), '');
    await writeFile(lab.clusterFile, renderClusterFile(state, kubernetes));
    await createNetwork(state);
    await settleAll(state.hosts.map((host) => limit(boot, host)));
    return lab;
  } catch (error) {
    await labDown(name).catch((failure: unknown) => log(`Cleaning up failed too: ${String(failure)}`));
    throw error;
  }
}
