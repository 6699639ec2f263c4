import { stat } from 'node:fs/promises';
import type { Server } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { InputError } from '../../schemas/failure.js';
import { logger } from '../logger.js';
import { enginePaths, type EnginePaths } from '../paths.js';
import { clusterQueue } from '../settings.js';
import { DevServer, type Network } from './dev-server.js';
import { idleSeconds, Usage } from './idle.js';
import { describeLaunch, type Launch } from './launch.js';
import { OpenPorts } from './open-ports.js';
import { choosePorts, chooseTlsPort, LOOPBACK, type Endpoints, type Ports } from './ports.js';
import { privateNetwork } from './private-network.js';
import type { Attach, EngineProcesses, Link, Message, Ready, Serve } from './protocol.js';
import { claimSocket } from './socket.js';
import { listenWithTls, loadIdentity } from './tls.js';
import { WorkerSlot } from './worker-slot.js';

interface SupervisorOptions {
  stateDir: string;
  binary: string;
  /** Runs the server on the machine's loopback, where anyone can reach it, and not in a private network. */
  open?: Partial<Ports>;
  /** Keeps the server up, idle or not, until this is aborted. */
  hold?: AbortSignal;
  onReady?(endpoints: Endpoints): void;
}

/** Runs a state directory's engine until it stops. Gives false at once if another process is doing so. */
export async function supervise(options: SupervisorOptions): Promise<boolean> {
  const paths = enginePaths(options.stateDir);
  // A machine that cannot keep the server private is found out before any other supervisor is supplanted.
  const enter = options.open ? undefined : await privateNetwork(paths);
  const links = new Set<Link>();
  let supervisor: Supervisor | undefined;
  const listener: Server | undefined = await claimSocket(paths, (link) => {
    links.add(link);
    void link.closed.then(() => links.delete(link));
    // Requests wait in the socket until the ports are chosen.
    if (supervisor) supervisor.accept(link);
    else link.socket.pause();
  });
  if (!listener) return false;
  try {
    const network = enter ? { enter } : { ports: await choosePorts(paths.ports, options.open ?? {}) };
    supervisor = new Supervisor(options, paths, links, network, await chooseTlsPort(paths.ports, network.ports ?? {}));
    for (const link of links) supervisor.accept(link);
    await supervisor.run();
    return true;
  } finally {
    // Only now that the server has gone may a successor start. Those left waiting here will start one.
    listener.close();
    for (const link of links) link.close();
  }
}

/** Every decision to start or stop is made on this one event loop, which is why none can race with another. */
class Supervisor {
  private readonly server: DevServer;
  private readonly openPorts: OpenPorts;
  /** Settles when the TLS port is listening. */
  private readonly tls: Promise<{ pem: string; close(): void }>;
  private readonly slots = new Map<string, WorkerSlot>();
  /** Workers, which go on asking while they drain. */
  private readonly turnedAway = new Set<number>();
  private readonly usage = new Usage();
  private readonly ending = new AbortController();
  private idleSeconds = idleSeconds();
  private failure: Error | undefined;

  constructor(
    private readonly options: SupervisorOptions,
    private readonly paths: EnginePaths,
    private readonly links: ReadonlySet<Link>,
    network: Network,
    private readonly tlsPort: number,
  ) {
    const onFailure = (error: Error): void => {
      this.failure = error;
      this.end('the server cannot start');
    };
    this.server = new DevServer({ binary: options.binary, paths, network, onFailure });
    this.openPorts = new OpenPorts(this.server, paths.ports);
    this.tls = loadIdentity(paths.identity).then(async (pem) => ({
      pem,
      close: await listenWithTls(tlsPort, pem, () => this.server.dial('grpc')),
    }));
    this.tls.catch(onFailure);
  }

  accept(link: Link): void {
    link.onMessage = (message) => {
      this.answer(link, message).then(
        (reply) => reply && !this.ended && link.send(reply),
        ({ message, name }: Error) =>
          this.ended || link.send({ type: 'failed', message, input: name === InputError.name }),
      );
    };
    link.socket.resume();
  }

  async run(): Promise<void> {
    const { hold, onReady } = this.options;
    if (hold?.aborted) this.end('asked to');
    hold?.addEventListener('abort', () => this.end('asked to'));
    this.whenReady()
      .then(({ endpoints }) => endpoints && onReady?.(endpoints))
      .catch(() => undefined);
    await this.watch();

    if (this.failure) {
      // Workers keep their environments, and keep trying to start a supervisor, until the fault is cured.
      for (const slot of this.slots.values()) slot.abandon();
    } else {
      const stopped = [...this.slots.values()].map((slot) => slot.stop());
      for (const link of this.links) link.send({ type: 'stop' });
      await Promise.all(stopped);
    }
    this.openPorts.close();
    (await this.tls.catch(() => undefined))?.close();
    await this.server.stop();
    if (this.failure) throw this.failure;
  }

  private get ended(): boolean {
    return this.ending.signal.aborted;
  }

  private end(reason: string): void {
    if (!this.ended) logger.info({ reason }, 'Stopping');
    this.ending.abort();
  }

