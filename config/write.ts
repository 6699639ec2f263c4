// A spec as the text of a cluster file: the reverse of `loadClusterFile`.
import { relative, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { Document, visit } from 'yaml';
import { z } from 'zod';
import { readings } from '../schemas/cluster/fields.js';
import { clusterFields, type ClusterSpec } from '../schemas/cluster/index.js';
import { isReference } from '../schemas/cluster/reference.js';

type Schema = z.core.$ZodType | undefined;

/** The schema that took the value, beneath optional, default and unions. */
function schemaOf(field: Schema, value: unknown): Schema {
  if (!field || readings.has(field)) return field;
  const { innerType } = field._zod.def as { innerType?: Schema };
  const option =
    field instanceof z.ZodUnion ? field.options.find((each) => z.safeParse(each, value).success) : undefined;
  return innerType || option ? schemaOf(innerType ?? option, value) : field;
}

/** The value without its defaults, and with each path on the operator's machine as `place` gives it. */
function written(field: Schema, value: unknown, place: (path: string) => string): unknown {
  const found = schemaOf(field, value);
  const reading = found && readings.get(found)?.as;
  if (typeof value === 'string') return reading === 'path' ? place(value) : value;
  if (typeof value !== 'object' || value === null) return value;
  const schema = reading ? undefined : found;
  if (Array.isArray(value))
    return value.map((item) => written(schema instanceof z.ZodArray ? schema.element : undefined, item, place));
  if (!schema && isReference(value) && 'file' in value) return { file: place(value.file) };
  const entries = Object.entries(value).flatMap(([key, item]) => {
    if (!(schema instanceof z.ZodObject))
      return [[key, written(schema instanceof z.ZodRecord ? schema.valueType : undefined, item, place)]];
    const own = schema.shape[key] as Schema;
    return own && isDeepStrictEqual(z.safeParse(own, undefined).data, item) ? [] : [[key, written(own, item, place)]];
  });
  return Object.fromEntries(entries);
}

/** Text that YAML 1.1 would leave bare, but that Slipway reads as something else or that a bare or block scalar spoils. */
const needsQuotes = (text: string): boolean =>
  /^(true|false|yes|no|on|off|<<)$/i.test(text) || !Number.isNaN(Number(text)) || /^\s|[^\S\n]$|[^\P{C}\n]/u.test(text);

/** Paths under `directory` become relative. `absolutePaths` are the others. */
export function writeClusterFile(spec: ClusterSpec, directory?: string): { text: string; absolutePaths: string[] } {
  const outside = new Set<string>();
  const place = (path: string): string => {
    const within = directory === undefined ? '..' : relative(directory, path);
    if (!/^\.\.(\/|$)/.test(within) && resolve(directory ?? '', within) === path)
      return within.replace(/^(?=~)/, './') || '.';
    outside.add(path);
    return path;
  };
  const document = new Document(written(clusterFields, spec, place), {
    compat: 'yaml-1.1',
    aliasDuplicateObjects: false,
  });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && needsQuotes(node.value)) node.type = 'QUOTE_DOUBLE';
    },
  });
  // As JSON has them, except for what is invisible, which a terminal would drop or obey.
  const text = document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true, blockQuote: 'literal' })
    .replace(/[^\P{C}\n]/gu, (character) => `\\U${character.codePointAt(0)?.toString(16).padStart(8, '0')}`);
  return { text, absolutePaths: [...outside] };
}
