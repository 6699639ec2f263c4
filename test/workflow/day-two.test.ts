import { describe, expect, test } from '@jest/globals';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';
import { latch, TestRun, useTemporal } from '../support/workflow.js';
import { change, fail } from '../support/workflow-activities.js';

const start = useTemporal();

const work = (...steps) => Object.fromEntries(steps.map((step) => [step, change()]));
const restarts = (...steps) => Object.fromEntries(steps.map((step) => [step, change({ disruptive: true })]));
const failingAt = (step, name) => (input) =>
  input.step === step && input.host.name === name ? fail('it broke') : undefined;
const on = (kubernetes, etcd = '3.5.16') => ({ kubernetes, etcd });
const leaver = (name, alive) => ({
  ...targetsIn(specOf({ hosts: hostsOf(5, 5) })).find((host) => host.name === name),
  alive,
});
const after = (log, line) => log.slice(log.indexOf(line) + 1);

/** Runs a scenario to its end, and keeps its history under that name. */
async function finish(name, scenario) {
  const run = await start(scenario);
  const end = await run.end();
  await run.record(name);
  return { run, end };
}

describe('members', () => {
  test.concurrent('of a new etcd begin with one founder, and the rest join singly as learners', async () => {
    const steps = work('packages', 'runtime', 'binaries', 'certificates', 'files', 'network', 'kubelet', 'kube-proxy');
    const { run, end } = await finish('bootstrap-together', {
      fresh: true,
      spec: { hosts: hostsOf(3, 1) },
      pending: {
        '*': { ...steps, ...work('etcd', 'control-plane', 'addon-files') },
        w1: { ...steps, ...work('api-proxy') },
      },
      objects: work('access', 'nodes', 'namespaces', 'registry-secrets', 'dns', 'addons'),
    });
    expect(end.state).toBe('succeeded');
    const joining = (name) => ['addEtcdLearner', `applyHost etcd ${name}`, 'promoteEtcdLearner'];
    expect(
      after(run.log(), 'applyHostSteps runtime+binaries+certificates+files+network cp1 cp2 cp3 w1').slice(0, 9),
    ).toEqual([
      'applyHost etcd cp1',
      ...joining('cp2'),
      'applyHost control-plane cp1 cp2 cp3',
      ...joining('cp3'),
      'surveyObjects',
    ]);
    expect(run.inputs('applyHost').flatMap(({ firstStart }) => firstStart?.state ?? [])).toEqual([
      'new',
      'existing',
      'existing',
    ]);
  });

  test.concurrent('that are control planes go before any joins, and workers after', async () => {
    const { run, end } = await finish('bootstrap-members', {
      spec: { hosts: hostsOf(3, 1) },
      input: { yes: true },
      pending: { cp3: work('etcd'), w1: work('kubelet') },
      opening: { recordStale: true, etcdJoiners: ['cp3'], leaving: [leaver('w2', true), leaver('cp4', false)] },
    });
    expect(end.results).toEqual(['Removed cp4.', 'Removed w2.']);
    expect(after(run.log(), 'claimCluster').filter((line) => !/^(pending|survey|plan)/.test(line))).toEqual([
      ...[
        'checkQuorum cp4',
        'noteRemoval',
        'markCommitPoint',
        'removeEtcdMember cp4',
        'deleteNodes',
        'markCommitPoint',
      ],
      ...[
        'addEtcdLearner',
        'applyHost etcd cp3',
        'promoteEtcdLearner',
        'markCommitPoint',
        'applyHost kubelet w1',
        'awaitReady',
      ],
      ...[
        'noteRemoval',
        'drainNode w2',
        'markCommitPoint',
        'resetHost w2',
        'deleteNodes',
        'markCommitPoint',
        'finishRun',
      ],
    ]);
  });

  test.concurrent('whose commit point cannot be written have it written with the end of the run', async () => {
    const run = await start({
      input: { yes: true },
      opening: { recordStale: true, leaving: [leaver('w2', true)] },
      on: { markCommitPoint: () => fail('a full disk') },
    });
    await run.end();
    expect(run.inputs('finishRun')[0].unrecorded.after).toBe(run.inputs('markCommitPoint')[0].after);
  });

  test.concurrent('that etcd has dropped, and the file has again, join without their old data', async () => {
    const unfinished = { what: 'removal' as const, hosts: ['cp2'], command: 'slipway apply FILE' };
    const run = await start({
      spec: { hosts: hostsOf(2, 0) },
      pending: { cp2: work('etcd') },
      opening: { etcdJoiners: ['cp2'], returning: ['cp2'], ousted: ['cp2'] },
      on: { markCommitPoint: () => ({ unfinished }), noteRemoval: () => ({}) },
    });
    const end = await run.end();
    expect(run.log().filter((line) => /Etcd(Data|Learner)|uncordon|Removal/.test(line))).toEqual([
      'swapEtcdData cp2',
      'addEtcdLearner',
      'promoteEtcdLearner',
      'uncordonNodes',
      'noteRemoval',
    ]);
    expect(end.outcome).toBe('succeeded');
  });

  test.concurrent('that fail to join leave etcd before their host is undone and released', async () => {
    const { run } = await finish('bootstrap-undone', {
      spec: { hosts: hostsOf(2, 0) },
      pending: { cp2: work('etcd') },
      opening: { etcdJoiners: ['cp2'], newcomers: ['cp2'] },
      on: { applyHost: failingAt('etcd', 'cp2') },
    });
    expect(after(run.log(), 'applyHost etcd cp2')).toEqual([
      'undoEtcdJoins',
      'planHostUndo cp2',
      'undoHost cp2',
      'releaseHost cp2',
      'finishRun',
    ]);
    expect(run.inputs('finishRun')[0].scope.controlPlanes.map(({ name }) => name)).toEqual(['cp1']);
  });

  test.concurrent('are not cleaned if they cannot be drained, whatever maxFailedHosts allows', async () => {
    const run = await start({
      spec: { run: { maxFailedHosts: 1 } },
      input: { yes: true },
      opening: { recordStale: true, leaving: [leaver('w2', true)] },
      on: { drainNode: () => fail('a budget') },
    });
    expect((await run.end()).state).toBe('failed');
    expect(after(run.log(), 'drainNode w2')).toEqual(['uncordonNodes', 'finishRun']);
  });
});

