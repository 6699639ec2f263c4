// What a cluster's generations of keys come to, so that no component need know of rotation.
import { shortDigest } from '../schemas/digest.js';
import { generationOf, type Authority, type KeyBundle, type KeyGeneration } from '../schemas/stored/keys.js';
import { caPath, SIGNING_CA } from './paths.js';

export const generations = (keys: KeyBundle): KeyGeneration[] => [keys, ...(keys.alsoTrusted ?? [])];

/** Oldest first, so that a change of signer changes no file of trust. Generations may share a key. */
function pemBundle(keys: KeyBundle, pemOf: (generation: KeyGeneration) => string): string {
  const ordered = generations(keys).sort((a, b) => generationOf(a) - generationOf(b));
  return [...new Set(ordered.map(pemOf))].join('');
}

/** With `chain`, each comes with its issuers. */
export const trustedCas = (keys: KeyBundle, authority: Authority, part: 'cert' | 'chain' = 'cert'): string =>
  pemBundle(keys, ({ authorities }) => authorities[authority][part]);

export const trustedTokenKeys = (keys: KeyBundle): string =>
  pemBundle(keys, ({ serviceAccount }) => serviceAccount.publicKey);

/** The API server encrypts with the first, and finds by its name the one to decrypt with. */
export function encryptionKeys(keys: KeyBundle): { name: string; secret: string }[] {
  const nameOf = (each: KeyGeneration): string => `key${each.encryptionGeneration ?? generationOf(each)}`;
  const secrets = new Map(generations(keys).map((each) => [nameOf(each), each.encryptionKey]));
  return [...secrets].map(([name, secret]) => ({ name, secret }));
}

/** Tells the key that signs tokens from those before it. The first has no name, since a plan is made before it is. */
export const tokenKeyName = (keys: KeyBundle): string[] =>
  generationOf(keys) > 1 ? [shortDigest(keys.serviceAccount.publicKey)] : [];

/** The controller manager refuses a signing file of several certificates. */
export const signingCaPath = (keys: KeyBundle): string =>
  trustedCas(keys, 'cluster') === keys.authorities.cluster.cert ? caPath('cluster') : SIGNING_CA;
