import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { loadIdentity } from '../../workers/embedded/tls.js';
import { type Engine, type EngineProcesses, engineProcesses, openEngine, stopEngine } from '../../workers/engine.js';
import { built, enginePaths } from '../../workers/paths.js';
import { temporalBinary } from '../../workers/temporal-cli.js';
import { Command, eventually } from '../support/cluster.js';
import { ownersConnection } from '../support/engine.js';
import { asNobody, byCli, byRequests, NOBODY } from '../support/stranger.js';

const root = fs.mkdtempSync(join(tmpdir(), 'slipway-privacy-'));
const stateDir = join(root, 'state');
const { directory } = enginePaths(stateDir);
/** A key and certificate like the engine's in all but the key. */
const forged = join(root, 'forged.pem');
const servers: Command[] = [];
let temporal: string;

beforeAll(async () => {
  temporal = await temporalBinary();
  // Only what the engine closes itself may keep the stranger out.
  fs.mkdirSync(directory, { recursive: true });
  await loadIdentity(forged);
  for (const path of [root, stateDir, directory, forged]) fs.chmodSync(path, 0o755);
  Object.assign(process.env, { SLIPWAY_STATE_DIR: stateDir, SLIPWAY_IDLE_SECONDS: '600' });
  delete process.env.TEMPORAL_ADDRESS;
}, 600_000);
afterAll(async () => {
  for (const { child } of servers) child.kill('SIGKILL');
  await stopEngine(stateDir);
  fs.rmSync(root, { recursive: true });
});

const processes = async (): Promise<EngineProcesses> => (await engineProcesses(stateDir))!;
const portOf = (address: string | undefined): number => Number(address!.split(':').at(-1));
const startTarget = ({ client }: Engine) =>
  client.workflow.start('bootstrap', { taskQueue: 'unserved', workflowId: 'target' });

/** The ports of this machine that any process of the engine listens on, by the operating system's account. */
function listening(): number[] {
  const pids = execFileSync('pgrep', ['-f', stateDir], { encoding: 'utf8' }).trim().split('\n');
  pids.push(...servers.map(({ child }) => `${child.pid}`));
  return execFileSync('ss', ['-Hlntup'], { encoding: 'utf8' })
    .split('\n')
    .filter((line) => pids.some((pid) => line.includes(`pid=${pid},`)))
    .map((line) => portOf(line.split(/\s+/)[4]));
}

async function server(...args: string[]): Promise<Command> {
  servers.push(new Command(['server', ...args], process.env));
  await servers.at(-1)!.says(/Web UI/);
  return servers.at(-1)!;
}

async function expectOpen(): Promise<void> {
  const { address, uiUrl } = await processes();
  expect(await byRequests(listening())).toEqual(['list', 'poll', 'read', 'signal', 'start']);
  expect(await byCli(temporal, address!)).toEqual(['list', 'read', 'start', 'signal', 'cancel', 'terminate']);
  expect(await (await fetch(`${uiUrl}/api/v1/namespaces/default/workflows/target`)).text()).toContain('TERMINATED');
}

