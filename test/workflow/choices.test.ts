import { describe, expect, test } from '@jest/globals';
import { useTemporal } from '../support/workflow.js';
import { change } from '../support/workflow-activities.js';

const start = useTemporal();

const DROPPED = { host: 'cp1', check: 'reachability', message: 'dropped', needsTunnel: true } as const;
const backendOf = ({ scope }) => scope.settings.network.bridge?.backend;

describe("the bridge network's backend", () => {
  const on = { checkReachability: (input) => (backendOf(input) === 'vxlan' ? [] : [DROPPED]) };

  test('is found by trying, and goes into the record', async () => {
    const run = await start({ fresh: true, on });
    expect(await run.end()).toMatchObject({ status: 'COMPLETED', warnings: [expect.stringContaining('VXLAN')] });
    expect(run.inputs('checkReachability').map(backendOf)).toEqual([undefined, 'vxlan']);
    expect(run.inputs('claimCluster').map(backendOf)).toEqual(['vxlan']);
  });

  test('is doubted if the file has direct routes across a router', async () => {
    const surveyHost = () => ({ problems: [], pending: {}, hostKey: 'key', isNew: true, lastRun: 0, isRouted: true });
    const run = await start({ fresh: true, on: { surveyHost }, spec: { network: { bridge: { backend: 'direct' } } } });
    expect((await run.end()).warnings).toEqual([expect.stringContaining('direct routes cannot cross a router')]);
  });

  test('is left as the file has it', async () => {
    const run = await start({ fresh: true, on, spec: { network: { bridge: { backend: 'direct' } } } });
    expect((await run.end()).problems).toMatchObject([{ message: 'dropped' }]);
    expect(run.inputs('claimCluster')).toEqual([]);
  });
});

describe('a cluster that 0.1.0 built is asked about policies', () => {
  const world = {
    opening: { choices: { extendTokens: false }, questions: ['policies'] },
    pending: { '*': { network: change() } },
  };

  test.each([
    ['approve', 'refuse', []],
    ['reject', undefined, [expect.stringContaining('nothing enforces them')]],
  ])('and goes on after %s', async (signal, choice, warnings) => {
    const run = await start(world);
    const { id, step } = await run.gate();
    expect([step, run.inputs('claimCluster')]).toEqual(['policies', []]);
    await run.signal(signal, { gate: id });
    expect(await run.end()).toMatchObject({ status: 'COMPLETED', warnings, decisions: [{ gate: id }] });
    expect(run.inputs('claimCluster')[0]!.scope.settings.network.unenforcedPolicies).toBe(choice);
  });
});
