// What the cluster remembers of a chart's release. It is stored in a Secret.
import { z } from 'zod';

const kubeObject = z.looseObject({
  apiVersion: z.string(),
  kind: z.string(),
  metadata: z.looseObject({ name: z.string() }),
});

const generated = z.object({
  /** The template function, and the line that calls it. */
  name: z.string(),
  site: z.string(),
  /** A digest of the function and its arguments. */
  call: z.string(),
  places: z.array(z.string()),
  value: z.string(),
});

export const releaseRecord = z.object({
  version: z.literal(1),
  addon: z.string(),
  step: z.string(),
  namespace: z.string(),
  revision: z.number(),
  isUpgrade: z.boolean(),
  /** Digests of the chart's identity and values, and of the objects and hooks that they gave. */
  inputs: z.string(),
  output: z.string(),
  generated: z.array(generated),
  /** What `lookup` found of the release's own objects before this revision was applied, by ID. */
  found: z.record(z.string(), kubeObject.nullable()),
  /** The kinds that its own templates define, and that were not served before this revision was applied. */
  unserved: z.array(z.string()),
  /** The IDs of its objects. */
  objects: z.array(z.string()),
  deleteHooks: z.array(kubeObject),
  /** While it is being applied or removed, the events whose hooks have all finished. */
  done: z.array(z.string()),
  /** All of this revision has been applied, and its last hook has run. */
  settled: z.boolean(),
});

export type Generated = z.infer<typeof generated>;
export type ReleaseRecord = z.infer<typeof releaseRecord>;
