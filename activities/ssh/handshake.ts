import type { Duplex } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import ssh2, { type ClientErrorExtensions } from 'ssh2';
import type { SlipwayError } from '../../schemas/failure.js';
import type { Connection } from './connection.js';
import { dial } from './dial.js';
import type { Endpoint } from './endpoint.js';
import { codeOf, NoWayIn, SlowHost, transientError } from './errors.js';
import { describeKey, HostKeyCheck } from './host-key.js';
import type { Identities } from './keyring.js';
import { LOGIN_FACTOR } from './patience.js';
import { KEEPALIVE, Ssh2Connection } from './ssh2-connection.js';

const ATTEMPTS = 4;

type ClientError = Error & ClientErrorExtensions;

export interface Handshake {
  endpoint: Endpoint;
  identities: Identities;
  pinnedKey: string | undefined;
  bastion: Connection | undefined;
  /** How long the host may be silent once it has taken the connection. */
  patienceSeconds: number;
}

/** Connects, verifies the host's key and logs in. */
export async function shakeHands(handshake: Handshake): Promise<Connection> {
  const { endpoint, pinnedKey, bastion } = handshake;
  const check = await HostKeyCheck.load(endpoint, pinnedKey);
  for (let attempt = 1; ; attempt++) {
    const socket = await dial(endpoint, bastion);
    try {
      return await logIn(socket, handshake, check);
    } catch (error) {
      socket.destroy();
      if (attempt === ATTEMPTS || !wasTurnedAway((error as Error).cause)) throw error;
      await sleep(attempt * (100 + Math.random() * 200));
    }
  }
}

/** Beyond MaxStartups, sshd drops new connections at random. */
function wasTurnedAway(cause: unknown): boolean {
  return /before handshake/.test(String(cause)) || codeOf(cause) === 'ECONNRESET' || codeOf(cause) === 'EPIPE';
}

async function logIn(socket: Duplex, handshake: Handshake, check: HostKeyCheck): Promise<Connection> {
  const { identities, bastion, patienceSeconds } = handshake;
  const endpoint = { ...handshake.endpoint, timeoutSeconds: patienceSeconds };
  const client = new ssh2.Client();
  let key: Buffer = Buffer.alloc(0);
  const connection = await new Promise<Connection>((resolve, reject) => {
    client.on('ready', () => resolve(new Ssh2Connection(endpoint, describeKey(key), client, socket, bastion)));
    const mute = (): void => reject(new SlowHost(endpoint.label, `sshd sent no greeting in ${patienceSeconds} s.`));
    const greeting = setTimeout(mute, patienceSeconds * 1000);
    socket.once('close', () => clearTimeout(greeting));
    client.on('close', () => reject(explain(new Error('the host closed the connection'), handshake)));
    client.on('error', (error: ClientError) => {
      // When the agent will not sign, ssh2 reports it and goes on to the next key.
      if (error.level === 'agent') identities.problems.push('ssh-agent refused to sign with one of its keys.');
      else reject(explain(error, handshake));
    });
    client.connect({
      sock: socket,
      username: endpoint.user,
      authHandler: identities.usable.map(({ method }) => method),
      algorithms: { serverHostKey: check.algorithms },
      readyTimeout: patienceSeconds * LOGIN_FACTOR * 1000,
      ...KEEPALIVE,
      // Not async: ssh2 takes a promise for a yes.
      hostVerifier: (shown: Buffer): boolean => {
        try {
          check.verify(shown);
          // It is asked again at each re-keying.
          if (key.length === 0) key = Buffer.from(shown);
          return key.equals(shown);
        } catch (refusal) {
          reject(refusal);
          return false;
        }
      },
    });
    socket.once('data', () => clearTimeout(greeting));
  });
  await check.remember(key).catch((error: unknown) => {
    connection.close();
    throw error;
  });
  return connection;
}

function explain(error: ClientError, { endpoint, identities }: Handshake): SlipwayError {
  const { label, user, setting, port } = endpoint;
  if (/too many authentication failures/i.test(error.message)) {
    const fix = `Name the right one in ${setting}.privateKey, or with IdentityFile in ssh_config.`;
    return new NoWayIn(label, `sshd hung up after refusing too many keys for ${user}. ${fix}`, error);
  }
  if (error.level === 'client-authentication') {
    const tried = identities.usable.map(({ name }) => name).join(', ');
    const fix = `Check ${setting}.user and ${setting}.privateKey, and that the key is in that user's authorized_keys.`;
    return new NoWayIn(
      label,
      [`login as ${user} was refused (tried ${tried}).`, ...identities.problems, fix].join(' '),
    );
  }
  if (/no matching/.test(error.message)) {
    const fix = 'Allow one that Slipway has in sshd_config, such as curve25519-sha256, aes128-ctr or ssh-ed25519.';
    return new NoWayIn(label, `sshd shares no algorithm with Slipway (${error.message}). ${fix}`, error);
  }
  if (error.level === 'client-timeout') return new SlowHost(label, 'the SSH handshake took too long.', error);
  const fix = `Check that it is sshd that listens on port ${port}, and see its log.`;
  return transientError(label, `the SSH handshake did not finish (${error.message}). ${fix}`, error);
}
