// The pull-request flow: a plan is reviewed in one checkout, and applied in another by its digest.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { stringify } from 'yaml';
import { Command, LONG, TestCluster } from '../support/cluster.js';
import { attended, onTerminal } from '../support/terminal.js';

jest.setTimeout(LONG);

let cluster: TestCluster;
let checkout: string;

const KUBECTL_CONFIG = '/root/.kube/config';
const settings = (size: string) =>
  `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {size: ${size}}}\n`;
const login = (password: string) =>
  JSON.stringify({ auths: { 'registry.example': { auth: btoa(`ana:${password}`) } } });
const labelled = (zone: string) => ({ hosts: cluster.hosts({ cp1: { labels: { zone } } }) });
const size = () => cluster.kubectl('get configmap settings -o jsonpath={.data.size}');
const zone = () => cluster.kubectl('get node cp1 -o jsonpath={.metadata.labels.zone}');
const digest = async () => (await cluster.json<{ digest: string }>('plan', '--by', 'ana')).digest;

/** The record, the host's files, its daemons and the objects that the file names. */
const everything = () =>
  Promise.all([
    cluster.sh(
      'cp1',
      `find /var/lib/slipway/record.json /etc/kubernetes ${KUBECTL_CONFIG} -type f -exec sha256sum {} + | sort`,
    ),
    cluster.pids(),
    cluster.kubectl('get configmap/settings secret/registry -o yaml'),
    zone(),
  ]);

function checkOut(): void {
  for (const name of ['cluster.yaml', 'app.yaml', 'docker.json'])
    copyFileSync(join(cluster.directory, name), join(checkout, name));
}

const inCheckout = (command: string, ...args: string[]) =>
  new Command([command, join(checkout, 'cluster.yaml'), ...args], cluster.env).ended;

async function expectRefusal(reviewed: string): Promise<void> {
  const before = await everything();
  expect(await cluster.run('apply', '--yes', '--expect', reviewed)).toMatchObject({
    code: 1,
    output: expect.stringContaining(`the plan is no longer ${reviewed}`),
  });
  expect(await everything()).toEqual(before);
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-review', hosts: 1 });
  mkdirSync((checkout = join(cluster.directory, 'checkout')));
  cluster.write('app.yaml', settings('small'));
  cluster.write('docker.json', login('first'));
  cluster.edit({
    ...labelled('a'),
    addons: { manifests: [{ name: 'app', source: { file: 'app.yaml' } }] },
    registrySecrets: [{ name: 'registry', dockerConfig: { file: 'docker.json' } }],
  });
});

afterAll(() => cluster?.down());

test('a first build fits a screen, and is applied by its digest in another checkout under another name', async () => {
  const { code, stdout, output } = await cluster.run('plan', '--summary', '--by', 'ana');
  expect({ code, output }).toEqual({ code: 0, output });
  const lines = output.trimEnd().split('\n');
  expect(lines.length).toBeLessThanOrEqual(24);
  expect(lines.filter((line) => line.length > 100)).toEqual([]);
  // Warnings come by another pipe, which may be read last.
  const reviewed = /--expect (\w+)\n$/.exec(stdout)![1]!;
  checkOut();
  const pasted = ` ${reviewed.toUpperCase()} `;
  expect(await inCheckout('apply', '--expect', pasted, '--by', 'ci', '--note', 'commit 1a2b')).toMatchObject({
    code: 0,
  });
  expect([await size(), await zone()]).toEqual(['small', 'a']);
});

let reviewed: string;

test('a change has the same digest in the review and in another checkout', async () => {
  cluster.edit(labelled('b'));
  cluster.write('app.yaml', settings('large'));
  checkOut();
  const { stdout } = await inCheckout('plan', '--format', 'markdown', '--by', 'ci');
  reviewed = await digest();
  expect(stdout).toContain(`--expect ${reviewed}`);
  expect(stdout).toMatch(/<details>[^]*ConfigMap default\/settings/);
});

