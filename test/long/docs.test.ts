// Runs the sh blocks of the README and the manual, a page at a time and in order, on a cluster of one lab host.
// A gate is approved when it opens, and a server or a worker runs until its page ends.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, expect, jest, test } from '@jest/globals';
import { layout, type BinaryRef } from '../../activities/artifacts/layout.js';
import { connect } from '../../api/index.js';
import { loadClusterFile } from '../../config/index.js';
import { labDown } from '../../lab/index.js';
import { architecture } from '../../lab/machine.js';
import { choosePorts } from '../../workers/embedded/ports.js';
import { stopEngine } from '../../workers/engine.js';
import { temporalBinary } from '../../workers/temporal-cli.js';
import { Command, eventually, LONG, TestCluster } from '../support/cluster.js';
import { invocationsIn, linesOf, PAGES, stage, staged, writesClusterFile } from '../support/docs.js';

jest.setTimeout(LONG);

const NAME = 'test-docs';
/** The lab that docs/lab.md makes. */
const OWN_LAB = 'test-docs-own';
const KUBECTL: BinaryRef = { project: 'kubernetes', version: '1.33.4', arch: architecture(), name: 'kubectl' };

const NOT_RUN: [line: RegExp, why: string][] = [
  [/^npm (start|test|ci|run)\b/, 'It would rebuild the checkout under test, or run this test again.'],
  [/^npm (pack|install)\b/, 'test/long/install.test.ts does it, in a clone.'],
  [/^docker /, 'There is no container engine.'],
  [/slipway bundle /, 'It downloads from the internet. test/long/offline.test.ts runs it against stand-ins.'],
  [/slipway adopt /, "It needs a cluster of kubeadm's. test/long/adoption.test.ts has one."],
  [/--oidc-issuer/, 'It needs an OpenID Connect provider, which the tests of the console have.'],
  [/^salt /, 'There is no Salt master. Its output is staged.'],
];

const DIGEST = `node -p 'JSON.parse(fs.readFileSync(0)).digest'`;

