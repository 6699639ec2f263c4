import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { Client, Connection } from '@temporalio/client';
import type { ClusterStatus } from '../../activities/inspect/status.js';
import type { RunSummary } from '../../schemas/protocol/run.js';
import { stopEngine } from '../../workers/engine.js';
import { Command, eventually, inLongRuns, LONG, TestCluster } from '../support/cluster.js';
import { ownersConnection } from '../support/engine.js';
import { snapshotOf, Traps } from '../support/faults.js';
import { textOfHistories, watchCommandLines } from '../support/leaks.js';

jest.setTimeout(LONG);

const NAME = 'e2e-durability';
const SECRETS = { kept: 'kept-token-7d41e0c2', removed: 'removed-token-b83a55f9', password: 'registry-pass-4c9e71' };

let cluster: TestCluster;
let traps: Traps;
let flag = 100;

/** A change of one file and one restart. */
const schedulerChange = () => ({ controlPlane: { scheduler: { extraArgs: { 'kube-api-burst': ++flag } } } });
const schedulerArguments = () => cluster.sh('cp1', 'pgrep -a kube-scheduler');
const status = () => cluster.json<ClusterStatus & { run?: RunSummary }>('status');
const report = (what: string, since: number) => process.stdout.write(`${what}: ${(Date.now() - since) / 1000} s\n`);

async function withClient<T>(work: (client: Client) => Promise<T>): Promise<T> {
  const connection = await Connection.connect(await ownersConnection(cluster.stateDir));
  return work(new Client({ connection })).finally(() => connection.close());
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: NAME, hosts: 2 });
  traps = new Traps(cluster);
  traps.install();
  Object.assign(cluster.env, { KEPT: SECRETS.kept, SLIPWAY_IDLE_SECONDS: '600' });
  const auths = { 'registry.test': { auth: btoa(`puller:${SECRETS.password}`) } };
  cluster.edit({
    auth: {
      tokens: [
        { user: 'kept', token: { env: 'KEPT' } },
        { user: 'removed', token: cluster.write('token', SECRETS.removed) },
      ],
    },
    registrySecrets: [{ name: 'pull', dockerConfig: cluster.write('docker.json', JSON.stringify({ auths })) }],
  });
});
afterAll(() => cluster?.down());

test('two Temporal servers that race for a fresh cluster give one winner and one CA', async () => {
  const other = join(cluster.directory, 'other');
  // Both have looked, and found no cluster, before either writes.
  const runs: Command[] = [];
  for (const stateDir of [cluster.stateDir, other]) {
    traps.arm('w1', 'preflight');
    runs.push(new Command(['apply', cluster.file, '--yes'], { ...cluster.env, SLIPWAY_STATE_DIR: stateDir }));
    await eventually('both to look', async () => await cluster.sh('w1', 'test ! -e /traps/preflight && echo looked'));
  }
  traps.clear('w1', 'preflight');
  const ended = await Promise.all(runs.map((run) => run.ended));
  await stopEngine(other);

  expect(ended.map(({ code }) => code).sort()).toEqual([0, 1]);
  expect(ended.find(({ code }) => code === 1)?.output).toMatch(
    /claimed the cluster first|is held by run 1|another cluster|another run has changed/,
  );
  const { authorities } = JSON.parse(await cluster.sh('cp1', 'cat /var/lib/slipway/keys.json'));
  for (const host of ['cp1', 'w1'])
    expect(await cluster.sh(host, 'cat /etc/kubernetes/ssl/ca-kubernetes.crt')).toBe(authorities.cluster.cert.trim());
  expect(await status()).toMatchObject({ healthy: true, lastRun: { number: 1, outcome: 'succeeded' } });
});

