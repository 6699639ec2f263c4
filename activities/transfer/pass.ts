// One pass of files, straight from a host that has them to one that needs them. Neither gets any login to the other.
import { randomBytes } from 'node:crypto';
import { isIPv6 } from '../../render/addresses.js';
import { PORTS } from '../../render/paths.js';
import type { Context } from '../context.js';
import { runScript, script } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

const PASS_ON = script('staging', 'pass-on');
/** A peer that is slower than this is given up. */
const LEAST_BYTES_PER_MS = 2000;
const GRACE_MS = 30_000;

export interface Passed {
  sha256: string;
  size: number;
  /** Where the giver has it. */
  path: string;
}

/** Gives the digests of the files that the taker has checked and staged. */
export async function pass(
  context: Context,
  token: string,
  giver: { remote: Remote; address: string },
  taker: Remote,
  files: Passed[],
): Promise<string[]> {
  const [kind, host] = isIPv6(giver.address) ? ['TCP6', `[${giver.address}]`] : ['TCP4', giver.address];
  const over = new AbortController();
  const common = {
    stdin: `${randomBytes(32).toString('hex')}\n`,
    timeoutMs: GRACE_MS + files.reduce((sum, { size }) => sum + size, 0) / LEAST_BYTES_PER_MS,
    signal: AbortSignal.any([over.signal, ...(context.signal ? [context.signal] : [])]),
  };
  let onListening = (): void => undefined;
  const listening = new Promise<true>((resolve) => (onListening = () => resolve(true)));
  const giving = runScript(context, giver.remote, PASS_ON, {
    ...common,
    args: ['give', `${kind}-LISTEN:${PORTS.transfer},bind=${host}`, ...files.map(({ path }) => path)],
    onLine: (line) => line === 'listening' && onListening(),
  }).then(
    () => false,
    () => false,
  );
  const staged: string[] = [];
  if (await Promise.race([listening, giving])) {
    await runScript(context, taker, PASS_ON, {
      ...common,
      args: [
        'take',
        token,
        `${kind}:${host}:${PORTS.transfer}`,
        ...files.flatMap(({ sha256, size }) => [sha256, String(size)]),
      ],
      onLine: (line) => line.startsWith('staged\t') && staged.push(line.slice('staged\t'.length)),
    }).catch(() => undefined);
  }
  if (staged.length < files.length) over.abort();
  await giving;
  return staged;
}
