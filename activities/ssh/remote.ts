import type { Duplex, Readable } from 'node:stream';
import type { SshSettings } from '../../schemas/cluster/index.js';
import type { Resolved } from '../../schemas/cluster/reference.js';

export interface SshTarget {
  name: string;
  /** An IPv4 or IPv6 address, a DNS name or an ssh_config alias. */
  address: string;
  /** References are already replaced by their text, and paths are absolute. */
  settings: Resolved<SshSettings>;
  /** A former `Remote.hostKey`. Any other key is a `PinError`. */
  pinnedKey?: string;
}

export interface RunOptions {
  /** The script's `"$@"`. Never secret. */
  args?: string[];
  /** A stream comes from a factory, so that each attempt reads it from the start. */
  stdin?: string | Buffer | (() => Readable);
  /** Gets each line of stdout as it arrives. */
  onLine?: (line: string) => void;
  /** Stops the script on the host; `run` then throws the signal's reason. */
  signal?: AbortSignal;
  /** Stops the script on the host. Time spent waiting for a free channel does not count. */
  timeoutMs?: number | undefined;
}

export interface RunResult {
  code: number;
  stdout: string;
  stderr: string;
}

/** A root shell on one host. It outlives its connection: `run` reconnects, and insists on the same host key. */
export interface Remote {
  readonly name: string;
  /** The key's type and fingerprint: `ssh-ed25519 SHA256:…`. */
  readonly hostKey: string;
  /** The host's own address on this connection. */
  localAddress(): Promise<string | undefined>;
  /** Runs POSIX sh as root in a clean environment. Throws unless the script is seen to end. */
  run(script: string, options?: RunOptions): Promise<RunResult>;
  /** A TCP connection that the host's sshd makes to `address`. It ends if the SSH connection does. */
  forward(address: string, port: number): Promise<Duplex>;
}
