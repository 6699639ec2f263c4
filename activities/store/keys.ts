import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { createBundle, createTokenKey } from '../pki/index.js';
import { escaped, type Operation } from '../remote/commit.js';
import { resolveCluster } from '../secrets/resolve.js';
import { KEYS, readStored, requireAnswers, type ClusterState, type Copy } from './state.js';

/** The search for its primes takes up to a second, so it begins before it is known to be needed. */
export const earlyKey = ({ tools, runId }: Context): ReturnType<typeof createTokenKey> =>
  tools.memo(`token key ${runId}`, createTokenKey);

/** Writes the keys, unless the host has some. */
export const createKeys = (keys: KeyBundle): Operation => ['create', KEYS, '600', escaped(JSON.stringify(keys))];

/** A cluster's keys are made once, on one host, and only when every control plane says that it has none. */
export async function foundKeys(
  context: Context,
  scope: Scope,
  state: ClusterState,
  record: ClusterRecord,
  write: (copy: Copy, ...operations: Operation[]) => Promise<unknown>,
): Promise<KeyBundle> {
  const [first] = state.copies;
  requireAnswers({ ...state, copies: [] }, 0);
  if (!first || record.founded || state.copies.some((copy) => copy.keys ?? copy.hasEtcdData)) {
    throw new SlipwayError("the cluster's keys are missing, and new ones would not open its data.");
  }
  const { pki } = await resolveCluster(scope.settings, context.tools.read);
  const keys = await createBundle(record.uid, record.name, pki.ca, earlyKey(context));
  await write(first, createKeys(keys));
  // An earlier attempt may have got there first.
  const stored = await readStored(context, scope.settings, scope.controlPlanes);
  if (!stored.keys)
    throw new SlipwayError(`cannot read the new keys back from ${first.remote.name}`, { transient: true });
  return stored.keys;
}
