// A standing worker and the commands, on a Temporal that wants TLS, a client certificate, an API key and a namespace.
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { createAuthority, issue } from '../../activities/pki/issue.js';
import { notice } from '../../schemas/protocol/notice.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { choosePorts } from '../../workers/embedded/ports.js';
import { Command, eventually, LONG } from '../support/cluster.js';
import { textOfHistories } from '../support/leaks.js';
import { specOf } from '../support/spec.js';
import { tlsFront } from '../support/tls-front.js';
import { receiver } from '../support/webhook.js';
import { latch } from '../support/workflow.js';

jest.setTimeout(LONG);

const NAMESPACE = 'platform';
const SERVER_NAME = 'temporal.test';

const directory = mkdtempSync(join(tmpdir(), 'slipway-service-'));
const [apiKey, token] = [randomUUID(), randomUUID()];
let answer = async () => undefined;
const hook = await receiver(() => answer().then(() => 204));

function write(name: string, text: string): string {
  writeFileSync(join(directory, name), text);
  return join(directory, name);
}

/** Its run fails before it connects to anything, since the worker may not read that key. */
const file = write(
  'cluster.json',
  JSON.stringify(
    specOf({
      ssh: { privateKey: { env: 'NOT_ALLOWED' }, port: hook.port, config: '/dev/null' },
      hosts: [{ name: 'cp1', address: '127.0.0.1', role: 'control-plane' }],
      run: { webhook: { url: { env: 'HOOK' } } },
    }),
  ),
);

let server: Command;
let worker: Command;
let front: Awaited<ReturnType<typeof tlsFront>>;
let client: Client;
let env: NodeJS.ProcessEnv;
let metricsPort: number;

