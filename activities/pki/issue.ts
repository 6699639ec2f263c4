import 'reflect-metadata';
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import * as x509 from '@peculiar/x509';
import { SlipwayError } from '../../schemas/failure.js';
import type { CertificateSpec, KeyBundle, KeyPair } from '../../schemas/stored/keys.js';
import { canonicalName, CURVES, signedBy, USAGE_OIDS } from './fields.js';

const YEAR_SECONDS = 365 * 24 * 3600;
/** A host whose clock is behind would otherwise refuse a new certificate as not yet valid. */
const BACKDATE_MS = 3600 * 1000;
const P256 = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
const RSA = { name: 'RSASSA-PKCS1-v1_5', hash: 'SHA-256' };

/** A self-signed P-256 authority that lasts ten years. */
export async function createAuthority(commonName: string): Promise<KeyBundle['authorities']['cluster']> {
  const keys = await newKeys();
  const { digitalSignature, keyCertSign, cRLSign } = x509.KeyUsageFlags;
  const cert = await x509.X509CertificateGenerator.createSelfSigned({
    name: subjectName(commonName, []),
    keys,
    signingAlgorithm: P256,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Date.now() + 10 * YEAR_SECONDS * 1000),
    extensions: [
      new x509.BasicConstraintsExtension(true, undefined, true),
      new x509.KeyUsagesExtension(digitalSignature | keyCertSign | cRLSign, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
    ],
  });
  const pair = toPem(cert, keys.privateKey);
  return { ...pair, chain: pair.cert };
}

interface Issuer {
  ca: x509.X509Certificate;
  signingKey: webcrypto.CryptoKey;
  signingAlgorithm: { name: string; hash: string };
  identifier: x509.Extension;
}

async function readIssuer(authority: KeyPair): Promise<Issuer> {
  const ca = new x509.X509Certificate(authority.cert);
  const key = createPrivateKey(authority.key);
  const signingAlgorithm =
    key.asymmetricKeyType === 'rsa' ? RSA : { ...P256, ...CURVES[key.asymmetricKeyDetails?.namedCurve ?? ''] };
  const der = key.export({ type: 'pkcs8', format: 'der' });
  const signingKey = await webcrypto.subtle.importKey('pkcs8', der, signingAlgorithm, false, ['sign']);
  // A user's CA may derive its identifier in any way, so the one it declares comes first.
  const declared = ca.getExtension(x509.SubjectKeyIdentifierExtension);
  const identifier = declared
    ? new x509.AuthorityKeyIdentifierExtension(declared.keyId)
    : await x509.AuthorityKeyIdentifierExtension.create(ca.publicKey);
  return { ca, signingKey, signingAlgorithm, identifier };
}

/** Reading an authority takes as long as issuing with it. */
const issuers = new WeakMap<KeyPair, Promise<Issuer>>();

/** A new P-256 key and its certificate, which never outlives its authority. */
export async function issue(
  spec: CertificateSpec,
  bundle: KeyBundle,
  { lifetimeSeconds = YEAR_SECONDS }: { lifetimeSeconds?: number } = {},
): Promise<KeyPair> {
  const authority = bundle.authorities[spec.signer];
  const issuer = issuers.get(authority) ?? readIssuer(authority);
  issuers.set(authority, issuer);
  const { ca, identifier, ...signing } = await issuer;
  if (ca.notAfter.getTime() <= Date.now()) {
    throw new SlipwayError(
      `The ${spec.signer} CA expired on ${ca.notAfter.toISOString()}, so it cannot sign for ${spec.commonName}. ` +
        'Check the clock of the machine that runs the Temporal worker; if it is right, replace the CA with slipway rotate.',
    );
  }
  const keys = await newKeys();
  const cert = await x509.X509CertificateGenerator.create({
    subject: subjectName(spec.commonName, spec.organizations),
    // Go finds an issuer by comparing bytes, so the name must not go through text.
    issuer: ca.subjectName,
    publicKey: keys.publicKey,
    ...signing,
    notBefore: new Date(Date.now() - BACKDATE_MS),
    notAfter: new Date(Math.min(Date.now() + lifetimeSeconds * 1000, ca.notAfter.getTime())),
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      await x509.SubjectKeyIdentifierExtension.create(keys.publicKey),
      identifier,
      ...purposeExtensions(spec),
    ],
  });
  const pair = toPem(cert, keys.privateKey);
  return spec.usages.includes('server')
    ? { ...pair, cert: pair.cert + intermediates(authority.chain) + (authority.cross ?? '') }
    : pair;
}