describe('an engine that a command started', () => {
  let engine: Engine;
  beforeAll(async () => {
    engine = await openEngine({ cluster: 'demo', worker: 'keep' });
    await startTarget(engine);
  });
  afterAll(() => engine.close());

  test('lets another user, or a web page, do nothing at any port or socket', async () => {
    const target = engine.client.workflow.getHandle('target');
    const before = await target.fetchHistory();
    const ports = listening();
    expect(ports).toEqual([portOf((await processes()).tlsAddress)]);
    const unchecked = ['--tls', '--tls-disable-host-verification'];
    const ways = [[], unchecked, [...unchecked, '--tls-cert-path', forged, '--tls-key-path', forged]];
    const done = await Promise.all([
      byRequests(ports),
      ...ports.flatMap((port) => ways.map((flags) => byCli(temporal, `127.0.0.1:${port}`, ...flags))),
      byCli(temporal, `unix://${directory}/grpc.sock`),
    ]);
    expect(done.flat()).toEqual([]);
    expect(await target.fetchHistory()).toEqual(before);
    expect((await engine.client.workflow.count('WorkflowId != "target"')).count).toBe(0);
  });

  test("keeps another user out of its files, its server's network and its workers' environments", async () => {
    const { serverPid, workers } = await processes();
    const files = fs.readdirSync(directory).map((name) => join(directory, name));
    expect(files).toEqual(expect.arrayContaining([enginePaths(stateDir).identity, enginePaths(stateDir).socket]));
    for (const path of [...files, `/proc/${serverPid}/ns/net`, `/proc/${workers.demo}/environ`]) {
      expect((await asNobody('/bin/cat', path)).output).toContain('Permission denied');
    }
  });

  test('is opened by `server` for as long as one runs, with no restart', async () => {
    const before = await processes();
    const [first, second] = [await server(), await server()];
    const refused = await new Command(['server', '--port', '1'], process.env).ended;
    expect(refused).toMatchObject({ code: 2, output: expect.stringContaining('already up') });
    first.child.kill('SIGTERM');
    expect((await first.ended).code).toBe(0);
    await expectOpen();

    const held = await Connection.connect({ address: (await processes()).address, interceptors: [] });
    second.child.kill('SIGKILL');
    await eventually('the ports to close', async () => listening().length === 1);
    await expect(held.workflowService.getSystemInfo({})).rejects.toThrow(/UNAVAILABLE/);
    await held.close();
    expect(await processes()).toEqual(before);
  });

  test('stays private when `server` cannot have its port', async () => {
    const { tlsAddress } = await processes();
    const refused = await new Command(['server', '--ui-port', `${portOf(tlsAddress)}`], process.env).ended;
    expect(refused).toMatchObject({ code: 2, output: expect.stringContaining(`Cannot listen on ${tlsAddress}`) });
    expect(listening()).toEqual([portOf(tlsAddress)]);
  });
});

test('neither a command nor a worker talks to a stranger who has taken the port', async () => {
  const options = await ownersConnection(stateDir);
  await stopEngine(stateDir);
  const pem = fs.readFileSync(forged);
  let [callers, heard] = [0, 0];
  const impostor = createServer({ key: pem, cert: pem, ALPNProtocols: ['h2'] }, (socket) =>
    socket.on('error', () => undefined).on('data', (data: Buffer) => (heard += data.length)),
  );
  impostor.on('connection', () => callers++).listen(portOf(options.address), '127.0.0.1');
  try {
    const command = Connection.lazy({ ...options, interceptors: [] });
    await expect(command.workflowService.getSystemInfo({})).rejects.toThrow(/certificate/);
    await command.close();
    await expect(NativeConnection.connect({ address: options.address, tls: options.tls })).rejects.toThrow(
      /certificate/i,
    );
    expect([callers >= 2, heard]).toEqual([true, 0]);
  } finally {
    impostor.close();
  }
});

test('`server` with no engine up is open to the same attempts, and the next engine is private again', async () => {
  const open = await server();
  const engine = await openEngine({ cluster: 'demo', worker: 'none' });
  try {
    await engine.client.workflow.getHandle('intruder').terminate();
    await engine.client.workflow.getHandle('from-a-page').terminate();
    await startTarget(engine);
    await expectOpen();
    open.child.kill('SIGKILL');
    await open.ended;
    await engine.ensure();
    expect(listening()).toEqual([portOf((await processes()).tlsAddress)]);
    expect((await engine.client.workflow.getHandle('target').describe()).status.name).toBe('TERMINATED');
  } finally {
    await engine.close();
    await stopEngine(stateDir);
  }
});

test('a machine that refuses the namespace gets no server, unless an open one is allowed', async () => {
  const { PATH } = process.env;
  const refusal = 'unshare: unshare failed: Operation not permitted';
  fs.mkdirSync(join(root, 'bin'));
  fs.writeFileSync(join(root, 'bin/unshare'), `#!/bin/sh\necho "${refusal}" >&2\nexit 1\n`, { mode: 0o755 });
  process.env.PATH = `${join(root, 'bin')}:${PATH}`;
  try {
    const opening = openEngine({ cluster: 'demo', worker: 'none' });
    await expect(opening).rejects.toThrow(new RegExp(`other users: ${refusal}[^]*SLIPWAY_ALLOW_OPEN_ENGINE=1`));
    expect(await engineProcesses(stateDir)).toBeUndefined();
    process.env.SLIPWAY_ALLOW_OPEN_ENGINE = '1';
    await (await openEngine({ cluster: 'demo', worker: 'none' })).close();
    expect(listening()).toContain(portOf((await processes()).address));
  } finally {
    process.env.PATH = PATH;
    delete process.env.SLIPWAY_ALLOW_OPEN_ENGINE;
    await stopEngine(stateDir);
  }
});