/** What a reader would change before typing a line. */
const standIns = (): [RegExp, string][] => [
  [/temporal\.internal:7233/, `127.0.0.1:${ports.grpc}`],
  [/\b7233\b/, `${ports.grpc}`],
  [/\b8233\b/, `${ports.ui}`],
  [/\b9464\b/, `${ports.http}`],
  [/\S+\/id_ed25519/, cluster.lab.privateKey],
  [/\/srv\/slipway\//, ''],
  [/--workflow-id prod/, `--workflow-id ${NAME} --address 127.0.0.1:${ports.grpc}`],
  [/slipway lab (\w+)/, `slipway lab $1 --name ${OWN_LAB}`],
  [/--expect \w+/, `--expect "$(slipway plan cluster.yaml --json | ${DIGEST})"`],
  [/console prod\.yaml staging\.yaml/, 'console cluster.yaml'],
  [/--hosts \d+/, '--hosts 1'],
  [/slipway-lab\/lab\//, `slipway-lab/${OWN_LAB}/`],
];

/** What a page's prose has the reader do first. */
const BEFORE: Record<string, () => unknown> = {
  'docs/access.md': () => cluster.kubectl('create namespace shop'),
  'docs/upgrade.md': () => cluster.edit({ kubernetes: { version: '1.34.3' } }),
};

let cluster: TestCluster;
let ports: Awaited<ReturnType<typeof choosePorts>>;
let isBuilt = false;
const started: ChildProcess[] = [];

const runnable = (page: string) => linesOf(page).filter((line) => !NOT_RUN.some(([pattern]) => pattern.test(line)));
const commandsOf = (lines: string[]) => lines.flatMap(invocationsIn).map(([command]) => command!);
const destroys = (page: string) => commandsOf(runnable(page)).some((name) => ['reset', 'rollback'].includes(name));
/** It stays in the foreground until it is stopped. */
const stays = (line: string) => /slipway (server|worker|console)\b|--tunnel|&$/.test(line);

beforeAll(async () => {
  cluster = await TestCluster.up({ name: NAME, hosts: 1, kubernetes: '1.33.4', upgrades: true });
  cluster.edit({ groups: { db: {} }, hosts: cluster.hosts({ cp1: { group: 'db' } }) });
  ports = await choosePorts(join(cluster.directory, 'ports.json'), {});
  Object.assign(process.env, { SLIPWAY_STATE_DIR: cluster.stateDir });
});

afterEach(async () => {
  for (const child of started.splice(0).reverse()) {
    if (child.exitCode !== null || child.signalCode !== null) continue;
    process.kill(-child.pid!, 'SIGTERM');
    await once(child, 'close');
  }
});

afterAll(() => Promise.all([cluster.down(), labDown(OWN_LAB)]));

/** Does what the reader would at a gate. */
async function approveUntil(ended: Promise<unknown>, output: () => string): Promise<void> {
  let over = false;
  void ended.then(() => (over = true));
  for (let seen = 0; !over; await sleep(200)) {
    if (!output().slice(seen).includes('slipway approve')) continue;
    seen = output().length;
    const { runs, close } = await connect((await loadClusterFile(cluster.file)).spec);
    const gate = (await runs.status())?.summary?.gate;
    if (gate) await runs.signal('approve', { gate: gate.id });
    await close();
  }
}

async function type(script: string, cwd: string, PATH: string): Promise<void> {
  let output = '';
  const child = spawn('bash', ['-ec', script.replace(/&$/, '')], {
    cwd,
    env: { ...cluster.env, PATH },
    detached: true,
    stdio: ['ignore', 'pipe', 'pipe'],
  });
  started.push(child);
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (data) => (output += data));
  const ended = once(child, 'close');
  if (stays(script)) await eventually(script, () => child.exitCode !== null || /127\.0\.0\.1:\d+/.test(output));
  else await approveUntil(ended, () => output);
  if (process.env.SLIPWAY_TEST_VERBOSE) process.stderr.write(`$ ${script}\n${output}`);
  expect(child.exitCode === (stays(script) ? null : 0) ? '' : `${script}: ${child.exitCode}\n${output}`).toBe('');
}

// Those that take the cluster down come last, to save building it again.
const pages = PAGES.filter((page) => runnable(page).length > 0).toSorted((a, b) => +destroys(a) - +destroys(b));

test.each(pages)('%s', async (page) => {
  const lines = runnable(page);
  const cwd = mkdtempSync(join(cluster.directory, 'page-'));
  const PATH = stage(cwd);
  symlinkSync(await temporalBinary(), join(cwd, 'bin/temporal'));
  symlinkSync(layout(cluster.lab.artifacts, KUBECTL), join(cwd, 'bin/kubectl'));
  const file = join(cwd, 'cluster.yaml');
  const commands = commandsOf(lines);
  if (!isBuilt && !commands.includes('apply') && lines.some((line) => line.includes('cluster.yaml')))
    await cluster.apply();
  await BEFORE[page]?.();

  const exports: string[] = [];
  for (const written of lines) {
    const line = standIns().reduce((text, [pattern, value]) => text.replace(pattern, value), staged(written));
    // What init and import write names hosts that do not exist, so the next line gets the lab's file again.
    if (writesClusterFile(line)) rmSync(file, { force: true });
    else writeFileSync(file, readFileSync(cluster.file));
    // The reader's own Temporal.
    if (line.includes('TEMPORAL_ADDRESS') && !commands.includes('server') && exports.length === 0) await serve();
    if (/slipway server/.test(line)) await stopEngine(cluster.stateDir);
    if (line.startsWith('export ')) exports.push(line);
    else await type([...exports, stays(line) ? `exec env ${line}` : line].join('\n'), cwd, PATH);
  }
  isBuilt = !destroys(page) && (await cluster.lab.exec('cp1', 'systemctl is-active kubelet')).code === 0;
});

async function serve(): Promise<void> {
  await stopEngine(cluster.stateDir);
  await new Command(['server', '--port', `${ports.grpc}`], cluster.env).says(/Web UI/);
}
