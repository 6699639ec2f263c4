import type { z } from 'zod';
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
