import { describe, expect, test } from '@jest/globals';
import { hostsOf } from '../support/spec.js';
import { useTemporal } from '../support/workflow.js';
import { change, fail, RUN_NUMBER } from '../support/workflow-activities.js';

const start = useTemporal();

const spec = { hosts: hostsOf(3, 2) };
const restart = change({ disruptive: true });
const ofNode = { files: change(), runtime: change(), kubelet: change() };
const ofControlPlane = { ...ofNode, etcd: restart, 'control-plane': restart };
const pending = { '*': ofNode, cp1: ofControlPlane, cp2: ofControlPlane, cp3: ofControlPlane };
const on = (step: string, hosts: string) => hosts.split(' ').map((host) => `applyHost ${step} ${host}`);

describe('adopt', () => {
  test('moves every API server before any member of etcd, and a worker node before the other nodes', async () => {
    const run = await start({ workflow: 'adopt', spec, pending });
    expect(await run.end()).toMatchObject({ status: 'COMPLETED' });
    expect(run.log('applyHost', 'saveSnapshot')).toEqual([
      'applyHost files cp1 cp2 cp3 w1 w2',
      'saveSnapshot cp1 cp2 cp3',
      ...['control-plane', 'etcd', 'control-plane'].flatMap((step) => on(step, 'cp1 cp2 cp3')),
      ...['w1', 'cp1', 'cp2', 'cp3', 'w2'].flatMap((host) => [...on('runtime', host), ...on('kubelet', host)]),
    ]);
    expect(run.inputs('markCommitPoint')).toMatchObject([{ finished: true }]);
    await run.record('adopt');
  });

  test('gives all back after a failure, beginning with the host that failed', async () => {
    const run = await start({
      ...{ workflow: 'adopt', spec, pending },
      on: {
        applyHost: ({ step, host }) => (step === 'etcd' && host.name === 'cp2' ? fail('no') : undefined),
        planHostUndo: () => restart,
      },
    });
    expect(await run.end()).toMatchObject({ status: 'FAILED', rollback: { complete: true, healthy: true } });
    expect(run.log('undoHost', 'handBack', 'releaseHost', 'finishRun')).toEqual([
      ...['cp2', 'w2', 'w1', 'cp3', 'cp1'].map((host) => `undoHost ${host}`),
      ...['handBack', 'releaseHost w1 w2', 'releaseHost cp1 cp2 cp3'],
    ]);
  });

  test('undoes only its own changes where an earlier run has moved the hosts', async () => {
    const findAdoption = () => ({ stage: 'held', isSettled: true, runs: [1], problems: [] }) as never;
    const run = await start({ workflow: 'adopt', spec, pending, on: { findAdoption, applyHost: () => fail('no') } });
    await run.end();
    expect([...new Set(run.inputs('undoHost').map((input) => input.run))]).toEqual([RUN_NUMBER]);
    expect(run.log('handBack', 'releaseHost')).toEqual([]);
  });
});

describe('adopt --abort', () => {
  const scenario = { workflow: 'abortAdoption', spec, input: { yes: true } };

  test('undoes the runs newest first', async () => {
    const run = await start(scenario);
    expect(await run.end()).toMatchObject({
      status: 'COMPLETED',
      results: [expect.stringContaining("kubeadm's again")],
    });
    expect([...new Set(run.inputs('undoHost').map((input) => input.run))]).toEqual([3, 1]);
    await run.record('adopt-abort');
  });

  test('stops no second control plane, and keeps the record, if one does not come back', async () => {
    const undoHost = ({ host }) => (host.name === 'cp3' ? fail('no') : undefined);
    const run = await start({ ...scenario, on: { undoHost, planHostUndo: () => restart } });
    expect(await run.end()).toMatchObject({ status: 'FAILED', rollback: { complete: false } });
    expect(run.log('undoHost', 'handBack', 'releaseHost', 'finishRun').slice(-2)).toEqual([
      'undoHost cp3',
      'finishRun',
    ]);
  });

  test("fails if kubeadm's cluster does not work", async () => {
    const run = await start({ ...scenario, on: { handBack: () => ['w1: its Node is not Ready'] } });
    expect(await run.end()).toMatchObject({ status: 'FAILED', error: expect.stringContaining('NOT healthy') });
  });
});

describe('adopt --finish', () => {
  const scenario = { workflow: 'finishAdoption', spec, input: { yes: true } };

  test('makes the key readable everywhere before it is used, and forgets kubeadm last', async () => {
    const run = await start(scenario);
    expect(await run.end()).toMatchObject({ status: 'COMPLETED' });
    expect(run.inputs('moveAdoption').map(({ move }) => move)).toEqual(['readable', 'first', 'end']);
    expect(run.log('moveAdoption', 'rewriteSecrets', 'inheritDns', 'removeKubeadmObjects')).toEqual([
      ...['moveAdoption', 'moveAdoption', 'rewriteSecrets', 'inheritDns', 'removeKubeadmObjects', 'moveAdoption'],
    ]);
    await run.record('adopt-finish');
  });

  test("waits for a person, even with --yes, while a pod mounts kubeadm's keys", async () => {
    const findAdoption = () => ({ stage: 'held', runs: [1], dependents: ['remove a key'], problems: [] }) as never;
    const run = await start({ ...scenario, on: { findAdoption } });
    await run.signal('reject', { gate: (await run.gate()).id });
    expect([(await run.end()).status, run.log('claimCluster')]).toEqual(['FAILED', []]);
  });

  test("brings kube-proxy's pod back to a node whose service fails", async () => {
    const run = await start({
      ...scenario,
      pending: { '*': { 'kube-proxy': change() } },
      on: { applyHost: () => fail('no') },
    });
    await run.end();
    expect(run.inputs('moveProxyPods')).toMatchObject([true, false].map((leave) => ({ names: ['cp1'], leave })));
  });
});
