import { createPrivateKey, type KeyObject, X509Certificate } from 'node:crypto';
import { SlipwayError } from '../../schemas/failure.js';
import type { KeyBundle, KeyPair } from '../../schemas/stored/keys.js';
import { alternativeNames, CURVES, notAfter, signedBy, unlessMalformed } from './fields.js';

interface Identity {
  own: X509Certificate;
  /** Nearest first. */
  issuers: X509Certificate[];
  key: string;
}

/** Checks and normalises a user's CA: a key, and its certificate among any issuers. */
export function readAuthority(pair: KeyPair): KeyBundle['authorities']['cluster'] {
  const { own, issuers, key } = readIdentity(pair, 'CA');
  if (!own.ca) {
    throw refusal(
      `The certificate ${describe(own)} is not a CA. ` +
        'Give one with basicConstraints CA:TRUE whose key usage, if it has one, includes keyCertSign.',
    );
  }
  return { cert: toPem([own]), key, chain: toPem([own, ...issuers]) };
}

/** Checks and normalises a user's serving pair. `cert` is the leaf followed by `issuers`, as a TLS server sends it. */
export function readServingPair(pair: KeyPair): KeyPair & { names: string[]; issuers: string } {
  const { own, issuers, key } = readIdentity(pair, 'serving');
  return { cert: toPem([own, ...issuers]), key, names: alternativeNames(own), issuers: toPem(issuers) };
}

function readIdentity(pair: KeyPair, role: string): Identity {
  const key = readKey(pair.key, role);
  // A renewed certificate often shares a file, and a key, with the one it replaces.
  const certs = readCertificates(pair.cert, role).sort((a, b) => notAfter(b).getTime() - notAfter(a).getTime());
  const own = certs.find((cert) => cert.checkPrivateKey(key));
  if (!own) {
    throw refusal(
      `The ${role} key matches no certificate given with it (${certs.map(describe).join('; ')}). ` +
        'Give the key that the certificate was issued for.',
    );
  }
  if (notAfter(own).getTime() <= Date.now()) {
    throw refusal(`The ${role} certificate ${describe(own)} expired on ${notAfter(own).toISOString()}. Renew it.`);
  }
  return { own, issuers: issuersOf(own, certs), key: key.export({ type: 'pkcs8', format: 'pem' }).toString() };
}

/** Certificates off the path to the root are left out, so that a stray one never comes to be trusted. */
function issuersOf(cert: X509Certificate, candidates: X509Certificate[]): X509Certificate[] {
  const others = candidates.filter((other) => !other.publicKey.equals(cert.publicKey));
  const issuer = others.find((other) => signedBy(cert, other));
  return issuer ? [issuer, ...issuersOf(issuer, others)] : [];
}

function readCertificates(text: string, role: string): X509Certificate[] {
  const blocks = pemBlocks(text, 'CERTIFICATE');
  if (blocks.length === 0) {
    throw refusal(
      `The ${role} certificate has no PEM "CERTIFICATE" block. ` +
        'Give it as PEM; `openssl x509 -inform der` converts DER.',
    );
  }
  return blocks.map((block, index) => {
    const cert = unlessMalformed(() => new X509Certificate(block));
    if (cert) return cert;
    throw refusal(`Block ${index + 1} of the ${role} certificate is damaged. Copy the file again from its source.`);
  });
}

function readKey(text: string, role: string): KeyObject {
  const [block] = pemBlocks(text, '(?:[A-Z]+ )?PRIVATE KEY');
  if (!block) throw refusal(`The ${role} key has no PEM "PRIVATE KEY" block. Give the private key, as PEM.`);
  if (/BEGIN ENCRYPTED|Proc-Type: 4,ENCRYPTED/.test(block)) {
    throw refusal(`The ${role} key is encrypted. Give it decrypted: \`openssl pkey -in KEY\` prints it.`);
  }
  const key = unlessMalformed(() => createPrivateKey(block));
  if (!key) throw refusal(`The ${role} key cannot be read. Give it in PKCS #1, SEC 1 or PKCS #8 form.`);
  const curve = key.asymmetricKeyDetails?.namedCurve;
  if (key.asymmetricKeyType !== 'rsa' && !CURVES[curve ?? '']) {
    throw refusal(
      `The ${role} key is of type ${curve ?? key.asymmetricKeyType}. Use RSA, or ECDSA on P-256, P-384 or P-521.`,
    );
  }
  return key;
}

/** The blocks with this label, freed of CRLF, indentation and the text around them. */
function pemBlocks(text: string, label: string): string[] {
  const blocks = text.match(new RegExp(`-----BEGIN (${label})-----[^]*?-----END \\1-----`, 'g')) ?? [];
  return blocks.map((block) => `${block.replace(/\s*\n\s*/g, '\n')}\n`);
}

function toPem(certs: X509Certificate[]): string {
  return certs.map((cert) => cert.toString()).join('');
}

function describe(cert: X509Certificate): string {
  return `"${(cert.subject ?? '').replaceAll('\n', ', ')}"`;
}

function refusal(message: string): SlipwayError {
  return new SlipwayError(message, { check: 'inputs' });
}
