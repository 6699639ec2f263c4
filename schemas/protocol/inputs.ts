import { z } from 'zod';
import { absolutePath } from '../cluster/fields.js';
import { clusterSpec, type ClusterSpec, type HostSpec } from '../cluster/index.js';
import { LIMITS } from '../cluster/limits.js';
import { scheduledTask } from '../cluster/upkeep.js';
import { kubernetesVersion } from '../cluster/versions.js';
import { shortDigest } from '../digest.js';
import { KEY_PARTS } from '../stored/keys.js';
import { source } from '../stored/record.js';

/** What the one argument of every workflow has. Its workflow ID must be `spec.name`. */
export const runInput = z.strictObject({
  version: z.literal(1).default(1),
  spec: clusterSpec,
  by: z.string().max(200).default('unknown'),
  /** Approves deletions and overwrites in advance. Gates from `run.approveBefore` still wait. */
  yes: z.boolean().default(false),
  /** Takes the cluster from a run that is open on another Temporal server. */
  takeOver: z.boolean().default(false),
  /** The digest of a plan. The run does what that plan showed, or nothing. */
  expect: z
    .string()
    .regex(/^[\da-f]{16}$/, "must be a plan's digest, which is 16 characters from 0-9 and a-f")
    .optional(),
  /** For the cluster's history, such as a commit. */
  note: z.string().max(500).optional(),
  /** Where the cluster file lies, so that `history --file` can make its paths relative again. */
  directory: absolutePath.optional(),
  /** The address of the console that started the run, for the links in its notices. */
  consoleUrl: z.url().max(300).optional(),
  /** Those of `spec.run.waive` that are for this run alone, and so no part of the file that the record keeps. */
  waivedOnce: z.array(z.string()).optional(),
});

export type RunInput = z.infer<typeof runInput>;

const off = z.boolean().default(false);
/** The names of the hosts and groups that a run is narrowed to. */
const limit = z.array(z.string().max(253)).min(1).max(LIMITS.hosts).optional();

export type { Source } from '../stored/record.js';

/** Each workflow's input, by its type. */
export const INPUTS = {
  bootstrap: runInput.extend({ limit, noServices: off }),
  rollback: runInput,
  /** `via` names the releases of the minors on the way. `canary` waits for approval after the first host. */
  upgrade: runInput.extend({ limit, canary: off, via: z.array(kubernetesVersion).max(20).default([]) }),
  /** It replaces all keys unless `keys` names some, and rests after the phase `until`. `abort` goes back to the old ones. */
  rotate: runInput.extend({
    keys: z.array(z.enum(KEY_PARTS)).min(1).optional(),
    until: z.enum(['trust', 'use']).optional(),
    abort: off,
  }),
  /** `canary` waits for approval after the first worker node. */
  adopt: runInput.extend({ canary: off }),
  finishAdoption: runInput,
  abortAdoption: runInput,
  maintain: runInput.extend({
    limit,
    canary: off,
    command: z.string().min(1).max(65_536).optional(),
    reboot: z.boolean().default(true),
  }),
  /** Without `all`, only the certificates that are due are renewed. */
  certs: runInput.extend({ all: off }),
  backup: runInput,
  restore: runInput.extend({ from: source }),
  /** A `scheduled` check has no file to compare with the record. */
  drift: runInput.extend({ repair: off, scheduled: z.boolean().optional() }),
  defragment: runInput,
  reset: runInput,
  /** What a Temporal Schedule starts. Its `spec` serves only to find the cluster's record. */
  schedule: runInput.extend({ task: scheduledTask }),
};

export type WorkflowName = keyof typeof INPUTS;
/** The workflows that a command starts. */
export type RunName = Exclude<WorkflowName, 'schedule'>;
export type InputOfWorkflow<Name extends WorkflowName> = z.infer<(typeof INPUTS)[Name]>;
export type GivenInput<Name extends WorkflowName> = z.input<(typeof INPUTS)[Name]>;

/** The same for two inputs that ask for the same work, whoever asks. */
export function digestOfInput(input: RunInput): string {
  const { by, yes, takeOver, expect, note, directory, waivedOnce, consoleUrl, ...work } = input;
  return shortDigest(work);
}

export function isWithin(names: string[] | undefined, { name, group }: Pick<HostSpec, 'name' | 'group'>): boolean {
  return !names || names.includes(name) || (group !== undefined && names.includes(group));
}

/** The settings as the file has them, without the checks that a command waives for one run. */
export function asInFile<Given extends Pick<ClusterSpec, 'run'>>(settings: Given, waivedOnce: string[] = []): Given {
  const waive = settings.run.waive.filter((check) => !waivedOnce.includes(check));
  return { ...settings, run: { ...settings.run, waive } };
}
