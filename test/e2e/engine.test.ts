import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { type Connection, WorkflowFailedError } from '@temporalio/client';
import {
  embeddedDatabaseExists,
  type Engine,
  type EngineProcesses,
  engineProcesses,
  openEngine,
  stopEngine,
  type WorkerMode,
} from '../../workers/engine.js';
import { built, enginePaths } from '../../workers/paths.js';
import { temporalBinary } from '../../workers/temporal-cli.js';

const root = mkdtempSync(join(tmpdir(), 'slipway-engine-'));
// Longer than a socket's path may be.
const stateDir = join(root, 'state with a long name '.repeat(4).trim());
const secret = randomUUID();
const engines: Engine[] = [];
const services: ChildProcess[] = [];

beforeAll(async () => {
  await temporalBinary();
  Object.assign(process.env, { SLIPWAY_STATE_DIR: stateDir, SLIPWAY_IDLE_SECONDS: '60', TOKEN: secret });
}, 600_000);
afterEach(async () => {
  await closeAll();
  delete process.env.TEMPORAL_ADDRESS;
});
afterAll(async () => {
  for (const child of services) child.kill('SIGKILL');
  await stopEngine(stateDir);
  rmSync(root, { recursive: true });
});

async function open(worker: WorkerMode, cluster = 'demo'): Promise<Engine> {
  const engine = await openEngine({ cluster, worker });
  engines.push(engine);
  return engine;
}

const closeAll = (): Promise<unknown> => Promise.all(engines.splice(0).map((engine) => engine.close()));
const processes = async (): Promise<EngineProcesses> => (await engineProcesses(stateDir))!;

async function until(holds: (now: EngineProcesses | undefined) => unknown): Promise<void> {
  while (!holds(await engineProcesses(stateDir))) await sleep(50);
}

/** What the operating system says is running for this state directory, whatever the supervisor believes. */
function census(): string[] {
  const commands = execFileSync('ps', ['-Aww', '-o', 'args='], { encoding: 'utf8' }).split('\n');
  return commands
    .filter((command) => command.includes(stateDir))
    .map((command) => /tether|private-network|bridge-main|start-dev|supervisor-main|worker-main/.exec(command)![0])
    .sort();
}
const WHOLE_ENGINE = ['bridge-main', 'private-network', 'start-dev', 'supervisor-main', 'tether', 'worker-main'];

/** Only a worker can refuse bad input, so the failure shows that one serves the queue. */
async function expectServed({ client, taskQueue }: Engine): Promise<void> {
  const run = client.workflow.execute('bootstrap', { taskQueue, workflowId: randomUUID(), args: [{}] });
  await expect(run).rejects.toBeInstanceOf(WorkflowFailedError);
}

/** A run that stays open, since nothing serves its queue. */
function startEndlessRun({ client }: Engine): Promise<unknown> {
  return client.workflow.start('bootstrap', { taskQueue: 'unserved', workflowId: 'demo' });
}

