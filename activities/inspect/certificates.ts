import { X509Certificate } from 'node:crypto';
import pLimit from 'p-limit';
import { SSL } from '../../render/paths.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { expiry } from '../pki/index.js';
import { read, script } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

const READ_CERTIFICATES = script('read-certificates');

export interface ListedCertificate {
  host: string;
  name: string;
  subject: string;
  authority: boolean;
  expiresAt: string;
}

export const byExpiry = (a: ListedCertificate, b: ListedCertificate): number => a.expiresAt.localeCompare(b.expiresAt);

/** A file that holds no certificate adds to `warnings`. */
export async function certificatesOn(
  context: Context,
  remote: Remote,
  warnings: string[],
): Promise<ListedCertificate[]> {
  const output = await read(context, remote, READ_CERTIFICATES);
  return output.names(SSL).flatMap((path): ListedCertificate[] => {
    const [name, pem] = [path.slice(SSL.length + 1, -'.crt'.length), output.text(path) ?? ''];
    try {
      const { subject, ca: authority } = new X509Certificate(pem);
      const expiresAt = expiry(pem).toISOString();
      return [{ host: remote.name, name, subject: subject.replaceAll('\n', ', '), authority, expiresAt }];
    } catch {
      warnings.push(`${remote.name}: ${path} is not a certificate.`);
      return [];
    }
  });
}

/** Every certificate on the hosts, soonest to expire first. It needs nothing of the cluster to be working. */
export async function listCertificates(
  context: Context,
  spec: ClusterSpec,
): Promise<{ certificates: ListedCertificate[]; warnings: string[] }> {
  const warnings: string[] = [];
  const found = await pLimit(spec.run.concurrency).map(spec.hosts, async (host) => {
    try {
      return await certificatesOn(context, await context.tools.connect(spec, host), warnings);
    } catch (error) {
      if (!(error instanceof SlipwayError)) throw error;
      warnings.push(error.message);
      return [];
    }
  });
  return { certificates: found.flat().sort(byExpiry), warnings };
}
