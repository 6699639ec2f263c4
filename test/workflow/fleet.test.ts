import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from '@jest/globals';
import { hostsOf } from '../support/spec.js';
import { change, fail } from '../support/workflow-activities.js';
import { latch, useTemporal } from '../support/workflow.js';

const start = useTemporal();

const work = (...steps) => Object.fromEntries(steps.map((step) => [step, change()]));
const restart = (step) => ({ [step]: change({ disruptive: true }) });
const failingAt = (step, name) => (input) =>
  input.step === step && input.host.name === name ? fail('it broke') : undefined;

describe('maxFailedHosts', () => {
  const scenario = (maxFailedHosts) => ({
    spec: { hosts: hostsOf(1, 3), run: { maxFailedHosts } },
    pending: { '*': work('files', 'kubelet') },
    problems: [{ host: 'w1', check: 'disk', message: 'it is full.' }],
    on: { applyHost: failingAt('files', 'w2') },
  });

  test.concurrent('leaves out workers that fail preflight or a step', async () => {
    const run = await start(scenario(2));
    expect(await run.end()).toMatchObject({
      state: 'succeeded',
      leftOut: [
        { host: 'w1', step: 'preflight' },
        { host: 'w2', step: 'files' },
      ],
    });
    expect(run.log('applyHost')).toEqual(['applyHost files cp1 w2 w3', 'applyHost kubelet cp1 w3']);
  });

  test.concurrent('counts both kinds against one limit', async () => {
    const run = await start(scenario(1));
    expect(await run.end()).toMatchObject({ state: 'failed', failures: [{ host: 'w2', step: 'files' }] });
  });

  test.concurrent('never leaves out a control plane', async () => {
    const run = await start({ ...scenario(3), on: { applyHost: failingAt('files', 'cp1') } });
    expect(await run.end()).toMatchObject({ state: 'failed', failures: [{ host: 'cp1', step: 'files' }] });
  });
});

describe('restarts', () => {
  test.concurrent('take turns: hosts that are down, each control plane, then workers by maxUnavailable', async () => {
    const run = await start({
      spec: { hosts: hostsOf(3, 4), run: { maxUnavailable: 2 } },
      pending: { '*': restart('kubelet'), cp3: work('kubelet'), w2: work('kubelet') },
    });
    await run.end();
    const turns = ['cp3 w2', 'cp1', 'cp2', 'w1 w3', 'w4'];
    expect(run.log('applyHost')).toEqual(turns.map((hosts) => `applyHost kubelet ${hosts}`));
  });

  test.concurrent('stop at the first that fails, and are undone singly in reverse', async () => {
    const run = await start({
      spec: { hosts: hostsOf(3, 0) },
      pending: { '*': restart('control-plane') },
      on: { applyHost: failingAt('control-plane', 'cp2'), planHostUndo: () => change({ disruptive: true }) },
    });
    expect((await run.end()).error).toBe(
      'cp2: control-plane failed: it broke\nRolled back cp1, cp2. The cluster is healthy.',
    );
    expect(run.log('applyHost', 'undoHost')).toEqual([
      'applyHost control-plane cp1',
      'applyHost control-plane cp2',
      'undoHost cp2',
      'undoHost cp1',
    ]);
  });
});

test.concurrent("hosts' labels go only to the activities that render Nodes", async () => {
  const hosts = hostsOf(1, 2).map((host) => ({ ...host, labels: { rack: 'far-away' } }));
  const run = await start({ spec: { hosts }, pending: { '*': restart('kubelet') }, objects: work('nodes') });
  expect((await run.end()).state).toBe('succeeded');
  const hasLabels = (activity) => run.inputs(activity).map((input) => JSON.stringify(input).includes('far-away'));
  for (const activity of ['surveyHost', 'applyHost', 'prove', 'awaitReady'])
    expect(new Set(hasLabels(activity))).toEqual(new Set([false]));
  expect(hasLabels('applyObjects')).toEqual([true]);
});

