import { hostname, userInfo } from 'node:os';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { embeddedDatabaseExists, openEngine, type Engine, type WorkerMode } from '../workers/engine.js';
import type { ClusterRuns } from './index.js';

export { EngineReplaced } from '../workers/engine.js';

export interface Connection {
  engine: Engine;
  runs: ClusterRuns;
}

export const whoAmI = (): string => `${userInfo().username}@${hostname()}`;

/** Whether there is a Temporal server that could know of a run. A command that only looks does not make one. */
export const hasTemporal = (): boolean => !!process.env.TEMPORAL_ADDRESS || embeddedDatabaseExists();

/** Gives a client for the cluster's runs, starting the embedded engine if that is the one in use. */
export async function connectTo(spec: ClusterSpec, worker: WorkerMode): Promise<Connection> {
  const engine = await openEngine({ cluster: spec.name, taskQueue: spec.run.taskQueue, worker });
  const client = await import('./index.js');
  return { engine, runs: new client.ClusterRuns(engine.client, spec.name, engine.taskQueue) };
}

export async function withRuns<T>(
  spec: ClusterSpec,
  worker: WorkerMode,
  work: (connection: Connection) => Promise<T>,
): Promise<T> {
  const connection = await connectTo(spec, worker);
  try {
    return await work(connection);
  } finally {
    await connection.engine.close();
  }
}
