import type { X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

export const USAGE_OIDS = { server: '1.3.6.1.5.5.7.3.1', client: '1.3.6.1.5.5.7.3.2' } as const;

/** The curves that Kubernetes accepts, from OpenSSL's names to WebCrypto's parameters. */
export const CURVES: Record<string, { namedCurve: string; hash: string }> = {
  prime256v1: { namedCurve: 'P-256', hash: 'SHA-256' },
  secp384r1: { namedCurve: 'P-384', hash: 'SHA-384' },
  secp521r1: { namedCurve: 'P-521', hash: 'SHA-512' },
};

/** One spelling for each DNS name or address. An IPv4-mapped address is its IPv4 address, as it is to Go. */
export function canonicalName(name: string): string {
  return isIP(name) ? ipaddr.process(name.replace(/%.*/, '')).toString() : name.toLowerCase();
}

/** The DNS and IP subject alternative names. */
export function alternativeNames(cert: X509Certificate): string[] {
  // Node writes a value as a JSON string, commas escaped, when it holds anything that could be taken for a separator.
  return (cert.subjectAltName ?? '').split(', ').flatMap((entry) => {
    const value = /^(?:DNS|IP Address):(.*)$/.exec(entry)?.[1];
    if (value === undefined) return [];
    return canonicalName(value.startsWith('"') ? (JSON.parse(value) as string) : value);
  });
}

export function notAfter(cert: X509Certificate): Date {
  return new Date(cert.validTo);
}

export function signedBy(cert: X509Certificate, issuer: X509Certificate): boolean {
  return cert.checkIssued(issuer) && cert.verify(issuer.publicKey);
}

export function unlessMalformed<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
