// One standing server and two standing workers, for many clusters at once.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { Command, LONG, TestCluster } from '../support/cluster.js';
import { installPackages, Traps } from '../support/faults.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let client: Client;
let connection: Connection;
const services: Command[] = [];

async function serve(...args: string[]): Promise<string> {
  services.push(new Command([...args, '--json'], cluster.env));
  return JSON.parse((await services.at(-1)!.says(/^\{"address".*\n/m))[0]).address;
}

/** Applies a file of its own for these hosts, of which the first is the control plane. */
async function apply(name: string, hosts: string[], run = {}) {
  const roles = hosts.map((host, index) => [host, { role: index === 0 ? 'control-plane' : 'worker' }]);
  const file = join(cluster.directory, `${name}.json`);
  writeFileSync(file, JSON.stringify({ ...cluster.spec, name, hosts: cluster.hosts(Object.fromEntries(roles)), run }));
  const { code, stdout, output } = await new Command(['apply', file, '--no-services', '--json'], cluster.env).ended;
  expect(code && output).toBe(0);
  return JSON.parse(stdout);
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-sharing', hosts: 13 });
  await installPackages(cluster);
  const address = await serve('server');
  cluster.env.TEMPORAL_ADDRESS = address;
  for (let count = 0; count < 2; count++) await serve('worker', '--allow-file', cluster.lab.directory);
  connection = await Connection.connect({ address, channelArgs: { 'grpc.enable_http_proxy': 0 } });
  client = new Client({ connection });
});
afterAll(async () => {
  await connection?.close();
  for (const service of services.toReversed()) if (service.child.kill()) await service.ended;
  await cluster?.down();
});

test('ten clusters are applied at once, and both workers have a part in one run', async () => {
  const hosts = cluster.lab.hosts.slice(0, 10).map(({ name }) => name);
  const ended = await Promise.all(hosts.map((host) => apply(`of-${host}`, [host])));
  expect(ended).toMatchObject(hosts.map((host) => ({ cluster: `of-${host}`, state: 'succeeded', changed: true })));

  const handles = hosts.map((host) => client.workflow.getHandle(`of-${host}`));
  const runs = await Promise.all(handles.map((handle) => handle.describe()));
  const lastStart = Math.max(...runs.map(({ startTime }) => +startTime));
  expect(runs.filter(({ closeTime }) => +closeTime! < lastStart)).toEqual([]);

  const workersOf = async (handle) =>
    new Set((await handle.fetchHistory()).events.flatMap((e) => e.activityTaskStartedEventAttributes?.identity ?? []));
  expect((await Promise.all(handles.map(workersOf))).map(({ size }) => size)).toContain(2);

  const authorities = await Promise.all(hosts.map((host) => cluster.sh(host, 'cat /etc/kubernetes/ssl/ca-etcd.crt')));
  expect(new Set(authorities).size).toBe(10);
});

test('a worker that hangs is left out, and the next run takes it up', async () => {
  const hosts = ['w10', 'w11', 'w12'];
  const traps = new Traps(cluster);
  traps.install();
  traps.arm('w12', 'certificates');
  const { leftOut } = await apply('slow', hosts, { maxFailedHosts: 1, slowHostSeconds: 20 });
  expect(leftOut).toEqual([
    { host: 'w12', step: 'runtime to network', message: expect.stringContaining('still busy 20 s') },
  ]);
  const hasUnit = (host) => cluster.sh(host, 'test -f /etc/systemd/system/kubelet.service && echo yes || echo no');
  expect(await Promise.all(hosts.map(hasUnit))).toEqual(['yes', 'yes', 'no']);

  traps.clear('w12', 'certificates');
  expect(await apply('slow', hosts)).toMatchObject({ state: 'succeeded', leftOut: [] });
  expect(await hasUnit('w12')).toBe('yes');
});
