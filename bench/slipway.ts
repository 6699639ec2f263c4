// The real command, against a standing server and workers or against an embedded engine that it must start.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { parse, stringify } from 'yaml';
import { LABS } from '../lab/machine.js';
import { run } from '../lab/run.js';
import { merge } from '../render/documents.js';
import { SlipwayError } from '../schemas/failure.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { stopEngine } from '../workers/engine.js';
import { built } from '../workers/paths.js';
import type { Hosts } from './hosts.js';
import type { Samples } from './measure.js';
import { profileOf } from './profile.js';

type Ended = RunSummary & { runId: string };

type Ready = Record<'address' | 'url', string>;

export const MAIN = built('cli/main.js');
const CONSOLE_PORT = 18_734;

/** Writes the lab's cluster file with these changes, and gives its path. No peer is made to run cluster DNS either. */
export async function clusterFile({ lab, artifacts }: Hosts, ...changes: Record<string, unknown>[]): Promise<string> {
  const usual = { kubernetes: { artifacts: { directory: artifacts } }, addons: { coredns: { enabled: false } } };
  const path = join(lab.directory, 'bench.yaml');
  const given = parse(await readFile(lab.clusterFile, 'utf8')) as Record<string, unknown>;
  await writeFile(path, stringify(merge(given, usual, ...changes)));
  return path;
}

export class Slipway {
  /** Unset while the embedded engine is in use. */
  address: string | undefined;
  private readonly services: ChildProcess[] = [];

  private constructor(private readonly stateDir: string) {}

  /** With a state directory of its own, in which the first command starts the embedded engine. */
  static async embedded<T>(work: (slipway: Slipway) => Promise<T>): Promise<T> {
    const slipway = new Slipway(await mkdtemp(join(tmpdir(), 'slipway-bench-')));
    return work(slipway).finally(() => slipway.stop());
  }

  static standing<T>(workers: number, work: (slipway: Slipway) => Promise<T>): Promise<T> {
    return Slipway.embedded(async (slipway) => {
      slipway.address = (await slipway.serve('server')).address;
      for (let count = 0; count < workers; count++) await slipway.serve('worker', '--allow-file', LABS);
      return work(slipway);
    });
  }

  /** Starts a run and follows it. It must succeed. */
  async run(command: string, file: string, ...flags: string[]): Promise<Ended> {
    const args = [...this.environment, process.execPath, MAIN, command, file, '--yes', '--json', ...flags];
    return JSON.parse(await run('env', args)) as Ended;
  }

  /** Takes one sample of a run and of whatever must follow it, and keeps the run's profile. */
  async time(
    samples: Samples,
    name: string,
    args: Parameters<Slipway['run']>,
    then?: () => Promise<void>,
  ): Promise<Ended> {
    const ended = await samples.time(name, async () => {
      const summary = await this.run(...args);
      await then?.();
      return summary;
    });
    if (this.address) samples.profiles[name] = await profileOf(this.address, ended.cluster, ended.runId);
    return ended;
  }

  /** The most memory that the latest worker has had resident. */
  async workerPeakMiB(): Promise<number> {
    const status = await readFile(`/proc/${this.services.at(-1)?.pid}/status`, 'utf8');
    return Math.round(Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1]) / 1024);
  }

  private get environment(): string[] {
    const address = this.address ? [`TEMPORAL_ADDRESS=${this.address}`] : [];
    return ['-u', 'TEMPORAL_ADDRESS', ...address, `SLIPWAY_STATE_DIR=${this.stateDir}`];
  }

  /** Serves the console of a cluster file with this content, and gives its address. */
  async console(content: Record<string, unknown>): Promise<string> {
    const [file, key] = [join(this.stateDir, 'console.yaml'), join(this.stateDir, 'key')];
    await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', key]);
    await writeFile(file, stringify(merge(content, { ssh: { privateKey: { file: key } } })));
    return (await this.serve('console', file, '--port', String(CONSOLE_PORT))).url;
  }

  /** Gives what the service says once it is ready. */
  private async serve(...args: string[]): Promise<Ready> {
    const command = [...this.environment, process.execPath, MAIN, ...args, '--json'];
    const child = spawn('env', command, { stdio: ['ignore', 'pipe', 'ignore'] });
    this.services.push(child);
    for await (const line of createInterface(child.stdout)) return JSON.parse(line) as Ready;
    throw new SlipwayError(`slipway ${args[0]} did not start.`);
  }

  private async stop(): Promise<void> {
    for (const child of this.services.toReversed()) if (child.kill()) await once(child, 'exit');
    await stopEngine(this.stateDir);
    await rm(this.stateDir, { recursive: true, force: true });
  }
}
