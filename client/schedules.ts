import { ScheduleAlreadyRunning, type Client, type ScheduleOptions } from '@temporalio/client';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { scheduledTask } from '../schemas/cluster/upkeep.js';
import { unlessMissing } from './missing.js';

export type Task = keyof ClusterSpec['schedule'];

export interface ScheduleStatus {
  task: Task;
  id: string;
  cron: string | undefined;
  paused: boolean;
  next: string | undefined;
  last: { at: string; workflowId: string } | undefined;
}

/** A cluster's Temporal Schedules: one for each task in its file's `schedule` section. */
export class ClusterSchedules {
  constructor(
    private readonly client: Client,
    private readonly cluster: string,
  ) {}

  private idOf(task: Task): string {
    return `${this.cluster}/${task}`;
  }

  /** Creates, changes and deletes schedules until they are those of the spec. One that was paused stays paused. */
  async sync(spec: ClusterSpec, taskQueue: string): Promise<void> {
    for (const task of scheduledTask.options) {
      const scheduleId = this.idOf(task);
      const cron = spec.schedule[task]?.cron;
      if (!cron) {
        await unlessMissing(this.client.schedule.getHandle(scheduleId).delete());
        continue;
      }
      const wanted = {
        spec: { cronExpressions: [cron] },
        action: {
          type: 'startWorkflow',
          workflowType: 'schedule',
          workflowId: scheduleId,
          taskQueue,
          args: [{ spec, task, by: `the ${task} schedule` }],
        },
        policies: { overlap: 'SKIP' },
      } satisfies Partial<ScheduleOptions>;
      // Temporal keeps a cron line only as a calendar, so the note has it for people.
      await this.client.schedule.create({ scheduleId, ...wanted, state: { note: cron } }).catch((error: unknown) => {
        if (!(error instanceof ScheduleAlreadyRunning)) throw error;
        return this.client.schedule
          .getHandle(scheduleId)
          .update(({ state }) => ({ ...wanted, state: { ...state, note: cron } }));
      });
    }
  }

  async list(): Promise<ScheduleStatus[]> {
    const found = await Promise.all(
      scheduledTask.options.map(async (task): Promise<ScheduleStatus[]> => {
        const described = await unlessMissing(this.client.schedule.getHandle(this.idOf(task)).describe());
        if (!described) return [];
        const { state, info, scheduleId: id } = described;
        const recent = info.recentActions.at(-1);
        const last = recent && { at: recent.takenAt.toISOString(), workflowId: recent.action.workflow.workflowId };
        return [
          { task, id, cron: state.note, paused: state.paused, next: info.nextActionTimes[0]?.toISOString(), last },
        ];
      }),
    );
    return found.flat();
  }

  /** Runs a schedule's task now, as if its time had come. */
  trigger(task: Task): Promise<void> {
    return this.client.schedule.getHandle(this.idOf(task)).trigger();
  }
}
