// A cluster's detached worker, which has the environment of the command it serves. Arguments: state directory, cluster.
import { logger } from '../logger.js';
import { clusterQueue } from '../settings.js';
import { Attachment } from './attachment.js';
import { describeLaunch } from './launch.js';
import { connectionOptions, sameConnection } from './protocol.js';

const DISMISSAL_MS = 2000;

async function main(stateDir: string, cluster: string): Promise<void> {
  // Taken before the code is loaded, so that a rebuild meanwhile makes this worker look old and not new.
  const launch = describeLaunch();
  const { runWorker } = await import('../worker.js');
  const stop = new AbortController();
  let polling = false;
  const attachment = new Attachment(stateDir, () => ({ type: 'serve', cluster, launch, pid: process.pid, polling }));

  attachment.onStop = () => {
    if (!polling) process.exit(0);
    stop.abort();
    // Activities are safe to cut short, and a command may be waiting for this worker to go.
    setTimeout(() => process.exit(0), DISMISSAL_MS);
  };
  const ready = await attachment.ensure();

  // Detaching first has the supervisor start a successor while this one drains.
  const handOver = (): void => {
    attachment.close();
    stop.abort();
  };
  process.on('SIGTERM', handOver).on('SIGINT', handOver);
  attachment.onRevived = (next) => sameConnection(ready, next) || handOver();

  await runWorker({
    taskQueue: clusterQueue(cluster),
    connectionOptions: connectionOptions(ready),
    allow: 'all',
    signal: stop.signal,
    onReady() {
      polling = true;
      // The first call may only join a request that was sent before `polling` was set.
      attachment
        .ensure()
        .then(() => attachment.ensure())
        .then(attachment.onRevived, handOver);
    },
  });
}

const [stateDir = '', cluster = ''] = process.argv.slice(2);
try {
  await main(stateDir, cluster);
  process.exit(0);
} catch (error) {
  logger.fatal({ error }, (error as Error).message);
  process.exit(1);
}
