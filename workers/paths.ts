import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import envPaths from 'env-paths';

export const userPaths = (): { log: string; cache: string } => envPaths('slipway', { suffix: '' });

export function stateDirectory(): string {
  return resolve(process.env.SLIPWAY_STATE_DIR || userPaths().log);
}

export interface EnginePaths {
  directory: string;
  database: string;
  ports: string;
  identity: string;
  socket: string;
  serverLog: string;
  workerLog(cluster: string): string;
}

/** A folder of its own lets the engine insist on mode 0700 whichever directory the user named. */
export function enginePaths(stateDir: string): EnginePaths {
  const directory = resolve(stateDir, 'engine');
  return {
    directory,
    database: join(directory, 'temporal.db'),
    ports: join(directory, 'ports.json'),
    identity: join(directory, 'tls.pem'),
    socket: join(directory, 'supervisor.sock'),
    serverLog: join(directory, 'server.log'),
    workerLog: (cluster) => join(directory, `worker-${encodeURIComponent(cluster)}.log`),
  };
}

/** A path in the build. Child processes and the workflow bundle come from there even when a test imports the source. */
export function built(path: string): string {
  const root = import.meta.url.endsWith('.ts') ? '../dist/' : '../';
  return fileURLToPath(new URL(root + path, import.meta.url));
}

export const WORKFLOW_BUNDLE = built('workflow-bundle.js');
export const JSON_SCHEMA = built('../cluster.schema.json');
