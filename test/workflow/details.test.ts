import { expect, test } from '@jest/globals';
import { useTemporal, type TestRun } from '../support/workflow.js';
import { change, fail } from '../support/workflow-activities.js';

const start = useTemporal();

const pending = { '*': { files: change() } };
const detailsOf = async ({ handle }: TestRun) =>
  (await handle.query<{ currentDetails: string }>('__temporal_workflow_metadata')).currentDetails;

test('at a gate, the details tell of a pause and of a signal that was ignored', async () => {
  const run = await start({ pending, spec: { run: { approveBefore: ['files'] } } });
  await run.gate();
  await run.signal('pause', { by: 'bo', reason: '# not now' });
  await run.signal('approve', { gaet: 'x' });
  await run.until(({ ignoredSignals }) => ignoredSignals.length);
  expect(await detailsOf(run)).toMatch(
    /was ignored:\n\n {4}approve: [^]*after this gate[^]* {4}by bo: # not now[^]*"by": /,
  );
  await run.handle.cancel();
  await run.end();
});

test('at the end, they say what failed and what was undone', async () => {
  const run = await start({ pending, on: { applyHost: () => fail('the disk is full') } });
  await run.end();
  expect(await detailsOf(run)).toMatch(/^Outcome: rolled-back[^]*the disk is full[^]*Rolled back cp1/);
});

test('the type apply works, and an unknown one fails at once', async () => {
  expect(await (await start({ workflow: 'apply', pending })).end()).toMatchObject({
    status: 'COMPLETED',
    changed: true,
  });
  expect(await (await start({ workflow: 'aply' })).end()).toMatchObject({
    error: expect.stringContaining('no workflow aply'),
  });
});
