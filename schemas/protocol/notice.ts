import { z } from 'zod';
import { webhook } from '../cluster/run.js';

/** The body of a webhook's request. */
export const notice = z.strictObject({
  version: z.literal(1),
  /** `paused` is for a run that a failure holds, not one that a person has paused. */
  event: z.enum(['gate', 'paused', 'failed']),
  cluster: z.string(),
  workflow: z.string(),
  runId: z.string(),
  by: z.string(),
  at: z.string(),
  /** All of it, for people. */
  text: z.string(),
  /** The run's page in the console. */
  url: z.string().optional(),
  gate: z
    .object({ id: z.string(), step: z.string(), irreversible: z.boolean(), expiresAt: z.string().optional() })
    .optional(),
});

export type Notice = z.infer<typeof notice>;

/** The input of the `notify` workflow. */
export const delivery = z.strictObject({ webhook, notice });

export type Delivery = z.infer<typeof delivery>;

/** Where a console shows a run, by its number or Temporal's ID. */
export const pathOfRun = (cluster: string, run: number | string): string => `/clusters/${cluster}/runs/${run}`;