describe('a restart that is owed', () => {
  async function expectRestartAfter(name: string, interrupt: (apply: Command) => Promise<unknown>) {
    const before = await cluster.pids();
    cluster.edit({ controlPlane: { apiServer: { extraSANs: [name] } } });
    traps.arm('cp1', 'control-plane', 0);
    const apply = cluster.start('apply', '--yes');
    await traps.sprung('cp1', 'control-plane', apply);
    expect(await cluster.sh('cp1', 'openssl x509 -text -in /etc/kubernetes/ssl/kubernetes-server.crt')).toContain(name);
    // The commit dies too, so that nothing but the host's own state says that a restart is owed.
    await interrupt(apply);
    expect((await cluster.pids())['cp1 kube-apiserver']).not.toBe(before['cp1 kube-apiserver']);
    expect(await cluster.planned()).toEqual([]);
  }
  const killCommit = () => cluster.sh('cp1', "systemctl kill --signal KILL 'slipway-*.service'; rm /traps/*.held");

  test('happens though the worker is killed after the certificate is written', () =>
    expectRestartAfter('killed.test', async (apply) => {
      process.kill((await cluster.engine()).workers[NAME]!, 'SIGKILL');
      await killCommit();
      expect((await apply.ended).code).toBe(0);
    }));

  test('is seen when systemd starts a service from a unit file that has since been replaced', async () => {
    const path = '/etc/systemd/system/kube-scheduler.service';
    await cluster.sh(
      'cp1',
      `set -e; cp -p ${path} /root/unit
      sed -i -E 's/grep -qs [0-9a-f]+/grep -qs other/; s/^ExecStart=.*/& --v=3/' ${path}; systemctl daemon-reload
      mv /root/unit ${path}; systemctl restart kube-scheduler`,
    );
    expect(await schedulerArguments()).toContain('--v=3');
    await cluster.apply();
    expect(await schedulerArguments()).not.toContain('--v=3');
  });

  inLongRuns(() => {
    test('happens in the next apply after a terminate', () =>
      expectRestartAfter('terminated.test', async (apply) => {
        await withClient((client) => client.workflow.getHandle(NAME).terminate());
        expect((await apply.ended).output).toContain('terminated where it stood');
        await killCommit();
        await cluster.apply();
      }));
  });
});

test('a flag that stops a live API server is rolled back, with its own error and no object lost', async () => {
  await cluster.kubectl('create configmap precious --from-literal a=b');
  const before = await snapshotOf(cluster);
  const back = cluster.edit({ controlPlane: { apiServer: { extraArgs: { 'tls-min-version': 'nonsense' } } } });
  const began = Date.now();
  const { code, output } = await cluster.run('apply', '--yes');
  report('A bad API server flag, to the end of its rollback', began);
  back();
  expect(output).toMatch(
    /cp1: control-plane failed: kube-apiserver exited[^]*unknown tls version \W+nonsense[^]*Rolled back cp1. The cluster is healthy./,
  );
  expect(code).toBe(1);
  expect(await snapshotOf(cluster)).toEqual(before);
  expect(await cluster.kubectl('get configmap precious -o jsonpath={.data.a}')).toBe('b');
});

describe('people', () => {
  test('detach from a gate, see it with no worker up, attach, and approve it on the record', async () => {
    cluster.edit({ ...schedulerChange(), run: { approveBefore: ['control-plane'] } });
    const first = cluster.start('apply', '--yes', '--by', 'ana');
    const [, gate] = await first.says(/--gate (\S+)\n/);
    expect(first.output).toMatch(new RegExp(`\\+ +--kube-api-burst=${flag}[^]*restart kube-scheduler`));
    first.child.kill('SIGINT');
    expect((await first.ended).output).toMatch(/Detached. The run goes on. Follow it with: slipway watch/);

    await stopEngine(cluster.stateDir);
    expect((await status()).run).toMatchObject({ state: 'waiting', gate: { id: gate } });
    expect((await cluster.engine()).workers).toEqual({});

    const back = cluster.edit({ namespaces: { other: 'present' } });
    expect(await cluster.run('apply', '--yes')).toMatchObject({
      code: 1,
      output: expect.stringMatching(/held by another run: bootstrap, started by ana/),
    });
    back();
    const second = cluster.start('apply', '--yes');
    await second.says(/Attaching/);
    await cluster.json('pause', '--reason', 'one moment');
    await cluster.json('approve', '--by', 'ben', '--reason', 'read it');
    await second.says(/Paused at control-plane by .*: one moment/);
    expect(await schedulerArguments()).not.toContain(`burst=${flag}`);
    await cluster.json('resume');
    expect((await second.ended).code).toBe(0);
    expect(await schedulerArguments()).toContain(`burst=${flag}`);
    expect((await status()).lastRun?.decisions).toContainEqual(
      expect.objectContaining({ gate, verdict: 'approved', by: 'ben', reason: 'read it' }),
    );
    cluster.edit({ run: null });
  });

  test('mend a host, and resume at the step that failed', async () => {
    cluster.edit({ ...schedulerChange(), run: { onFailure: 'pause' } });
    const mend = traps.break('cp1', 'control-plane');
    const apply = cluster.start('apply', '--yes');
    await apply.says(/Paused at control-plane by slipway: cp1: control-plane failed[^]*injected fault/);
    mend();
    await cluster.json('resume');
    expect((await apply.ended).code).toBe(0);
    expect(await schedulerArguments()).toContain(`burst=${flag}`);
    cluster.edit({ run: null });
  });

  inLongRuns(() => {
    test('bring a variable that the worker lacks by resuming with it', async () => {
      cluster.edit({ ...schedulerChange(), run: { approveBefore: ['control-plane'] } });
      const apply = cluster.start('apply', '--yes');
      await apply.says(/--gate/);
      apply.child.kill('SIGINT');
      await stopEngine(cluster.stateDir);
      const watch = new Command(['watch', cluster.file], { ...cluster.env, KEPT: undefined });
      await watch.says(/--gate/);
      await cluster.json('approve');
      await watch.says(/Paused .* KEPT is not set/);
      await cluster.json('resume');
      await eventually('the gate again', async () => (await status()).run?.gate);
      await cluster.json('approve');
      expect((await watch.ended).code).toBe(0);
      cluster.edit({ run: null });
    });
  });
});

