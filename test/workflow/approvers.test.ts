import { expect, test } from '@jest/globals';
import { ClusterRuns } from '../../client/index.js';
import { hostsOf } from '../support/spec.js';
import { useTemporal } from '../support/workflow.js';
import { change } from '../support/workflow-activities.js';

const start = useTemporal();

const restart = (service: string) => change({ disruptive: true, effects: { restarts: [service] } });
const pending = { '*': { kubelet: restart('kubelet') } };

test.concurrent('only an approver who is not the starter opens a gate, and a resume cannot change that', async () => {
  const approvers = { names: ['ana', 'Ben'] };
  const run = await start({ pending, spec: { run: { approveBefore: ['kubelet'], approvers } } });
  const { id } = await run.gate();
  await run.signal('pause', { by: 'ana' });
  await run.signal('resume', { by: 'ana', run: {} });
  for (const by of [' ANA', 'eve', undefined]) await run.signal('approve', { by });
  const { ignoredSignals, gate } = await run.until((progress) => progress.ignoredSignals.length === 3);
  expect(ignoredSignals.map(({ why }) => why)).toEqual([
    expect.stringContaining('started this run'),
    expect.stringContaining('eve is not among'),
    expect.stringContaining('must say who'),
  ]);
  expect([gate?.id, run.inputs('applyHost')]).toEqual([id, []]);
  expect(await run.handle.query('settings')).toMatchObject({ approveBefore: ['kubelet'], approvers });
  await run.signal('approve', { by: 'ben' });
  expect(await run.end()).toMatchObject({ state: 'succeeded' });
});

test.concurrent('with approvers, --yes approves nothing, and the starter can still reject', async () => {
  const opening = { overwrites: ["undo ben's run 3"] };
  const run = await start({ pending, opening, input: { yes: true }, spec: { run: { approvers: {} } } });
  expect(await run.gate()).toMatchObject({ step: 'overwrite' });
  await run.signal('reject', { by: 'ana' });
  expect(await run.end()).toMatchObject({ state: 'failed', changed: false });
});

test.concurrent('approvers with no step to approve are asked about the plan, and again if it changes', async () => {
  let digest = 'first';
  const proposePlan = () => [{ where: 'w1', ...restart('kubelet'), digest }];
  const run = await start({ pending, spec: { run: { approvers: {} } }, on: { proposePlan } });
  const first = await run.gate();
  expect(first).toMatchObject({ step: 'plan', effects: { restarts: ['kubelet on w1'], elsewhere: [] } });
  digest = 'second';
  await run.signal('approve', { by: 'ben' });
  await run.gate(first.id);
  expect(run.inputs('claimCluster')).toEqual([]);
  await run.signal('approve', { by: 'ben' });
  expect(await run.end()).toMatchObject({ state: 'succeeded' });
  await run.record('bootstrap-plan-gate');
});

test.concurrent('upkeep has no gate for its plan, so that a schedule goes on', async () => {
  const run = await start({ workflow: 'certs', pending, spec: { run: { approvers: {} } } });
  expect(await run.end()).toMatchObject({ state: 'succeeded', decisions: [] });
});

test.concurrent(
  "a gate tells its own effects from the run's others, and a cancellation is recorded with its reason",
  async () => {
    const work = { '*': { kubelet: restart('kubelet'), 'kube-proxy': restart('kube-proxy') } };
    const run = await start({ pending: work, spec: { hosts: hostsOf(1, 2), run: { approveBefore: ['kubelet'] } } });
    expect((await run.gate()).effects).toEqual({
      restarts: ['kubelet on cp1, w1, w2'],
      drains: [],
      losses: [],
      elsewhere: ['the step kube-proxy interrupts services on cp1, w1, w2'],
    });
    const runs = new ClusterRuns({ workflow: run.handle.client } as never, run.handle.workflowId);
    await runs.cancel(undefined, { by: 'ben', reason: 'not today' });
    expect(await run.end()).toMatchObject({ status: 'CANCELLED', ignoredSignals: [] });
    expect(run.inputs('finishRun')[0]!.decisions).toMatchObject([
      { verdict: 'cancelled', by: 'ben', reason: 'not today' },
    ]);
  },
);

test.concurrent("a removal's gate names what it drains and what is lost", async () => {
  const leaving = [
    { name: 'w9', role: 'worker' as const, address: '192.0.2.9', nodeAddress: '192.0.2.9', alive: true },
  ];
  const run = await start({ pending, opening: { leaving: leaving as never } });
  const { id } = await run.gate();
  expect((await run.memo()).gate?.effects).toMatchObject({
    drains: ['w9'],
    losses: [expect.stringContaining('remove w9')],
  });
  await run.signal('reject', { gate: id });
  await run.end();
});