async function service(...args: string[]): Promise<{ child: ChildProcess; ready: Record<string, string> }> {
  const child = spawn(process.execPath, [built('cli/main.js'), ...args, '--json'], {
    env: process.env,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  services.push(child);
  for await (const line of createInterface({ input: child.stdout })) return { child, ready: JSON.parse(line) };
  throw new Error(`slipway ${args.join(' ')} ended before it was ready`);
}

async function terminate(child: ChildProcess): Promise<number> {
  child.kill('SIGTERM');
  return (await once(child, 'exit'))[0];
}

// Each test leaves the engine as the next one needs it, to save a cold start apiece.
describe('the embedded engine', () => {
  test('quotes a server that cannot start, and leaves nothing behind', async () => {
    process.env.SLIPWAY_TEMPORAL = join(root, 'broken');
    writeFileSync(process.env.SLIPWAY_TEMPORAL, '#!/bin/sh\necho "Error: disk is full" >&2\nexit 3\n', { mode: 0o755 });
    await expect(open('keep')).rejects.toThrow(/disk is full[^]*status 3/);
    delete process.env.SLIPWAY_TEMPORAL;
    await until(() => census().length === 0);
    expect(embeddedDatabaseExists()).toBe(false);
  });

  test('commands that start at once share one server and one worker', async () => {
    const opened = await Promise.all([open('fresh'), open('fresh'), open('keep'), open('none')]);
    expect(new Set(opened.map(({ client }) => (client.connection as Connection).options.address)).size).toBe(1);
    expect(opened[0]).toMatchObject({ embedded: true, taskQueue: 'slipway-demo' });
    await expectServed(opened[3]);
    expect(census()).toEqual(WHOLE_ENGINE);
    expect(embeddedDatabaseExists()).toBe(true);
    const { config } = await opened[0].client.workflowService.describeNamespace({ namespace: 'default' });
    expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBe(90 * 86_400);
  });

  test('keeps its files private, and the environment out of them', () => {
    const { directory } = enginePaths(stateDir);
    expect([stateDir, directory].map((path) => statSync(path).mode & 0o777)).toEqual([0o700, 0o700]);
    const files = readdirSync(directory, { withFileTypes: true }).filter((entry) => entry.isFile());
    expect(files.filter(({ name }) => readFileSync(join(directory, name)).includes(secret))).toEqual([]);
  });

  test('a worker of another environment is replaced only when asked, and never under a run', async () => {
    const { workers } = await processes();
    const engine = await open('fresh');
    process.env.TOKEN = 'changed';
    await open('keep');
    await startEndlessRun(engine);
    await open('fresh');
    expect((await processes()).workers).toEqual(workers);
    await engine.client.workflow.getHandle('demo').terminate();
    await open('fresh');
    expect((await processes()).workers.demo).not.toBe(workers.demo);
    await expectServed(engine);
    expect(census()).toEqual(WHOLE_ENGINE);
    await startEndlessRun(engine);
  });

  test.each<[string, (now: EngineProcesses) => number | undefined]>([
    ['server', (now) => now.serverPid],
    ['worker', (now) => now.workers.demo],
    ['supervisor', (now) => now.supervisorPid],
  ])('heals kill -9 of the %s with no command attached', async (_name, pidOf) => {
    const before = await processes();
    process.kill(pidOf(before)!, 'SIGKILL');
    await until((now) => now?.serverPid && now.workers.demo && pidOf(now) !== pidOf(before));
    const engine = await open('none');
    await expectServed(engine);
    expect((await engine.client.workflow.getHandle('demo').describe()).status.name).toBe('RUNNING');
    expect((await processes()).tlsAddress).toBe(before.tlsAddress);
    expect(census()).toEqual(WHOLE_ENGINE);
  });

  test('heals kill -9 of the bridge to the server', async () => {
    const before = await processes();
    const bridge = execFileSync('pgrep', ['-g', `${before.serverPid}`, '-f', '^[^ ]*node .*bridge-main']);
    process.kill(Number(bridge), 'SIGKILL');
    await until((now) => now?.serverPid && now.serverPid !== before.serverPid);
    await expectServed(await open('none'));
    expect(census()).toEqual(WHOLE_ENGINE);
  });

  test('an idle worker goes, a busy one stays, and all goes after the last run and command', async () => {
    process.env.SLIPWAY_IDLE_SECONDS = '0.3';
    await open('keep', 'other');
    expect(Object.keys((await processes()).workers)).toEqual(['demo', 'other']);
    await closeAll();
    await until((now) => !now?.workers.other);
    expect(Object.keys((await processes()).workers)).toEqual(['demo']);
    await (await open('none')).client.workflow.getHandle('demo').terminate();
    await until((now) => !now?.workers.demo);
    expect((await processes()).serverPid).toBeDefined();
    await closeAll();
    await until((now) => !now && census().length === 0);
  });

  test('moves when another program has taken its port, and keeps its runs', async () => {
    const { tls } = JSON.parse(readFileSync(enginePaths(stateDir).ports, 'utf8')) as { tls: number };
    const squatter = createServer().listen(tls, '127.0.0.1');
    const { client } = await open('none').finally(() => squatter.close());
    expect((await processes()).tlsAddress).not.toBe(`127.0.0.1:${tls}`);
    expect((await client.workflow.getHandle('demo').describe()).status.name).toBe('TERMINATED');
    await stopEngine(stateDir);
    await until(() => census().length === 0);
  });
});

test('`server` and `worker` serve a command that has TEMPORAL_ADDRESS, and end cleanly on SIGTERM', async () => {
  const server = await service('server');
  expect(await processes()).toMatchObject({ ...server.ready, supervisorPid: server.child.pid });
  const worker = await service('worker', '--allow-env', 'TOKEN');
  expect(worker.ready).toEqual({ address: server.ready.address, namespace: 'default', taskQueue: 'slipway' });

  process.env.TEMPORAL_ADDRESS = server.ready.address;
  const engine = await open('fresh');
  expect(engine).toMatchObject({ embedded: false, taskQueue: 'slipway' });
  await expectServed(engine);
  expect(await terminate(worker.child)).toBe(0);
  expect(await terminate(server.child)).toBe(0);
  await until(() => census().length === 0);
});
