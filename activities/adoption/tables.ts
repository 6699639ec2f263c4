// Nested settings, taken apart into their leaves and put together again.
import { isDeepStrictEqual } from 'node:util';
import type { Table } from '../../render/containerd-layout.js';
import { isMapping } from '../../render/documents.js';
import { isReference } from '../../schemas/cluster/reference.js';

export type Leaf = [path: string[], value: unknown];

/** A list and a reference are each one leaf. What is undefined, or an empty table, is none. */
export function leavesOf(value: unknown, path: string[] = []): Leaf[] {
  if (!isMapping(value) || isReference(value)) return value === undefined ? [] : [[path, value]];
  return Object.entries(value).flatMap(([key, each]) => leavesOf(each, [...path, key]));
}

export const valueAt = (table: unknown, path: string[]): unknown =>
  path.reduce((each, key) => (isMapping(each) ? each[key] : undefined), table);

/** Unlike `merge`, it keeps a null. */
export function tableOf(leaves: Leaf[]): Table {
  const table: Table = {};
  for (const [path, value] of leaves) {
    const parent = path.slice(0, -1).reduce((each, key) => (each[key] ??= {}) as Table, table);
    parent[path.at(-1) ?? ''] = value;
  }
  return table;
}

export const combine = (...tables: Table[]): Table => tableOf(tables.flatMap((table) => leavesOf(table)));

/** The leaves of `theirs` that `ours` lacks, or has otherwise. */
export const beyond = (theirs: unknown, ours: unknown): Leaf[] =>
  leavesOf(theirs).filter(([path, value]) => !isDeepStrictEqual(valueAt(ours, path), value));
