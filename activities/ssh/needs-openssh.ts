import type { Endpoint } from './endpoint.js';
import { findKnownKeys } from './known-hosts.js';
import { publicHalf } from './private-key.js';
import { keyType } from './wire.js';

/** Why ssh2 cannot reach or trust this endpoint, as far as that is known before it tries. */
export async function whyOpenSsh(endpoint: Endpoint): Promise<string | undefined> {
  const { foreignOption, certificate, keys, knownHostsFiles, knownAs } = endpoint;
  if (foreignOption) return `for ${foreignOption} in ssh_config`;
  if (certificate) return 'for its user certificate';
  const publicKeys = keys.flatMap((key) => (key.kind === 'text' && publicHalf(key.text)) || []);
  if (publicKeys.some((key) => keyType(key).startsWith('sk-'))) return 'for its hardware key';
  // The check of the host's key says what is wrong with a file that cannot be read.
  const known = await findKnownKeys(knownHostsFiles, knownAs).catch(() => []);
  return known.some(({ marker }) => marker === '@cert-authority') ? 'for its host certificate' : undefined;
}
