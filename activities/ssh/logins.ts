import pLimit, { type LimitFunction } from 'p-limit';
import { PinError, SlipwayError } from '../../schemas/failure.js';
import type { Connection } from './connection.js';
import { sshdOf, type Endpoint, type LocalAccount } from './endpoint.js';
import { finalError, NoWayIn, SlowHost, transientError } from './errors.js';
import { shakeHands } from './handshake.js';
import { Keyring } from './keyring.js';
import { whyOpenSsh } from './needs-openssh.js';
import { logInWithOpenSsh } from './openssh.js';
import { Patience } from './patience.js';
import { SharedConnections, type Lease } from './shared-connections.js';

/** Key exchange costs CPU: with more at once, all would near their time limit together. */
const MAX_HANDSHAKES = 25;
/** By default, sshd starts dropping connections when ten have yet to log in. */
const MAX_HANDSHAKES_PER_SSHD = 5;

type LogIn = (bastion: Connection | undefined) => Promise<Connection>;

/** Opens connections, by the client that can, through their bastions, and no more at once than sshd takes. */
export class Logins {
  private readonly bastions: SharedConnections<{ connection: Connection }>;
  private readonly connections = new Set<Connection>();
  private readonly keyring = new Keyring();
  private readonly handshakes = pLimit(MAX_HANDSHAKES);
  private readonly handshakesBySshd = new Map<string, LimitFunction>();
  private readonly patience = new Patience();
  /** Those that only OpenSSH could log in to. sshd counts failed logins, so ssh2 does not try them again. */
  private readonly beyondSsh2 = new Set<string>();
  private closed = false;

  constructor(
    private readonly local: LocalAccount,
    idleMs: number,
    private readonly requireAllowed?: (path: string) => Promise<void>,
  ) {
    this.bastions = new SharedConnections(idleMs);
  }

  close(): void {
    this.closed = true;
    // Hosts before the bastions that carry their goodbyes.
    for (const connection of [...this.connections].reverse()) connection.close();
  }

  /** A bastion only forwards, so it needs neither a shell nor sudo. ssh can borrow only another ssh's connection. */
  private async leaseBastion(
    bastion: Endpoint,
    onBehalfOf: string,
    forOpenSsh: boolean,
  ): Promise<Lease<{ connection: Connection }>> {
    try {
      const open = async (): Promise<{ connection: Connection }> => ({
        connection: await this.open(bastion, undefined, forOpenSsh ? 'for a host behind it' : undefined),
      });
      return await this.bastions.lease({ id: JSON.stringify([bastion, forOpenSsh]), open });
    } catch (cause) {
      if (!(cause instanceof SlipwayError)) throw cause;
      throw new SlipwayError(`${onBehalfOf}: ${cause.message}`, { check: 'ssh', transient: cause.transient, cause });
    }
  }

  /** By ssh2 where that can do it. Only trying shows that a login needs a certificate or a hardware key. */
  async open(endpoint: Endpoint, pinnedKey?: string, given?: string): Promise<Connection> {
    const [id, lacking] = [JSON.stringify(endpoint), 'for a key that Slipway cannot use'];
    const reason = given ?? (await whyOpenSsh(endpoint)) ?? (this.beyondSsh2.has(id) ? lacking : undefined);
    if (reason) return this.openBy(endpoint, this.openSsh(endpoint, pinnedKey, reason), true);
    try {
      const identities = await this.keyring.identities(endpoint);
      const patienceSeconds = this.patience.secondsFor(endpoint);
      return await this.openBy(endpoint, (bastion) =>
        shakeHands({ endpoint, identities, pinnedKey, bastion, patienceSeconds }),
      );
    } catch (error) {
      if (!(error instanceof NoWayIn) || endpoint.stated.hasKey || !this.local.openSsh) throw error;
      const opening = this.openBy(endpoint, this.openSsh(endpoint, pinnedKey, lacking), true);
      const connection = await opening.catch((other: unknown) => {
        // ssh2's failure names the keys that were tried, and what is wrong with the others.
        throw other instanceof PinError || (other as SlipwayError).transient ? other : error;
      });
      this.beyondSsh2.add(id);
      return connection;
    }
  }

  private openSsh(endpoint: Endpoint, pinnedKey: string | undefined, reason: string): LogIn {
    const program = this.local.openSsh;
    if (!program) throw finalError(endpoint.label, `it needs the system's ssh ${reason}. Install OpenSSH's client.`);
    const patient = { ...endpoint, timeoutSeconds: this.patience.secondsFor(endpoint) };
    return async (bastion) => {
      const { config = '/dev/null' } = endpoint.stated;
      if (config !== '/dev/null') await this.requireAllowed?.(config);
      return logInWithOpenSsh({ program, endpoint: patient, pinnedKey, bastion, reason });
    };
  }

  private async openBy(endpoint: Endpoint, logIn: LogIn, isOpenSsh = false): Promise<Connection> {
    // Outside the limit on handshakes, or hosts would hold every slot while their bastion waits for one.
    const bastion = endpoint.via && (await this.leaseBastion(endpoint.via, endpoint.label, isOpenSsh));
    const connection = await this.whenSshdHasRoom(endpoint, () => {
      this.refuseIfClosed(endpoint);
      return logIn(bastion?.connection);
    }).catch((error: unknown) => {
      bastion?.release();
      if (error instanceof SlowHost) this.patience.wasSilent(endpoint);
      else this.patience.wasAway(endpoint);
      throw error;
    });
    this.connections.add(connection);
    connection.whenEnded(() => {
      this.connections.delete(connection);
      if (connection.timedOut) this.patience.wasSilent(endpoint);
      bastion?.release();
    });
    if (this.closed) connection.close();
    this.refuseIfClosed(endpoint);
    return connection;
  }

  private whenSshdHasRoom(endpoint: Endpoint, handshake: () => Promise<Connection>): Promise<Connection> {
    const sshd = sshdOf(endpoint);
    const limit = this.handshakesBySshd.get(sshd) ?? pLimit(MAX_HANDSHAKES_PER_SSHD);
    this.handshakesBySshd.set(sshd, limit);
    return limit(() => this.handshakes(handshake));
  }

  private refuseIfClosed({ label }: Endpoint): void {
    if (this.closed) throw transientError(label, 'this process is shutting down and opens no more SSH connections.');
  }
}
