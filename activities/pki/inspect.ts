import { createHash, createPrivateKey, X509Certificate } from 'node:crypto';
import type { CertificateSpec, KeyBundle, KeyPair } from '../../schemas/stored/keys.js';
import { alternativeNames, canonicalName, notAfter, signedBy, unlessMalformed, USAGE_OIDS } from './fields.js';

const DAY_MS = 24 * 3600 * 1000;
const RENEW_WITHIN_MS = 30 * DAY_MS;
const MAX_VERDICTS = 20_000;

interface Lifetime {
  ends: Date;
  caEnds: Date;
}

/** What is wrong with a pair whatever the date, or else how long it lasts. */
type Verdict = string | Lifetime;

/** Judging takes milliseconds, and every step asks again about every certificate of every host. */
const verdicts = new Map<string, Verdict>();

/** Why the pair on a host must be replaced, or undefined while it can stay. */
export function whyReissue(
  existing: Partial<KeyPair>,
  spec: CertificateSpec,
  bundle: KeyBundle,
  now: Date = new Date(),
): string | undefined {
  const { cert: certPem, key: keyPem } = existing;
  if (!certPem) return 'missing';
  if (!keyPem) return 'key missing';
  const caPem = bundle.authorities[spec.signer].cert;
  const id = createHash('sha256')
    .update(JSON.stringify([certPem, keyPem, caPem, spec]))
    .digest('base64');
  if (verdicts.size >= MAX_VERDICTS) verdicts.clear();
  const verdict = verdicts.get(id) ?? judge(certPem, keyPem, caPem, spec);
  verdicts.set(id, verdict);
  return typeof verdict === 'string' ? verdict : whyRenew(verdict, now);
}

/** False too when either does not parse. */
export function isIssuedBy(certPem: string, caPem: string): boolean {
  return unlessMalformed(() => signedBy(new X509Certificate(certPem), new X509Certificate(caPem))) ?? false;
}

/** Of each certificate in a PEM text that can be read. */
export function fingerprintsIn(pem: string): string[] {
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [];
  return blocks.flatMap((block) => unlessMalformed(() => new X509Certificate(block).fingerprint256) ?? []);
}

export function expiry(certPem: string): Date {
  return notAfter(new X509Certificate(certPem));
}

function judge(certPem: string, keyPem: string, caPem: string, spec: CertificateSpec): Verdict {
  const cert = unlessMalformed(() => new X509Certificate(certPem));
  if (!cert) return 'unreadable';
  const key = unlessMalformed(() => createPrivateKey(keyPem));
  if (!key) return 'key unreadable';
  if (!cert.checkPrivateKey(key)) return 'key does not match';

  const ca = new X509Certificate(caPem);
  if (!signedBy(cert, ca)) return `not signed by the ${spec.signer} CA`;
  if (!hasSubject(cert, spec)) return 'subject changed';
  // Despite its name, `keyUsage` is the extended key usage.
  const usages = spec.usages.map((usage) => USAGE_OIDS[usage]);
  if (!sameSet(cert.keyUsage ?? [], usages)) return 'usages changed';
  if (!sameSet(alternativeNames(cert), spec.names.map(canonicalName))) return 'names changed';
  return { ends: notAfter(cert), caEnds: notAfter(ca) };
}

function whyRenew({ ends, caEnds }: Lifetime, now: Date): string | undefined {
  const left = ends.getTime() - now.getTime();
  // A replacement could last no longer than the CA, and issuing one on every run would restart services for nothing.
  if (left > RENEW_WITHIN_MS || ends >= caEnds) return undefined;
  if (left <= 0) return 'expired';
  const days = Math.ceil(left / DAY_MS);
  return days === 1 ? 'expires within a day' : `expires in ${days} days`;
}

function hasSubject(cert: X509Certificate, spec: CertificateSpec): boolean {
  // Unlike `subject`, the legacy object has each value unescaped, and a list where an attribute repeats.
  const { CN, O = [], ...others } = { ...cert.toLegacyObject().subject } as Record<string, string | string[]>;
  return CN === spec.commonName && sameSet([O].flat(), spec.organizations) && Object.keys(others).length === 0;
}

function sameSet(left: readonly string[], right: readonly string[]): boolean {
  return left.every((item) => right.includes(item)) && right.every((item) => left.includes(item));
}
