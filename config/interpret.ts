// Gives each scalar the type that its field wants. What does not fit is left as it is, for the schema to refuse.
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { z } from 'zod';
import { absolutePath, readings } from '../schemas/cluster/fields.js';
import { fieldOf } from '../schemas/cluster/map-references.js';
import type { Entry, Scalar } from './tree.js';

type Schema = z.core.$ZodType;

function isNull({ text, quoted }: Scalar): boolean {
  return !quoted && /^(|~|null|Null|NULL)$/.test(text);
}

function asBoolean(text: string): boolean | undefined {
  if (/^(true|yes|on)$/i.test(text)) return true;
  return /^(false|no|off)$/i.test(text) ? false : undefined;
}

/** Decimal only: YAML's versions disagree on 0644, 1_000 and 10:30. */
function asNumber(text: string): number | undefined {
  const decimal = /^[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)(e[-+]?\d+)?$/i.test(text);
  return decimal && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER ? Number(text) : undefined;
}

function asPath(text: string, directory: string): string {
  if (text === '~' || text.startsWith('~/')) return join(homedir(), text.slice(1));
  // ~user is not expanded, and must not pass for a directory of that name.
  return text === '' || text.startsWith('~') ? text : resolve(directory, text);
}

/** As the daemon would read it in a YAML file of its own. */
function asData(scalar: Scalar): unknown {
  if (scalar.quoted) return scalar.text;
  return isNull(scalar) ? null : (asBoolean(scalar.text) ?? asNumber(scalar.text) ?? scalar.text);
}

/** A number or a boolean only if it prints back as typed. */
function asArgument(scalar: Scalar): unknown {
  // A flag with nothing after it may mean "on", "empty" or "remove", so it becomes a value the schema refuses.
  if (isNull(scalar)) return scalar.text === '' ? {} : null;
  const value = asData(scalar);
  return String(value) === scalar.text ? value : scalar.text;
}

function unwrap(schema: Schema | undefined): Schema | undefined {
  const wrapped = schema instanceof z.ZodOptional || schema instanceof z.ZodDefault || schema instanceof z.ZodPrefault;
  return wrapped ? unwrap(schema.unwrap()) : schema;
}

function readScalar(scalar: Scalar, schema: Schema | undefined, directory: string): unknown {
  if (isNull(scalar)) {
    if (schema instanceof z.ZodObject || schema instanceof z.ZodRecord) return {};
    return schema instanceof z.ZodArray ? [] : null;
  }
  if (schema instanceof z.ZodBoolean) return asBoolean(scalar.text) ?? scalar.text;
  const options: readonly unknown[] = schema instanceof z.ZodUnion ? schema.options : [schema];
  if (options.some((option) => option instanceof z.ZodNumber)) return asNumber(scalar.text) ?? scalar.text;
  return schema && readings.get(schema)?.as === 'path' ? asPath(scalar.text, directory) : scalar.text;
}

function mapEntries(entries: Map<string, Entry>, read: (entry: Entry, key: string) => unknown): unknown {
  return Object.fromEntries([...entries].map(([key, entry]) => [key, read(entry, key)]));
}

/** A value with no schema of its own, in which only references are known. */
function readOpen(tree: Entry, read: (scalar: Scalar) => unknown, directory: string): unknown {
  if (tree.kind === 'scalar') return read(tree);
  if (tree.kind === 'list') return tree.items.map((item) => readOpen(item, read, directory));
  return mapEntries(tree.entries, (entry, key) =>
    tree.entries.size === 1 && entry.kind === 'scalar' && (key === 'file' || key === 'env')
      ? readScalar(entry, key === 'file' ? absolutePath : undefined, directory)
      : readOpen(entry, read, directory),
  );
}

/** The tree as plain data for `field`, with its paths made absolute from `directory`. */
export function interpret(tree: Entry, field: Schema | undefined, directory: string): unknown {
  const schema = unwrap(field);
  const reading = schema && readings.get(schema)?.as;
  if (reading === 'argument') return readOpen(tree, asArgument, directory);
  if (tree.kind === 'scalar') return readScalar(tree, schema, directory);
  if (reading === 'free-form') return readOpen(tree, asData, directory);
  if (tree.kind === 'mapping') {
    return mapEntries(tree.entries, (entry, key) => interpret(entry, fieldOf(schema, key), directory));
  }
  const element = schema instanceof z.ZodArray ? schema.element : undefined;
  return tree.items.map((item) => interpret(item, element, directory));
}
