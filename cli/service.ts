import type { Command } from 'commander';
import { runServer, runWorker } from '../client/serve.js';
import { port, repeated } from './parsers.js';

type ServerFlags = Omit<Parameters<typeof runServer>[0], 'onReady'> & { json?: boolean };
type WorkerFlags = Omit<Parameters<typeof runWorker>[0], 'onReady'> & { allowFile?: string[]; json?: boolean };

/** The commands that stay in the foreground: `server` and `worker`. */
export function addServiceCommands(program: Command): void {
  program
    .command('server')
    .description('run the embedded Temporal server in the foreground, open to every user of this machine')
    .option('--port <port>', 'gRPC port on 127.0.0.1 (default: as last time, or a free one)', port)
    .option('--ui-port <port>', 'web UI port on 127.0.0.1 (default: as last time, or a free one)', port)
    .option('--json', 'print one line of JSON when ready')
    .addHelpText('after', '\nExample:\n  slipway server --port 7233 --ui-port 8233')
    .action((_flags, command: Command) => server(command.optsWithGlobals<ServerFlags>()));

  program
    .command('worker')
    .description("run a standing worker for TEMPORAL_ADDRESS, or for this machine's server")
    .option('--task-queue <name>', 'the queue to serve', 'slipway')
    .option('--allow-env <name>', 'a variable that cluster files may refer to (repeatable)', repeated)
    .option('--allow-file <path>', 'a file or directory that cluster files may refer to (repeatable)', repeated)
    .option('--metrics <address>', 'serve Prometheus metrics at IP:PORT, or at a port on 127.0.0.1')
    .option('--json', 'print one line of JSON when ready')
    .addHelpText(
      'after',
      '\nExample:\n  TEMPORAL_ADDRESS=temporal.internal:7233 slipway worker --allow-file /etc/slipway/id_ed25519',
    )
    .action((_flags, command: Command) => worker(command.optsWithGlobals<WorkerFlags>()));
}

function server({ json, ...ports }: ServerFlags): Promise<void> {
  return runServer({
    ...ports,
    onReady: ({ address, uiUrl }) =>
      console.log(json ? JSON.stringify({ address, uiUrl }) : `Temporal: ${address}\nWeb UI:   ${uiUrl}`),
  });
}

function worker({ allowFile: allowFiles, json, ...options }: WorkerFlags): Promise<void> {
  return runWorker({
    ...options,
    allowFiles,
    onReady(serving) {
      const text = `Serving the queue ${serving.taskQueue} at ${serving.address}, namespace ${serving.namespace}`;
      console.log(json ? JSON.stringify(serving) : text);
    },
  });
}
