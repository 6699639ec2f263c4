import { describe, expect, test } from '@jest/globals';
import { RawValue } from '@temporalio/common';
import { hostsOf, specOf } from '../support/spec.js';
import { latch, useTemporal } from '../support/workflow.js';
import { change, EARLIER_RUN, fail, RUN_NUMBER } from '../support/workflow-activities.js';

const start = useTemporal();

const work = (...steps) => Object.fromEntries(steps.map((step) => [step, change()]));
const restart = (step) => ({ [step]: change({ disruptive: true }) });
const failingAt = (step, name) => (input) =>
  input.step === step && input.host.name === name ? fail('it broke') : undefined;

const DELETION = 'remove Namespace old (with all that is in it)';
const question = { lines: [DELETION, '  lost with it: Secret old/key'], ids: ['id-1'], irreversible: true };
const deletion = change({ lines: [DELETION], questions: { deletion: question } });
const gated = (run = {}) => ({
  spec: { run: { approveBefore: ['kubelet'], ...run } },
  pending: { w1: work('files', 'kubelet') },
});
const notJson = () =>
  RawValue.fromPayload({ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from('{not json') });

describe('the order of steps', () => {
  const EVERYWHERE = ['packages', 'runtime', 'binaries', 'certificates', 'files', 'network', 'kubelet', 'kube-proxy'];

  test.concurrent(
    'a new cluster gets every step, with commit points at a healthy control plane and at Ready',
    async () => {
      const run = await start({
        fresh: true,
        pending: {
          cp1: work(...EVERYWHERE, 'etcd', 'control-plane', 'addon-files', 'cleanup'),
          w1: work(...EVERYWHERE, 'api-proxy'),
        },
        objects: work('access', 'nodes', 'namespaces', 'registry-secrets', 'dns', 'addons'),
      });
      expect(await run.end()).toMatchObject({ status: 'COMPLETED', state: 'succeeded', number: RUN_NUMBER, by: 'ana' });
      expect(run.log()).toEqual([
        'openCluster',
        'surveyHost cp1 w1',
        'checkReachability',
        'claimCluster',
        'applyHost packages cp1 w1',
        'applyHostSteps runtime+binaries+certificates+files+network cp1 w1',
        'applyHostSteps etcd+control-plane cp1',
        'surveyObjects',
        'applyObjects access',
        'markCommitPoint',
        'applyObjects nodes',
        'applyHostSteps api-proxy+kubelet+kube-proxy cp1 w1',
        'awaitReady',
        'markCommitPoint',
        'applyObjects namespaces',
        'applyObjects registry-secrets',
        'applyObjects dns',
        'markCommitPoint',
        'applyHost addon-files cp1',
        'applyObjects addons',
        'applyHost cleanup cp1',
        'finishRun',
      ]);
      for (const { host } of [...run.inputs('applyHost'), ...run.inputs('applyHostSteps')])
        expect(host.hostKey).toBe(`key-of-${host.name}`);
    },
  );

  test.concurrent("static pods come after their own host's kubelet, which is not done twice", async () => {
    const run = await start({
      spec: { controlPlane: { mode: 'static-pods' } },
      pending: { cp1: work('runtime', 'etcd', 'control-plane', 'kubelet'), w1: work('kubelet') },
    });
    await run.end();
    expect(run.log('applyHost')).toEqual([
      'applyHost runtime cp1',
      'applyHost etcd cp1',
      'applyHost kubelet cp1',
      'applyHost control-plane cp1',
      'applyHost kubelet w1',
    ]);
  });

  test.concurrent('a network add-on comes after the registry secrets, and before the wait for Ready', async () => {
    const run = await start({
      spec: { network: { plugin: 'flannel' } },
      pending: { w1: work('kubelet') },
      objects: work('registry-secrets', 'pod-network', 'dns'),
    });
    await run.end();
    expect(run.log().slice(-6, -1)).toEqual([
      'applyHost kubelet w1',
      'applyObjects registry-secrets',
      'applyObjects pod-network',
      'awaitReady',
      'applyObjects dns',
    ]);
  });

  test.concurrent('with nothing to do, a run only looks and makes no claim', async () => {
    const run = await start({ spec: { run: { approveBefore: ['kubelet'] } } });
    expect(await run.end()).toMatchObject({ state: 'succeeded', changed: false });
    expect(run.log()).toEqual(['openCluster', 'surveyHost cp1 w1', 'surveyObjects']);
  });

  test.concurrent('only the step and the host with work are scheduled', async () => {
    const run = await start({ pending: { cp1: restart('control-plane') } });
    expect(await run.end()).toMatchObject({ state: 'succeeded', changed: true });
    expect(run.log().slice(3)).toEqual(['claimCluster', 'applyHost control-plane cp1', 'awaitReady', 'finishRun']);
  });
});

