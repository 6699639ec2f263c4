import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { asRecorded } from '../../schemas/stored/record.js';
import { placeArchive } from '../backup/retention.js';
import type { Context } from '../context.js';
import { builtState } from '../store/state.js';
import { deed, planOf, type Plan } from './planned.js';

export async function planBackup(context: Context, { spec }: { spec: ClusterSpec }): Promise<Plan> {
  const { record } = await builtState(context, spec);
  const now = new Date().toISOString();
  const { path, surplus, unknown } = await placeArchive(context, asRecorded(record.spec, spec), record.uid, now);
  return planOf(
    [
      deed('snapshot', `write ${path}`),
      ...surplus.map((each) => deed('snapshot', `remove ${each}`, { irreversible: true })),
    ],
    unknown.map((each) => `${each} cannot be opened to see which cluster's it is, so it stays and is not counted.`),
  );
}