test('an edit of the file after the review is refused', async () => {
  const back = cluster.edit(labelled('c'));
  await expectRefusal(reviewed).finally(back);
});

test.each([
  ['a manifest', 'app.yaml', settings('huge')],
  ["a secret's file", 'docker.json', login('second')],
])('an edit of %s after the review is refused', async (_, name, text) => {
  const before = readFileSync(join(cluster.directory, name), 'utf8');
  cluster.write(name, text);
  await expectRefusal(reviewed).finally(() => cluster.write(name, before));
});

const editHost = () => cluster.sh('cp1', `echo '# by hand' >>${KUBECTL_CONFIG}`);
const mendHost = () => cluster.sh('cp1', `sed -i --follow-symlinks '/^# by hand$/d' ${KUBECTL_CONFIG}`);

test("an edit of a host's file after the review is refused", async () => {
  await editHost();
  await expectRefusal(reviewed).finally(mendHost);
});

test('the prompt binds the run, so an edit of a host between the plan and the answer is refused', async () => {
  let before: unknown;
  const { code, screen } = await onTerminal(['apply', cluster.file], attended(cluster.env), '', async () => {
    await editHost();
    before = await everything();
    return 'y';
  });
  const after = await everything().finally(mendHost);
  expect({ code, screen }).toEqual({ code: 1, screen: expect.stringContaining(`the plan is no longer ${reviewed}`) });
  expect(after).toEqual(before);
});

test("a colleague's run makes the review stale, though it was of the very same plan", async () => {
  const colleague = await inCheckout('apply', '--expect', reviewed, '--by', 'ben', '--note', 'commit 3c4d');
  expect(colleague).toMatchObject({ code: 0 });
  expect([await size(), await zone()]).toEqual(['large', 'b']);
  await expectRefusal(reviewed);
});

test('history has the notes and the edits, and an earlier file leads back', async () => {
  const { stdout } = await cluster.run('history');
  expect(stdout).toMatch(
    /^1 +apply +succeeded .* ci\n +Note: commit 1a2b\n2 +apply +succeeded .* ben\n +Note: commit 3c4d\n/m,
  );
  expect(stdout).toContain('hosts[cp1].labels.zone: "a" -> "b"\n');
  expect(stdout).toMatch(/addons.manifests\[app].source: ConfigMap .*settings changed\n/);
  expect(await cluster.run('history', '--file', '9')).toMatchObject({ code: 2, stdout: '' });

  const first = await cluster.run('history', '--file', '1');
  expect(first.output).toContain('addons.manifests[app].source has been changed since, by run 2.');
  expect(first.stdout).not.toContain(checkout);
  writeFileSync(cluster.file, first.stdout);
  cluster.write('app.yaml', settings('small'));
  await cluster.apply();
  expect([await size(), await zone()]).toEqual(['small', 'a']);
});

test('an open run is attached to only by its own digest, and tells what became of each signal', async () => {
  cluster.write('app.yaml', settings('medium'));
  cluster.write('cluster.yaml', stringify({ ...cluster.spec, run: { approveBefore: ['addons'] } }));
  const bound = await digest();
  const first = cluster.start('apply', '--expect', bound);
  await first.says(/Waiting for approval/);
  const second = cluster.start('apply', '--expect', bound);
  const [other, resume] = await Promise.all([cluster.run('apply', '--expect', '0'.repeat(16)), cluster.run('resume')]);
  expect(other).toMatchObject({ code: 1, output: expect.stringContaining('held by another run') });
  expect(resume).toMatchObject({ code: 1, output: expect.stringContaining('ignored: the run is not paused') });
  await second.says(/Attaching/);
  expect(await size()).toBe('small');
  expect((await cluster.run('approve')).stdout).toBe('Approved.\n');
  expect([(await first.ended).code, (await second.ended).code, await size()]).toEqual([0, 0, 'medium']);
});
