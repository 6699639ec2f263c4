// The cluster file's JSON Schema, for editors.
import { z } from 'zod';
import { clusterFields } from '../schemas/cluster/index.js';

/** As much of JSON Schema as zod makes of the cluster file. */
export interface Schema {
  type?: string | string[];
  description?: string;
  default?: unknown;
  enum?: string[];
  minimum?: number;
  maximum?: number;
  properties?: Record<string, Schema>;
  required?: string[];
  additionalProperties?: Schema | false;
  items?: Schema;
  anyOf?: Schema[];
  [keyword: string]: unknown;
}

const RELEASE = '^[vV]?\\d+\\.\\d+\\.\\d+$';

/** The spec's fields, in the types that they have once the file has been read. Editors know draft 7 best. */
export function specSchema(): Schema {
  return z.toJSONSchema(clusterFields, { io: 'input', target: 'draft-7' }) as Schema;
}

export function isReference({ anyOf }: Schema): boolean {
  return anyOf?.map(({ required }) => required).join() === 'env,file';
}

export function isEmpty(value: unknown): boolean {
  return typeof value === 'object' && value !== null && Object.keys(value).length === 0;
}

/** A file may leave a label's `true` or an amount's `2` unquoted, and a section empty. */
function typesInFile({ type, enum: choices, required, minItems }: Schema, field: string): Schema['type'] {
  if (type === 'string' && !choices)
    return /\.(\*|value)$/.test(field) ? [type, 'number', 'boolean'] : [type, 'number'];
  return (type === 'object' && !required) || (type === 'array' && !minItems) ? [type, 'null'] : type;
}

function inFile(schema: Schema, field: string): Schema {
  if (isReference(schema)) return { description: schema.description, anyOf: [{ $ref: '#/definitions/reference' }] };
  // As a number, 1.30 would be 1.3.
  if (/^\.(kubernetes|etcd)\.version$/.test(field)) return { ...schema, pattern: RELEASE };
  const { properties, additionalProperties, items, anyOf, propertyNames, ...rest } = schema;
  return {
    ...rest,
    default: isEmpty(schema.default) ? undefined : schema.default,
    type: typesInFile(schema, field),
    properties:
      properties &&
      Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, inFile(each, `${field}.${key}`)])),
    additionalProperties: additionalProperties && inFile(additionalProperties, `${field}.*`),
    items: items && inFile(items, field),
    anyOf: anyOf?.map((each) => inFile(each, field)),
  };
}

export function jsonSchema(): string {
  const spec = specSchema();
  const schema = {
    $schema: spec.$schema,
    $comment: 'Made from schemas/ by npm run reference.',
    title: 'Slipway cluster file',
    ...inFile(spec, ''),
    patternProperties: { '^x-': { description: 'Ignored, as a place for anchors.' } },
    definitions: { reference: { anyOf: spec.properties?.ssh?.properties?.privateKey?.anyOf } },
  };
  return `${JSON.stringify(schema, null, 2)}\n`;
}
