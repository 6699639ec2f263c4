import { execFileSync } from 'node:child_process';
import { createPrivateKey, createPublicKey, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { connect, createServer, type TLSSocket } from 'node:tls';
import { afterAll, afterEach, describe, expect, jest, test } from '@jest/globals';
import {
  createBundle,
  expiry,
  isIssuedBy,
  issue,
  readAuthority,
  readServingPair,
  whyReissue,
} from '../../activities/pki/index.js';
import type { CertificateSpec, KeyPair } from '../../schemas/stored/keys.js';

const DAY = 86_400_000;
const P256 = 'ec -pkeyopt ec_paramgen_curve:P-256';
const dir = mkdtempSync(join(tmpdir(), 'slipway-pki-'));
const bundle = await createBundle('uid', 'demo');
const spec: CertificateSpec = {
  signer: 'cluster',
  commonName: 'kube-apiserver',
  organizations: ['one', 'two'],
  usages: ['server', 'client'],
  names: ['kubernetes.default', '127.0.0.1', 'fd00::1'],
};
afterAll(() => rmSync(dir, { recursive: true }));
afterEach(() => void jest.restoreAllMocks());

function openssl(command: string, files: Record<string, string> = {}, ...more: string[]): string {
  for (const [name, text] of Object.entries(files)) writeFileSync(join(dir, name), text);
  return execFileSync('openssl', [...command.split(' '), ...more], { cwd: dir, encoding: 'utf8', stdio: 'pipe' });
}

/** A pair made by OpenSSL: a self-signed CA unless told otherwise. */
function foreign(
  subject: string,
  options: { key?: string; by?: KeyPair; days?: number; extensions?: string[]; mask?: string } = {},
): KeyPair {
  const { key = P256, by, days = 900, mask = 'utf8only' } = options;
  const { extensions = ['basicConstraints=critical,CA:TRUE', 'keyUsage=keyCertSign'] } = options;
  const config = `[req]\ndistinguished_name=dn\nstring_mask=${mask}\nx509_extensions=ext\n[dn]\n[ext]\n${extensions.join('\n')}`;
  const cert = openssl(
    `req -x509 -config config -utf8 -nodes -keyout new.key -days ${days} -newkey ${key}${by ? ' -CA by.crt -CAkey by.key' : ''}`,
    { config, 'by.crt': by?.cert ?? '', 'by.key': by?.key ?? '' },
    ...['-multivalue-rdn', '-subj', subject],
  );
  return { cert, key: readFileSync(join(dir, 'new.key'), 'utf8') };
}

const verify = (leaf: string, ca: string): string =>
  openssl('verify -x509_strict -purpose sslserver -CAfile ca leaf', { leaf, ca });
/** The DER of a name, with the string type of each value. */
const nameBytes = (cert: string, field: string): string =>
  openssl(`x509 -in cert -noout -${field} -nameopt dump_all,dump_der,sep_comma_plus`, { cert }).replace(field, '');

describe('a new bundle', () => {
  test('has three distinct ten-year authorities, an RSA pair and random keys', () => {
    const authorities = Object.values(bundle.authorities);
    expect(new Set(authorities.map(({ key }) => key)).size).toBe(3);
    for (const authority of authorities) {
      expect(readAuthority(authority)).toEqual(authority);
      expect(Math.round((expiry(authority.cert).getTime() - Date.now()) / DAY)).toBe(3650);
    }
    const publicKey = createPublicKey(bundle.serviceAccount.key);
    expect(publicKey.asymmetricKeyDetails?.modulusLength).toBe(2048);
    expect(publicKey.export({ type: 'spki', format: 'pem' })).toBe(bundle.serviceAccount.publicKey);
    expect(Buffer.from(bundle.encryptionKey, 'base64')).toHaveLength(32);
    expect(bundle.digestKey).not.toBe(bundle.encryptionKey);
  });
});

describe('issue', () => {
  test('passes strict verification on a host whose clock is 50 minutes behind', async () => {
    const { cert } = await issue(spec, bundle);
    const then = Math.floor(Date.now() / 1000) - 3000;
    const files = { cert, ca: bundle.authorities.cluster.cert };
    expect(openssl(`verify -x509_strict -attime ${then} -verify_ip fd00::1 -CAfile ca cert`, files)).toBe('cert: OK\n');
    expect(isIssuedBy(cert, files.ca)).toBe(true);
    expect(isIssuedBy(cert, bundle.authorities.etcd.cert)).toBe(false);
    expect(isIssuedBy('junk', files.ca)).toBe(false);
  });

  test('makes pairs that complete a mutual TLS handshake', async () => {
    const ca = bundle.authorities.cluster.cert;
    const server = createServer({ ...(await issue(spec, bundle)), ca, requestCert: true }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    const pair = await issue({ ...spec, commonName: 'admin', usages: ['client'], names: [] }, bundle);
    const client = connect({ ...pair, ca, host: '127.0.0.1', port: (server.address() as AddressInfo).port });
    const [[peer]] = (await Promise.all([once(server, 'secureConnection'), once(client, 'secureConnect')])) as [
      [TLSSocket],
      unknown,
    ];
    expect({ ...peer.getPeerCertificate().subject }).toEqual({ O: ['one', 'two'], CN: 'admin' });
    peer.destroy();
    client.destroy();
    server.close();
  });

  test.each(['a,O=system:masters', 'a+b', '#0403', '"quoted" \\ back', 'Zoë 名前', ' padded '])(
    'keeps %j as text',
    async (text) => {
      const odd = { ...spec, commonName: text, organizations: [text, 'second'] };
      const pair = await issue(odd, bundle);
      expect(openssl('x509 -in cert -noout -subject -nameopt utf8,sep_multiline', { cert: pair.cert })).toBe(
        `subject=\n    O=${text}\n    O=second\n    CN=${text}\n`,
      );
      expect(whyReissue(pair, odd, bundle)).toBeUndefined();
    },
  );

  test.each(['::', '::1', 'fd00::', '2001:db8:0:0:1:0:0:1', 'FD00:0:0:1::A', '::ffff:10.0.0.1', '*.Example.test'])(
    'names %s',
    async (name) => {
      const named = { ...spec, names: [name] };
      expect(whyReissue(await issue(named, bundle), named, bundle)).toBeUndefined();
    },
  );

  test('honours a lifetime, and stops where the CA does without asking to be renewed', async () => {
    const brief = await issue(spec, bundle, { lifetimeSeconds: 7200 });
    expect(Math.round((expiry(brief.cert).getTime() - Date.now()) / 3_600_000)).toBe(2);
    const ending = await createBundle('uid', 'demo', foreign('/CN=ending', { days: 5 }));
    const pair = await issue(spec, ending);
    expect(expiry(pair.cert)).toEqual(expiry(ending.authorities.cluster.cert));
    expect(whyReissue(pair, spec, ending)).toBeUndefined();
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 6 * DAY);
    await expect(issue(spec, ending)).rejects.toThrow('The cluster CA expired');
  });
});

describe("a user's CA", () => {
  const root = foreign('/CN=root');
  const middle = foreign('/CN=middle', { by: root });

  test.each([
    ['rsa:2048', 'pkcs1', 'default', '/C=DE/O=Müller/CN=名前'],
    [P256, 'sec1', 'nombstr', '/O=Müller+OU=b/CN=#ca'],
    ['ec -pkeyopt ec_paramgen_curve:P-384', 'pkcs8', 'pkix', '/DC=test/emailAddress=a@b.test/CN=Zoë'],
    ['ec -pkeyopt ec_paramgen_curve:P-521', 'sec1', 'utf8only', '/O=a, b/CN=plain'],
  ] as const)('signs as an intermediate: %s in %s, %s strings', async (key, type, mask, subject) => {
    const extensions = ['basicConstraints=critical,CA:TRUE', 'keyUsage=keyCertSign', 'subjectKeyIdentifier=01:02:03'];
    const own = foreign(subject, { key, mask, by: middle, extensions });
    const made = await createBundle('uid', 'demo', {
      cert: ['Bag Attributes', root.cert, own.cert, bundle.authorities.etcd.cert, middle.cert]
        .join('\n')
        .replaceAll('\n', '\r\n'),
      key: `note\n${createPrivateKey(own.key).export({ type, format: 'pem' }).toString()}`.replaceAll('\n', '\r\n  '),
    });
    expect(made.authorities.cluster).toEqual({ ...own, chain: own.cert + middle.cert + root.cert });
    const pair = await issue(spec, made);
    expect(verify(pair.cert, made.authorities.cluster.chain)).toBe('leaf: OK\n');
    expect(pair.cert.endsWith(`-----END CERTIFICATE-----\n${own.cert}${middle.cert}`)).toBe(true);
    expect(nameBytes(pair.cert, 'issuer')).toBe(nameBytes(own.cert, 'subject'));
    expect(whyReissue(pair, spec, made)).toBeUndefined();
  });

  const encrypted = (type: 'pkcs8' | 'sec1'): string =>
    createPrivateKey(root.key).export({ type, format: 'pem', cipher: 'aes-128-cbc', passphrase: 'secret' }).toString();

  test.each<[string, KeyPair]>([
    ['matches no certificate', { cert: root.cert, key: middle.key }],
    ['is not a CA', foreign('/CN=leaf', { extensions: ['basicConstraints=CA:FALSE'] })],
    ['is not a CA', foreign('/CN=no-signing', { extensions: ['basicConstraints=CA:TRUE', 'keyUsage=cRLSign'] })],
    ['is encrypted', { ...root, key: encrypted('pkcs8') }],
    ['is encrypted', { ...root, key: encrypted('sec1') }],
    ['of type ed25519', foreign('/CN=ed', { key: 'ed25519' })],
    ['no PEM "PRIVATE KEY"', { cert: root.key, key: root.cert }],
    ['no PEM "CERTIFICATE"', { ...root, cert: root.key }],
    ['is damaged', { ...root, cert: root.cert.replace('MII', 'AAA') }],
    ['cannot be read', { ...root, key: root.key.replace('MIG', 'AAA') }],
  ])('is refused: %s', async (message, pair) => {
    const error = (await createBundle('uid', 'demo', pair).catch((caught: unknown) => caught)) as Error;
    expect(error).toMatchObject({ check: 'inputs', transient: false, message: expect.stringContaining(message) });
    expect(error.message).not.toMatch(/[\w+/]{30}/);
  });

  test('is refused once expired', () => {
    jest.spyOn(Date, 'now').mockReturnValue(Date.now() + 901 * DAY);
    expect(() => readAuthority(root)).toThrow('"CN=root" expired on');
  });

  test('a serving pair comes leaf first, with its names', () => {
    const leaf = foreign('/CN=api', {
      by: middle,
      extensions: ['subjectAltName=DNS:api.test,IP:fd00::1,email:a@b.test,IP:10.0.0.1'],
    });
    expect(readServingPair({ cert: root.cert + middle.cert + leaf.cert, key: leaf.key })).toEqual({
      cert: leaf.cert + middle.cert + root.cert,
      key: leaf.key,
      issuers: middle.cert + root.cert,
      names: ['api.test', 'fd00::1', '10.0.0.1'],
    });
    expect(() => readServingPair({ ...leaf, key: root.key })).toThrow('serving key matches no certificate');
  });
});

const pair = await issue(spec, bundle);

describe('whyReissue', () => {
  test.each<[string | undefined, Partial<KeyPair>, Partial<CertificateSpec>]>([
    [undefined, pair, { names: ['FD00:0:0:0:0:0:0:1', '127.0.0.1', 'kubernetes.default', '127.0.0.1'] }],
    [undefined, pair, { usages: ['client', 'server'], organizations: ['two', 'one'] }],
    ['missing', {}, {}],
    ['key missing', { cert: pair.cert }, {}],
    ['unreadable', { ...pair, cert: pair.cert.slice(0, 200) }, {}],
    ['key unreadable', { ...pair, key: 'junk' }, {}],
    ['key does not match', { ...pair, key: bundle.serviceAccount.key }, {}],
    ['not signed by the etcd CA', pair, { signer: 'etcd' }],
    ['subject changed', pair, { commonName: 'other' }],
    ['subject changed', pair, { organizations: ['one'] }],
    ['usages changed', pair, { usages: ['server'] }],
    ['names changed', pair, { names: [...spec.names, 'new'] }],
    ['names changed', pair, { names: [] }],
  ])('says %s', (reason, existing, change) => {
    expect(whyReissue(existing, { ...spec, ...change }, bundle)).toBe(reason);
  });

  test("tells another cluster's CA of the same name from ours", async () => {
    expect(whyReissue(pair, spec, await createBundle('other', 'demo'))).toBe('not signed by the cluster CA');
  });

  test.each([
    [31, undefined],
    [12, 'expires in 12 days'],
    [0.5, 'expires within a day'],
    [-1, 'expired'],
  ])('with %d days left says %s', (days, reason) => {
    const now = new Date(Date.parse(new X509Certificate(pair.cert).validTo) - days * DAY);
    expect(whyReissue(pair, spec, bundle, now)).toBe(reason);
  });
});
