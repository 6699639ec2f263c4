import { once } from 'node:events';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { abortable } from './abortable.js';
import type { Connection } from './connection.js';
import type { Endpoint } from './endpoint.js';
import { codeOf, finalError, messageOf, transientError } from './errors.js';

const ADMINISTRATIVELY_PROHIBITED = 1;

const noAnswer = ({ timeoutSeconds }: Endpoint): string => `no answer in ${timeoutSeconds} s`;

/** A byte stream to the endpoint's sshd. */
export function dial(endpoint: Endpoint, bastion: Connection | undefined): Promise<Duplex> {
  const deadline = AbortSignal.timeout(endpoint.timeoutSeconds * 1000);
  return bastion ? dialThrough(bastion, endpoint, deadline) : dialDirectly(endpoint, deadline);
}

async function dialDirectly(endpoint: Endpoint, deadline: AbortSignal): Promise<Duplex> {
  const { label, host, port } = endpoint;
  // Nagle's algorithm would add 40 ms to every command.
  const socket = connect({ host, port, noDelay: true });
  try {
    await once(socket, 'connect', { signal: deadline });
    return socket;
  } catch (cause) {
    socket.destroy();
    const code = codeOf(cause);
    if (code === 'ENOTFOUND') throw finalError(label, `the name ${host} does not resolve. Check the address.`, cause);
    const reason = deadline.aborted ? noAnswer(endpoint) : code === 'ECONNREFUSED' ? 'connection refused' : code;
    const fix = `Check that the host is up, that sshd listens on port ${port}, and that no firewall is in the way.`;
    throw transientError(label, `cannot connect (${reason ?? messageOf(cause)}). ${fix}`, cause);
  }
}

async function dialThrough(bastion: Connection, endpoint: Endpoint, deadline: AbortSignal): Promise<Duplex> {
  const { label, host, port } = endpoint;
  const forwarding = bastion.forward(host, port);
  try {
    return await abortable(forwarding, deadline);
  } catch (cause) {
    forwarding.then(
      (late) => late.destroy(),
      () => undefined,
    );
    if ((cause as { reason?: unknown }).reason === ADMINISTRATIVELY_PROHIBITED) {
      const fix = 'Allow it in the sshd_config there (AllowTcpForwarding, PermitOpen, DisableForwarding).';
      throw finalError(label, `${bastion.label} refuses to forward the connection. ${fix}`, cause);
    }
    const reason = deadline.aborted ? noAnswer(endpoint) : messageOf(cause).replace('(SSH) Channel open failure: ', '');
    const fix = `Check that the host is up and that the bastion can reach its port ${port}.`;
    throw transientError(label, `cannot connect through ${bastion.label} (${reason}). ${fix}`, cause);
  }
}
