// What Slipway stores in the cluster about the objects that it looks after.
import { z } from 'zod';
import { taint } from '../cluster/hosts.js';

const listing = z.object({
  step: z.string(),
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.object({ name: z.string(), namespace: z.string().optional() }),
  /** It was taken over, and a Secret keeps its original. */
  takenOver: z.boolean().optional(),
  /** Of a Job that deletes itself: the digest of the version that has been started. */
  started: z.string().optional(),
});

export type Listing = z.infer<typeof listing>;

/** The ConfigMap that lists them. Only what is listed is ever pruned. */
export const objectInventory = z.object({ version: z.literal(1), entries: z.array(listing) });

export const storedOriginal = z.object({ version: z.literal(1), object: z.looseObject({ kind: z.string() }) });

const marks = z.object({
  labels: z.record(z.string(), z.string()),
  taints: z.array(z.looseObject({ key: z.string(), value: z.string().optional(), effect: taint.shape.effect })),
});

/** A Node's annotation: the labels and taints that are Slipway's, and under `theirs` those that they replaced. */
export const storedMarks = marks.extend({ theirs: marks.optional() });
