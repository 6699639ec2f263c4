// Each case makes a real program quote a part of a secret that no redactor knows. The last tests search for those parts.
import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import { parse as words } from 'shell-quote';
import { stringify } from 'yaml';
import { directly } from '../../activities/direct.js';
import { awaitCompletion, awaitReady } from '../../activities/kube/wait.js';
import { loadClusterFile } from '../../config/index.js';
import { PROBE_IMAGE } from '../../lab/index.js';
import { targetsOf, type Scope } from '../../schemas/protocol/scope.js';
import { Command, eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { ownersConnection } from '../support/engine.js';
import { textOfHistories } from '../support/leaks.js';
import { receiver } from '../support/webhook.js';

jest.setTimeout(LONG);

const PARTS = {
  log: 'qlogx7vz41kd',
  termination: 'qendw93hx5tb',
  chart: 'qchartz58rw2',
  number: '739184620557',
  flag: 'qflagk26mv8j',
  node: 'qnodeh62sf7c',
  gate: 'qgatem19bd4w',
  command: 'qcmdy47pn3zs',
  policy: 'qrulej81cw6x',
  early: 'qfirstv35xk9',
};
const ESCAPE = '\u001b';

let cluster: TestCluster;
let webhook: Awaited<ReturnType<typeof receiver>>;
/** All that the commands have printed or written by default. */
const shown: string[] = [];

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'e2e-secrets', hosts: 1, provesLater: true });
  webhook = await receiver(() => 200);
  cluster.env.SLIPWAY_IDLE_SECONDS = '600';
  cluster.edit({ run: { webhook: { url: webhook.url } } });
});
afterAll(async () => {
  webhook?.close();
  await cluster?.down();
});

async function run(command: string, ...args: string[]): Promise<string> {
  const { output } = await cluster.run(command, ...args);
  shown.push(output);
  return output;
}

/** Runs a command that must fail on the edited file, and then, on another machine, the command that its message names. */
async function fail(edit: Record<string, unknown>, ...args: string[]): Promise<{ output: string; withheld: string }> {
  const back = cluster.edit(edit);
  try {
    const [command = 'apply', ...rest] = args.length > 0 ? args : ['apply', '--yes'];
    const output = await run(command, ...rest);
    expect(output).toContain(`withheld here: slipway logs ${cluster.file} --`);
    const named = words(/withheld here: slipway (.*)/.exec(output)![1]!) as string[];
    const elsewhere = { ...cluster.env, SLIPWAY_STATE_DIR: join(cluster.directory, 'elsewhere') };
    return { output, withheld: (await new Command(named, elsewhere).ended).output };
  } finally {
    back();
  }
}

function manifest(name: string, ...objects: object[]) {
  const source = cluster.write(`${name}.yaml`, objects.map((each) => stringify(each)).join('---\n'));
  return { addons: { manifests: [{ name, namespace: 'shop', source }] } };
}

const podSpec = (script: string, more: object = {}) => ({
  terminationGracePeriodSeconds: 0,
  containers: [{ name: 'web', image: PROBE_IMAGE, imagePullPolicy: 'Never', command: ['sh', '-c', script], ...more }],
});

const deployment = (spec: object) => ({
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web' },
  spec: { selector: { matchLabels: { app: 'web' } }, template: { metadata: { labels: { app: 'web' } }, spec } },
});

/** The kubelet quotes the one item of the list that is wrong. */
function badGates(item: string) {
  cluster.write('gates', `RotateKubeletServerCertificate=true,${item}`);
  return { kubelet: { extraArgs: { 'feature-gates': { file: join(cluster.directory, 'gates') } } } };
}

function refusedChart() {
  const path = join(cluster.directory, 'chart');
  cpSync('test/fixtures/addons/greeter', path, { recursive: true });
  const schema = { properties: { password: { type: 'string', pattern: '^[0-9]+$' } } };
  writeFileSync(join(path, 'values.schema.json'), JSON.stringify(schema));
  const valuesFrom = [cluster.write('values.yaml', `user: shop\npassword: ${PARTS.chart}\n`)];
  return { addons: { charts: [{ name: 'strict', chart: { path }, valuesFrom }] } };
}