describe('preflight', () => {
  const swap = { host: 'w1', check: 'swap', message: 'swap is on.' };
  const clock = { host: 'cp1', check: 'clock', message: 'its clock is wrong.' };
  const pending = { '*': work('files') };

  test.concurrent('reports every problem at once, before any claim', async () => {
    const problems = [{ check: 'inputs', message: 'TOKEN is not set.' }, clock, swap];
    const run = await start({ pending, problems });
    const end = await run.end();
    expect(end).toMatchObject({ status: 'FAILED', changed: false, problems });
    expect(end.error).toMatch(/TOKEN is not set[^]*cp1: clock[^]*w1: swap[^]*--waive clock,swap/);
    expect(run.log()).toEqual(['openCluster', 'surveyHost cp1 w1']);
  });

  test.concurrent('turns a waived check into a warning', async () => {
    const run = await start({ spec: { run: { waive: ['swap'] } }, pending, problems: [swap] });
    const { state, warnings } = await run.end();
    expect(state).toBe('succeeded');
    expect(warnings).toContain('Waived: w1: swap: swap is on.');
    expect(run.log('applyHost')).toEqual(['applyHost files cp1 w1']);
  });

  test.concurrent('refuses a cluster that another run holds, unless told to take it over', async () => {
    const held = { holder: 'run 3, started by bo', pending };
    const [refused, taking] = await Promise.all([start(held), start({ ...held, input: { takeOver: true } })]);
    expect((await refused.end()).error).toMatch(/held by run 3, started by bo.*--take-over/);
    expect(refused.log()).toEqual(['openCluster']);
    expect((await taking.end()).state).toBe('succeeded');
  });
});

describe('pause', () => {
  test.concurrent('lets the step finish, holds before the next, and records who and why', async () => {
    const files = latch();
    const run = await start({ pending: { w1: work('files', 'kubelet') }, on: { applyHost: files.hold } });
    await files.reached;
    await run.signal('pause', { by: 'bo', reason: 'lunch' });
    expect(await run.until(({ pause }) => pause)).toMatchObject({ state: 'running', step: 'files' });
    files.release();
    const { step, pause, steps } = await run.paused();
    expect({ step, pause }).toEqual({ step: 'kubelet', pause: { by: 'bo', reason: 'lunch' } });
    expect(steps.slice(-2)).toEqual([
      { name: 'files', hosts: { w1: 'done' } },
      { name: 'kubelet', hosts: { w1: 'waiting' } },
    ]);
    expect(run.log('applyHost')).toEqual(['applyHost files w1']);

    await run.signal('resume', { by: 'cy' });
    const decisions = [
      { verdict: 'paused', by: 'bo', reason: 'lunch' },
      { verdict: 'resumed', by: 'cy' },
    ];
    expect(await run.end()).toMatchObject({ state: 'succeeded', decisions });
    expect(run.inputs('finishRun')).toMatchObject([{ outcome: 'succeeded', decisions }]);
  });
});