describe('a slow host', () => {
  async function startWith(slow, activity, maxFailedHosts) {
    const { hold, reached, release } = latch();
    const run = await start({
      spec: { hosts: hostsOf(1, 3), run: { maxFailedHosts, slowHostSeconds: 1 } },
      pending: { '*': work('files', 'kubelet') },
      on: { [activity]: ({ host }) => (slow.includes(host.name) ? hold() : undefined) },
    });
    await reached;
    return { run, release };
  }

  test.concurrent.each([
    ['surveyHost', 'preflight'],
    ['applyHost', 'files'],
  ])('in %s is left out, and the rest go on', async (activity, step) => {
    const { run, release } = await startWith(['w2'], activity, 1);
    const { state, leftOut } = await run.end().finally(release);
    expect(state).toBe('succeeded');
    expect(leftOut).toContainEqual({ host: 'w2', step, message: expect.stringContaining('run.slowHostSeconds') });
    expect(run.log('applyHost').at(-1)).toBe('applyHost kubelet cp1 w1 w3');
  });

  test.concurrent.each([
    ['a control plane', ['cp1'], 3],
    ['more than maxFailedHosts', ['w1', 'w2'], 1],
    ['any, by default', ['w1'], 0],
  ])('is waited for if it is %s', async (_, slow, maxFailedHosts) => {
    const { run, release } = await startWith(slow, 'applyHost', maxFailedHosts);
    await sleep(2500);
    release();
    expect(await run.end()).toMatchObject({ state: 'succeeded', leftOut: [] });
    expect(run.log('applyHost').at(-1)).toBe('applyHost kubelet cp1 w1 w2 w3');
  });
});

describe('a large cluster', () => {
  test.concurrent('a pause holds between the child workflows of a fleet', async () => {
    const first = latch();
    const run = await start({
      spec: { hosts: hostsOf(1, 119) },
      pending: { '*': work('files') },
      on: { applyHost: ({ host }) => (host.name === 'cp1' ? first.hold() : undefined) },
    });
    await first.reached;
    await run.signal('pause');
    first.release();
    await run.paused();
    expect(run.inputs('applyHost')).toHaveLength(50);

    await run.signal('resume');
    expect((await run.end()).state).toBe('succeeded');
    expect(new Set(run.inputs('applyHost').map(({ host }) => host.name)).size).toBe(120);
    const { events } = await run.handle.fetchHistory();
    const scheduled = events.map((event) => event.activityTaskScheduledEventAttributes?.activityType.name);
    expect(scheduled).not.toContain('applyHost');
  });

  test.concurrent('gives each activity its own host whole, and no field of another', async () => {
    const hosts = hostsOf(1, 59).map((host) => (host.name === 'w7' ? { ...host, ssh: { port: 2222 } } : host));
    const run = await start({ spec: { hosts }, pending: { '*': work('files') } });
    expect((await run.end()).state).toBe('succeeded');
    const given = (name) => run.inputs('applyHost').find(({ host }) => host.name === name).host;
    expect(given('w7')).toMatchObject({ ...hosts[7], nodeAddress: hosts[7].address });
    expect(given('w8')).toMatchObject(hosts[8]);
    expect(given('w8')).not.toHaveProperty('ssh');
  });

  const gateOn = async (linesOn) => {
    const run = await start({
      spec: { hosts: hostsOf(1, 119), run: { approveBefore: ['files'] } },
      pending: { '*': work('files') },
      on: { planHost: ({ host }) => change({ lines: linesOn(host.name) }) },
    });
    const { lines } = await run.gate();
    const { events } = await run.handle.fetchHistory();
    await run.signal('reject');
    await run.end();
    const results = events.flatMap(
      (event) => event.childWorkflowExecutionCompletedEventAttributes?.result.payloads ?? [],
    );
    return { lines, bytes: Math.max(...results.map(({ data }) => data.length)) };
  };

  test.concurrent('a gate shows a change that only its last host has', async () => {
    const { lines } = await gateOn((name) => ({ cp1: [], w119: ['update /etc/rare'] })[name] ?? ['update /etc/usual']);
    expect(lines).toEqual([
      expect.stringMatching(/^w1, w2.* more:$/),
      '  update /etc/usual',
      'w119:',
      '  update /etc/rare',
    ]);
  });

  test.concurrent('what a gate has no room for stays out of the history', async () => {
    const linesOn = (name) => Array.from({ length: 40 }, (_, index) => `create /etc/${name}/${index}`.padEnd(100, 'x'));
    const { lines, bytes } = await gateOn(linesOn);
    const shown = ['cp1', 'w1'].flatMap((name) => [`${name}:`, ...linesOn(name).map((line) => `  ${line}`)]);
    expect(lines).toEqual([...shown.slice(0, 80), 'and more; slipway plan shows all']);
    expect(bytes).toBeLessThan(20_000);
  });

  test.concurrent('works on no more hosts at once than run.concurrency', async () => {
    let [busy, most] = [0, 0];
    const all = latch();
    const run = await start({
      spec: { hosts: hostsOf(1, 59), run: { concurrency: 4 } },
      pending: { '*': work('files') },
      on: {
        applyHost: async () => {
          most = Math.max(most, ++busy);
          if (busy === 4) void sleep(300).then(all.release);
          await all.hold();
          busy--;
        },
      },
    });
    expect((await run.end()).state).toBe('succeeded');
    expect(most).toBe(4);
  });
});