test("before there is a cluster, Helm's error is shown by planning again, and nothing is written on the host", async () => {
  const { output, withheld } = await fail(refusedChart());
  expect(output).toMatch(/inputs: addons.charts\[0\][^]* --plan\n/);
  expect(withheld).toContain(PARTS.chart);
  expect(await cluster.sh('cp1', 'ls -d /var/lib/slipway /run/slipway/withheld || true')).toBe('');
});

inLongRuns(() => {
  test("a first run's text outlasts the rollback that frees the host, and goes with reset", async () => {
    const { withheld } = await fail(badGates(`Some=${PARTS.early}`));
    expect(await cluster.sh('cp1', 'ls -d /var/lib/slipway || true')).toBe('');
    expect(withheld).toContain(PARTS.early);
    await run('reset', '--yes');
    expect(await cluster.sh('cp1', 'ls -d /run/slipway/withheld || true')).toBe('');
  });
});

test('a crashing pod is described; its log and last message are behind the command, without escapes', async () => {
  const { number = 0 } = await cluster.apply();
  const stringData = { settings: `user=shop\n${PARTS.log}\n${PARTS.termination}\n` };
  const script = `printf '\\033[2J'; echo "$S" | sed -n 2p; echo "$S" | sed -n 3p >/dev/termination-log; exit 3`;
  const env = [{ name: 'S', valueFrom: { secretKeyRef: { name: 'web', key: 'settings' } } }];
  const objects = [
    { apiVersion: 'v1', kind: 'Secret', metadata: { name: 'web' }, stringData },
    deployment(podSpec(script, { env })),
  ];
  const { output, withheld } = await fail({ ...manifest('crash', ...objects), run: { readyTimeoutSeconds: 10 } });
  expect(output).toMatch(
    /shop\/web is not available after 10 s\n +container web of pod shop\/web-\S+ exited with status 3/,
  );
  expect(output).toContain('Rolled back');
  expect(withheld).toContain(`| ${PARTS.log}`);
  expect(withheld).toContain(`| ${PARTS.termination}`);
  expect(withheld).not.toContain(ESCAPE);

  const { entries } = await cluster.json<{ entries: object[] }>('logs');
  expect(entries).toMatchObject([{ run: number + 1, text: expect.stringContaining(PARTS.log) }]);
  expect(await cluster.sh('cp1', "stat -c '%a %U' /run/slipway/withheld{,/*}")).toBe('700 root\n600 root');
  const page = join(cluster.directory, 'report.html');
  await Promise.all([run('watch', '--json'), run('status'), run('report', '--out', page)]);
  shown.push(readFileSync(page, 'utf8'));
  expect(shown.at(-1)).toContain('exited with status 3');
});

test("a chart's schema refuses a password, in a plan and in a run's preflight", async () => {
  const planned = await fail(refusedChart(), 'plan');
  expect(planned.withheld).toContain(PARTS.chart);
  const applied = await fail(refusedChart());
  expect(applied.output).toMatch(/Preflight failed[^]* --run [\da-f-]{36}\n/);
  expect(applied.withheld).toContain(PARTS.chart);
});

test('the API server refuses a number as the value of a variable', async () => {
  const env = [{ name: 'PIN', value: Number(PARTS.number) }];
  const { withheld } = await fail(manifest('number', deployment(podSpec('true', { env }))));
  expect(withheld).toContain(PARTS.number);
});

test('a flag that a reference gives is named with its line, and the error that quotes it is withheld', async () => {
  const { output, withheld } = await fail(badGates(`Some=${PARTS.flag}`));
  expect(output).toMatch(/its flags\n +Its error names --feature-gates.\n.*\n +set at .*cluster.yaml:\d+/);
  expect(withheld).toContain(PARTS.flag);
});

async function scopeOfFile(): Promise<Scope> {
  const { hosts, ...settings } = (await loadClusterFile(cluster.file)).spec;
  return { settings, controlPlanes: targetsOf(hosts, { addresses: {}, hostKeys: {} }) };
}