/** Whether a client that trusts this CA would take another CA that it has signed. */
export function canCrossSign({ cert }: KeyPair): boolean {
  const own = new x509.X509Certificate(cert);
  return own.notAfter.getTime() > Date.now() && own.getExtension(x509.BasicConstraintsExtension)?.pathLength !== 0;
}

/** The certificate of `next`, as `earlier` signs it. */
export async function crossSign(next: KeyPair, earlier: KeyPair): Promise<string> {
  const { ca, identifier, ...signing } = await readIssuer(earlier);
  const { subjectName: subject, publicKey, notAfter, extensions } = new x509.X509Certificate(next.cert);
  const kept = [x509.BasicConstraintsExtension, x509.KeyUsagesExtension, x509.SubjectKeyIdentifierExtension];
  const cert = await x509.X509CertificateGenerator.create({
    ...{ subject, publicKey, issuer: ca.subjectName, ...signing },
    ...{ notBefore: new Date(Date.now() - BACKDATE_MS), notAfter },
    extensions: [...extensions.filter((each) => kept.some((kind) => each instanceof kind)), identifier],
  });
  return `${cert.toString('pem')}\n`;
}

/** A server sends these along, so that a client which trusts only the user's root can verify it. */
function intermediates(chain: string): string {
  const isRoot = (cert: X509Certificate): boolean => signedBy(cert, cert);
  return chain
    .split(/(?=-----BEGIN)/)
    .filter((pem) => !isRoot(new X509Certificate(pem)))
    .join('');
}

/** A certificate's times are whole seconds, so one from the very second of `time` counts as later. */
export function wasIssuedBefore(certPem: string, time: string): boolean {
  return Date.parse(new X509Certificate(certPem).validFrom) + BACKDATE_MS + 1000 <= Date.parse(time);
}

/** Either extension is malformed when its list is empty. */
function purposeExtensions(spec: CertificateSpec): x509.Extension[] {
  const usages = [...new Set(spec.usages)].map((usage) => USAGE_OIDS[usage]);
  const names = [...new Set(spec.names.map(canonicalName))].map((value): x509.JsonGeneralName => ({
    type: isIP(value) ? 'ip' : 'dns',
    value,
  }));
  return [
    ...(usages.length > 0 ? [new x509.ExtendedKeyUsageExtension(usages)] : []),
    ...(names.length > 0 ? [new x509.SubjectAlternativeNameExtension(names)] : []),
  ];
}

/** Typed values, because the library reads a plain string as DN syntax: `#` as hex, quotes and backslashes as escapes. */
function subjectName(commonName: string, organizations: string[]): x509.Name {
  return new x509.Name([
    ...organizations.map((utf8String) => ({ O: [{ utf8String }] })),
    { CN: [{ utf8String: commonName }] },
  ]);
}

function newKeys(): Promise<webcrypto.CryptoKeyPair> {
  return webcrypto.subtle.generateKey(P256, true, ['sign', 'verify']);
}

function toPem(cert: x509.X509Certificate, key: webcrypto.CryptoKey): KeyPair {
  return {
    cert: `${cert.toString('pem')}\n`,
    key: KeyObject.from(key).export({ type: 'pkcs8', format: 'pem' }).toString(),
  };
}
