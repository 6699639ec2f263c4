// Temporal's dev server can be given neither TLS nor an authorizer, and its history and matching services listen on
// ports of their own, which accept any caller. Only a network that nobody else is on closes them all.
import { execFile } from 'node:child_process';
import { delimiter } from 'node:path';
import { promisify } from 'node:util';
import { SlipwayError } from '../../schemas/failure.js';
import { built, type EnginePaths } from '../paths.js';
import type { Ports } from './ports.js';

/** Nothing else listens in the namespace, so any would do. */
export const PRIVATE_PORTS: Ports = { grpc: 7233, ui: 8233, http: 7243 };

/** An ordinary user's PATH may lack the directories that hold `ip`. */
export const serverPath = (): string => [process.env.PATH, '/usr/sbin', '/sbin'].filter(Boolean).join(delimiter);

/**
 * The words to put before the server's command line to give it a network of its own. On a machine that cannot, it
 * fails, unless the user has accepted an open server; then it gives undefined.
 */
export async function privateNetwork({ directory }: EnginePaths): Promise<string[] | undefined> {
  const unprivileged = ['--map-root-user', '--net'];
  const [script, bridge] = [built('workers/embedded/private-network.sh'), built('workers/embedded/bridge-main.js')];
  const env = { PATH: serverPath() };
  let refusal = '';
  // Root needs no user namespace, except in a container that has taken its capabilities.
  for (const flags of process.geteuid?.() === 0 ? [['--net'], unprivileged] : [unprivileged]) {
    try {
      await promisify(execFile)('unshare', [...flags, 'ip', 'link', 'set', 'lo', 'up'], { env });
      return ['unshare', ...flags, '/bin/sh', script, process.execPath, bridge, directory];
    } catch (error) {
      refusal = (error as { stderr?: string }).stderr?.trim() || 'unshare is not installed';
    }
  }
  if (process.env.SLIPWAY_ALLOW_OPEN_ENGINE === '1') return undefined;
  throw new SlipwayError(
    `This machine cannot keep the server from its other users: ${refusal}.\n` +
      'That takes Linux, the programs unshare and ip, and permission to make a network namespace.\n' +
      'Provide those, or set TEMPORAL_ADDRESS. To let every user and program of this machine start and read your ' +
      'runs instead, run `slipway server` or set SLIPWAY_ALLOW_OPEN_ENGINE=1.',
  );
}