describe('a gate from approveBefore', () => {
  test.concurrent('shows the change, also in the memo, and records who approved and why', async () => {
    const run = await start({ ...gated(), input: { yes: true } });
    const gate = await run.gate();
    expect(gate).toMatchObject({ step: 'kubelet', irreversible: false, lines: ['w1:', '  update /etc/example'] });
    expect(await run.memo()).toMatchObject({ state: 'waiting', gate });
    expect(run.log('applyHost')).toEqual(['applyHost files w1']);

    await run.signal('approve', { by: 'bo', reason: 'read it' });
    const decisions = [{ gate: gate.id, verdict: 'approved', by: 'bo', reason: 'read it' }];
    expect(await run.end()).toMatchObject({ state: 'succeeded', decisions });
    expect(run.log('applyHost')).toEqual(['applyHost files w1', 'applyHost kubelet w1']);
  });

  test.concurrent('reopens under another ID when the diff changed while it waited', async () => {
    const scenario = gated();
    const run = await start(scenario);
    const first = await run.gate();
    scenario.pending.w1.kubelet = change({ lines: ['update /etc/other'], digest: 'second' });
    await run.signal('approve', { gate: first.id });
    const second = await run.gate(first.id);
    expect(second.lines).toContain('  update /etc/other');

    await run.signal('approve', { gate: first.id });
    expect(await run.until(({ ignoredSignals }) => ignoredSignals.length)).toMatchObject({
      gate: second,
      ignoredSignals: [{ why: expect.stringContaining(second.id) }],
    });
    expect(run.log('applyHost')).toEqual(['applyHost files w1']);
    await run.signal('approve', { gate: second.id });
    expect((await run.end()).state).toBe('succeeded');
  });

  test.concurrent('reopens when the diff changed during a pause after its approval', async () => {
    const scenario = gated();
    const run = await start(scenario);
    const first = await run.gate();
    await run.signal('pause');
    await run.signal('approve');
    await run.paused();
    scenario.pending.w1.kubelet = change({ digest: 'second' });
    await run.signal('resume');
    await run.gate(first.id);
    expect(run.log('applyHost')).toEqual(['applyHost files w1']);
    await run.signal('approve');
    expect((await run.end()).state).toBe('succeeded');
  });

  test.concurrent('is not opened by an approval that came before it', async () => {
    const files = latch();
    const run = await start({ ...gated(), on: { applyHost: files.hold } });
    await files.reached;
    await run.signal('approve');
    files.release();
    expect(await run.until(({ gate }) => gate)).toMatchObject({
      state: 'waiting',
      decisions: [],
      ignoredSignals: [{ signal: 'approve', why: 'no gate was open' }],
    });
    await run.signal('approve');
    expect((await run.end()).state).toBe('succeeded');
  });

  test.concurrent('rolls the run back when rejected', async () => {
    const run = await start(gated());
    await run.gate();
    await run.signal('reject', { by: 'bo', reason: 'not today' });
    expect(await run.end()).toMatchObject({
      status: 'FAILED',
      failures: [{ step: 'kubelet', message: 'rejected by bo: not today' }],
      rollback: { hosts: ['w1'], complete: true },
    });
    expect(run.log('applyHost', 'undoHost')).toEqual(['applyHost files w1', 'undoHost w1']);
  });

  test.concurrent('is rejected when it times out', async () => {
    const run = await start(gated({ approvalTimeoutSeconds: 1 }));
    expect(await run.end()).toMatchObject({
      state: 'failed',
      decisions: [{ verdict: 'rejected', by: 'slipway', reason: 'nobody answered in 1 s' }],
      rollback: { hosts: ['w1'] },
    });
  });
});

describe('a deletion', () => {
  const objects = { namespaces: deletion, 'registry-secrets': change() };

  test.concurrent('goes ahead only on an approval that names its gate', async () => {
    const run = await start({ objects });
    const gate = await run.gate();
    expect(gate).toMatchObject({
      irreversible: true,
      lines: ['cluster:', ...question.lines.map((line) => `  ${line}`)],
    });
    await run.signal('approve');
    expect(await run.until(({ ignoredSignals }) => ignoredSignals.length)).toMatchObject({ gate, decisions: [] });
    expect(run.inputs('applyObjects')).toEqual([]);
    await run.signal('approve', { gate: gate.id });
    await run.end();
    expect(run.inputs('applyObjects')[0]).toMatchObject({ step: 'namespaces', approved: ['id-1'] });
  });

  test.concurrent('is skipped when rejected, and the run goes on', async () => {
    const run = await start({ objects });
    await run.gate();
    await run.signal('reject');
    const { state, warnings } = await run.end();
    expect(state).toBe('succeeded');
    expect(warnings.filter((line) => line.startsWith('Skipped'))).toEqual([`Skipped: ${DELETION}`]);
    expect(run.inputs('applyObjects')[0].refused).toEqual(['id-1']);
    expect(run.inputs('applyObjects').flatMap(({ approved }) => approved)).toEqual([]);
    expect(run.log('applyObjects')).toContain('applyObjects registry-secrets');
  });

  test.concurrent('can be approved in advance, on the record', async () => {
    const run = await start({ objects, input: { yes: true } });
    expect((await run.end()).decisions).toMatchObject([{ verdict: 'approved', by: 'ana' }]);
    expect(run.inputs('applyObjects')[0].approved).toEqual(['id-1']);
  });

  test.concurrent('that can be undone takes a plain approval, after the gate for what is taken over', async () => {
    const overwrite = { lines: ['take over Secret default/s'], ids: ['id-2'], irreversible: false };
    const questions = { overwrite, deletion: { ...question, irreversible: false } };
    const run = await start({ objects: { addons: change({ questions }) } });
    const first = await run.gate();
    expect(first.lines).toEqual(['cluster:', '  take over Secret default/s']);
    await run.signal('reject');
    await run.until(({ gate }) => gate && gate.id !== first.id && !gate.irreversible);
    await run.signal('approve');
    await run.end();
    expect(run.inputs('applyObjects')).toMatchObject([{ approved: ['id-1'], refused: ['id-2'] }]);
  });

  test.concurrent('that comes up after preflight is asked about before anything is done', async () => {
    const run = await start({
      objects: work('namespaces'),
      on: {
        planObjects: () => deletion,
        applyObjects: ({ approved }) => ({ lines: [], left: [], unasked: approved.length === 0 }),
      },
    });
    await run.signal('approve', { gate: (await run.gate()).id });
    expect((await run.end()).state).toBe('succeeded');
    expect(run.inputs('applyObjects').map(({ approved }) => approved)).toEqual([[], ['id-1']]);
  });

  test.concurrent('asks in a rollback too', async () => {
    const run = await start({
      objects: work('namespaces', 'registry-secrets'),
      on: {
        applyObjects: ({ step }) => (step === 'registry-secrets' ? fail('refused') : undefined),
        planObjectUndo: () => deletion,
      },
    });
    expect(await run.gate()).toMatchObject({ step: 'rollback', irreversible: true });
    await run.signal('reject');
    expect((await run.end()).state).toBe('failed');
    expect(run.inputs('undoObjects')).toMatchObject([{ approved: [] }]);
  });
});

