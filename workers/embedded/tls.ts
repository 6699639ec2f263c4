// Temporal's SDK cannot dial a Unix socket, so commands and workers reach the server through a port that demands TLS.
// Both ends present the one certificate in the engine's directory and trust no other: a stranger can neither come in
// nor, by taking the port, pose as the server.
import { KeyObject, webcrypto } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { createSecureContext, createServer } from 'node:tls';
import { SlipwayError } from '../../schemas/failure.js';
import { TLS_NAME } from './protocol.js';
import { listen, relay } from './relay.js';

/** The key and its certificate. They are kept so that workers can go on with the next supervisor. */
export async function loadIdentity(file: string): Promise<string> {
  if (!existsSync(file)) {
    await writeFile(`${file}.new`, await createIdentity(), { mode: 0o600, flush: true });
    await rename(`${file}.new`, file);
  }
  const pem = await readFile(file, 'utf8');
  try {
    if (!pem) throw new Error('It is empty.');
    createSecureContext({ key: pem, cert: pem });
  } catch (cause) {
    throw new SlipwayError(`${file} is damaged. Delete it, and the engine makes another.`, { cause });
  }
  return pem;
}

export function listenWithTls(port: number, pem: string, upstream: () => Promise<Socket>): Promise<() => void> {
  const mutual = { key: pem, cert: pem, ca: pem, requestCert: true, rejectUnauthorized: true };
  const server = createServer({ ...mutual, ALPNProtocols: ['h2'] }, (socket) => relay(socket, upstream()));
  return listen(server, port);
}

async function createIdentity(): Promise<string> {
  await import('reflect-metadata');
  const x509 = await import('@peculiar/x509');
  const signingAlgorithm = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };
  const keys = await webcrypto.subtle.generateKey(signingAlgorithm, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=${TLS_NAME}`,
    keys,
    signingAlgorithm,
    // It is trusted for where it lies, so neither age nor a wrong clock may lock the owner out.
    notBefore: new Date('1970-01-01'),
    notAfter: new Date('9999-12-31'),
    extensions: [new x509.SubjectAlternativeNameExtension([{ type: 'dns', value: TLS_NAME }])],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return `${certificate.toString('pem')}\n${key}`;
}
