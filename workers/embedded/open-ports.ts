import { createServer } from 'node:net';
import pLimit from 'p-limit';
import type { DevServer } from './dev-server.js';
import { Usage } from './idle.js';
import { choosePorts, endpointsAt, SERVER_PORTS, type Endpoints, type Ports } from './ports.js';
import type { Link } from './protocol.js';
import { listen, relay } from './relay.js';

/** Opens a private server to the machine, for as long as some `slipway server` is attached. Runs are not disturbed. */
export class OpenPorts {
  endpoints: Endpoints | undefined;
  private readonly usage = new Usage();
  private readonly listeners: (() => void)[] = [];
  /** Openings and closings take turns. */
  private readonly inTurn = pLimit(1);

  constructor(
    private readonly server: DevServer,
    private readonly portsFile: string,
  ) {}

  /** The ports asked for apply only if none are open yet. */
  hold(link: Link, asked: Partial<Ports>): Promise<void> {
    this.usage.hold(link);
    void link.closed.then(() => this.inTurn(async () => (this.usage.held ? undefined : this.close())));
    return this.inTurn(async () => (this.endpoints ? undefined : this.open(asked)));
  }

  close(): void {
    this.endpoints = undefined;
    for (const close of this.listeners.splice(0)) close();
  }

  private async open(asked: Partial<Ports>): Promise<void> {
    const ports = await choosePorts(this.portsFile, asked);
    try {
      for (const name of SERVER_PORTS) {
        const listener = createServer((socket) => relay(socket, this.server.dial(name)));
        this.listeners.push(await listen(listener, ports[name]));
      }
    } catch (error) {
      this.close();
      throw error;
    }
    this.endpoints = endpointsAt(ports);
  }
}
