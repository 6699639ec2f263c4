import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { INPUTS } from '../../schemas/protocol/inputs.js';
import { RELEASES } from '../support/release.js';
import { BUNDLE, HISTORIES } from '../support/workflow.js';

Runtime.install({
  logger: new DefaultLogger('ERROR'),
  telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' } } },
});

const recorded = readdirSync(HISTORIES).map((file) => ({
  file,
  ...JSON.parse(gunzipSync(readFileSync(join(HISTORIES, file))).toString()),
}));

async function replay(histories: typeof recorded) {
  const errors: (string | undefined)[] = [];
  for await (const { error } of Worker.runReplayHistories({ workflowBundle: { codePath: BUNDLE } }, histories))
    errors.push(error?.message);
  return errors;
}

test('every workflow has a recorded history', () => {
  const types = recorded.map(
    ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  expect([...new Set(types)].sort()).toEqual([...Object.keys(INPUTS), 'fanOut'].sort());
});

test.each(RELEASES)('the release %s has left a run open at each sort of gate', (commit) => {
  const gates = recorded
    .filter(({ file }) => file.startsWith(`${commit}-gate-`))
    .map(({ history: { events } }) => {
      const { upsertedMemo } = events.findLast(
        (event: object) => 'workflowPropertiesModifiedEventAttributes' in event,
      ).workflowPropertiesModifiedEventAttributes;
      const { state, gate } = JSON.parse(atob(upsertedMemo.fields.slipway.data));
      return `${state} at ${gate.step}${gate.irreversible ? ', for good' : ''}`;
    });
  expect(gates.sort()).toEqual([
    'waiting at addons',
    'waiting at addons, for good',
    'waiting at canary',
    'waiting at control-plane',
    'waiting at remove, for good',
    'waiting at reset, for good',
    'waiting at restore, for good',
    'waiting at rollback',
  ]);
});

test("each replays on today's code, and one that took another course does not", async () => {
  const { history, workflowId } = recorded.find(({ file }) => file.startsWith('bootstrap-together'));
  const other = { workflowId, history: JSON.parse(JSON.stringify(history).replace('"claimCluster"', '"another"')) };
  const errors = await replay([...recorded, other]);
  expect(errors.pop()).toMatch(/nondeterminism/i);
  expect(recorded.flatMap(({ file }, index) => (errors[index] ? [`${file}: ${errors[index]}`] : []))).toEqual([]);
  expect(errors).toHaveLength(recorded.length);
});
