import { setMaxListeners } from 'node:events';
import { homedir, userInfo } from 'node:os';
import type { Duplex } from 'node:stream';
import pLimit, { type LimitFunction } from 'p-limit';
import { SlipwayError } from '../../schemas/failure.js';
import type { Connection } from './connection.js';
import { dial } from './dial.js';
import { resolveEndpoint, type Endpoint, type LocalAccount } from './endpoint.js';
import { transientError } from './errors.js';
import { shakeHands } from './handshake.js';
import { Keyring } from './keyring.js';
import type { Remote, SshTarget } from './remote.js';
import { RootShell, StaleConnection } from './root-shell.js';
import { SharedConnections, type Lease } from './shared-connections.js';

const IDLE_MS = 60_000;
/** Key exchange costs CPU: with more at once, all would near their time limit together. */
const MAX_HANDSHAKES = 25;
/** By default, sshd starts dropping connections when ten have yet to log in. */
const MAX_HANDSHAKES_PER_SSHD = 5;

export interface PoolOptions {
  /** Whose `~/.ssh` and ssh-agent to use. By default, this process's. */
  local?: LocalAccount;
  /** How long an unused connection stays open. */
  idleMs?: number;
}

interface Host {
  connection: Connection;
  shell: RootShell;
}

interface Login {
  endpoint: Endpoint;
  sudoPassword: string | undefined;
  pinnedKey: string | undefined;
}

/** One connection for each host and its settings, and one for each bastion, shared by all callers. */
export class SshPool {
  private readonly local: LocalAccount;
  private readonly hosts: SharedConnections<Host>;
  private readonly bastions: SharedConnections<{ connection: Connection }>;
  private readonly connections = new Set<Connection>();
  private readonly keyring = new Keyring();
  private readonly handshakes = pLimit(MAX_HANDSHAKES);
  private readonly handshakesBySshd = new Map<string, LimitFunction>();
  private closed = false;

  constructor({ local = currentAccount(), idleMs = IDLE_MS }: PoolOptions = {}) {
    this.local = local;
    this.hosts = new SharedConnections(idleMs);
    this.bastions = new SharedConnections(idleMs);
  }

  /** Resolves once the host's key and the login are proved. The first script proves the way to root. */
  async connect(target: SshTarget): Promise<Remote> {
    const { name, settings, pinnedKey } = target;
    const login = { endpoint: resolveEndpoint(target, this.local), sudoPassword: settings.sudoPassword, pinnedKey };
    const { connection, release } = await this.leaseHost(login);
    release();
    const { hostKey } = connection;
    const pinned = { ...login, pinnedKey: hostKey };
    return {
      name,
      hostKey,
      localAddress: () => this.withShell(pinned, undefined, (shell) => shell.localAddress()),
      run: (script, options = {}) => this.withShell(pinned, options.signal, (shell) => shell.run(script, options)),
      forward: (address, port) => this.forward(pinned, address, port),
    };
  }

  /** Closes every connection, for good. Scripts under way throw. */
  close(): Promise<void> {
    this.closed = true;
    // Hosts before the bastions that carry their goodbyes.
    for (const connection of [...this.connections].reverse()) connection.close();
    return Promise.resolve();
  }

  private async withShell<T>(
    login: Login,
    signal: AbortSignal | undefined,
    work: (shell: RootShell) => Promise<T>,
    mayRetry = true,
  ): Promise<T> {
    // One signal may stop a whole fleet's scripts, which Node would report as a leak.
    if (signal) setMaxListeners(0, signal);
    const { shell, release } = await this.leaseHost(login, signal);
    try {
      return await work(shell);
    } catch (error) {
      if (!(error instanceof StaleConnection)) throw error;
      if (!mayRetry) throw error.cause;
      return await this.withShell(login, signal, work, false);
    } finally {
      release();
    }
  }

  private async forward(login: Login, host: string, port: number): Promise<Duplex> {
    const { connection, release } = await this.leaseHost(login);
    try {
      const channel = await dial({ ...login.endpoint, label: `port ${port} of ${host}`, host, port }, connection);
      return channel.once('close', release);
    } catch (error) {
      release();
      throw error;
    }
  }

  private leaseHost({ endpoint, sudoPassword, pinnedKey }: Login, signal?: AbortSignal): Promise<Lease<Host>> {
    const open = async (): Promise<Host> => {
      const connection = await this.open(endpoint, pinnedKey);
      return { connection, shell: new RootShell(connection, endpoint.user, sudoPassword) };
    };
    return this.hosts.lease({ id: JSON.stringify([endpoint, sudoPassword]), pinnedKey, signal, open });
  }

  /** A bastion only forwards, so it needs neither a shell nor sudo. */
  private async leaseBastion(bastion: Endpoint, onBehalfOf: string): Promise<Lease<{ connection: Connection }>> {
    try {
      const open = async (): Promise<{ connection: Connection }> => ({ connection: await this.open(bastion) });
      return await this.bastions.lease({ id: JSON.stringify(bastion), open });
    } catch (cause) {
      if (!(cause instanceof SlipwayError)) throw cause;
      throw new SlipwayError(`${onBehalfOf}: ${cause.message}`, { check: 'ssh', transient: cause.transient, cause });
    }
  }

  private async open(endpoint: Endpoint, pinnedKey?: string): Promise<Connection> {
    const identities = await this.keyring.identities(endpoint);
    // Outside the limit on handshakes, or hosts would hold every slot while their bastion waits for one.
    const bastion = endpoint.via && (await this.leaseBastion(endpoint.via, endpoint.label));
    const connection = await this.whenSshdHasRoom(endpoint, () => {
      this.refuseIfClosed(endpoint);
      return shakeHands({ endpoint, identities, pinnedKey, bastion: bastion?.connection });
    }).catch((error: unknown) => {
      bastion?.release();
      throw error;
    });
    this.connections.add(connection);
    connection.whenEnded(() => {
      this.connections.delete(connection);
      bastion?.release();
    });
    if (this.closed) connection.close();
    this.refuseIfClosed(endpoint);
    return connection;
  }

  private whenSshdHasRoom({ host, port }: Endpoint, handshake: () => Promise<Connection>): Promise<Connection> {
    const sshd = `${host} ${port}`;
    const limit = this.handshakesBySshd.get(sshd) ?? pLimit(MAX_HANDSHAKES_PER_SSHD);
    this.handshakesBySshd.set(sshd, limit);
    return limit(() => this.handshakes(handshake));
  }

  private refuseIfClosed({ label }: Endpoint): void {
    if (this.closed) throw transientError(label, 'this process is shutting down and opens no more SSH connections.');
  }
}

function currentAccount(): LocalAccount {
  const account = { home: homedir(), agentSocket: process.env['SSH_AUTH_SOCK'] };
  try {
    return { ...account, user: userInfo().username };
  } catch {
    // A container may run under a UID that has no name.
    return { ...account, user: process.env['USER'] ?? 'root' };
  }
}
