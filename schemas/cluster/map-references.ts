import { z } from 'zod';
import { isReference, type Reference } from './reference.js';

type Schema = z.core.$ZodType | undefined;

/** The schema beneath optional, nullable and default. */
function bare(schema: Schema): Schema {
  const { innerType } = (schema?._zod.def ?? {}) as { innerType?: Schema };
  return innerType ? bare(innerType) : schema;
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
  const schemaOf = (key: string): Schema => {
    if (schema instanceof z.ZodObject) return schema.shape[key] as Schema;
    return schema instanceof z.ZodRecord ? schema.valueType : undefined;
  };
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapReferences(schemaOf(key), item, replace)]),
  );
}
