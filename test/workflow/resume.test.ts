import { expect, test } from '@jest/globals';
import { hostsOf } from '../support/spec.js';
import { useTemporal } from '../support/workflow.js';
import { change, fail } from '../support/workflow-activities.js';

const start = useTemporal();

const on = (kubernetes: string) => ({ kubernetes, etcd: '3.5.16' });

/** An upgrade over two minors, which pauses at w1 until it may lose an emptyDir. */
const stuck = () =>
  start({
    workflow: 'upgrade',
    route: [on('1.32.3'), on('1.33.4'), on('1.34.3')],
    pending: { '*': { kubelet: change({ disruptive: true }) } },
    spec: { hosts: hostsOf(1, 3), run: { waive: ['drain'], taskQueue: 'first' } },
    on: {
      drainNode: ({ host, scope }) =>
        host.name === 'w1' && !scope.settings.run.drain.deleteEmptyDirData ? fail('an emptyDir') : undefined,
    },
  });

test.concurrent("a resume's settings reach the step that failed, the next turns and the next minor", async () => {
  const run = await stuck();
  await run.paused();
  const settings = { drain: { deleteEmptyDirData: true }, maxUnavailable: 2, waive: ['swap'], taskQueue: 'second' };
  await run.signal('resume', { by: 'bo', run: settings });
  expect(await run.end()).toMatchObject({
    state: 'succeeded',
    warnings: ['bo resumed the run with a change to run.drain.deleteEmptyDirData, run.maxUnavailable, run.waive.'],
  });
  await run.record('upgrade-resume-settings');
  expect(run.log('drainNode').map((line) => line.replace('drainNode ', ''))).toEqual([
    ...['cp1', 'w1', 'w1', 'w2 w3'],
    ...['cp1', 'w1 w2', 'w3'],
  ]);
  expect(run.inputs('finishRun')[0]!.scope.settings.run).toMatchObject({
    waive: ['drain', 'swap'],
    taskQueue: 'first',
  });
});

test.concurrent('settings that are wrong, or that come with another signal, change nothing', async () => {
  const run = await stuck();
  await run.paused();
  await run.signal('resume', { run: { drain: { deleteEmptyDirData: 'perhaps' } } });
  await run.signal('approve', { run: {} });
  const { state, ignoredSignals } = await run.until((progress) => progress.ignoredSignals.length === 2);
  expect([state, ...ignoredSignals.map(({ why }) => why)]).toEqual([
    'paused',
    expect.stringContaining('run.drain.deleteEmptyDirData'),
    expect.stringContaining('its argument must be'),
  ]);
  await run.handle.terminate();
});
