import { z } from 'zod';
import type { KeyBundle } from './keys.js';
import { SlipwayError } from '../failure.js';

/** Reads one of Slipway's own files from a host. The error never quotes it, since it may hold secrets. */
export function parseStored<T>(schema: z.ZodType<T>, path: string, text: string): T {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new SlipwayError(`${path} is damaged: it is not JSON.`);
  }
  const parsed = schema.safeParse(value);
  if (parsed.success) return parsed.data;
  const fields = parsed.error.issues.map((issue) => issue.path.join('.'));
  throw new SlipwayError(
    fields.includes('version')
      ? `${path} was written by a newer Slipway. Upgrade Slipway.`
      : `${path} is damaged, or from a newer Slipway: cannot read ${fields.slice(0, 3).join(', ')}.`,
  );
}

const authority = z.object({ cert: z.string(), key: z.string(), chain: z.string() });

export const storedKeys: z.ZodType<KeyBundle> = z.object({
  version: z.literal(1),
  uid: z.string(),
  authorities: z.object({ cluster: authority, etcd: authority, 'front-proxy': authority }),
  serviceAccount: z.object({ key: z.string(), publicKey: z.string() }),
  encryptionKey: z.string(),
  digestKey: z.string(),
});

/** The first file of a backup archive. `files` has the SHA-256 of each of the others. */
export const backupManifest = z.object({
  version: z.literal(1),
  cluster: z.string(),
  createdAt: z.string(),
  files: z.object({ 'record.json': z.string(), 'keys.json': z.string(), 'etcd.db.gz': z.string() }),
});

export type BackupManifest = z.infer<typeof backupManifest>;
