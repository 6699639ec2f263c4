import { describe, expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { createBundle, isIssuedBy, issue, whyReissue } from '../../activities/pki/index.js';
import {
  CA_CHAIN,
  caPath,
  CLIENT_CAS,
  ENCRYPTION,
  PROXY_CAS,
  SERVICE_ACCOUNT,
  SIGNING_CA,
} from '../../render/paths.js';
import { newestKeys, storedKeys, type CertificateSpec, type KeyBundle } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { resourcesOf, specOf } from '../support/spec.js';

const [first, made] = await Promise.all([createBundle('uid', 'old'), createBundle('uid', 'new')]);
const second = { ...made, generation: 2 };
const stored = (keys: object) => parseStored(storedKeys, 'keys.json', JSON.stringify(keys));
const trusting = stored({ ...first, version: 2, revision: 1, alsoTrusted: [second] });
const using = stored({ ...second, version: 2, revision: 2, alsoTrusted: [first] });
const dropped = stored({ ...second, version: 2, revision: 3 });

const spec = specOf({
  auth: {
    clientCertificates: { ca: { env: 'USERS' } },
    requestHeader: { ca: { env: 'PROXY' }, allowedNames: ['proxy'] },
  },
});

function filesOf(keys: KeyBundle, host = 'cp1'): Record<string, string> {
  const resources = [...resourcesOf(spec, host, { keys }).values()].flat();
  return Object.fromEntries(resources.flatMap((each) => (each.kind === 'file' ? [[each.path, each.content]] : [])));
}

const encryptionOf = (keys: KeyBundle) => parse(filesOf(keys)[ENCRYPTION]!).resources[0].providers[0].secretbox.keys;
const signingFileOf = (keys: KeyBundle) =>
  /--cluster-signing-cert-file=([\w/.-]+)/.exec(Object.values(filesOf(keys)).join('\n'))![1]!;

describe('with two generations', () => {
  test.each([
    ['old', trusting, first],
    ['new', using, second],
  ])('both are trusted, in one order, while the %s one signs', async (_, keys, signer) => {
    const both = (name: CertificateSpec['signer']) => first.authorities[name].cert + second.authorities[name].cert;
    const ofAll = { [caPath('cluster')]: both('cluster'), [CA_CHAIN]: both('cluster') };
    expect(filesOf(keys, 'w1')).toMatchObject(ofAll);
    expect(filesOf(keys)).toMatchObject({
      ...ofAll,
      [caPath('etcd')]: both('etcd'),
      [caPath('front-proxy')]: both('front-proxy'),
      [CLIENT_CAS]: `${both('cluster')}value-of-USERS\n`,
      [PROXY_CAS]: `${both('front-proxy')}value-of-PROXY\n`,
      [`${SERVICE_ACCOUNT}.pub`]: first.serviceAccount.publicKey + second.serviceAccount.publicKey,
      [`${SERVICE_ACCOUNT}.key`]: signer.serviceAccount.key,
      [signingFileOf(keys)]: signer.authorities.cluster.cert,
      [caPath('cluster', 'key')]: signer.authorities.cluster.key,
    });
    expect(signingFileOf(keys)).toBe(SIGNING_CA);

    const leaf: CertificateSpec = { signer: 'etcd', commonName: 'a', organizations: [], usages: ['client'], names: [] };
    expect(isIssuedBy((await issue(leaf, keys)).cert, signer.authorities.etcd.cert)).toBe(true);
    expect(whyReissue(await issue(leaf, first), leaf, keys)).toBe(
      signer === first ? undefined : 'not signed by the etcd CA',
    );
  });

  test('an encryption key keeps its name, and the one in use comes first', () => {
    const key1 = { name: 'key1', secret: first.encryptionKey };
    const key2 = { name: 'key2', secret: second.encryptionKey };
    expect([first, trusting, using, dropped].map(encryptionOf)).toEqual([[key1], [key1, key2], [key2, key1], [key2]]);
  });

  test('a new encryption key alone changes only the encryption config', () => {
    const next = { ...first, generation: 2, encryptionKey: second.encryptionKey };
    const [before, after] = [filesOf(first), filesOf(stored({ ...first, version: 2, alsoTrusted: [next] }))];
    expect(Object.keys(after).filter((path) => after[path] !== before[path])).toEqual([ENCRYPTION]);
  });

  test("the newest copy of this cluster's keys wins", () => {
    const foreign = { ...dropped, uid: 'other' };
    expect(newestKeys([first, undefined, foreign, using, trusting], 'uid')).toBe(using);
    expect(newestKeys([undefined, foreign], undefined)).toBeUndefined();
  });

  test.each([
    ['two have one number', { ...first, version: 2, alsoTrusted: [made] }],
    ['it has the version of a file with one', { ...first, alsoTrusted: [second] }],
  ])('the file is refused if %s', (_, keys) => {
    expect(() => stored(keys)).toThrow('keys.json is damaged, or from a newer Slipway: cannot read generation.');
  });
});

test('with one generation, the trusted CA is the signing file', () => {
  expect([first, dropped].map(signingFileOf)).toEqual([caPath('cluster'), caPath('cluster')]);
  expect(filesOf(first)[SIGNING_CA]).toBeUndefined();
});
