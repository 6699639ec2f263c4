import { setMaxListeners } from 'node:events';
import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import type { Duplex } from 'node:stream';
import which from 'which';
import type { Connection } from './connection.js';
import { dial } from './dial.js';
import { resolveEndpoint, type Endpoint, type LocalAccount } from './endpoint.js';
import { Logins } from './logins.js';
import type { Remote, SshTarget } from './remote.js';
import { RootShell, StaleConnection } from './root-shell.js';
import { SharedConnections, type Lease } from './shared-connections.js';

const IDLE_MS = 60_000;
const SYSTEM_CONFIG = '/etc/ssh/ssh_config';

export interface PoolOptions {
  /** Whose `~/.ssh` and ssh-agent to use. By default, this process's. */
  local?: LocalAccount;
  /** How long an unused connection stays open. */
  idleMs?: number;
  /** Throws unless OpenSSH may be given this ssh_config, whose commands it would run. */
  requireAllowed?: (path: string) => Promise<void>;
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
  private readonly logins: Logins;

  constructor({ local = currentAccount(), idleMs = IDLE_MS, requireAllowed }: PoolOptions = {}) {
    this.local = local;
    this.hosts = new SharedConnections(idleMs);
    this.logins = new Logins(local, idleMs, requireAllowed);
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
    this.logins.close();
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
      const connection = await this.logins.open(endpoint, pinnedKey);
      return { connection, shell: new RootShell(connection, endpoint.user, sudoPassword) };
    };
    return this.hosts.lease({ id: JSON.stringify([endpoint, sudoPassword]), pinnedKey, signal, open });
  }
}

function currentAccount(): LocalAccount {
  const account = {
    home: homedir(),
    agentSocket: process.env['SSH_AUTH_SOCK'],
    systemConfig: existsSync(SYSTEM_CONFIG) ? SYSTEM_CONFIG : undefined,
    openSsh: which.sync('ssh', { nothrow: true }) ?? undefined,
  };
  try {
    return { ...account, user: userInfo().username };
  } catch {
    // A container may run under a UID that has no name.
    return { ...account, user: process.env['USER'] ?? 'root' };
  }
}
