import { expect, test } from '@jest/globals';
import { ApplicationFailure } from '@temporalio/common';
import { hostsOf } from '../support/spec.js';
import { change, fail } from '../support/workflow-activities.js';
import { latch, useTemporal } from '../support/workflow.js';

const start = useTemporal();

const work = (...steps) => Object.fromEntries(steps.map((step) => [step, change()]));
const PREPARING = work('runtime', 'binaries', 'certificates', 'files', 'network');
const applied = (run) => run.log('applyHost', 'applyHostSteps');
const statesOf = ({ steps }, host) =>
  Object.fromEntries(
    steps.flatMap(({ name, hosts }) => (name !== 'preflight' && hosts[host] ? [[name, hosts[host]]] : [])),
  );

test.concurrent('a cluster that is in use takes each step alone', async () => {
  const run = await start({ pending: { w1: PREPARING } });
  await run.end();
  expect(applied(run)).toEqual(Object.keys(PREPARING).map((step) => `applyHost ${step} w1`));
});

test.concurrent('a gate holds before its own step, with the earlier ones done and no later one begun', async () => {
  const run = await start({
    fresh: true,
    spec: { run: { approveBefore: ['certificates'] } },
    pending: { '*': PREPARING },
  });
  expect((await run.gate()).step).toBe('certificates');
  expect(applied(run)).toEqual(['applyHostSteps runtime+binaries cp1 w1']);
  await run.signal('approve');
  await run.end();
  expect(applied(run).slice(1)).toEqual(['applyHost certificates cp1 w1', 'applyHostSteps files+network cp1 w1']);
});

test.concurrent('a restart takes its turns', async () => {
  const run = await start({ fresh: true, pending: { '*': { ...PREPARING, runtime: change({ disruptive: true }) } } });
  await run.end();
  expect(applied(run)).toEqual([
    'applyHost runtime cp1',
    'applyHost runtime w1',
    'applyHostSteps binaries+certificates+files+network cp1 w1',
  ]);
});

test.concurrent('a lone control plane founds etcd and starts its pods in one commit', async () => {
  const run = await start({
    fresh: true,
    spec: { controlPlane: { mode: 'static-pods' } },
    pending: { cp1: work('etcd', 'kubelet', 'control-plane', 'kube-proxy'), w1: work('kubelet', 'kube-proxy') },
  });
  await run.end();
  await run.record('bootstrap-lone');
  expect(applied(run)).toEqual([
    'applyHostSteps etcd+kubelet+control-plane cp1',
    'applyHostSteps kubelet+kube-proxy cp1 w1',
  ]);
  expect(run.inputs('applyHostSteps').map(({ firstStart }) => firstStart)).toEqual([{ state: 'new' }, undefined]);
});

test.concurrent.each([
  ['a new systemd cluster', true, 'systemd', ['access', 'nodes']],
  ['a new cluster whose kubelet has started', true, 'static-pods', ['access']],
  ['a cluster in use', false, 'systemd', []],
])('in %s, objects go unread only where there can be none', async (_, fresh, mode, unread) => {
  const run = await start({ fresh, spec: { controlPlane: { mode } }, objects: work('access', 'nodes', 'dns') });
  await run.end();
  expect(run.log('applyObjects')).toHaveLength(3);
  expect(run.inputs('applyObjects').flatMap(({ step, isEmpty }) => (isEmpty ? [step] : []))).toEqual(unread);
});

test.concurrent('with a gate on etcd, only that step founds it', async () => {
  const pending = { cp1: work('etcd', 'control-plane') };
  const run = await start({ fresh: true, spec: { run: { approveBefore: ['etcd'] } }, pending });
  await run.gate();
  await run.signal('approve');
  await run.end();
  expect(run.inputs('applyHost').map(({ step, firstStart }) => [step, firstStart])).toEqual([
    ['etcd', { state: 'new' }],
    ['control-plane', undefined],
  ]);
});

test.concurrent("progress has each host's own steps, and a pause holds before the next commit", async () => {
  const held = latch();
  const pending = { cp1: work('files', 'network', 'etcd'), w1: work('network') };
  const run = await start({ fresh: true, pending, on: { applyHostSteps: held.hold } });
  await held.reached;
  await run.signal('pause');
  const during = await run.until(({ pause }) => pause);
  expect([statesOf(during, 'cp1'), statesOf(during, 'w1')]).toEqual([
    { files: 'running', network: 'running' },
    { network: 'running' },
  ]);
  held.release();
  expect(statesOf(await run.paused(), 'cp1')).toEqual({ files: 'done', network: 'done', etcd: 'waiting' });
  await run.signal('resume');
  expect((await run.end()).state).toBe('succeeded');
});

test.concurrent(
  'a failure names the step that the host was in, and a resume goes back to that host alone',
  async () => {
    let broken = true;
    const applyHostSteps = ({ host }) => {
      if (!broken || host.name !== 'w1') return undefined;
      throw ApplicationFailure.create({ message: 'it broke', nonRetryable: true, details: [{ step: 'files' }] });
    };
    const spec = { run: { onFailure: 'pause' } };
    const run = await start({ fresh: true, spec, pending: { '*': work('runtime', 'files') }, on: { applyHostSteps } });
    const paused = await run.paused();
    expect(paused.pause?.reason).toBe('w1: files failed: it broke');
    expect(statesOf(paused, 'w1')).toEqual({ runtime: 'waiting', files: 'failed' });
    broken = false;
    await run.signal('resume');
    expect((await run.end()).state).toBe('succeeded');
    expect(applied(run)).toEqual(['applyHostSteps runtime+files cp1 w1', 'applyHostSteps runtime+files w1']);
  },
);

test.concurrent.each([1, 60])('among %d workers, one that fails in no named step is left out', async (workers) => {
  const run = await start({
    fresh: true,
    spec: { hosts: hostsOf(1, workers), run: { maxFailedHosts: 1 } },
    pending: { '*': { ...PREPARING, ...work('kubelet') } },
    on: { applyHostSteps: ({ host }) => (host.name === 'w1' ? fail('it is gone') : undefined) },
  });
  expect((await run.end()).leftOut).toEqual([{ host: 'w1', step: 'runtime to network', message: 'it is gone' }]);
  expect(run.inputs('applyHost').map(({ host }) => host.name)).toHaveLength(workers);
});

test.concurrent('a rollback goes to every host of the commit', async () => {
  const run = await start({ fresh: true, pending: { '*': PREPARING }, on: { applyHostSteps: () => fail('it broke') } });
  expect((await run.end()).rollback).toMatchObject({ hosts: ['cp1', 'w1'], complete: true });
});
