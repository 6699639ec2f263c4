import { expect, test } from '@jest/globals';
import { RECEIPT_QUERY } from '../../schemas/protocol/run.js';
import { hostsOf } from '../support/spec.js';
import { useTemporal, type Scenario } from '../support/workflow.js';
import { change, PLAN_DIGEST } from '../support/workflow-activities.js';

const start = useTemporal();

const pending = { '*': { kubelet: change() } };
const route = ['1.34.1', '1.34.3'].map((kubernetes) => ({ kubernetes, etcd: '3.5.16' }));

test.concurrent.each<[string, Scenario]>([
  ['an apply', { pending }],
  ['an apply with nothing to do', {}],
  ["an apply that would undo another's run", { pending, opening: { overwrites: ['undo run 6'] } }],
  ['an upgrade', { workflow: 'upgrade', route }],
  ['an upgrade that is over', { workflow: 'upgrade', route: route.slice(1) }],
  ['a rollback', { workflow: 'rollback' }],
  ['a maintenance', { workflow: 'maintain' }],
  ['a reset', { workflow: 'reset', input: { yes: true } }],
])('%s that expects another plan claims nothing, and asks nobody', async (_, scenario) => {
  const run = await start({ ...scenario, input: { ...scenario.input, expect: 'f'.repeat(16) } });
  expect(await run.end()).toMatchObject({
    state: 'failed',
    changed: false,
    failures: [{ step: 'plan', message: expect.stringContaining('the plan is no longer ffffffffffffffff') }],
  });
  expect(run.log().filter((line) => !/^(open|survey|plan|read|find|bind)/.test(line))).toEqual([]);
});

test.concurrent('a plan that changes while a gate waits is refused after the gate', async () => {
  let digest = PLAN_DIGEST;
  const run = await start({
    pending,
    opening: { overwrites: ['undo run 6'] },
    input: { expect: PLAN_DIGEST },
    on: { bindPlan: () => ({ digest, problems: [], subjects: [], hosts: {} }) },
  });
  await run.gate();
  digest = 'another';
  await run.signal('approve');
  expect((await run.end()).failures).toMatchObject([{ step: 'plan' }]);
  expect(run.inputs('claimCluster')).toEqual([]);
});

test.concurrent('each write is told what the plan showed of its own place', async () => {
  const binding = { digest: PLAN_DIGEST, problems: [], subjects: [['a'], ['b']], hosts: { cp1: 1 }, objects: 0 };
  const input = { expect: PLAN_DIGEST };
  const run = await start({ pending, objects: { dns: change() }, input, on: { bindPlan: () => binding } });
  expect(await run.end()).toMatchObject({ state: 'succeeded', expect: PLAN_DIGEST });
  expect(Object.fromEntries(run.inputs('applyHost').map(({ host }) => [host.name, host.planned]))).toEqual({
    cp1: ['b'],
  });
  expect(run.inputs('applyObjects')).toMatchObject([{ planned: ['a'] }]);
});

test.concurrent('a restore is held to its plan until it has taken the old data away, and then goes on', async () => {
  const binding = { digest: PLAN_DIGEST, problems: [], subjects: [['a']], hosts: { cp1: 0, cp2: 0 } };
  const run = await start({
    workflow: 'restore',
    spec: { hosts: hostsOf(2, 0) },
    pending: { '*': { certificates: change(), etcd: change() } },
    input: { expect: PLAN_DIGEST, yes: true, from: { beforeUpgrade: true } },
    opening: { origin: 'the snapshot' },
    on: { bindPlan: () => binding },
  });
  await run.end();
  expect(run.inputs('applyHost').map(({ step, host }) => [step, host.planned])).toEqual([
    ['certificates', ['a']],
    ['certificates', ['a']],
    ['etcd', undefined],
    ['etcd', undefined],
  ]);
});

test.concurrent("a signal's receipt is its own, whoever else signals, and outlasts the run", async () => {
  const run = await start({ pending, spec: { run: { approveBefore: ['kubelet'] } } });
  const { id: gate } = await run.gate();
  await run.signal('approve', { id: 'stale', gate: 'another' });
  await run.signal('approve', { id: 'good', gate });
  await run.end();
  expect(await Promise.all(['stale', 'good', 'unsent'].map((id) => run.handle.query(RECEIPT_QUERY, id)))).toEqual([
    { ignored: `it was for another, and the open gate is ${gate}` },
    {},
    null,
  ]);
});