  private async answer(link: Link, message: Message): Promise<Message | undefined> {
    if (this.ended) return void (message.type === 'serve' && !this.failure && link.send({ type: 'stop' }));
    if ((message.type === 'attach' || message.type === 'serve') && !message.tls && !this.server.endpoints) {
      return this.turnAway(message);
    }
    switch (message.type) {
      case 'attach':
        return this.attach(link, message);
      case 'serve':
        return this.slot(message.cluster, message.launch).admit(link, message) ? this.whenReady() : { type: 'stop' };
      case 'status':
        return { type: 'processes', processes: this.processes() };
      case 'stop':
        return void this.end('asked to');
      default:
        throw new Error(`The running engine is of another version, and does not know "${message.type}".`);
    }
  }

  /** The first release's processes cannot reach a private server. Its workers' runs go on, in the same environment. */
  private turnAway(message: Attach | Serve): Message {
    if (message.type === 'serve' && !this.turnedAway.has(message.pid)) {
      this.turnedAway.add(message.pid);
      const launch = { ...describeLaunch(), env: message.launch.env };
      void this.slot(message.cluster, launch).replace(launch);
    } else if (message.type === 'attach' && message.cluster !== undefined) {
      return { type: 'failed', message: 'A later Slipway runs the engine now. Use that one; runs in progress go on.' };
    }
    return { type: 'stop' };
  }

  private async attach(link: Link, { cluster, launch, replace, idleSeconds, open }: Attach): Promise<Message> {
    this.usage.hold(link);
    this.idleSeconds = idleSeconds ?? this.idleSeconds;
    if (open && !this.server.endpoints) await this.openPorts.hold(link, open);
    if (cluster === undefined || !launch) return this.whenReady();

    const slot = this.slot(cluster, launch);
    slot.usage.hold(link);
    slot.want(launch);
    await this.server.ready;
    if (replace && !slot.matches(launch) && (replace === 'own' || !(await this.server.api.isRunning(cluster)))) {
      // A command just like this one may have replaced it in the meantime.
      if (!slot.matches(launch)) await slot.replace(launch);
    }
    await slot.polling();
    return this.whenReady();
  }

  private async whenReady(): Promise<Ready> {
    const [{ pem }] = await Promise.all([this.tls, this.server.ready]);
    return { type: 'ready', tls: { address: this.tlsAddress, pem }, endpoints: this.endpoints };
  }

  private get tlsAddress(): string {
    return `${LOOPBACK}:${this.tlsPort}`;
  }

  private get endpoints(): Endpoints | undefined {
    return this.server.endpoints ?? this.openPorts.endpoints;
  }

  private slot(cluster: string, launch: Launch): WorkerSlot {
    const place = { stateDir: this.options.stateDir, cluster, log: this.paths.workerLog(cluster) };
    const slot = this.slots.get(cluster) ?? new WorkerSlot(place, launch);
    this.slots.set(cluster, slot);
    return slot;
  }

  private processes(): EngineProcesses {
    const slots = [...this.slots];
    return {
      ...this.endpoints,
      tlsAddress: this.tlsAddress,
      supervisorPid: process.pid,
      serverPid: this.server.pid,
      workers: Object.fromEntries(slots.flatMap(([cluster, { pid }]) => (pid === undefined ? [] : [[cluster, pid]]))),
      logs: {
        server: this.paths.serverLog,
        workers: Object.fromEntries(slots.map(([cluster]) => [cluster, this.paths.workerLog(cluster)])),
      },
    };
  }

  private async watch(): Promise<void> {
    // After a statSync of a socket, Node.js stops following links when it resolves an import, as pnpm's layout needs.
    const socketInode = async (): Promise<number | undefined> =>
      (await stat(this.paths.socket).catch(() => undefined))?.ino;
    const own = await socketInode();
    while (!this.ended) {
      const pause = Math.min(Math.max(this.idleSeconds * 250, 250), 2000);
      await sleep(pause, undefined, { signal: this.ending.signal }).catch(() => undefined);
      if ((await socketInode()) !== own) this.end('the state directory was removed');
      if (this.ended) return;
      // A server that cannot say whether anything is running is not taken to be idle.
      await this.retireIdle().catch((error: unknown) => logger.warn({ error }, 'Cannot list the running workflows'));
    }
  }

  private async retireIdle(): Promise<void> {
    const { api, ready } = this.server;
    await ready;
    const checkedAt = performance.now();
    for (const [cluster, slot] of this.slots) {
      if (slot.usage.held) continue;
      if ((await api.isRunning(cluster)) || (await api.anyRunning(clusterQueue(cluster)))) slot.usage.touch();
      if (!slot.usage.idleFor(this.idleSeconds, checkedAt)) continue;
      logger.info({ cluster }, 'Worker idle');
      this.slots.delete(cluster);
      await slot.stop();
    }
    if (this.options.hold || this.usage.held) return;
    if (await api.anyRunning()) this.usage.touch();
    if (this.slots.size === 0 && this.usage.idleFor(this.idleSeconds, checkedAt)) this.end('idle');
  }
}