describe('upgrade', () => {
  const node = restarts('kubelet', 'kube-proxy');
  const scenario = (more = {}) => ({
    workflow: 'upgrade',
    route: [on('1.33.4'), on('1.34.3')],
    pending: {
      '*': node,
      cp1: { ...node, ...restarts('control-plane') },
      cp2: { ...node, ...restarts('control-plane') },
    },
    spec: { hosts: hostsOf(2, 3), run: { maxUnavailable: 2 } },
    ...more,
  });

  test.concurrent('moves API servers singly, commits, moves controllers, then drained nodes in batches', async () => {
    const { run } = await finish('upgrade', scenario());
    const batch = (hosts) => [
      `drainNode ${hosts}`,
      `applyHost kubelet ${hosts}`,
      `applyHost kube-proxy ${hosts}`,
      `awaitNode ${hosts}`,
      'uncordonNodes',
    ];
    const log = after(run.log(), 'claimCluster').filter((line) => !line.startsWith('pending'));
    expect(log.slice(0, log.lastIndexOf('uncordonNodes'))).toEqual([
      ...['tryBinaries cp1 cp2 w1 w2 w3', 'saveSnapshot cp1 cp2', 'beginHop'],
      ...['cp1', 'cp2'].flatMap((name) => [`applyHost control-plane ${name}`, `confirmVersions ${name}`]),
      'markCommitPoint',
      ...['applyHost control-plane cp1', 'applyHost control-plane cp2', 'confirmVersions cp1 cp2'],
      ...['cp1', 'cp2', 'w1 w2', 'w3'].flatMap(batch),
    ]);
    expect(
      run
        .inputs('applyHost')
        .slice(0, 3)
        .map(({ part }) => part),
    ).toEqual(['api-server', 'api-server', undefined]);
  });

  test.concurrent('rolls back before the commit point, and pauses after it', async () => {
    const [early, late] = await Promise.all(
      [failingAt('control-plane', 'cp2'), failingAt('kubelet', 'cp1')].map((applyHost) =>
        start(scenario({ on: { applyHost } })),
      ),
    );
    expect((await early.end()).rollback).toMatchObject({ hosts: ['cp1', 'cp2'], complete: true });
    expect((await late.paused()).step).toBe('kubelet');
    expect(late.inputs('undoHost')).toEqual([]);
    await late.handle.cancel();
    await late.end();
    await late.record('upgrade-cancelled');
    expect(late.inputs('undoHost')[0].after).toBe(late.inputs('markCommitPoint')[0].after);
    expect(late.log().slice(-2)).toEqual(['uncordonNodes', 'finishRun']);
  });

  test.concurrent('with a canary, waits after the first API server and the first worker, in spite of yes', async () => {
    const run = await start(scenario({ input: { canary: true, yes: true } }));
    const first = await run.gate();
    expect(run.log('applyHost')).toEqual(['applyHost control-plane cp1']);
    await run.signal('approve');
    await run.gate(first.id);
    expect(run.log('drainNode')).toEqual(['drainNode cp1', 'drainNode cp2', 'drainNode w1']);
    await run.signal('approve');
    await run.end();
    await run.record('upgrade-canary');
    expect(run.log('drainNode').at(-1)).toBe('drainNode w2 w3');
  });

  test.concurrent("stages every stop first, and asks before etcd's last member takes a new minor", async () => {
    const run = await start({
      workflow: 'upgrade',
      spec: { hosts: hostsOf(3, 0) },
      route: [on('1.33.4', '3.5.26'), on('1.33.4', '3.6.4'), on('1.34.3', '3.6.4')],
      pending: { '*': restarts('etcd') },
    });
    const gate = await run.gate();
    expect(gate.irreversible).toBe(true);
    expect(new Set(run.inputs('tryBinaries').map(({ scope }) => scope.settings.kubernetes.version))).toEqual(
      new Set(['1.33.4', '1.34.3']),
    );
    expect(run.log('applyHost', 'markCommitPoint')).toEqual(['applyHost etcd cp1', 'applyHost etcd cp2']);
    await run.signal('approve', { gate: gate.id });
    expect((await run.end()).results).toEqual(['Now on etcd 3.6.4.', 'Now on Kubernetes 1.34.3.']);
    await run.record('upgrade-etcd');
    expect(run.log('applyHost', 'markCommitPoint').slice(2, 4)).toEqual(['markCommitPoint', 'applyHost etcd cp3']);
  });
});