describe('a failure', () => {
  const pending = { '*': work('files', 'kubelet') };

  test.concurrent('that passes is retried', async () => {
    const errors = [new Error('connection lost')];
    const run = await start({
      pending: { w1: work('files') },
      on: { applyHost: () => (errors.length > 0 ? Promise.reject(errors.pop()) : undefined) },
    });
    expect(await run.end()).toMatchObject({ state: 'succeeded', failures: [] });
    expect(run.inputs('applyHost')).toHaveLength(2);
  });

  test.concurrent('with onFailure: pause, resumes at the failed step on the failed host alone', async () => {
    const on = { applyHost: failingAt('files', 'w1') };
    const run = await start({ spec: { run: { onFailure: 'pause' } }, pending, on });
    expect((await run.paused()).pause).toEqual({ by: 'slipway', reason: 'w1: files failed: it broke', pinned: false });
    delete on.applyHost;
    await run.signal('resume');
    expect((await run.end()).state).toBe('succeeded');
    expect(run.log('applyHost', 'undoHost')).toEqual([
      'applyHost files cp1 w1',
      'applyHost files w1',
      'applyHost kubelet cp1 w1',
    ]);
  });

  test.concurrent('with onFailure: keep, undoes nothing and gives the claim back', async () => {
    const on = { applyHost: failingAt('files', 'w1') };
    const run = await start({ spec: { run: { onFailure: 'keep' } }, pending, on });
    expect((await run.end()).error).toMatch(/were kept.* undo them with: slipway rollback FILE/);
    expect(run.log().slice(-2)).toEqual(['applyHost files cp1 w1', 'finishRun']);
    expect(run.inputs('finishRun')[0]).not.toHaveProperty('undone');
  });

  test.concurrent('of a pin pauses, where another would roll back or leave the worker out', async () => {
    const on = { applyHost: () => fail('env:TOKEN has changed', 'PinError') };
    const run = await start({ spec: { run: { maxFailedHosts: 1 } }, pending: { w1: work('files') }, on });
    expect((await run.paused()).pause.reason).toMatch(/env:TOKEN has changed/);
    delete on.applyHost;
    await run.signal('resume');
    expect(await run.end()).toMatchObject({ state: 'succeeded', leftOut: [] });
  });

  test.concurrent('to become Ready names the host', async () => {
    const on = { awaitReady: () => [{ host: 'w1', message: 'not Ready after 180 s' }] };
    const run = await start({ pending: { w1: work('kubelet') }, on });
    expect((await run.end()).error).toMatch(/^w1: ready failed: not Ready after 180 s\nRolled back w1/);
  });
});