test('a Job is waited for, and one that fails has its log withheld', async () => {
  const scope = await scopeOfFile();
  const complete = async (name: string, script: string): Promise<void> => {
    const template = { spec: { ...podSpec(script), restartPolicy: 'Never' } };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name }, spec: { backoffLimit: 0, template } };
    await cluster.kubectl('create -f -', JSON.stringify(job));
    await directly((context) => awaitCompletion(context, scope, job, 30));
  };
  const [, error] = await Promise.all([
    complete('good', 'sleep 1'),
    complete('bad', `echo ${PARTS.log}; exit 4`).catch((thrown: unknown) => thrown),
  ]);
  expect(await cluster.kubectl('get job good -o jsonpath={.status.succeeded}')).toBe('1');
  expect(error).toMatchObject({
    message: expect.stringMatching(/^Job bad failed\n +container web of pod default\/bad-\w+ exited with status 4\n/),
    withheld: expect.stringContaining(PARTS.log),
  });
  shown.push((error as Error).message);
});

inLongRuns(() => {
  test("a daemon's start-up error is withheld where a reference feeds it", async () => {
    const { output, withheld } = await fail(badGates(`${PARTS.gate}=true`));
    expect(output).toContain('kubelet exited');
    expect(withheld).toContain(PARTS.gate);
  });

  test.each([
    ['kubelet', { kubelet: { extraArgs: { 'tls-min-version': 'nonsense' } } }, /unknown tls version \W+nonsense/],
    ['etcd', { etcd: { extraArgs: { 'heartbeat-interval': 5000 } } }, /--heartbeat-interval\[5000ms\]/],
  ])("%s's is quoted where none does", async (daemon, edit, error) => {
    const { output } = await fail(edit);
    expect(output).toMatch(new RegExp(`${daemon} exited.*\\n.*${error.source}`));
  });

  test("a maintenance command's output is withheld, to its last unended line", async () => {
    await cluster.sh('cp1', `printf ${PARTS.command} >/root/token`);
    const { output, withheld } = await fail(
      {},
      'maintain',
      '--yes',
      '--no-output',
      '--command',
      'cat /root/token; exit 7',
    );
    expect(output).toContain('cp1: command failed: the command exited 7');
    expect(withheld).toContain(`| ${PARTS.command}`);
  });

  test('maintain shows that output itself, on failure and after a reboot, and only its end', async () => {
    const maintain = (command: string, ...more: string[]) =>
      cluster.run('maintain', '--yes', '--command', command, ...more);
    const failed = await maintain('cat /root/token >&2; exit 7');
    expect(failed).toMatchObject({
      code: 1,
      stdout: expect.stringContaining(`cp1: the command exited 7\n  | ${PARTS.command}\n`),
    });

    const boot = () => cluster.sh('cp1', 'cat /proc/sys/kernel/random/boot_id');
    const before = await boot();
    const { code, stdout } = await maintain(`seq 20000; printf '\\033[2J'; cat /root/token`);
    expect(await boot()).not.toBe(before);
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /cp1: the command exited 0; the first \d+ bytes of its output are left out\n {2}\| 1\d{4}\n/,
    );
    expect(stdout).toContain(`  | 20000\n  | ${PARTS.command}\n`);
    expect((await cluster.run('logs')).stdout).toContain(`| ${PARTS.command}`);
    expect(await cluster.sh('cp1', 'stat -c %a /var/lib/slipway/command-output')).toBe('600');

    const json = await maintain('cat /root/token', '--no-reboot', '--json');
    expect(JSON.parse(json.stdout).output).toMatchObject([{ host: 'cp1', status: 0, text: PARTS.command }]);
    expect(json.output.split(PARTS.command)).toHaveLength(2);
  });

  test("a Node's condition gives a known reason, and is withheld with the kubelet's log", async () => {
    const conditions = [{ type: 'Ready', status: 'False', message: `reason:NetworkPluginNotReady ${PARTS.node}` }];
    const node = { apiVersion: 'v1', kind: 'Node', metadata: { name: 'ghost' }, status: { conditions } };
    await cluster.kubectl('create -f -', JSON.stringify(node));
    const scope = await scopeOfFile();
    scope.settings.run.readyTimeoutSeconds = 2;
    const hosts = [{ ...scope.controlPlanes[0]!, name: 'ghost' }];
    const [found, withheld] = await directly(async (context) => [
      await awaitReady(context, { scope, hosts }),
      context.withheld,
    ]);
    await cluster.kubectl('delete node ghost');
    shown.push(JSON.stringify(found));
    expect(found).toMatchObject([
      { message: expect.stringContaining('not Ready after 2 s (NetworkPluginNotReady)\n') },
    ]);
    expect(withheld).toMatchObject([{ text: expect.stringMatching(new RegExp(`${PARTS.node}\\n[^]*\\.go:\\d+\\]`)) }]);
  });

  test('a drain names the pod that nothing would replace, and the budget that holds one', async () => {
    const maintain = async (drain: object): Promise<string> =>
      (await fail({ run: { drain, waive: ['drain'] } }, 'maintain', '--yes', '--no-reboot', '--command', 'true'))
        .output;
    await cluster.kubectl(`run bare --image ${PROBE_IMAGE} --image-pull-policy Never -- sleep 999`);
    await cluster.kubectl('create poddisruptionbudget bare --selector run=bare --min-available 1');
    await cluster.kubectl('wait --for condition=Ready pod/bare');
    expect(await maintain({})).toContain('no controller would replace default/bare (use run.drain.force to override)');
    expect(await maintain({ force: true, timeoutSeconds: 3 })).toContain(
      'pod default/bare: The disruption budget bare needs 1 healthy pods and has 1',
    );
    await cluster.kubectl('delete --now poddisruptionbudget/bare pod/bare');
  });

  test('a drain that admission refuses names the pod, and withholds the refusal', async () => {
    const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'stay' } };
    const rule = { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods/eviction'] };
    const validations = [{ expression: 'false', message: PARTS.policy }];
    for (const object of [
      { kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints: { resourceRules: [rule] }, validations } },
      { kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: 'stay', validationActions: ['Deny'] } },
    ])
      await cluster.kubectl('create -f -', JSON.stringify({ ...head, ...object }));
    await eventually('the policy', () => cluster.sh('cp1', 'kubectl drain cp1 --dry-run=server 2>&1 | grep denied'));
    const { output, withheld } = await fail({}, 'maintain', '--yes', '--no-reboot', '--command', 'true');
    expect(output).toMatch(
      /drain failed: its pods did not all leave\n[^]*pod kube-system\/\S+: the API server refuses/,
    );
    expect(withheld).toContain(PARTS.policy);
  });
});