describe('upkeep', () => {
  test.concurrent('maintain checks the quorum before it takes a control plane out', async () => {
    const { run } = await finish('maintain', { workflow: 'maintain', input: { command: 'true' } });
    const turn = (name) => [
      ...['drainNode', 'runCommand', 'rebootHost', 'awaitNode'].map((each) => `${each} ${name}`),
      'uncordonNodes',
    ];
    expect(after(run.log(), 'claimCluster')).toEqual(['checkQuorum cp1', ...turn('cp1'), ...turn('w1'), 'finishRun']);
    expect(run.inputs('claimCluster')[0].goal).toBeUndefined();
  });

  test.concurrent('defragment takes one member at a time, and clears the alarm after the last', async () => {
    const { run } = await finish('defragment', { workflow: 'defragment', spec: { hosts: hostsOf(2, 1) } });
    expect(after(run.log(), 'claimCluster')).toEqual([
      'checkQuorum cp1',
      'defragmentEtcd cp1',
      'checkQuorum cp2',
      'defragmentEtcd cp2',
      'finishRun',
    ]);
    expect(run.inputs('defragmentEtcd').map(({ last }) => last)).toEqual([false, true]);
  });

  test.concurrent('drift claims nothing unless it repairs, and goes by the record', async () => {
    const recorded = specOf({ kubelet: { config: { maxPods: 7 } } });
    const found = { workflow: 'drift', pending: { w1: work('kubelet') } };
    const readRecord = ({ spec }) => ({ spec: { ...recorded, name: spec.name }, holder: undefined, now: '' });
    const [report, repair] = await Promise.all([
      finish('drift', found),
      finish('drift-repair', { ...found, input: { repair: true }, on: { readRecord } }),
    ]);
    expect(report.end.drift).toEqual(['w1:', '  update /etc/example']);
    expect(report.run.inputs('claimCluster')).toEqual([]);
    expect(repair.run.inputs('applyHost')[0].scope).toMatchObject({
      noDeletions: true,
      settings: { kubelet: { config: { maxPods: 7 } } },
    });
  });

  test.concurrent('certs changes nothing unless a certificate is due', async () => {
    const pending = { w1: work('kubelet') };
    const [none, all] = await Promise.all([
      start({ workflow: 'certs', pending }),
      finish('certs', { workflow: 'certs', input: { all: true }, pending: { w1: work('certificates', 'kubelet') } }),
    ]);
    expect((await none.end()).changed).toBe(false);
    expect(all.run.log('applyHost')).toEqual(['applyHost certificates w1', 'applyHost kubelet w1']);
    expect(all.run.inputs('applyHost')[0].scope.renewBefore).toBe('2030-01-01T00:00:00.000Z');
  });

  test.concurrent('backup claims nothing', async () => {
    const { run, end } = await finish('backup', { workflow: 'backup' });
    expect(run.log()).toEqual(['readRecord', 'takeBackup']);
    expect(end.archive?.path).toBe('/backups/new.tar.age');
  });

  test.concurrent('restore asks before its claim, and swaps the data on the founder last', async () => {
    const run = await start({
      workflow: 'restore',
      spec: { hosts: hostsOf(3, 0) },
      input: { from: { survivor: 'cp2' } },
      opening: { origin: 'the data on cp2', holderOfData: 'cp2', leaving: [leaver('cp4', false)] },
    });
    const gate = await run.gate();
    expect(run.inputs('claimCluster')).toEqual([]);
    await run.signal('approve', { gate: gate.id });
    await run.end();
    await run.record('restore');
    expect(run.log('unpackSnapshot', 'swapEtcdData', 'deleteNodes')).toEqual([
      'unpackSnapshot cp2',
      'swapEtcdData cp1 cp3',
      'swapEtcdData cp2',
      'deleteNodes',
    ]);
    expect(run.inputs('addEtcdLearner').map(({ joiner }) => joiner.name)).toEqual(['cp1', 'cp3']);
  });

  test.concurrent('reset cleans workers first, and writes no record after the last', async () => {
    const { run } = await finish('reset', { workflow: 'reset', input: { yes: true } });
    expect(run.log()).toEqual(['findReset', 'claimCluster', 'resetHost w1', 'resetHost cp1']);
  });

  test.concurrent('rollback undoes hosts, then objects', async () => {
    const { run } = await finish('rollback', { workflow: 'rollback' });
    expect(run.log('undoHost', 'undoObjects')).toEqual(['undoHost cp1 w1', 'undoObjects']);
  });

  test.concurrent("a schedule runs its task under the cluster's ID, and waits its turn if that is taken", async () => {
    const scheduled = { workflow: 'schedule', idSuffix: '/backup', input: { task: 'backup' } };
    const { run } = await finish('schedule', scheduled);
    expect(await run.handle.result()).toMatchObject({ workflow: 'backup', state: 'succeeded' });

    const waiting = latch();
    const spec = { run: { approveBefore: ['files'] } };
    const open = await start({ spec, pending: { w1: work('files') }, on: { awaitTurn: waiting.hold } });
    await open.gate();
    const { client } = open.handle;
    const args = [{ spec: specOf({ name: open.handle.workflowId }), task: 'backup' }];
    const options = { workflowId: `${open.handle.workflowId}/backup`, taskQueue: 'workflow-tests', args };
    const task = client.execute('schedule', options);
    await waiting.reached;
    await open.signal('approve');
    await open.end();
    expect(open.inputs('takeBackup')).toEqual([]);
    waiting.release();
    expect(await task).toMatchObject({ workflow: 'backup', state: 'succeeded' });
  });

  test.concurrent('a schedule also waits for a run on another Temporal server', async () => {
    const scenario = { workflow: 'schedule', idSuffix: '/certs', input: { task: 'certs' }, holder: 'run 3' };
    const run = await start(Object.assign(scenario, { on: { awaitTurn: () => void (scenario.holder = '') } }));
    expect(await run.handle.result()).toMatchObject({ workflow: 'certs', state: 'succeeded' });
    expect(run.log().slice(0, 3)).toEqual(['readRecord', 'awaitTurn', 'readRecord']);
  });

  test.concurrent.each(['drainNode', 'runCommand', 'rebootHost', 'awaitNode'])(
    'a canary that is left out in %s is said to have failed',
    async (activity) => {
      const run = await start({
        workflow: 'maintain',
        spec: { hosts: hostsOf(1, 2), run: { maxFailedHosts: 1 } },
        input: { canary: true, command: 'true' },
        on: { [activity]: ({ host }) => (host.name === 'w1' ? fail('it broke') : undefined) },
      });
      expect((await run.gate()).lines[1]).toMatch(/^  the canary w1 FAILED at \w+ \(it broke\); go on with the rest$/);
      await run.signal('approve');
      expect((await run.end()).results).toEqual(['Maintained cp1, w2.']);
    },
  );

  test.concurrent('a fleet goes through child workflows', async () => {
    const { run } = await finish('bootstrap-fleet', { spec: { hosts: hostsOf(1, 50) } });
    const { events } = await run.handle.fetchHistory();
    const children = events!.flatMap(
      (event) => event.startChildWorkflowExecutionInitiatedEventAttributes?.workflowId ?? [],
    );
    expect(children).toHaveLength(2);
    await Object.assign(new TestRun({}, {}), { handle: run.handle.client.getHandle(children[1]!) }).record('fanOut');
  });
});
