// Settings that Slipway hands to a daemon without knowing their meaning.
import { z } from 'zod';
import { fault, issueText, problemsOf, type FieldPath, type Problem } from '../issues.js';
import { expecting, listOf, mapOf, plainText, readings, text, type Check } from './fields.js';
import { LIMITS } from './limits.js';
import { isReference, reference } from './reference.js';

const FLAG = /^[a-z0-9][a-z0-9._-]*$/;
const FLAG_FIX = 'Write "name: value", with the name in lower-case letters, digits and "-".';

const checkFlagName: Check = (name) => {
  if (FLAG.test(name)) return undefined;
  const meant = name.replace(/^-+/, '').toLowerCase();
  if (!FLAG.test(meant)) return fault('is not the name of a flag', FLAG_FIX);
  return fault(name.startsWith('-') ? 'starts with a dash' : 'must be in lower case', `Write ${meant}.`);
};

const single = [plainText, z.number(), z.boolean(), reference] as const;
const error = expecting(
  'text, a number, true or false, a reference, or a list of these',
  'Write it as on the command line, such as "A=true,B=false", or write null to remove the flag.',
);
const argument = z.union([...single, listOf(z.union(single, { error })), z.null()], { error });

export const extraArgs = mapOf(text(FLAG_FIX, checkFlagName), argument.register(readings, { as: 'argument' }))
  .default({})
  .describe('Flags that have the last word: a list repeats the flag, and null removes it.');

function problemsInData(value: unknown, path: FieldPath): Problem[] {
  if (path.length > LIMITS.depth) {
    return [{ path, ...fault(`is nested more than ${LIMITS.depth} levels deep`, 'Flatten it.') }];
  }
  if (isReference(value)) {
    const { error } = reference.safeParse(value);
    return error ? problemsOf(error).map((problem) => ({ ...problem, path: [...path, ...problem.path] })) : [];
  }
  if (value === null || typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return [];
  if (Array.isArray(value)) return value.flatMap((item, index) => problemsInData(item, [...path, index]));
  if (z.core.util.isPlainObject(value)) {
    return Object.entries(value).flatMap(([key, item]) => problemsInData(item, [...path, key]));
  }
  return [{ path, ...fault('is not JSON data', 'Write text, a number, true, false, null, a list or a mapping.') }];
}

// Not z.json(): it cannot check the references inside, and deep input overflows its stack.
const data = z.unknown().superRefine((value, context) => {
  for (const { path, ...found } of problemsInData(value, [])) {
    context.addIssue({ code: 'custom', path, message: issueText(found) });
  }
}) as z.ZodType<z.core.util.JSONType, z.core.util.JSONType>;

export const freeForm = mapOf(z.string(), data).register(readings, { as: 'free-form' }).default({});
