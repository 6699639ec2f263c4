import { z } from 'zod';
import { absolutePath } from '../cluster/fields.js';
import { host } from '../cluster/hosts.js';
import { clusterFields, type ClusterSpec } from '../cluster/index.js';
import { FIRST_ETCD } from '../cluster/versions.js';

const member = z.object({
  name: z.string(),
  role: z.enum(['control-plane', 'worker']),
  address: z.string(),
  podRange: z.string(),
  /** The same in a dual-stack cluster's second family. */
  second: z.object({ address: z.string(), podRange: z.string() }).optional(),
});

export const decision = z.object({
  gate: z.string().optional(),
  verdict: z.enum(['approved', 'rejected', 'paused', 'resumed', 'cancelled']),
  by: z.string(),
  reason: z.string().optional(),
  at: z.string(),
});

const versions = z.object({ kubernetes: z.string(), etcd: z.string() });

/** Where a restore takes etcd's data from: an archive, one member's disk, or the snapshot of the last upgrade. */
export const source = z.union([
  z.strictObject({ archive: absolutePath }),
  z.strictObject({ survivor: z.string().max(253) }),
  z.strictObject({ beforeUpgrade: z.literal(true) }),
]);

export const ADOPTING = ['adopt', 'finishAdoption', 'abortAdoption'] as const;

/** Work that only its own workflow may finish, since the hosts are not yet as the spec says. */
const unfinished = z.discriminatedUnion('workflow', [
  z.object({ workflow: z.literal('upgrade'), from: versions }),
  z.object({ workflow: z.literal('restore'), source: source.optional() }),
  z.object({ workflow: z.enum(ADOPTING) }),
]);

/** Members that may be drained, out of etcd or cleaned already. `workflow` goes on with them. */
const removing = z.object({ hosts: z.array(z.string()), workflow: z.string() });

/** Work that has stopped partway, as people are told of it. */
const toldUnfinished = z.object({
  what: z.enum(['upgrade', 'removal', 'restore', 'reset', 'adoption']),
  hosts: z.array(z.string()).optional(),
  /** Of an upgrade: what every host runs at least, and what some may run already. */
  from: versions.optional(),
  to: versions.optional(),
  /** The one command that finishes it. */
  command: z.string(),
});

/** Where in a cluster file, or in what it refers to, a value is. */
const place = z.object({
  /** Such as `hosts[w1].labels.zone`. */
  field: z.string(),
  /** Set for what is behind a reference or in a local chart: an object or a file, or empty for the whole. */
  item: z.string().optional(),
  /** A digest that names a value or a passage inside that. It tells versions apart, and means nothing to people. */
  part: z.string().optional(),
});

/** A value is JSON if it is short, `present` for a thing with fields of its own, and otherwise a digest. */
const edit = place.extend({ from: z.string().optional(), to: z.string().optional() });

/** Keyed digests of what is behind a reference, or in a local chart. Only the items' names are in the clear. */
const content = z.object({
  digest: z.string(),
  items: z.record(z.string(), z.object({ digest: z.string(), parts: z.record(z.string(), z.string()).optional() })),
});

/** What some hosts, or the cluster's objects, still have in place of what the record's own spec says. */
const applied = z.object({
  /** Its hosts are those that have it. */
  spec: clusterFields.extend({ hosts: z.array(host) }),
  /** Of what was behind each of its sources. */
  digests: z.record(z.string(), z.string()),
  objects: z.boolean(),
});

