import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayError } from '../../schemas/failure.js';
import { logger } from '../logger.js';
import type { EnginePaths } from '../paths.js';
import { endpointsAt, LOOPBACK, type Endpoints, type Ports } from './ports.js';
import { PRIVATE_PORTS, serverPath } from './private-network.js';
import { dial } from './relay.js';
import { ServerApi } from './server-api.js';
import { withShortPath } from './socket.js';

const START_SECONDS = 60;

/**
 * Becomes the server, leaving behind a subshell that waits for descriptor 3 to close and then kills its own process
 * group. So the server cannot outlive its supervisor, however that dies, and no process ID is ever trusted.
 */
const TETHER = '(read -r _ <&3; kill -s KILL 0) & exec "$@" 3<&-';

const TUNING = [
  // The default paces each activity at about 100 ms.
  'history.transferProcessorMaxPollRPS=1000',
  'system.enableActivityEagerExecution=true',
  // Otherwise it reports to Temporal's makers.
  'frontend.enableServerVersionCheck=false',
];

/** A network of its own, entered by these words before its command, or these ports of the machine's loopback. */
export type Network = { enter: string[]; ports?: undefined } | { enter?: undefined; ports: Ports };

/** Temporal's dev server, started again whenever it dies. */
export class DevServer {
  readonly api = new ServerApi(() => this.dial('http'));
  /** Undefined in a private network. */
  readonly endpoints: Endpoints | undefined;
  /** The latest start: settles when the server is up. */
  ready: Promise<void>;
  private child: ChildProcess | undefined;
  private stopped = false;

  constructor(
    private readonly options: { binary: string; paths: EnginePaths; network: Network; onFailure(error: Error): void },
  ) {
    this.endpoints = options.network.ports && endpointsAt(options.network.ports);
    this.ready = this.start();
  }

  get pid(): number | undefined {
    return this.child?.pid;
  }

  dial(name: keyof Ports): Promise<Socket> {
    const { network, paths } = this.options;
    if (network.ports) return dial({ host: LOOPBACK, port: network.ports[name] });
    return withShortPath(join(paths.directory, `${name}.sock`), (path) => dial({ path }));
  }

  /** By SIGKILL: all it has acknowledged is in the database, and a graceful stop would keep the next command waiting. */
  async stop(): Promise<void> {
    this.stopped = true;
    if (this.child?.kill('SIGKILL')) await once(this.child, 'exit');
  }

  private start(): Promise<void> {
    const started = this.startUntilUp();
    started.catch((error: Error) => this.stopped || this.options.onFailure(error));
    return started;
  }

  private async startUntilUp(): Promise<void> {
    const deadline = performance.now() + START_SECONDS * 1000;
    let child = this.spawn();
    while (!(await this.answers()) || child !== this.child) {
      if (this.stopped) throw new SlipwayError('The engine was stopped.');
      if (child.exitCode !== null) {
        throw new SlipwayError(`${this.options.binary} exited with status ${child.exitCode} as it started.`);
      }
      if (performance.now() > deadline) throw new SlipwayError(`Temporal was not ready after ${START_SECONDS} s.`);
      if (child.signalCode) child = this.spawn();
      await sleep(25);
    }
    logger.info({ serverPid: child.pid, ...this.endpoints }, 'Server ready');
    child.once('exit', (code, signal) => {
      if (this.stopped) return;
      logger.warn({ code, signal }, 'Server died; starting it again');
      this.ready = this.start();
    });
  }

  private answers(): Promise<boolean> {
    return this.api.setRetention().then(
      () => true,
      () => false,
    );
  }

  private spawn(): ChildProcess {
    const { binary, paths, network } = this.options;
    const { enter = [], ports = PRIVATE_PORTS } = network;
    const args = [
      ...['server', 'start-dev', '--ip', LOOPBACK, '--log-format', 'json', '--log-level', 'error'],
      ...['--port', `${ports.grpc}`, '--ui-port', `${ports.ui}`, '--http-port', `${ports.http}`],
      ...['--db-filename', paths.database, '--sqlite-pragma', 'journal_mode=WAL'],
      ...TUNING.flatMap((setting) => ['--dynamic-config-value', setting]),
    ];
    const child = spawn('/bin/sh', ['-c', TETHER, 'slipway-tether', ...enter, binary, ...args], {
      // The tether kills a whole process group, so it must have one to itself.
      detached: true,
      stdio: ['ignore', 'ignore', 'inherit', 'pipe'],
      // Proxy and TEMPORAL_* variables would misdirect its calls to itself.
      env: { PATH: serverPath(), HOME: process.env.HOME, TMPDIR: process.env.TMPDIR },
    });
    const tether = child.stdio[3];
    // A server that has lost its tether could be orphaned later, so it is replaced now.
    tether?.on('error', () => undefined).once('close', () => child.kill('SIGKILL'));
    child.once('error', (error) => this.options.onFailure(error));
    child.once('exit', () => {
      tether?.destroy();
      this.child = undefined;
    });
    return (this.child = child);
  }
}
