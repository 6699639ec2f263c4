import { once } from 'node:events';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { Attachment } from './embedded/attachment.js';
import type { Endpoints } from './embedded/ports.js';
import { supervise } from './embedded/supervisor.js';
import { stateDirectory } from './paths.js';
import { temporalBinary } from './temporal-cli.js';

/** Runs the state directory's server until SIGINT or SIGTERM. One that is already up is opened instead. */
export async function runServer(options: {
  port?: number;
  uiPort?: number;
  onReady(endpoints: Endpoints): void;
}): Promise<void> {
  const { port, uiPort, onReady } = options;
  const stop = new AbortController();
  const abort = (): void => stop.abort();
  // Not `once`: proper-lockfile raises a signal again when it finds no other listener.
  process.on('SIGINT', abort).on('SIGTERM', abort);
  const stateDir = stateDirectory();
  const open = { grpc: port, ui: uiPort };
  if (await supervise({ stateDir, binary: await temporalBinary(), open, hold: stop.signal, onReady })) return;

  const attachment = new Attachment(stateDir, () => ({ type: 'attach', open }));
  attachment.onStop = abort;
  // Neither an attachment nor a signal handler keeps a process alive.
  const keepAlive = setInterval(() => undefined, 2 ** 30);
  try {
    const { endpoints } = await attachment.ensure();
    if (!endpoints) throw new SlipwayError(`The engine of ${stateDir} did not open its server.`);
    if ((port && !endpoints.address.endsWith(`:${port}`)) || (uiPort && !endpoints.uiUrl.endsWith(`:${uiPort}`))) {
      throw new InputError(
        `The server for ${stateDir} is already up at ${endpoints.address}, with its UI at ${endpoints.uiUrl}. ` +
          'Leave out the ports to share it, or try again once it has stopped.',
      );
    }
    onReady(endpoints);
    if (!stop.signal.aborted) await once(stop.signal, 'abort');
  } finally {
    clearInterval(keepAlive);
    attachment.close();
  }
}
