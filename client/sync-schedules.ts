import { isDeepStrictEqual } from 'node:util';
import { directoryOf } from '../activities/backup/retention.js';
import { directly } from '../activities/direct.js';
import { readRecord } from '../activities/store/compare.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { scheduledTask } from '../schemas/cluster/upkeep.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { withRuns } from './connect.js';
import { ClusterSchedules, type ScheduleStatus, type Task } from './schedules.js';

/** A scheduled run goes by the record, so what would fail there at night is refused now. */
async function checkRecord(spec: ClusterSpec): Promise<void> {
  const { spec: recorded } = await directly((context) => readRecord(context, { spec }));
  if (!spec.schedule.backup) return;
  directoryOf(spec);
  if (!isDeepStrictEqual(recorded.backup, spec.backup))
    throw new SlipwayError("The cluster's record has other backup settings than the file. Run slipway apply first.");
}

function changesTo(wanted: ClusterSpec['schedule'], existing: ScheduleStatus[]): string[] {
  return scheduledTask.options.flatMap((task) => {
    const [cron, found] = [wanted[task]?.cron, existing.some((each) => each.task === task)];
    if (cron) return [`${found ? 'update' : 'create'} the ${task} schedule (${cron})`];
    return found ? [`remove the ${task} schedule`] : [];
  });
}

/** Makes Temporal's schedules those of the file, unless an option asks for something else. */
export async function syncSchedules(
  spec: ClusterSpec,
  { plan, list, remove, trigger }: { plan?: boolean; list?: boolean; remove?: boolean; trigger?: string },
): Promise<{ changes: string[]; schedules: ScheduleStatus[] }> {
  if (!process.env.TEMPORAL_ADDRESS) {
    throw new InputError(
      'A schedule needs a Temporal server and a Temporal worker that stay up. Run slipway server and slipway worker, and set TEMPORAL_ADDRESS.',
    );
  }
  return withRuns(spec, 'none', async ({ engine }) => {
    const schedules = new ClusterSchedules(engine.client, spec.name);
    const existing = await schedules.list();
    const wanted = remove ? {} : spec.schedule;
    const changes = list || trigger ? [] : changesTo(wanted, existing);
    if (trigger) {
      if (!existing.some(({ task }) => task === trigger))
        throw new InputError(`${spec.name} has no ${trigger} schedule.`);
      await schedules.trigger(trigger as Task);
    } else if (changes.length > 0 && !plan) {
      if (Object.keys(wanted).length > 0) await checkRecord(spec);
      await schedules.sync({ ...spec, schedule: wanted }, engine.taskQueue).catch((error: Error) => {
        throw new SlipwayError(
          `Temporal did not take the schedules: ${(error.cause as Error | undefined)?.message ?? error.message}`,
        );
      });
    }
    return { changes, schedules: await schedules.list() };
  });
}
