import { describe, expect, test } from '@jest/globals';
import { hostsOf, specOf, targetsIn } from '../support/spec.js';
import { change, fail, fakeActivities } from '../support/workflow-activities.js';
import { useTemporal, type Scenario } from '../support/workflow.js';

const start = useTemporal();

const UPGRADE = {
  workflow: 'upgrade',
  route: ['1.34.1', '1.34.3'].map((kubernetes) => ({ kubernetes, etcd: '3.5.16' })),
};

describe("a run that would undo another's", () => {
  const overwrites = ['undo what run 6 (apply) by cy did to hosts[w2]'];
  const opening = { recordStale: true, overwrites };
  const findRollback = async (input) => ({
    ...(await fakeActivities(input.spec, {}).findRollback!(input)),
    overwrites,
  });

  test.concurrent.each<[string, Scenario]>([
    ['apply', { opening }],
    ['upgrade', { opening, ...UPGRADE }],
    ['a repair', { opening, workflow: 'drift', input: { repair: true }, pending: { w1: { kubelet: change() } } }],
    ['rollback', { workflow: 'rollback', on: { findRollback } }],
  ])('waits before its claim, and a rejection ends it there: %s', async (_, scenario) => {
    const run = await start(scenario);
    expect(await run.gate()).toMatchObject({
      step: 'overwrite',
      irreversible: false,
      lines: ['cluster:', `  ${overwrites[0]}`],
    });
    await run.signal('reject', { by: 'cy' });
    expect(await run.end()).toMatchObject({
      state: 'failed',
      changed: false,
      failures: [{ message: 'rejected by cy' }],
    });
    expect(run.log().filter((line) => !/^(open|survey|plan|read|find)/.test(line))).toEqual([]);
    expect([...run.inputs('openCluster'), ...run.inputs('findRollback')]).toMatchObject([{ by: 'ana' }]);
  });

  test.concurrent('goes on with yes, which is on the record', async () => {
    const run = await start({ opening, input: { yes: true } });
    expect(await run.end()).toMatchObject({ state: 'succeeded', warnings: [`ana agreed to ${overwrites[0]}.`] });
    expect(run.inputs('finishRun')[0].decisions).toMatchObject([
      { gate: expect.stringMatching(/^overwrite-/), by: 'ana' },
    ]);
  });

  test.concurrent('is judged, in an upgrade, by the versions at which it ends', async () => {
    const run = await start(UPGRADE);
    await run.end();
    expect(run.inputs('openCluster')).toMatchObject([
      { spec: { kubernetes: { version: '1.34.1' } }, versions: { kubernetes: '1.34.3' } },
    ]);
  });
});

test.concurrent('drift tells of a file that differs from the record, unless a schedule started it', async () => {
  const on = { readRecord: ({ spec }) => ({ spec, holder: undefined, now: '', differences: ['hosts[w2]'] }) };
  const byHand = await (await start({ workflow: 'drift', input: { repair: true }, on })).end();
  const lines = ['The file and the record differ in:', '  hosts[w2]'];
  expect(byHand).toMatchObject({ fileDiffers: ['hosts[w2]'], drift: lines, changed: false });
  expect(byHand.results).toEqual([...lines, 'The cluster is as the record says.']);
  const scheduled = await start({ workflow: 'schedule', idSuffix: '/drift', input: { task: 'drift' }, on });
  expect(await scheduled.handle.result()).toMatchObject({ drift: [], results: ['No drift.'] });
});

test.concurrent('drift still tells of the file where the cluster cannot be checked from this machine', async () => {
  const found = { holder: undefined, now: '', differences: ['pki.ca.key'], elsewhere: ['pki.ca.key'] };
  const run = await start({ workflow: 'drift', on: { readRecord: ({ spec }) => ({ spec, ...found }) } });
  const { state, drift, results } = await run.end();
  expect([state, drift?.at(-1), run.log()]).toEqual(['succeeded', '  pki.ca.key', ['readRecord']]);
  expect(results.at(-1)).toMatch(/^The cluster was not compared/);
});