inLongRuns(() => {
  describe('slipway rollback', () => {
    const change = () =>
      cluster.edit({
        hosts: cluster.hosts({
          cp1: {},
          w1: { labels: { disk: 'ssd' }, taints: [{ key: 'db', effect: 'NoSchedule' }] },
        }),
        kubeProxy: { config: { configSyncPeriod: `${++flag}m` } },
        registrySecrets: [],
      });

    test('shows its plan, and asks before it overwrites an edit', async () => {
      const before = await snapshotOf(cluster);
      const back = change();
      await cluster.apply();
      const proxy = async () => (await cluster.pids(['w1']))['w1 kube-proxy'];
      const first = await proxy();
      await cluster.sh('w1', "echo '# mine' >>/etc/kubernetes/kube-proxy.yaml");
      // kube-proxy exits when its file changes. Until it is back, the rollback would start it, not restart it, and a
      // gate whose changes have become different opens again.
      await eventually('a new kube-proxy', async () => ![first, undefined].includes(await proxy()));
      const rollback = cluster.start('rollback');
      await rollback.says(
        /Needs approval: \/etc\/kubernetes\/kube-proxy.yaml on w1[^]*Waiting for approval[^]*changed by someone since/,
      );
      expect(await cluster.sh('w1', 'tail -n 1 /etc/kubernetes/kube-proxy.yaml')).toBe('# mine');
      await cluster.json('approve');
      expect((await rollback.ended).output).toContain(
        "Rolled back cp1, w1, the cluster's objects. The cluster is healthy.",
      );
      back();
      expect(await snapshotOf(cluster)).toEqual(before);
      expect(await cluster.sh('w1', 'tail -n 1 /var/lib/slipway/overwritten/*/etc/kubernetes/kube-proxy.yaml')).toBe(
        '# mine',
      );
    });

    test('undoes what it can with a host and the API server down, and the rest when tried again', async () => {
      const before = await snapshotOf(cluster);
      const config = await cluster.sh('cp1', 'cat /etc/kubernetes/kube-proxy.yaml');
      const back = change();
      await cluster.apply();
      await cluster.sh('w1', "systemctl stop ssh; pkill -f '^sshd: ops' || true");
      await cluster.sh('cp1', 'systemctl stop kube-apiserver');
      const { code, output } = await cluster.run('rollback', '--yes');
      expect(output).toMatch(
        /Rolled back cp1\.[^]*Left: w1: [^]*Left: the cluster's objects: [^]*run slipway rollback/,
      );
      expect(code).toBe(1);
      expect(await cluster.sh('cp1', 'cat /etc/kubernetes/kube-proxy.yaml')).toBe(config);

      await cluster.sh('w1', 'systemctl start ssh');
      await cluster.sh('cp1', 'systemctl start kube-apiserver');
      // A plan that is made before it answers lacks the objects, and a run that is bound to that plan is refused.
      await eventually('the API server', () => cluster.kubectl('get --raw /readyz'));
      expect((await cluster.json('rollback', '--yes')).rollback).toMatchObject({ complete: true, healthy: true });
      back();
      expect(await snapshotOf(cluster)).toEqual(before);
    });
  });
});