const runEntry = z.object({
  number: z.int(),
  workflow: z.string(),
  /** Temporal's run ID. */
  runId: z.string(),
  by: z.string(),
  note: z.string().optional(),
  /** The key of its cluster file in the record's `files`, and the directory in which that file lay. */
  file: z.object({ digest: z.string(), directory: z.string().optional() }).optional(),
  startedAt: z.string(),
  finishedAt: z.string().optional(),
  outcome: z.enum(['running', 'succeeded', 'failed', 'rolled-back', 'abandoned']),
  cancelled: z.boolean().optional(),
  /** Its rollback did not get through. */
  partlyUndone: z.boolean().optional(),
  /** It was rolled back to a commit point, so what it did before that stays. */
  kept: z.boolean().optional(),
  /** What it left unfinished, whether or not a later run has finished that. */
  unfinished: toldUnfinished.optional(),
  decisions: z.array(decision),
  /** What it changed in the record's spec and contents, less what it took back itself. */
  edits: z.array(edit).optional(),
  /** How many more there were than the record keeps. */
  moreEdits: z.int().optional(),
  /** Present while the run can be rolled back: its last commit point, and what the record said there. */
  undo: z
    .object({
      after: z.int(),
      spec: clusterFields.optional(),
      /** Only those that the run changed. Null where there was none, or it was not known. */
      contents: z.record(z.string(), content.nullable()).optional(),
      applied: z.array(applied).optional(),
      members: z.array(member),
      unfinished: unfinished.optional(),
      removing: removing.optional(),
    })
    .optional(),
});

/** What each control-plane host remembers of its cluster. Of several copies, the highest revision counts. */
export const clusterRecord = z.object({
  version: z.literal(1),
  revision: z.int(),
  uid: z.string(),
  name: z.string(),
  /** The control plane has been healthy, so its keys and data are in use. */
  founded: z.boolean(),
  /** What is wanted. It lists a host that has left the file until that host has been removed. */
  spec: clusterFields,
  /** What was behind the spec's references and in its local charts, by field. */
  contents: z.record(z.string(), content).optional(),
  /** What is applied, wherever that is not what is wanted. */
  applied: z.array(applied).optional(),
  unfinished: unfinished.optional(),
  removing: removing.optional(),
  members: z.array(member),
  /** Oldest first. */
  runs: z.array(runEntry),
  /** The runs' cluster files by digest, as JSON. They are much alike, so they are compressed as one: Brotli, in base64. */
  files: z.string().optional(),
});

export type Applied = z.infer<typeof applied>;
export type Member = z.infer<typeof member>;
export type Decision = z.infer<typeof decision>;
export type Place = z.infer<typeof place>;
export type Edit = z.infer<typeof edit>;
export type Content = z.infer<typeof content>;
export type Contents = Record<string, Content>;
export type RunEntry = z.infer<typeof runEntry>;
export type ClusterRecord = z.infer<typeof clusterRecord>;
export type Source = z.infer<typeof source>;
export type Unfinished = z.infer<typeof toldUnfinished>;
export type Versions = z.infer<typeof versions>;

/** Preflight fills in etcd's version where the file has none. */
export function versionsOf({
  kubernetes,
  etcd,
}: {
  kubernetes: { version: string };
  etcd: { version?: string | undefined };
}): Versions {
  return { kubernetes: kubernetes.version, etcd: etcd.version ?? FIRST_ETCD };
}

/** The versions that a file asks of a cluster which has these. */
export function versionsAsked(file: ClusterSpec, { etcd }: Versions): Versions {
  return { kubernetes: file.kubernetes.version, etcd: file.etcd.version ?? etcd };
}

export function atVersions<Spec extends Pick<ClusterSpec, 'kubernetes' | 'etcd'>>(spec: Spec, to: Versions): Spec {
  return {
    ...spec,
    kubernetes: { ...spec.kubernetes, version: to.kubernetes },
    etcd: { ...spec.etcd, version: to.etcd },
  };
}

/** The cluster as recorded, for upkeep. The given spec still says how to reach it and how to go about the work. */
export function asRecorded(recorded: ClusterSpec, { ssh, run, backup, kubernetes, hosts }: ClusterSpec): ClusterSpec {
  const logins = new Map(hosts.map((host) => [host.name, { address: host.address, ssh: host.ssh }]));
  return {
    ...recorded,
    kubernetes: { ...recorded.kubernetes, artifacts: kubernetes.artifacts },
    hosts: recorded.hosts.map((host) => ({ ...host, ...logins.get(host.name) })),
    ssh,
    run,
    backup,
  };
}

const settings = clusterFields.extend({ hosts: z.array(host).optional() });

/** An activity that release 0.1.0 scheduled may be tried again today, and its input lacks the defaults of later fields. */
export function withDefaults<Given extends Omit<ClusterSpec, 'hosts'>>(given: Given): Given {
  return Object.hasOwn(given.network, 'firewall') ? given : (settings.parse(given) as Given);
}
