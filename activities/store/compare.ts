// How a cluster file stands to the cluster's record.
import { isDeepStrictEqual } from 'node:util';
import { editsBetween, namesOf, runsWithEdits } from '../../policy/edits.js';
import { fieldsOf, sourcesOf, withSources } from '../../policy/fields.js';
import { describeOverwrite, overwrites } from '../../policy/overwrites.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { ClusterRecord, Contents } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { contentsOf } from './contents.js';

/** They go into the run's history. */
const MOST_DIFFERENCES = 100;

/** A line for each run of others that `by` would undo by making this the record's spec. */
export function undoneBy(by: string, record: ClusterRecord, spec: ClusterSpec, contents: Contents): string[] {
  const [recorded, wanted] = [fieldsOf(record.spec, record.contents), fieldsOf(spec, contents)];
  return overwrites(runsWithEdits(record), recorded, wanted, by).map(describeOverwrite);
}

export interface Comparison {
  /** The record's spec, as this machine can carry it out. */
  spec: ClusterSpec;
  /** The fields in which the file differs from the record. */
  differences: string[];
  /** The file's sources that could not be compared. */
  unchecked: string[];
  /** The record's sources of which this machine has no copy. */
  elsewhere: string[];
}

/**
 * The record names each source by where it was on the machine that applied it. Where that place does not hold what was
 * applied and the file's does, the file's is used.
 */
export async function compareFile(
  context: Context,
  file: ClusterSpec,
  record: ClusterRecord,
  keys: KeyBundle | undefined,
): Promise<Comparison> {
  const applied = record.contents ?? {};
  const [ours, theirs] = [sourcesOf(file), sourcesOf(record.spec)];
  const here = keys ? await contentsOf(context, file, keys) : {};
  const there = keys && !isDeepStrictEqual(ours, theirs) ? await contentsOf(context, record.spec, keys) : here;
  const isApplied = (contents: Contents, field: string): boolean =>
    !!contents[field] && (!applied[field] || contents[field].digest === applied[field].digest);
  const moved = [...ours].filter(([field]) => !isApplied(there, field) && isApplied(here, field));
  const names = namesOf(editsBetween(fieldsOf(record.spec, applied), fieldsOf(file, here)));
  const more = names.length - MOST_DIFFERENCES;
  return {
    spec: withSources(record.spec, new Map(moved)),
    differences: more > 1 ? [...names.slice(0, MOST_DIFFERENCES), `${more} more fields`] : names,
    elsewhere: [...theirs.keys()].filter((field) => applied[field] && !there[field] && !isApplied(here, field)),
    unchecked: [...ours.keys()].filter((field) => theirs.has(field) && !(here[field] && applied[field])),
  };
}
