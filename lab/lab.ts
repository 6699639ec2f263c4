import { join } from 'node:path';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { hostAt } from './addresses.js';
import { createDisk, removeDisk } from './disk.js';
import { labDown } from './down.js';
import { attach, driverOf, type ExecOptions, execute, powerOn } from './host.js';
import { withLock } from './lock.js';
import { requireLinuxRoot } from './machine.js';
import { unplug } from './network.js';
import { type Credentials, type Registry, startRegistry } from './registry.js';
import type { ExecResult } from './run.js';
import {
  checkName,
  labDirectory,
  type LabHost,
  type LabState,
  privateKeyFile,
  readState,
  writeState,
} from './state.js';

/** A handle on a running lab. The lab outlives the process; only `down` ends it. */
export class Lab {
  readonly name: string;
  readonly directory: string;
  readonly clusterFile: string;
  readonly privateKey: string;
  readonly artifacts: string;

  constructor(private state: LabState) {
    this.name = state.name;
    this.directory = labDirectory(state.name);
    this.clusterFile = join(this.directory, 'cluster.yaml');
    this.privateKey = privateKeyFile(state.name);
    this.artifacts = state.artifacts;
  }

  get hosts(): LabHost[] {
    return this.state.hosts;
  }

  host(name: string): LabHost {
    const found = this.hosts.find((host) => host.name === name);
    if (found) return found;
    const names = this.hosts.map((host) => host.name).join(', ');
    throw new InputError(`Lab "${this.name}" has no host "${name}". Its hosts are ${names}.`);
  }

  /** Runs a bash script as root. A container is entered directly, so that works whatever sshd or login scripts do. */
  async exec(host: string, script: string, options: ExecOptions = {}): Promise<ExecResult> {
    return execute(this.state, this.host(host), script, options);
  }

  /** As `exec`, for a script that must succeed. Gives what it printed. */
  async sh(host: string, script: string, stdin?: string): Promise<string> {
    const { code, stdout, stderr } = await this.exec(host, script, { stdin });
    if (code !== 0) throw new SlipwayError(`${host}: ${script} exited ${code}:\n${stdout}${stderr}`);
    return stdout.trim();
  }

  /** As `exec`, but on this process's standard streams; with no script, a login shell. Returns the exit status. */
  async attach(host: string, script?: string): Promise<number> {
    return attach(this.state, this.host(host), script);
  }

  /** Cuts the power: nothing shuts down, and only the disk remains. */
  async stop(host: string): Promise<void> {
    await driverOf(this.state).stop(this.name, this.host(host).name);
    await unplug(this.name, this.host(host));
  }

  /** Boots a host unless it is running. */
  async start(host: string): Promise<void> {
    if (!(await driverOf(this.state).isRunning(this.name, this.host(host).name))) await this.reboot(host);
  }

  /** A hard reboot: the disk remains; processes, mounts, routes and firewall rules do not. */
  async reboot(host: string): Promise<void> {
    await this.stop(host);
    await powerOn(this.state, this.host(host));
  }

  /** Boots a host from a fresh disk, with the same addresses and SSH host keys. */
  async wipe(host: string): Promise<void> {
    await this.stop(host);
    await removeDisk(this.name, host);
    await createDisk(this.state, this.host(host));
    await powerOn(this.state, this.host(host));
  }

  /** Boots one more bare host. The cluster file is left as it is. */
  async addHost(name: string): Promise<LabHost> {
    checkName('host', name);
    const added = await withLock(join(this.directory, 'lab.json'), async () => {
      const state = await readState(this.name);
      if (state.hosts.some((host) => host.name === name)) {
        throw new InputError(`Lab "${this.name}" already has a host "${name}".`);
      }
      const host = hostAt(state, state.hosts.length, name);
      this.state = { ...state, hosts: [...state.hosts, host] };
      await writeState(this.state);
      return host;
    });
    await createDisk(this.state, added);
    await powerOn(this.state, added);
    return added;
  }

  /** Starts a registry that wants these credentials and holds the probe image. */
  startRegistry(credentials: Credentials): Promise<Registry> {
    return startRegistry(this.state, credentials);
  }

  async down(): Promise<void> {
    await labDown(this.name);
  }
}

export async function openLab(name = 'lab'): Promise<Lab> {
  requireLinuxRoot();
  return new Lab(await readState(name));
}
