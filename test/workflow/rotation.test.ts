import { expect, test } from '@jest/globals';
import { useTemporal } from '../support/workflow.js';
import { change } from '../support/workflow-activities.js';

const start = useTemporal();

test('a rotation goes through its phases in order', async () => {
  const run = await start({ workflow: 'rotate', input: { yes: true }, pending: { '*': { certificates: change() } } });
  expect(await run.end()).toMatchObject({ status: 'COMPLETED' });
  expect(run.inputs('moveKeys').map(({ move }) => move)).toEqual(['trust', 'settle', 'use', 'settle', 'drop', 'end']);
  await run.record('rotate');
});

test('with static pods, the kubelets that run them restart once more before their tokens are waited for', async () => {
  const run = await start({
    workflow: 'rotate',
    input: { yes: true },
    spec: { controlPlane: { mode: 'static-pods' } },
  });
  await run.end();
  expect(run.log('restartKubelet', 'awaitTokens')).toEqual(['restartKubelet cp1', 'awaitTokens cp1 w1']);
});

test('its last gates name what restarts and what is lost', async () => {
  const found = { restartable: { names: ['default/web'], count: 1 }, others: ['a kubeconfig'] };
  const run = await start({ workflow: 'rotate', on: { findDependents: () => found } });
  const pods = await run.gate();
  expect(pods.effects).toMatchObject({ restarts: ['1 pod'], losses: ['evict 1 pod'] });
  await run.signal('approve', { gate: pods.id });
  const drop = await run.gate(pods.id);
  expect(drop.effects).toMatchObject({
    restarts: ['etcd, the control planes, the kubelets in turns'],
    losses: ['drop the old keys for good'],
  });
  await run.signal('reject', { gate: drop.id });
  await run.end();
});
