// What a cluster's generations of keys come to, so that no component need know of rotation.
import { generationOf, type Authority, type KeyBundle, type KeyGeneration } from '../schemas/stored/keys.js';
import { caPath, SIGNING_CA } from './paths.js';

const generations = (keys: KeyBundle): KeyGeneration[] => [keys, ...(keys.alsoTrusted ?? [])];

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
export const encryptionKeys = (keys: KeyBundle): { name: string; secret: string }[] =>
  generations(keys).map((each) => ({ name: `key${generationOf(each)}`, secret: each.encryptionKey }));

/** The controller manager refuses a signing file of several certificates. */
export const signingCaPath = (keys: KeyBundle): string =>
  trustedCas(keys, 'cluster') === keys.authorities.cluster.cert ? caPath('cluster') : SIGNING_CA;
