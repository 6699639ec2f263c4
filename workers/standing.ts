import { resolve } from 'node:path';
import type { ClientConnectConfig } from '@temporalio/envconfig';
import { parseIp, splitHostPort } from '../schemas/cluster/ip.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { Attachment } from './embedded/attachment.js';
import { LOOPBACK } from './embedded/ports.js';
import { connectionOptions } from './embedded/protocol.js';
import { engineProcesses } from './engine.js';
import { stateDirectory } from './paths.js';
import { externalSettings, STANDING_QUEUE } from './settings.js';

export interface StandingWorkerOptions {
  /** `slipway` if unset. */
  taskQueue?: string;
  /** The variables that cluster files may refer to. */
  allowEnv?: string[];
  /** The files and directories that they may refer to. */
  allowFiles?: string[];
  /** Where to serve Prometheus metrics: `IP:PORT`, or a port on 127.0.0.1. */
  metrics?: string;
  /** Drains the worker, as SIGTERM and SIGINT do. */
  signal?: AbortSignal;
  onReady?(serving: { address: string | undefined; namespace: string; taskQueue: string }): void;
}

/**
 * Serves a queue at TEMPORAL_ADDRESS, or else on the state directory's server, which it then keeps from idling out.
 * It sets up the Temporal SDK's runtime, so call it once in a process that has no other worker.
 */
export async function runStandingWorker(options: StandingWorkerOptions = {}): Promise<void> {
  const { taskQueue = STANDING_QUEUE, allowEnv = [], allowFiles = [], signal } = options;
  const metrics = options.metrics === undefined ? undefined : bindAddress(options.metrics);
  const stop = new AbortController();
  const attachment = new Attachment(stateDirectory(), () => ({ type: 'attach' }));
  attachment.onStop = () => stop.abort();
  try {
    const { address, ...settings } = await findTemporal(attachment);
    const { namespace = 'default' } = settings;
    const { runWorker } = await import('./worker.js');
    await runWorker({
      ...settings,
      taskQueue,
      allow: { env: allowEnv, files: allowFiles.map((path) => resolve(path)) },
      metrics,
      signal: signal ? AbortSignal.any([signal, stop.signal]) : stop.signal,
      onReady: () => options.onReady?.({ address, namespace, taskQueue }),
    });
  } finally {
    attachment.close();
  }
}

function bindAddress(text: string): string {
  const address = /^\d+$/.test(text) ? `${LOOPBACK}:${text}` : text;
  const parts = splitHostPort(address);
  if (parts?.port && parseIp(parts.host)) return address;
  throw new InputError(`Cannot serve metrics at "${text}". Write a port, or IP:PORT, as in 9464 or 0.0.0.0:9464.`);
}

/** `address` is the one to show, which for an open server is the one that other programs can use. */
async function findTemporal(attachment: Attachment): Promise<ClientConnectConfig & { address: string | undefined }> {
  const external = await externalSettings();
  if (external) return { ...external, address: external.connectionOptions.address };
  if (!(await engineProcesses()))
    throw new SlipwayError('There is no Temporal to work for. Set TEMPORAL_ADDRESS, or start `slipway server` first.');
  const ready = await attachment.ensure();
  return { connectionOptions: connectionOptions(ready), address: (ready.endpoints ?? ready.tls)?.address };
}
