import { makePlan } from '../../activities/plans/index.js';
import type { Reads } from '../../activities/plans/reads.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { INPUTS, type RunName } from '../../schemas/protocol/inputs.js';
import { fakeActivities, type World } from './workflow-activities.js';

/** A change for each step that has work. Its digest stands for its contents. */
const changesIn = (pending: object) =>
  Object.entries(pending).map(([step, { digest }]) => [
    step,
    [{ action: 'update', subject: step, fingerprint: digest }],
  ]);

/** The plan of a run in the same world that `fakeActivities` gives that run. */
export async function planIn(world: World, spec: ClusterSpec, workflow: RunName = 'bootstrap', input: object = {}) {
  const fakes = fakeActivities(spec, world);
  const read = async (name, request) => (await world.on?.[name]?.(request)) ?? fakes[name](request);
  const withChanges = (name) => async (request) => {
    const found = await read(name, request);
    return { ...found, changes: changesIn(found.pending) };
  };
  const same = ['readRecord', 'openCluster', 'planUpgrade', 'findRollback', 'findReset', 'planEtcdJoin'];
  const reads = {
    ...Object.fromEntries(same.map((name) => [name, (request) => read(name, request)])),
    stored: async () => ({ keys: world.fresh ? undefined : PLACEHOLDER_KEYS }),
    surveyHost: withChanges('surveyHost'),
    surveyObjects: withChanges('surveyObjects'),
    hostReset: async () => [{ action: 'remove', subject: 'everything' }],
    hostUndo: async (request) => ({
      summary: await read('planHostUndo', request),
      changes: [{ action: 'restore', subject: '/etc/example' }],
    }),
    objectUndo: async () => ({ changes: [{ action: 'remove', subject: 'Secret default/pull' }], left: [] }),
  };
  const parsed = INPUTS[workflow].parse({ spec, by: 'ana', ...input });
  return (await makePlan(reads as unknown as Reads, (text) => text, workflow, parsed)).plan;
}
