import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse, stringify } from 'yaml';
import { type Lab, labDown, type LabOptions, labUp } from '../../lab/index.js';
import { merge } from '../../render/documents.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { engineProcesses, stopEngine } from '../../workers/engine.js';
import { built } from '../../workers/paths.js';

/** For a test or hook that builds a cluster. It only ends a hang, and measures nothing. */
export const LONG = 900_000;

/** Adds cases to a file's cluster for `npm run test:long`, which has time for what `npm test` has not. */
export function inLongRuns(define: () => void): void {
  if (process.env.SLIPWAY_LONG) define();
}

const DAEMONS = 'containerd|etcd|kube-apiserver|kube-controller|kube-scheduler|kubelet|kube-proxy|haproxy';

/** Polls until `find` gives something. An error counts as not yet. */
export async function eventually<T>(what: string, find: () => T | Promise<T>, seconds = 180): Promise<NonNullable<T>> {
  let last: unknown;
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(200)) {
    try {
      const found = await find();
      if (found) return found;
    } catch (error) {
      last = error;
    }
  }
  throw new Error(`Gave up waiting for ${what}. ${last ?? ''}`);
}

/** The real `slipway` command, under way. */
export class Command {
  readonly child;
  readonly ended: Promise<{ code: number | null; stdout: string; output: string }>;
  /** Both streams, as they came. */
  output = '';

  constructor(args: string[], env: NodeJS.ProcessEnv, program = built('cli/main.js')) {
    let stdout = '';
    this.child = spawn(process.execPath, [program, ...args], { env, stdio: ['ignore', 'pipe', 'pipe'] });
    this.child.stdout.on('data', (data) => (stdout += data));
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream.on('data', (data) => {
        this.output += data;
        if (process.env.SLIPWAY_TEST_VERBOSE && (stream === this.child.stderr || !args.includes('--json')))
          process.stderr.write(data);
      });
    }
    this.ended = once(this.child, 'close').then(([code]) => ({ code, stdout, output: this.output }));
  }

  get running(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Waits for it to print something, and fails if it ends first. */
  async says(pattern: RegExp): Promise<RegExpExecArray> {
    let over = false;
    void this.ended.then(() => (over = true));
    while (!pattern.test(this.output)) {
      if (over) throw new Error(`It ended without saying ${pattern}:\n${this.output}`);
      await sleep(25);
    }
    return pattern.exec(this.output)!;
  }
}

/** A lab, a cluster file for it, and an embedded engine of its own, used as an operator would. */
export class TestCluster {
  readonly directory = mkdtempSync(join(tmpdir(), 'slipway-test-'));
  readonly file = join(this.directory, 'cluster.yaml');
  readonly stateDir = join(this.directory, 'state');
  readonly env: NodeJS.ProcessEnv = { ...process.env, SLIPWAY_STATE_DIR: this.stateDir, TEMPORAL_ADDRESS: undefined };
  /** The cluster file's contents. */
  spec: Record<string, unknown>;
  /** Another build's `slipway` command, in place of today's. */
  program: string | undefined;

  constructor(readonly lab: Lab) {
    this.spec = parse(readFileSync(lab.clusterFile, 'utf8'));
    this.edit({});
  }

  /** The proof takes seconds at each run. Files that make many small runs leave it to `npm run test:long`. */
  static async up({
    provesLater,
    ...options
  }: LabOptions & { name: string; provesLater?: true }): Promise<TestCluster> {
    await labDown(options.name);
    const cluster = new TestCluster(await labUp(options));
    if (provesLater && !process.env.SLIPWAY_LONG) cluster.edit({ run: { waive: ['proof'] } });
    return cluster;
  }

  /** Merges into the cluster file: a list is replaced, and null removes a key. Gives a function that goes back. */
  edit(changes: Record<string, unknown>): () => void {
    const before = this.spec;
    const write = (spec: Record<string, unknown>) => writeFileSync(this.file, stringify((this.spec = spec)));
    write(merge(before, changes));
    return () => write(before);
  }