test('an operator who is not root gets a private engine too', async () => {
  // The checkout may lie where `nobody` cannot look, so it is mounted elsewhere for these processes alone.
  const home = join(root, 'home');
  const [checkout, node, cli] = ['checkout', 'node', 'temporal'].map((name) => join(home, name)) as [
    string,
    string,
    string,
  ];
  fs.mkdirSync(checkout, { recursive: true });
  for (const file of [node, cli]) fs.writeFileSync(file, '');
  fs.chownSync(home, NOBODY.uid, NOBODY.gid);
  const program = `
    const { openEngine, engineProcesses, stopEngine } = await import('${checkout}/dist/workers/engine.js');
    const { client, taskQueue, close } = await openEngine({ cluster: 'demo', worker: 'keep' });
    const failure = await client.workflow.execute('bootstrap', { taskQueue, workflowId: 'demo', args: [{}] }).catch((error) => error);
    console.log(JSON.stringify({ ...(await engineProcesses()), failure: failure.name }));
    for await (const _ of process.stdin);
    await close();
    await stopEngine();`;
  const mounts = 'for _ in 1 2 3; do mount --bind "$1" "$2"; shift 2; done; exec "$@"';
  const user = ['setpriv', `--reuid=${NOBODY.uid}`, `--regid=${NOBODY.gid}`, '--clear-groups'];
  const bound = [built('..'), checkout, process.execPath, node, temporal, cli];
  const args = ['--mount', 'sh', '-ec', mounts, 'sh', ...bound, ...user, node, '--input-type=module', '-e', program];
  const env = { PATH: '/usr/bin:/bin', HOME: home, SLIPWAY_TEMPORAL: cli, SLIPWAY_STATE_DIR: join(home, 'state') };
  const child = spawn('unshare', args, { env, cwd: '/', stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  try {
    const [line] = await Promise.race([once(child.stdout, 'data'), exited]);
    const { serverPid, address, failure } = JSON.parse(String(line)) as EngineProcesses & { failure: string };
    expect([address, failure]).toEqual([undefined, 'WorkflowFailedError']);
    expect(fs.statSync(`/proc/${serverPid}`).uid).toBe(NOBODY.uid);
    expect(fs.readlinkSync(`/proc/${serverPid}/ns/net`)).not.toBe(fs.readlinkSync('/proc/self/ns/net'));
  } finally {
    child.stdin.end();
    await exited;
  }
});

describe('a state directory that another user could swap is refused', () => {
  const theirs = (path: string): void => fs.lchownSync(path, NOBODY.uid, NOBODY.gid);
  const sharedGroup = (path: string): void => {
    fs.chownSync(path, 0, NOBODY.gid);
    fs.chmodSync(path, 0o775);
  };
  test.each<[string, string, (path: string) => void, RegExp]>([
    ["the engine's own is theirs", 'real/state/engine', theirs, /engine belongs to another user/],
    ['one above it is theirs', 'real', theirs, /real belongs to another user/],
    ['a link on the way is theirs', 'link', theirs, /link belongs to another user/],
    ['anyone can write above it', 'real/state', (path) => fs.chmodSync(path, 0o777), /can write to .*state/],
    ['their group can', 'real', sharedGroup, /can write to .*real/],
  ])('%s', async (_name, part, spoil, message) => {
    const base = fs.mkdtempSync(join(root, 'case-'));
    fs.mkdirSync(join(base, 'real/state/engine'), { recursive: true });
    fs.symlinkSync('real/../real', join(base, 'link'));
    expect(await engineProcesses(join(base, 'link/state'))).toBeUndefined();
    spoil(join(base, part));
    await expect(engineProcesses(join(base, 'link/state'))).rejects.toThrow(message);
  });
});
