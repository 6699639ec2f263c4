import { z } from 'zod';

/** Who a host is. The version is that of the whole state directory's layout. */
export const hostIdentity = z.object({ version: z.literal(1), uid: z.string(), cluster: z.string(), host: z.string() });

export type Identity = z.infer<typeof hostIdentity>;

/** What Slipway has put on a host. Only what is listed here is ever pruned. */
export const inventory = z.object({
  version: z.literal(1),
  paths: z.array(z.string()),
  /** Those of `paths` that replaced somebody's file. The original is kept under the SHA-256 of its path. */
  adopted: z.array(z.string()),
  services: z.array(z.string()),
  /** Those that were not there. A reset removes them if they are empty. */
  directories: z.array(z.string()).default([]),
  /** The value that each had before. */
  sysctls: z.record(z.string(), z.string()).default({}),
  /** The mode that each of somebody's directories had before. */
  modes: z.record(z.string(), z.int()).default({}),
  /** The state of each service that ran, or would have at boot, before Slipway took its name. */
  units: z.record(z.string(), z.object({ active: z.boolean(), enabled: z.boolean() })).default({}),
});

export type Inventory = z.infer<typeof inventory>;

const pathState = z.object({
  type: z.enum(['absent', 'file', 'directory', 'link']),
  mode: z.int().optional(),
  owner: z.string().optional(),
  /** A file's SHA-256, or a link's target. Unset where the contents are not Slipway's concern. */
  digest: z.string().optional(),
});

export type PathState = z.infer<typeof pathState>;

const entry = z.discriminatedUnion('kind', [
  /** `kept` is the hard link to what was there before. */
  z.object({
    kind: z.literal('path'),
    path: z.string(),
    before: pathState,
    after: pathState,
    kept: z.string().optional(),
    /** `after` is the file that Slipway once replaced. */
    givenBack: z.boolean().optional(),
  }),
  z.object({ kind: z.literal('data'), path: z.string() }),
  z.object({ kind: z.literal('sysctl'), name: z.string(), before: z.string() }),
  z.object({
    kind: z.literal('service'),
    name: z.string(),
    active: z.boolean(),
    enabled: z.boolean(),
    /** It had exited, and systemd was about to start it again. Nobody had stopped it. */
    restarting: z.literal(true).optional(),
  }),
  z.object({ kind: z.literal('pod'), name: z.string(), running: z.string().optional() }),
  /** A static pod of kubeadm's, which works once `url` answers. */
  z.object({ kind: z.literal('kubeadm-pod'), name: z.string(), url: z.string() }),
  /** `before` is the object resource that puts it back. */
  z.object({ kind: z.literal('object'), id: z.string(), before: z.unknown() }),
]);

export type JournalEntry = z.infer<typeof entry>;

/** How to undo one commit. It is on the host's disk before the commit changes anything. */
export const journal = z.object({ version: z.literal(1), step: z.string(), entries: z.array(entry) });

/** Foreign text that a failure left out, in a host's memory. */
export const withheldEntry = z.object({
  version: z.literal(1),
  cluster: z.string(),
  runId: z.string(),
  /** Unset before the run has claimed the cluster. */
  run: z.number().optional(),
  /** The host that the work was about, which may not be the one that keeps the entry. */
  host: z.string().optional(),
  at: z.string(),
  message: z.string(),
  text: z.string(),
});

export type WithheldEntry = z.infer<typeof withheldEntry>;

/** A failure in Slipway's words, and the text that it leaves out. */
export type Withheld = Pick<WithheldEntry, 'message' | 'text'>;
