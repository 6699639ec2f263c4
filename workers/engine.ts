import { existsSync } from 'node:fs';
import type { Client, ConnectionOptions } from '@temporalio/client';
import { SlipwayError } from '../schemas/failure.js';
import { Attachment } from './embedded/attachment.js';
import { describeLaunch } from './embedded/launch.js';
import { connectionOptions, type EngineProcesses, sameConnection, type WorkerMode } from './embedded/protocol.js';
import { connectToSupervisor } from './embedded/socket.js';
import { enginePaths, stateDirectory } from './paths.js';
import { checkNamespace, clusterQueue, externalSettings, STANDING_QUEUE, unreachable } from './settings.js';

export type { EngineProcesses, WorkerMode } from './embedded/protocol.js';
export { stateDirectory } from './paths.js';

/** The embedded engine has come up anew, so a client of the old one is of no more use. It may have lost its runs. */
export class EngineReplaced extends SlipwayError {}

export interface EngineOptions {
  cluster: string;
  /** Applies only with TEMPORAL_ADDRESS: an embedded worker has a queue of its own. */
  taskQueue?: string;
  worker: WorkerMode;
}

export interface Engine {
  client: Client;
  taskQueue: string;
  embedded: boolean;
  /** Returns once the embedded server and worker are up, starting whichever is not. */
  ensure(): Promise<void>;
  /** Detaches. Runs go on. */
  close(): Promise<void>;
}

/** Connects to the Temporal at TEMPORAL_ADDRESS, or else to the state directory's own, which it starts if need be. */
export async function openEngine(options: EngineOptions): Promise<Engine> {
  const external = await externalSettings();
  if (!external) return openEmbedded(options);
  const client = await connect(external.connectionOptions, external.namespace);
  await checkNamespace(client.connection, external).catch(async (error: unknown) => {
    await client.connection.close();
    throw error;
  });
  return {
    client,
    taskQueue: options.taskQueue ?? STANDING_QUEUE,
    embedded: false,
    ensure: () => Promise.resolve(),
    close: () => client.connection.close(),
  };
}

/** What the embedded engine is running, or undefined if it is down. Asking starts nothing and keeps nothing up. */
export async function engineProcesses(stateDir: string = stateDirectory()): Promise<EngineProcesses | undefined> {
  const link = await connectToSupervisor(enginePaths(stateDir));
  const reply = await link?.request({ type: 'status' });
  link?.close();
  return reply?.type === 'processes' ? reply.processes : undefined;
}

/** Ends the embedded server and its workers. Unfinished runs resume with the next command for their cluster. */
export async function stopEngine(stateDir: string = stateDirectory()): Promise<void> {
  const link = await connectToSupervisor(enginePaths(stateDir));
  link?.send({ type: 'stop' });
  await link?.closed;
}

export function embeddedDatabaseExists(): boolean {
  return existsSync(enginePaths(stateDirectory()).database);
}

async function openEmbedded({ cluster, worker }: EngineOptions): Promise<Engine> {
  const launch = worker === 'none' ? undefined : describeLaunch();
  // Only the first request may replace a worker: by a later one, this command's own run may depend on it.
  let replace = worker === 'fresh' || worker === 'own' ? worker : undefined;
  const attachment = new Attachment(stateDirectory(), () => ({ type: 'attach', cluster, launch, replace }));
  try {
    // Loading the SDK blocks this process for most of a second, so the others are set going first.
    const [ready] = await Promise.all([attachment.ensure(), attachment.asked.then(() => import('@temporalio/client'))]);
    replace = undefined;
    // gRPC would otherwise send even loopback traffic to the user's https_proxy.
    const client = await connect({ ...connectionOptions(ready), channelArgs: { 'grpc.enable_http_proxy': 0 } });
    return {
      client,
      taskQueue: clusterQueue(cluster),
      embedded: true,
      async ensure() {
        if (sameConnection(ready, await attachment.ensure())) return;
        throw new EngineReplaced('The embedded engine was replaced while this command was using it.');
      },
      async close() {
        attachment.close();
        await client.connection.close();
      },
    };
  } catch (error) {
    attachment.close();
    throw error;
  }
}

async function connect(options: ConnectionOptions, namespace?: string): Promise<Client> {
  const { Client, Connection } = (await import('@temporalio/client')).default;
  const connection = await Connection.connect(options).catch((error: unknown) => {
    throw unreachable(options.address, error);
  });
  return new Client({ connection, namespace });
}
