import { createHash } from 'node:crypto';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import { PinError } from '../../schemas/failure.js';
import type { Endpoint } from './endpoint.js';
import { finalError, messageOf } from './errors.js';
import { addKnownKey, findKnownKeys, type KnownKey } from './known-hosts.js';
import { keyType } from './wire.js';

const ALGORITHMS: ServerHostKeyAlgorithm[] = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];

type Trust = Pick<Endpoint, 'label' | 'host' | 'port' | 'knownAs' | 'knownHostsFiles' | 'strict'>;

/** The type and the fingerprint, as `ssh-keygen -l` prints it. */
export function describeKey(key: Buffer): string {
  return `${keyType(key)} SHA256:${createHash('sha256').update(key).digest('base64').replace(/=+$/, '')}`;
}

export function pinMismatch(label: string, shown: string, pinnedKey = shown): PinError | undefined {
  if (shown === pinnedKey) return undefined;
  return new PinError(
    `${label}: the host key is now ${shown}, but was ${pinnedKey} when this run began. ` +
      'Find out what answers at this address. If the host was rebuilt on purpose, start a new run.',
    { check: 'ssh' },
  );
}

/** Decides whether to trust a host's key. It reads known_hosts beforehand, since ssh2 needs a synchronous answer. */
export class HostKeyCheck {
  private readonly trusted: KnownKey[];

  private constructor(
    private readonly endpoint: Trust,
    private readonly pinnedKey: string | undefined,
    private readonly entries: KnownKey[],
  ) {
    this.trusted = entries.filter(({ marker }) => marker === undefined);
  }

  static async load(endpoint: Trust, pinnedKey: string | undefined): Promise<HostKeyCheck> {
    try {
      return new HostKeyCheck(endpoint, pinnedKey, await findKnownKeys(endpoint.knownHostsFiles, endpoint.knownAs));
    } catch (cause) {
      const problem = `cannot read ${endpoint.knownHostsFiles.join(' or ')} (${messageOf(cause)})`;
      throw finalError(endpoint.label, `${problem}. Set ssh.knownHosts to a readable file.`, cause);
    }
  }

  /** A host has several keys and shows the first on this list, so those that can be checked come first. */
  get algorithms(): ServerHostKeyAlgorithm[] {
    const rank = (algorithm: string): number => {
      const type = algorithm.startsWith('rsa-') ? 'ssh-rsa' : algorithm;
      if (this.pinnedKey?.startsWith(`${type} `)) return 0;
      return this.trusted.some(({ key }) => keyType(key) === type) ? 1 : 2;
    };
    return ALGORITHMS.toSorted((a, b) => rank(a) - rank(b));
  }

  /** Throws unless `key` may be trusted. */
  verify(key: Buffer): void {
    const { label, strict } = this.endpoint;
    const shown = describeKey(key);
    const mismatch = pinMismatch(label, shown, this.pinnedKey);
    if (mismatch) throw mismatch;
    const revoked = this.entries.find((entry) => entry.marker === '@revoked' && entry.key.equals(key));
    if (revoked) {
      throw finalError(label, `the host key ${shown} is revoked at ${place(revoked)}. Give the host a new key.`);
    }
    if (strict && this.trusted.length === 0) throw finalError(label, this.unknownKey(shown));
    this.refuseChange(key, this.trusted);
  }

  /** Records a verified key if the host is new. Call it only once the host has proved that it holds the key. */
  async remember(key: Buffer): Promise<void> {
    const { label, knownAs, knownHostsFiles } = this.endpoint;
    const [file] = knownHostsFiles;
    if (this.trusted.length > 0 || file === undefined) return;
    const earlier = await addKnownKey(file, knownAs, key).catch((cause: unknown) => {
      const problem = `cannot record the host key in ${file} (${messageOf(cause)})`;
      throw finalError(label, `${problem}. Set ssh.knownHosts to a writable file.`, cause);
    });
    this.refuseChange(key, earlier);
  }

  private refuseChange(key: Buffer, known: KnownKey[]): void {
    if (known.some((entry) => entry.key.equals(key))) return;
    // A pinned key was checked when the run began, maybe by a worker that knows the host by another type of key.
    const sameType = known.find((entry) => keyType(entry.key) === keyType(key));
    const rival = this.pinnedKey === undefined ? (sameType ?? known[0]) : sameType;
    if (!rival) return;
    throw finalError(
      this.endpoint.label,
      `the host key has changed: it is now ${describeKey(key)}, but ${place(rival)} has ${describeKey(rival.key)}. ` +
        'Someone may be intercepting the connection. If the host was rebuilt, forget its old key: ' +
        `ssh-keygen -R '${this.endpoint.knownAs}' -f '${rival.file}'`,
    );
  }

  private unknownKey(shown: string): string {
    const { host, port, knownAs, knownHostsFiles } = this.endpoint;
    return (
      `${knownHostsFiles[0]} has no key for ${knownAs}, and the host key policy is strict. ` +
      `The host shows ${shown}. If that is right, add its line from \`ssh-keyscan -p ${port} ${host}\`, ` +
      'or set ssh.hostKeyPolicy to accept-new.'
    );
  }
}

function place({ file, line }: KnownKey): string {
  return `${file}:${line}`;
}
