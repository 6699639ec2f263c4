import { z } from 'zod';

/** The first file of a backup archive. `files` has the SHA-256 of each of the others. */
export const backupManifest = z.object({
  version: z.literal(1),
  cluster: z.string(),
  createdAt: z.string(),
  files: z.object({ 'record.json': z.string(), 'keys.json': z.string(), 'etcd.db.gz': z.string() }),
});

export type BackupManifest = z.infer<typeof backupManifest>;

/** The last backup, as noted on each control-plane host. */
export const backupNote = z.object({
  version: z.literal(1),
  uid: z.string(),
  createdAt: z.iso.datetime(),
  /** The worker's machine, on which `path` is. */
  machine: z.string(),
  path: z.string(),
  bytes: z.int(),
  encrypted: z.boolean(),
});

export type BackupNote = z.infer<typeof backupNote>;
