import { describe, expect, test } from '@jest/globals';
import { hostsOf } from '../support/spec.js';
import { useTemporal, type Scenario } from '../support/workflow.js';
import { change, fail, fakeActivities } from '../support/workflow-activities.js';

const start = useTemporal();

const NEW = ['w2', 'w3'];
const planHostUndo = ({ host }) =>
  NEW.includes(host.name) ? { ...change({ disruptive: true }), stopsKubelet: true, steps: ['kubelet'] } : change();
const WRITES = ['drainNode', 'undoHost', 'undoObjects', 'deleteNodes', 'uncordonNodes', 'releaseHost'] as const;

describe('a rollback of a run that added worker nodes', () => {
  const rollback = ({ on, spec, ...more }: Scenario = {}, partlyUndone = false) =>
    start({
      workflow: 'rollback',
      spec: { hosts: hostsOf(1, 3), ...spec },
      ...more,
      on: {
        findRollback: async (input) => ({
          ...(await fakeActivities(input.spec, {}).findRollback!(input)),
          newcomers: NEW,
          partlyUndone,
          title: 'run 6 (apply) by cy',
        }),
        planHostUndo,
        ...on,
      },
    });

  test.concurrent('asks first, then drains them in turns before any host is changed', async () => {
    const run = await rollback();
    const gate = await run.gate();
    expect(gate).toMatchObject({ step: 'remove', irreversible: true });
    expect(run.log(...WRITES)).toEqual([]);
    await run.signal('approve', { gate: gate.id });
    expect((await run.end()).results).toEqual(['Undid run 6 (apply) by cy.']);
    expect(run.log(...WRITES)).toEqual([
      ...['drainNode w2', 'drainNode w3', 'undoHost cp1 w1', 'undoHost w3', 'undoHost w2'],
      ...['undoObjects', 'deleteNodes', 'uncordonNodes', 'releaseHost w2 w3'],
    ]);
  });

  test.concurrent('changes nothing if that is rejected', async () => {
    const run = await rollback();
    await run.gate();
    await run.signal('reject');
    expect(await run.end()).toMatchObject({ state: 'failed', changed: false });
    expect(run.log(...WRITES)).toEqual([]);
    expect(run.inputs('finishRun')[0]).not.toHaveProperty('undone');
  });

  test.concurrent('can be cancelled while it asks', async () => {
    const run = await rollback();
    await run.gate();
    await run.handle.cancel();
    expect(await run.end()).toMatchObject({ status: 'CANCELLED', changed: false });
    expect(run.log(...WRITES, 'finishRun')).toEqual(['finishRun']);
  });

  test.concurrent('changes nothing if a drain is refused', async () => {
    const run = await rollback({ input: { yes: true }, on: { drainNode: () => fail('a budget') } });
    expect((await run.end()).rollback).toMatchObject({
      complete: false,
      hosts: [],
      left: ['w2: a budget', expect.any(String)],
    });
    expect(run.log(...WRITES)).toEqual(['drainNode w2', 'uncordonNodes']);
  });

  test.concurrent(
    'leaves cordoned a node that an earlier rollback cut off, if its drain is refused again',
    async () => {
      const run = await rollback({ input: { yes: true }, on: { drainNode: () => fail('a budget') } }, true);
      expect((await run.end()).rollback?.left[0]).toBe('w2: a budget\n  It stays cordoned.');
      expect(run.inputs('uncordonNodes')).toMatchObject([{ names: ['cp1', 'w1'] }]);
    },
  );

  test.concurrent.each(['kubelet', 'drain'])(
    'waits in spite of yes, where %s has a gate on the way forward',
    async (step) => {
      const run = await rollback({ input: { yes: true }, spec: { run: { approveBefore: [step] } } });
      expect(await run.gate()).toMatchObject({
        step: 'rollback',
        lines: expect.arrayContaining(['  remove Secret default/pull']),
      });
      expect(run.log(...WRITES)).toEqual([]);
      await run.signal('approve');
      expect((await run.end()).state).toBe('succeeded');
    },
  );
});

describe("a failing run's own rollback", () => {
  const failing = (drainNode) =>
    start({
      spec: { hosts: hostsOf(1, 2), run: { approveBefore: ['drain'] } },
      pending: { '*': { network: change() }, w2: { kubelet: change() } },
      objects: { addons: change() },
      opening: { newcomers: ['w2'] },
      on: { applyObjects: () => fail('it broke'), planHostUndo, drainNode },
    });

  test.concurrent('drains the node that it added, and waits for nobody', async () => {
    const run = await failing(() => undefined);
    expect((await run.end()).rollback).toMatchObject({ complete: true });
    expect(run.log(...WRITES).slice(0, 3)).toEqual(['drainNode w2', 'undoHost cp1 w1', 'undoHost w2']);
  });

  test.concurrent('tries a refused drain again once its own objects are gone', async () => {
    let tries = 0;
    const run = await failing(() => (tries++ ? undefined : fail('an emptyDir')));
    expect((await run.end()).rollback).toMatchObject({ complete: true, left: [] });
    expect(run.log(...WRITES).slice(0, 6)).toEqual([
      ...['drainNode w2', 'undoHost cp1 w1', 'undoObjects'],
      ...['drainNode w2', 'undoHost w2', 'deleteNodes'],
    ]);
  });

  test.concurrent('leaves a node that cannot be drained, with its Node, and says so', async () => {
    const run = await failing(() => fail('a budget'));
    expect((await run.end()).rollback).toMatchObject({
      complete: false,
      hosts: ['cp1', 'w1'],
      left: ['w2: a budget\n  It stays cordoned.'],
    });
    expect(run.inputs('uncordonNodes')).toMatchObject([{ names: ['cp1', 'w1'] }]);
    expect(run.inputs('undoObjects')).toMatchObject([{ spared: ['Node w2'] }]);
    expect(run.log('deleteNodes', 'releaseHost')).toEqual([]);
  });
});

test.concurrent('waits for no API server on a control plane that got no further than etcd, and says so', async () => {
  const run = await start({
    spec: { hosts: hostsOf(2, 0) },
    pending: { cp2: { etcd: change(), 'control-plane': change() } },
    opening: { etcdJoiners: ['cp2'], newcomers: ['cp2'] },
    on: {
      applyHost: ({ step }) => (step === 'control-plane' ? fail('it broke') : undefined),
      planHostUndo: () => ({ ...change(), steps: ['control-plane'] }),
    },
  });
  expect((await run.end()).rollback).toMatchObject({
    kept: true,
    healthy: false,
    symptoms: ['cp2: it is a member, and its control plane has yet to be started'],
  });
  expect(run.log('prove', 'takeLead').at(-1)).toBe('prove undone all cp1');
  expect(run.inputs('takeLead')).toEqual([]);
});