describe('rolling back', () => {
  const founding = {
    fresh: true,
    pending: { cp1: work('etcd', 'kubelet'), w1: work('files') },
    objects: work('access', 'nodes'),
  };

  test.concurrent('follows a cancellation, with later writes than the one still running', async () => {
    const files = latch();
    const run = await start({ pending: { w1: work('files', 'kubelet') }, on: { applyHost: files.hold } });
    await files.reached;
    await run.handle.cancel();
    const end = await run.end();
    files.release();
    expect(end).toMatchObject({ status: 'CANCELLED', state: 'cancelled', rollback: { hosts: ['w1'], complete: true } });
    expect(run.log('applyHost')).toEqual(['applyHost files w1']);
    expect(run.inputs('planHostUndo')[0].sequence).toBeGreaterThan(run.inputs('applyHost')[0].sequence);
  });

  test.concurrent.each([
    ['applyHost', 'files', { w1: 'waiting' }],
    ['applyObjects', 'access', { cluster: 'waiting' }],
  ])('follows a cancellation in %s, which is then neither failed nor running', async (activity, name, hosts) => {
    const held = latch();
    const run = await start({ pending: { w1: work('files') }, objects: work('access'), on: { [activity]: held.hold } });
    await held.reached;
    await run.handle.cancel();
    await run.end();
    held.release();
    expect((await run.until(() => true)).steps).toContainEqual({ name, hosts });
  });

  test.concurrent('follows a cancellation at a gate, although a pause was asked for', async () => {
    const run = await start(gated());
    await run.gate();
    await run.signal('pause');
    await run.handle.cancel();
    const end = await run.end();
    expect(end).toMatchObject({ status: 'CANCELLED', rollback: { hosts: ['w1'] } });
    expect(end.gate).toBeUndefined();
  });

  test.concurrent('stops at the commit point', async () => {
    const run = await start({ ...founding, on: { applyHost: failingAt('kubelet', 'cp1') } });
    expect((await run.end()).rollback).toMatchObject({ complete: true, objects: true, healthy: true });
    const [{ after }] = run.inputs('markCommitPoint');
    const undone = [...run.inputs('applyHost'), ...run.inputs('applyObjects')].filter((each) => each.sequence > after);
    expect(undone.map(({ step }) => step).sort()).toEqual(['kubelet', 'nodes']);
    const range = { run: RUN_NUMBER, after };
    expect([...run.inputs('undoHost'), ...run.inputs('undoObjects')]).toMatchObject([range, range]);
    expect(run.log('undoHost')).toEqual(['undoHost cp1']);
    expect(run.inputs('releaseHost')).toEqual([]);
  });

  test.concurrent('before the commit point undoes everything and frees the hosts, workers first', async () => {
    const run = await start({ ...founding, on: { applyHost: failingAt('etcd', 'cp1') } });
    expect((await run.end()).error).toBe('cp1: etcd failed: it broke\nRolled back cp1, w1.');
    expect(run.log().slice(-3)).toEqual(['undoHost cp1 w1', 'releaseHost w1', 'releaseHost cp1']);
    expect(run.inputs('undoHost')).toMatchObject([{ after: 0 }, { after: 0 }]);
  });

  test.concurrent('goes on past an unreachable host and a dead API server, and says what is left', async () => {
    const run = await start({
      spec: { hosts: hostsOf(1, 2) },
      pending: { '*': work('files', 'kubelet') },
      objects: work('nodes'),
      on: {
        applyHost: failingAt('kubelet', 'w1'),
        planHostUndo: ({ host }) => (host.name === 'w1' ? fail('no route to host') : undefined),
        planObjectUndo: () => fail('no answer'),
        prove: ({ moment }) => (moment === 'undone' ? fail('no answer') : undefined),
      },
    });
    expect((await run.end()).error.split('\n')).toEqual([
      'w1: kubelet failed: it broke',
      'Rolled back cp1, w2. The cluster is NOT healthy.',
      '  the proof could not be made',
      'Left: w1: no route to host',
      "Left: the cluster's objects: no answer",
      'Mend the cause, then run slipway rollback to undo the rest.',
    ]);
    expect(run.inputs('finishRun')[0]).not.toHaveProperty('undone');
  });
});

