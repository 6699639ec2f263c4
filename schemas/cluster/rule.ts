// What the rules that span fields are written with.
import type { z } from 'zod';
import type { FieldPath, Problem } from '../issues.js';
import type { ClusterSpec } from './spec.js';

/** Whether a field, and so all that encloses it, passed its own checks. Until then its declared type is only a hope. */
export type Passed = (...path: FieldPath) => boolean;

export type Rule = (spec: ClusterSpec, passed: Passed) => Iterable<Problem>;

export function passedGiven(issues: readonly z.core.$ZodRawIssue[]): Passed {
  const failed = new Set(
    issues.filter(({ code }) => code !== 'unrecognized_keys').map(({ path = [] }) => path.join('\0')),
  );
  if (failed.has('')) return () => false;
  return (...path) => failed.size === 0 || path.every((_, last) => !failed.has(path.slice(0, last + 1).join('\0')));
}

/** Each item whose key an earlier item has, with that earlier item. */
export function* repeats<Item>(items: Item[], keyOf: (item: Item) => string): Iterable<[repeat: Item, first: Item]> {
  const firsts = new Map<string, Item>();
  for (const item of items) {
    const key = keyOf(item);
    const first = firsts.get(key);
    if (first === undefined) firsts.set(key, item);
    else yield [item, first];
  }
}

/** The items of the list at `path` whose given fields passed, each with its index. */
export function itemsThatPassed<Item>(
  passed: Passed,
  path: FieldPath,
  list: () => Item[],
  fields: (keyof Item & string)[],
): (Item & { index: number })[] {
  if (!passed(...path)) return [];
  return list().flatMap((item, index) =>
    fields.every((field) => passed(...path, index, field)) ? [{ ...item, index }] : [],
  );
}