test('a frozen worker neither blocks the rollback, which a worker with an empty home does, nor changes anything later', async () => {
  const before = await snapshotOf(cluster);
  const home = join(cluster.directory, 'empty home');
  mkdirSync(home);
  await cluster.run('watch');
  const server = new Command(['server'], cluster.env);
  await server.says(/Web UI/);
  const env = { ...cluster.env, TEMPORAL_ADDRESS: (await cluster.engine()).address };
  const workers: Command[] = [];
  const startWorker = async (more: object) => {
    const allowed = ['--allow-env', 'KEPT', '--allow-file', cluster.directory, '--allow-file', cluster.lab.directory];
    workers.push(new Command(['worker', ...allowed], { ...env, ...more }));
    await workers.at(-1)!.says(/Serving/);
    return workers.at(-1)!;
  };
  const back = cluster.edit({
    ...schedulerChange(),
    containerd: { mirrors: { 'r.test': ['https://mirror.test'] } },
    kubeProxy: { config: { configSyncPeriod: '1h' } },
  });
  try {
    const frozen = await startWorker({});
    // It has changed both hosts, and has all but sent its next commit.
    traps.arm('cp1', 'runtime');
    const apply = new Command(['apply', cluster.file, '--yes'], env);
    await traps.sprung('cp1', 'runtime', apply);
    traps.arm('cp1', 'observe');
    traps.clear('cp1', 'runtime');
    await traps.sprung('cp1', 'observe', apply);
    frozen.child.kill('SIGSTOP');
    const began = Date.now();
    traps.clear('cp1', 'observe');

    traps.arm('cp1', 'control-plane', 0);
    await startWorker({ HOME: home });
    await traps.sprung('cp1', 'control-plane', apply);
    report('From a frozen worker to the next one going on', began);
    const cancel = new Command(['cancel', cluster.file], env);
    // The rollback waits for the commit that is under way.
    await eventually('the rollback', async () =>
      (await new Command(['status', cluster.file], env).ended).stdout.includes('rolling-back'),
    );
    traps.clear('cp1', 'control-plane');
    expect((await cancel.ended).output).toMatch(/cancelled.\nRolled back cp1, w1. The cluster is healthy./);
    expect(await snapshotOf(cluster)).toEqual(before);

    frozen.child.kill('SIGCONT');
    // It lets what it was doing finish before it ends.
    frozen.child.kill('SIGTERM');
    await frozen.ended;
    expect(await snapshotOf(cluster)).toEqual(before);
  } finally {
    back();
    for (const { child } of [...workers, server]) child.kill('SIGKILL');
  }
});

test('no token, password or private key is in any history, log, plan or command line', async () => {
  const auths = { 'other.test': { auth: btoa(`puller:${SECRETS.password}`) } };
  cluster.edit({
    auth: { tokens: [{ user: 'kept', token: { env: 'KEPT' } }] },
    registrySecrets: [{ name: 'pull', dockerConfig: cluster.write('docker.json', JSON.stringify({ auths })) }],
    controlPlane: { apiServer: { extraSANs: ['secrets.test'] } },
    run: { approveBefore: ['files'] },
  });
  const plans = await Promise.all([cluster.run('plan'), cluster.run('plan', '--json')]);
  expect(plans[0].output).toContain('user removed removed');
  const stopWatching = watchCommandLines();
  const apply = cluster.start('apply', '--yes');
  await apply.says(/user removed removed/);
  await cluster.json('approve');
  expect((await apply.ended).code).toBe(0);

  const { logs } = await cluster.engine();
  const places = {
    commandLines: stopWatching(),
    output: [...plans.map(({ output }) => output), apply.output].join('\n'),
    histories: await withClient(textOfHistories),
    logs: [logs.server, ...Object.values(logs.workers)].map((path) => readFileSync(path, 'utf8')).join('\n'),
    // sudo logs each of its command lines here.
    journals: (await Promise.all(['cp1', 'w1'].map((host) => cluster.sh(host, 'journalctl --no-pager --all')))).join(
      '\n',
    ),
  };
  expect(places.histories).toContain('user removed removed');
  expect(places.commandLines).toContain('--token-auth-file');
  expect(places.journals).toContain('COMMAND=');

  const keys = JSON.parse(await cluster.sh('cp1', 'cat /var/lib/slipway/keys.json'));
  const keyLines = (await cluster.sh('cp1', 'tail -qn +3 /etc/kubernetes/ssl/*.key | grep -v -e ----')).split('\n');
  const planted = [
    ...Object.values(SECRETS),
    keys.encryptionKey,
    keys.digestKey,
    readFileSync(cluster.lab.privateKey, 'utf8').split('\n')[4]!,
    ...keyLines.filter(({ length }) => length > 40),
  ];
  // In base64, a text has three spellings, by where in the whole it starts.
  const spellings = (secret: string) => [secret, ...[0, 1, 2].map((skip) => btoa(secret.slice(skip)).slice(0, -4))];
  const sought = planted.flatMap((secret) => spellings(secret).flatMap(spellings));
  const leaks = Object.entries(places).flatMap(([place, text]) =>
    sought.filter((spelling) => text.includes(spelling)).map((spelling) => `${place}: ${spelling}`),
  );
  expect(leaks).toEqual([]);
});