describe('the rollback workflow', () => {
  test.concurrent('undoes the earlier run under a claim of its own: hosts, then objects', async () => {
    const run = await start({ workflow: 'rollback' });
    expect(await run.end()).toMatchObject({
      status: 'COMPLETED',
      rollback: { hosts: ['cp1', 'w1'], objects: true, complete: true, healthy: true },
    });
    expect(run.log()).toEqual([
      'findRollback',
      'claimCluster',
      'planHostUndo cp1 w1',
      'undoHost cp1 w1',
      'planObjectUndo',
      'undoObjects',
      'finishRun',
    ]);
    expect(run.inputs('undoHost')[0]).toMatchObject({ ...EARLIER_RUN, scope: { claim: { number: RUN_NUMBER } } });
    expect(run.inputs('finishRun')).toMatchObject([{ outcome: 'succeeded', undone: EARLIER_RUN.run }]);
  });

  test.concurrent('asks before it overwrites what someone changed since', async () => {
    const losses = ['restore /etc/example (changed by someone since)'];
    const planHostUndo = ({ host }) =>
      change({ losses, questions: { overwrite: { ids: [`id-${host.name}`], lines: [], irreversible: true } } });
    const run = await start({ workflow: 'rollback', on: { planHostUndo } });
    const { id, lines } = await run.gate();
    expect(lines).toContain(`  ${losses[0]}`);
    expect(run.inputs('undoHost')).toEqual([]);
    await run.signal('approve', { gate: id });
    await run.end();
    expect(run.inputs('undoHost')).toMatchObject(Array(2).fill({ approved: ['id-cp1', 'id-w1'] }));
  });

  test.concurrent('fails when a host is left, and keeps the run open to another rollback', async () => {
    const on = { undoHost: ({ host }) => (host.name === 'w1' ? fail('read-only file system') : undefined) };
    const run = await start({ workflow: 'rollback', on });
    expect(await run.end()).toMatchObject({
      status: 'FAILED',
      rollback: { hosts: ['cp1'], complete: false, left: ['w1: read-only file system'] },
    });
    expect(run.inputs('finishRun')[0]).not.toHaveProperty('undone');
  });

  test.concurrent('claims nothing when there is nothing to undo', async () => {
    const run = await start({ workflow: 'rollback', on: { findRollback: () => fail('no run can be rolled back') } });
    expect((await run.end()).error).toMatch(/no run can be rolled back/);
    expect(run.log()).toEqual(['findRollback']);
  });
});

describe('what people type', () => {
  test.concurrent.each([
    ['no input', [], /must be a JSON object/],
    ['input that is not JSON', [notJson()], /must be a JSON object/],
    ['a spec that is text', [{ spec: 'cluster.yaml' }], /spec/],
    ['a bad field', [{ spec: { ...specOf(), hosts: [{ name: 'cp1', role: 'boss' }, null] } }], /hosts\[0\]\.role/],
    ['a newer input version', [{ version: 2, spec: specOf() }], /version/],
    ["a workflow ID that is not the cluster's name", [{ spec: specOf() }], /must be the cluster's name, test/],
  ])('%s fails the run with the reason', async (_, args, reason) => {
    const run = await start({ args });
    expect(await run.end()).toMatchObject({ status: 'FAILED', error: expect.stringMatching(reason) });
    expect(run.log()).toEqual([]);
  });

  test.concurrent('the child workflow, started by hand with no input, fails', async () => {
    const run = await start({ workflow: 'fanOut', args: [] });
    expect(await run.hangs()).toEqual([]);
    expect((await run.end()).status).toBe('FAILED');
  });

  test.concurrent('malformed, unknown and idle signals are shown, and change nothing', async () => {
    const run = await start(gated());
    const gate = await run.gate();
    const signals = [
      ['approve', notJson()],
      ['approve', 'yes'],
      ['approve', { gate: 5 }],
      ['reject', { gat: gate.id }],
      ['pause', [1, 2]],
      ['pause', Buffer.from('binary')],
      ['resume'],
      ['aprove'],
      ['aprove', notJson()],
      ['__stack_trace'],
      ['__temporal_x'],
    ];
    for (const signal of signals) await run.signal(...signal);
    expect(await run.hangs()).toEqual([]);
    const progress = await run.until(({ ignoredSignals }) => ignoredSignals.length === signals.length);
    const ignoredSignals = signals.map(([name]) => ({ signal: expect.stringContaining(name) }));
    expect(progress).toMatchObject({ gate, decisions: [], ignoredSignals });
    await run.signal('approve', null);
    expect((await run.end()).state).toBe('succeeded');
  });
});