beforeAll(async () => {
  env = { PATH: process.env.PATH, HOME: process.env.HOME, XDG_CACHE_HOME: process.env.XDG_CACHE_HOME };
  server = new Command(['server', '--json'], { ...process.env, SLIPWAY_STATE_DIR: directory });
  const { address } = JSON.parse((await server.says(/^\{"address".*\n/m))[0]);
  const connection = await Connection.connect({ address, channelArgs: { 'grpc.enable_http_proxy': 0 } });
  client = new Client({ connection, namespace: NAMESPACE });
  await client.workflowService.registerNamespace({
    namespace: NAMESPACE,
    workflowExecutionRetentionPeriod: { seconds: 86_400 as never },
  });
  await eventually('the namespace', () => client.workflow.count());

  const ca = await createAuthority('test');
  const pair = (usage: 'server' | 'client', name: string) =>
    issue({ signer: 'cluster', commonName: name, organizations: [], usages: [usage], names: [name] }, {
      authorities: { cluster: ca },
    } as KeyBundle);
  front = await tlsFront(address, { ...(await pair('server', SERVER_NAME)), ca: ca.cert, apiKey });
  const { cert, key } = await pair('client', 'slipway.test');
  Object.assign(env, {
    TEMPORAL_ADDRESS: front.address,
    TEMPORAL_NAMESPACE: NAMESPACE,
    TEMPORAL_API_KEY: apiKey,
    TEMPORAL_TLS_SERVER_CA_CERT_PATH: write('ca.crt', ca.cert),
    TEMPORAL_TLS_CLIENT_CERT_PATH: write('client.crt', cert),
    TEMPORAL_TLS_CLIENT_KEY_PATH: write('client.key', key),
    TEMPORAL_CONFIG_FILE: write('temporal.toml', `[profile.work.tls]\nserver_name = "${SERVER_NAME}"\n`),
    TEMPORAL_PROFILE: 'work',
  });
  metricsPort = (await choosePorts(join(directory, 'ports.json'), {})).http;
  const flags = ['--json', '--metrics', `${metricsPort}`, '--allow-env', 'HOOK'];
  worker = new Command(['worker', ...flags], { ...env, HOOK: `${hook.url}/${token}` });
  await worker.says(/^\{"address".*"namespace":"platform"/m);
});

afterAll(async () => {
  worker?.child.kill('SIGKILL');
  front?.close();
  hook.close();
  await client?.connection.close();
  server.child.kill('SIGTERM');
  await server.ended;
  rmSync(directory, { recursive: true });
});

test.each<[string, NodeJS.ProcessEnv, RegExp]>([
  ['API key', { TEMPORAL_API_KEY: 'wrong' }, /TEMPORAL_API_KEY/],
  ['namespace', { TEMPORAL_NAMESPACE: 'other' }, /has no namespace other\. Create it/],
  ['server name', { TEMPORAL_TLS_SERVER_NAME: 'other.test' }, /Cannot connect to Temporal[^]*the TLS settings/],
])('a wrong %s stops a worker and a command, with the setting to check', async (_what, wrong, message) => {
  const commands = [['worker'], ['watch', file]].map((args) => new Command(args, { ...env, ...wrong }));
  for (const { ended } of commands)
    expect(await ended).toMatchObject({ code: 1, output: expect.stringMatching(message) });
});

test.each([
  ['localhost:9464', 2, /Write a port, or IP:PORT/],
  [`${hook.port}`, 1, /^Cannot serve metrics at 127\.0\.0\.1:\d+: /],
])('a worker that cannot serve its metrics says so (%#)', async (address, code, message) => {
  const { ended } = new Command(['worker', '--metrics', address], env);
  expect(await ended).toMatchObject({ code, output: expect.stringMatching(message) });
});

test('a failed run is posted to the webhook, and counted', async () => {
  const { code, stdout } = await new Command(['apply', file, '--json'], env).ended;
  expect(code).toBe(1);
  const { path, body } = await eventually('a notice', () => hook.posts[0]);
  expect(path).toBe(`/${token}`);
  expect(notice.parse(body)).toMatchObject({
    event: 'failed',
    runId: JSON.parse(stdout).runId,
    text: expect.stringContaining('--allow-env NOT_ALLOWED'),
  });
  const series = [
    /^temporal_workflow_failed_total\{.*workflow_type="bootstrap".*\} 1$/m,
    /^temporal_workflow_completed_total\{.*workflow_type="notify".*\} 1$/m,
    /^temporal_activity_execution_latency_seconds_count\{.*activity_type="postNotice"/m,
  ];
  await eventually('the run and its notice to be counted', async () => {
    const metrics = await (await fetch(`http://127.0.0.1:${metricsPort}/metrics`)).text();
    for (const each of series) expect(metrics).toMatch(each);
    return true;
  });
});

test('SIGTERM lets an activity finish', async () => {
  const held = latch();
  answer = held.hold;
  const applying = new Command(['apply', file, '--detach'], env);
  await held.reached;
  worker.child.kill('SIGTERM');
  await worker.says(/"state":"(STOPPING|DRAINING)"/);
  held.release();
  expect([(await applying.ended).code, (await worker.ended).code]).toEqual([0, 0]);

  const { events } = await client.workflow.getHandle('test').fetchHistory();
  const [child] = events!.flatMap((event) => event.startChildWorkflowExecutionInitiatedEventAttributes ?? []);
  const delivery = await client.workflow.getHandle(child!.workflowId!).fetchHistory();
  expect(delivery.events!.filter((event) => event.activityTaskCompletedEventAttributes)).toHaveLength(1);
});

test("the worker's log is JSON lines, and neither it nor a history has the URL or the key", async () => {
  const { output, stdout } = await worker.ended;
  const lines = output.replace(stdout, '').trim().split('\n');
  for (const line of lines)
    expect(Object.keys(JSON.parse(line))).toEqual(expect.arrayContaining(['level', 'time', 'msg']));
  const histories = await eventually('both histories', async () => {
    const text = await textOfHistories(client);
    return text.includes('postNotice') && text.includes('openCluster') ? text : undefined;
  });
  for (const secret of [token, apiKey]) expect(output + histories).not.toContain(secret);
});
