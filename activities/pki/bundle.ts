import { generateKeyPair, randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import type { KeyBundle, KeyPair } from '../../schemas/stored/keys.js';
import { createAuthority } from './issue.js';
import { readAuthority } from './read.js';

/** RS256 is the one algorithm for service accounts' tokens that every OIDC relying party accepts. */
export async function createTokenKey(): Promise<KeyBundle['serviceAccount']> {
  const { privateKey, publicKey } = await promisify(generateKeyPair)('rsa', {
    modulusLength: 2048,
    privateKeyEncoding: { type: 'pkcs8', format: 'pem' },
    publicKeyEncoding: { type: 'spki', format: 'pem' },
  });
  return { key: privateKey, publicKey };
}

/** Makes a new cluster's root secrets. `userCa` takes the place of the cluster authority. */
export async function createBundle(
  uid: string,
  clusterName: string,
  userCa?: KeyPair,
  tokenKey = createTokenKey(),
): Promise<KeyBundle> {
  const [cluster, etcd, frontProxy, serviceAccount] = await Promise.all([
    userCa ? readAuthority(userCa) : createAuthority(`${clusterName}-ca`),
    createAuthority(`${clusterName}-etcd-ca`),
    createAuthority(`${clusterName}-front-proxy-ca`),
    tokenKey,
  ]);
  return {
    version: 1,
    uid,
    authorities: { cluster, etcd, 'front-proxy': frontProxy },
    serviceAccount,
    encryptionKey: randomBytes(32).toString('base64'),
    digestKey: randomBytes(32).toString('base64'),
  };
}
