import { z } from 'zod';
import { fault, issueText } from '../issues.js';
import { absolutePath, matching, section } from './fields.js';

const envName = matching(
  /^[A-Za-z_]\w*$/,
  'the name of an environment variable',
  'Write the name alone, with no $: letters, digits and _, not starting with a digit.',
);

function refusal(input: unknown): string {
  const forms = '{ env: NAME } or { file: PATH }';
  if (input === undefined) return issueText(fault('is missing', `Add it, as ${forms}.`));
  if (typeof input === 'object') return issueText(fault('is not a reference', `Write either ${forms}, in lower case.`));
  return issueText(
    fault('must be a reference, not the value itself', `Keep the value in a variable or a file, and write ${forms}.`),
  );
}

/** Names a secret without holding it. Only a worker reads the value, so it never reaches a workflow's history. */
export const reference = z.union(
  [
    section({ env: envName.describe("The variable, in the Temporal worker's environment, that holds the value.") }),
    section({ file: absolutePath.describe("The file, on the Temporal worker's machine, that holds the value.") }),
  ],
  { error: ({ input }) => refusal(input) },
);

export type Reference = z.infer<typeof reference>;

/** Tells a reference from other data inside a free-form value: a mapping whose only key is `env` or `file`. */
export function isReference(value: unknown): value is Reference {
  if (typeof value !== 'object' || value === null) return false;
  const entries = Object.entries(value);
  return entries.length === 1 && entries.every(([key, text]) => /^(env|file)$/.test(key) && typeof text === 'string');
}

/** `T` with every reference replaced by its text. */
export type Resolved<T> = T extends Reference
  ? string
  : T extends readonly (infer Item)[]
    ? Resolved<Item>[]
    : T extends object
      ? { [Key in keyof T]: Resolved<T[Key]> }
      : T;