describe('a grave removal', () => {
  const everyone = targetsIn(specOf({ hosts: hostsOf(3, 3) }));
  const removing = (names: string[], workers = 0, more: Scenario = {}): Scenario => ({
    ...more,
    spec: { hosts: hostsOf(1, workers), ...more.spec },
    input: { yes: true, ...more.input },
    opening: {
      recordStale: true,
      leaving: everyone.filter(({ name }) => names.includes(name)).map((host) => ({ ...host, alive: true })),
      staying: { controlPlanes: 1, workers },
    },
  });
  const LEFT_OUT = {
    spec: { run: { maxFailedHosts: 1 } },
    pending: { w1: { kubelet: change() } },
    on: { applyHost: () => fail('it broke') },
  };

  async function approved(scenario: Scenario) {
    const run = await start(scenario);
    const gate = await run.gate();
    await run.signal('approve');
    await run.until(({ ignoredSignals }) => ignoredSignals.length > 0);
    expect(run.log('applyObjects', 'removeEtcdMember', 'deleteNodes')).toEqual([]);
    await run.signal('approve', { gate: gate.id });
    return { run, end: await run.end() };
  }

  test.concurrent.each<[string, Scenario]>([
    ['all at once', removing(['w2', 'w3'])],
    ['under a limit', removing(['w2'], 0, { input: { limit: ['w2'] } })],
    ['in an upgrade', removing(['w2'], 0, UPGRADE)],
    ['when the new one is left out', removing(['w2'], 1, LEFT_OUT)],
  ])(
    "of the last workers needs its gate's ID, and opens the control planes before the drain: %s",
    async (_, scenario) => {
      const { run } = await approved(scenario);
      expect(run.log('applyObjects', 'drainNode').slice(0, 2)).toEqual(['applyObjects nodes', 'drainNode w2']);
      expect(run.inputs('applyObjects')).toMatchObject([
        { hosts: [{ name: 'cp1' }], scope: { settings: { controlPlane: { schedulable: true } } } },
      ]);
      expect(run.inputs('claimCluster')[0].scope.settings.controlPlane.schedulable).toBeUndefined();
      expect(run.inputs('deleteNodes')[0].names).toEqual(['w2']);
    },
  );

  test.concurrent('leaves the taints if it is rejected, or if the file asks for them', async () => {
    const rejected = await start(removing(['w2']));
    await rejected.gate();
    await rejected.signal('reject');
    expect(await rejected.end()).toMatchObject({
      partial: true,
      warnings: [expect.stringMatching(/^Skipped: remove w2/)],
    });
    expect(rejected.log('applyObjects', 'drainNode')).toEqual([]);

    const { run } = await approved(removing(['w2'], 0, { spec: { controlPlane: { schedulable: false } } }));
    expect(run.log('applyObjects', 'drainNode')).toEqual(['drainNode w2']);
  });

  test.concurrent('puts the taints back if the drain fails', async () => {
    const { run, end } = await approved(removing(['w2'], 0, { on: { drainNode: () => fail('a budget') } }));
    expect(end.state).toBe('failed');
    expect(run.log('applyObjects', 'undoObjects', 'deleteNodes')).toEqual(['applyObjects nodes', 'undoObjects']);
  });

  test.concurrent("of two of three control planes needs its gate's ID", async () => {
    const { end } = await approved(removing(['cp2', 'cp3']));
    expect(end.results).toEqual(['Removed cp2.', 'Removed cp3.']);
  });

  test.concurrent('is not what replacing the last worker is', async () => {
    const run = await start(removing(['w2'], 1));
    expect((await run.end()).results).toEqual(['Removed w2.']);
    expect(run.inputs('applyObjects')).toEqual([]);
  });
});