  /** The `hosts` of a cluster file with these lab hosts, each with more fields if they are given. */
  hosts(fields: Record<string, object>): object[] {
    return Object.entries(fields).map(([name, more]) => {
      const { address, role } = this.lab.host(name);
      return { name, address, role, ...more };
    });
  }

  /** Writes a file beside the cluster file, and gives a reference to it. */
  write(name: string, text: string): { file: string } {
    writeFileSync(join(this.directory, name), text, { mode: 0o600 });
    return { file: join(this.directory, name) };
  }

  /** Starts `slipway COMMAND FILE ARGS`. */
  start(command: string, ...args: string[]): Command {
    return new Command([command, this.file, ...args], this.env, this.program);
  }

  run(command: string, ...args: string[]): Command['ended'] {
    return this.start(command, ...args).ended;
  }

  /** The JSON result of a command that must succeed. */
  async json<T = RunSummary>(command: string, ...args: string[]): Promise<T> {
    const { code, stdout, output } = await this.run(command, '--json', ...args, ...(await this.binding(command, args)));
    if (code !== 0) throw new Error(`slipway ${command} exited ${code}:\n${output}`);
    return JSON.parse(stdout);
  }

  /** In long runs, each run that must succeed is bound to its plan, and so shows that it does nothing else. */
  private async binding(command: string, args: string[]): Promise<string[]> {
    if (!process.env.SLIPWAY_LONG || this.program || !args.includes('--yes')) return [];
    if (args.includes('--expect') || args.includes('--plan')) return [];
    const { digest } = JSON.parse((await this.run(command, '--plan', '--json', ...args)).stdout);
    return digest ? ['--expect', digest] : [];
  }

  apply(...args: string[]): Promise<RunSummary> {
    return this.json('apply', '--yes', ...args);
  }

  /** What `plan` would change, a line for each: `HOST: ACTION SUBJECT`. */
  async planned(command = 'plan', ...args: string[]): Promise<string[]> {
    const { changes } = await this.json<{ changes: Record<string, string>[] }>(command, ...args);
    return changes.map(({ host = 'cluster', action, subject }) => `${host}: ${action} ${subject}`);
  }

  /** Runs a bash script that must succeed as root on a host, not through SSH. */
  sh(host: string, script: string, stdin?: string): Promise<string> {
    return this.lab.sh(host, `export HOME=/root; ${script}`, stdin);
  }

  /** The host that `kubectl` runs on. */
  controlPlane = 'cp1';

  kubectl(args: string, stdin?: string): Promise<string> {
    return this.sh(this.controlPlane, `kubectl ${args}`, stdin);
  }

  etcdctl(args: string): Promise<string> {
    const tls = '--cacert ca-etcd.crt --cert apiserver-etcd-client.crt --key apiserver-etcd-client.key';
    return this.sh(this.controlPlane, `cd /etc/kubernetes/ssl && etcdctl --endpoints 127.0.0.1:2379 ${tls} ${args}`);
  }

  /** The process ID of each daemon on each host, by `HOST NAME`. */
  async pids(hosts = this.lab.hosts.map(({ name }) => name)): Promise<Record<string, string>> {
    const lists = await Promise.all(hosts.map((host) => this.sh(host, `pgrep -lx '${DAEMONS}' || true`)));
    const rows = lists.flatMap((list, index) => list.split('\n').map((row) => [hosts[index], ...row.split(' ')]));
    return Object.fromEntries(rows.map(([host, pid, name]) => [`${host} ${name}`, pid!]));
  }

  async engine() {
    return (await engineProcesses(this.stateDir))!;
  }

  async down(): Promise<void> {
    await Promise.all([stopEngine(this.stateDir), this.lab.down()]);
    rmSync(this.directory, { recursive: true, force: true });
  }
}
