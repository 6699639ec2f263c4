// The package's main export. What this folder exports is promised to every later release; nothing else is.
import { ClusterRuns, ClusterSchedules } from '../client/index.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { openEngine } from '../workers/engine.js';

export { ClusterRuns, ClusterSchedules, type RunStatus, type ScheduleStatus } from '../client/index.js';
export { ClusterFileError, loadClusterFile, type ClusterFile, type FileProblem } from '../config/index.js';
export { InputError, SlipwayError } from '../schemas/failure.js';

export interface ClusterConnection {
  runs: ClusterRuns;
  schedules: ClusterSchedules;
  /** The queue that this cluster's runs go to. */
  taskQueue: string;
  /** Detaches. Runs go on. */
  close(): Promise<void>;
}

/** Reaches a cluster's runs as the commands do: at TEMPORAL_ADDRESS, or else on the embedded engine. */
export async function connect({ name, run }: ClusterSpec): Promise<ClusterConnection> {
  const { client, taskQueue, close } = await openEngine({ cluster: name, taskQueue: run.taskQueue, worker: 'fresh' });
  return {
    runs: new ClusterRuns(client, name, taskQueue),
    schedules: new ClusterSchedules(client, name),
    taskQueue,
    close,
  };
}