test('no part is in any output, report, notice, history or file of the engine', async () => {
  const connection = await Connection.connect(await ownersConnection(cluster.stateDir));
  const histories = await textOfHistories(new Client({ connection })).finally(() => connection.close());
  const files = readdirSync(cluster.stateDir, { recursive: true, withFileTypes: true }).filter((each) => each.isFile());
  const places = {
    shown: shown.join('\n'),
    notices: JSON.stringify(webhook.posts),
    histories,
    files: files.map((each) => readFileSync(join(each.parentPath, each.name), 'latin1')).join('\n'),
  };
  for (const [place, text] of Object.entries(places)) {
    // The search would find a leak, since it finds the message that would have held one.
    expect([place, text.includes('exited with status 3')]).toEqual([place, true]);
    const halves = Object.values(PARTS).flatMap((part) => [part.slice(0, 8), part.slice(-8)]);
    expect([place, halves.filter((half) => text.includes(half))]).toEqual([place, []]);
  }
});

test('a host keeps the newest hundred entries, and reset removes them', async () => {
  await cluster.sh(
    'cp1',
    'cd /run/slipway/withheld; one=$(ls | head -n 1); for n in $(seq 110); do cp -p $one $n; done',
  );
  expect((await fail(refusedChart())).withheld).toContain(PARTS.chart);
  expect(await cluster.sh('cp1', 'ls -A /run/slipway/withheld | wc -l')).toBe('100');
  await cluster.json('reset', '--yes');
  expect(await cluster.sh('cp1', 'ls -d /run/slipway/withheld || true')).toBe('');
  expect((await cluster.run('logs')).output).toContain('Nothing is kept of any run.');
});
