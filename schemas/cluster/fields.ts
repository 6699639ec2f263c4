// The building blocks of the cluster file. Each wraps a zod type so that its refusals come with a fix.
import { z } from 'zod';
import { either, fault, issueText, suggest, type Fault } from '../issues.js';
import { LIMITS } from './limits.js';

export type Check = (value: string) => Fault | undefined;
type Normalise = (value: string) => string;

/** Marks the fields whose YAML is read in a way that their type alone does not tell. */
export const readings = z.registry<{ as: 'path' | 'argument' | 'free-form' }>();

const UNSUPPORTED = 'not supported by this version of Slipway';

/** Words a value that is missing, empty or of the wrong type. `wanted` completes "must be". */
export function expecting(wanted: string, fix: string): (issue: { input?: unknown }) => string {
  return ({ input }) => {
    if (input === undefined) return issueText(fault('is missing', `Add it. ${fix}`));
    return issueText(fault(input === null ? 'has no value' : `must be ${wanted}`, fix));
  };
}

/** What kubeadm and Docker call our fields. */
const OTHER_NAMES = new Map([
  ['networking', 'network'],
  ['podSubnet', 'podCidr'],
  ['serviceSubnet', 'serviceCidr'],
  ['certSANs', 'extraSANs'],
  ['imageRepository', 'imageRegistry'],
  ['httpProxy', 'http'],
  ['httpsProxy', 'https'],
]);

function unknownKey(key: string, known: string[]): Fault {
  const ours = OTHER_NAMES.get(suggest(key, [...OTHER_NAMES.keys()]) ?? '');
  const meant = suggest(key, known) ?? known.find((name) => name === ours);
  if (meant) return fault('is not a known field', `Did you mean ${meant}?`);
  return fault('is not a known field', `Remove it or check its indentation; a field here is ${either(known)}.`);
}

/** A mapping with fixed keys. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape, z.core.$strict> {
  const known = Object.keys(shape);
  const wrongType = expecting('a mapping', `Write "field: value" pairs; a field here is ${either(known)}.`);
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issueText(...issue.keys.map((key) => unknownKey(key, known)))
        : wrongType(issue),
  });
}

export function mapOf<Value extends z.ZodType>(key: z.ZodString, value: Value): z.ZodRecord<z.ZodString, Value> {
  return z.record(key, value, { error: expecting('a mapping', 'Write "name: value" pairs.') });
}

export function listOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return z.array(item, { error: expecting('a list', 'Write [a, b], or one "- item" on each line.') });
}

export function nonEmptyListOf<Item extends z.ZodType>(item: Item): z.ZodArray<Item> {
  return listOf(item).min(1, issueText(fault('is empty', 'List at least one.')));
}

export function choice<const Values extends readonly string[]>(
  values: Values,
  unsupported: string[] = [],
): z.ZodEnum<z.core.util.ToEnum<Values[number]>> {
  const fix = `Write ${either(values)}.`;
  return z.enum(values, {
    error: ({ input }) => {
      if (typeof input !== 'string') return expecting('one word', fix)({ input });
      if (unsupported.includes(input.toLowerCase())) return issueText(fault(`${input} is ${UNSUPPORTED}`, fix));
      const meant = suggest(input, values);
      const message = meant?.toLowerCase() === input.toLowerCase() ? 'is in the wrong case' : 'is not a known value';
      return issueText(fault(message, meant ? `Write ${meant}.` : fix));
    },
  });
}

export const NO_CHARACTER = fault('contains a code point that is no Unicode character', 'Remove it.');

export const checkPlain: Check = (value) => {
  if (value.length > LIMITS.textLength) return fault(`is longer than ${LIMITS.textLength} characters`, 'Shorten it.');
  // systemd takes a file with one of these for invalid UTF-8.
  if (/[\p{Cs}\p{Noncharacter_Code_Point}]/u.test(value)) return NO_CHARACTER;
  // Any of these could end a line of a unit file or split an argument.
  if (!/[\p{Cc}\u2028\u2029]/u.test(value)) return undefined;
  return fault('contains a line break or another control character', 'Write it on one line, in visible characters.');
};

/** Text that passes `check` once `normalise` has had it. `hint` is the fix for a value that is not text at all. */
export function text(hint: string, check: Check, normalise: Normalise = (value) => value): z.ZodString {
  return z
    .string({ error: expecting('text', hint) })
    .overwrite((value) => (checkPlain(value) ? value : normalise(value)))
    .superRefine((value, context) => {
      const found = checkPlain(value) ?? check(value);
      if (found) context.addIssue({ code: 'custom', message: issueText(found) });
    });
}

export const plainText = text('Write it in quotes.', () => undefined);

type Pattern = RegExp | ((value: string) => boolean);

/** Text of one shape. `what` completes "is not". */
export function matching(pattern: Pattern, what: string, fix: string, normalise?: Normalise): z.ZodString {
  const fits = (value: string): boolean => (pattern instanceof RegExp ? pattern.test(value) : pattern(value));
  return text(fix, (value) => (fits(value) ? undefined : fault(`is not ${what}`, fix)), normalise);
}

export function whole(minimum: number, maximum: number): z.ZodNumber {
  const error = expecting(`a whole number from ${minimum} to ${maximum}`, 'Write plain digits, with no leading zero.');
  // Not z.int(): a fraction would abort the parse and hide the problems that span fields.
  return z
    .number({ error })
    .refine((value) => Number.isInteger(value) && value >= minimum && value <= maximum, { error })
    .meta({ type: 'integer', minimum, maximum });
}

export const port = whole(1, 65535);

export const toggle = z.boolean({ error: expecting('true or false', 'Write true or false.') });

export const absolutePath = text('Write a path.', (value) => {
  if (value.startsWith('/')) return undefined;
  return fault('is not an absolute path', 'Write the whole path, starting with /.');
}).register(readings, { as: 'path' });
