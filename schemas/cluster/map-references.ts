import { z } from 'zod';
import { isReference, type Reference } from './reference.js';

type Schema = z.core.$ZodType | undefined;

/** The schema beneath optional, nullable and default. */
function bare(schema: Schema): Schema {
  const { innerType } = (schema?._zod.def ?? {}) as { innerType?: Schema };
  return innerType ? bare(innerType) : schema;
}

/** The schema of one key of a mapping. */
export function fieldOf(mapping: Schema, key: string): Schema {
  const schema = bare(mapping);
  if (schema instanceof z.ZodRecord) return schema.valueType;
  if (schema instanceof z.ZodUnion) return schema.options.map((option) => fieldOf(option, key)).find(Boolean);
  return schema instanceof z.ZodObject && Object.hasOwn(schema.shape, key) ? schema.shape[key] : undefined;
}

/**
 * A copy of `value` with each reference replaced. It follows the schema, because the label `{ env: prod }` looks
 * just like a reference.
 */
export function mapReferences(field: Schema, value: unknown, replace: (reference: Reference) => unknown): unknown {
  if (typeof value !== 'object' || value === null) return value;
  const schema = bare(field);
  if (Array.isArray(value)) {
    return value.map((item) => mapReferences(schema instanceof z.ZodArray ? schema.element : undefined, item, replace));
  }
  const isMapping = schema instanceof z.ZodObject || schema instanceof z.ZodRecord;
  if (!isMapping && isReference(value)) return replace(value);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapReferences(fieldOf(schema, key), item, replace)]),
  );
}
