// The record's edits as people read them. Its digests only tell versions apart, so none is passed on.
import { filesOf } from '../activities/store/files.js';
import { editsOf, runsWithEdits } from '../policy/edits.js';
import { keyOf } from '../policy/fields.js';
import { kindOf } from '../policy/kinds.js';
import type { ClusterRecord, Edit, RunEntry } from '../schemas/stored/record.js';

export interface FileEdit {
  field: string;
  /** An object or a file behind the field's reference, or in its chart. */
  item?: string | undefined;
  change: 'added' | 'removed' | 'changed';
  /** Unset where the value is long, has fields of its own, or is behind a reference. */
  from?: unknown;
  to?: unknown;
}

const valueOf = (text: string | undefined): unknown =>
  text === undefined || text === 'present' || text.startsWith('#') ? undefined : JSON.parse(text);

/** One for each field, or for each object and file behind it where those are known. */
export function fileEdits(edits: Edit[]): FileEdit[] {
  const itemised = new Set(edits.filter(({ item }) => item).map(({ field }) => field));
  const found = new Map<string, FileEdit>();
  for (const { field, item, part, from, to } of edits) {
    if (item === '' && itemised.has(field)) continue;
    const place = { field, item: item || undefined };
    if (part === undefined && item !== '') {
      const change = from === undefined ? 'added' : to === undefined ? 'removed' : 'changed';
      found.set(keyOf(place), { ...place, change, from: valueOf(from), to: valueOf(to) });
    } else if (!found.has(keyOf(place))) found.set(keyOf(place), { ...place, change: 'changed' });
  }
  return [...found.values()];
}

/** The record keeps only so many edits of a run. The rest are found again where it has the files before and after. */
export function runsInFull(record: ClusterRecord): RunEntry[] {
  const runs = runsWithEdits(record);
  if (!runs.some(({ moreEdits }) => moreEdits)) return runs;
  const files = filesOf(record);
  const goalOf = (run: RunEntry | undefined): ClusterRecord['spec'] | undefined =>
    run && kindOf(run.workflow).goal === 'file' && ['succeeded', 'rolled-back'].includes(run.outcome)
      ? files.get(run.number)
      : undefined;
  return runs.map((run, index) => {
    const { edits = [], moreEdits = 0 } = run;
    const previous = runs
      .slice(0, index)
      .findLast((each) => each.edits?.length || kindOf(each.workflow).goal === 'file');
    const [before, after] = [previous?.outcome === 'succeeded' && goalOf(previous), goalOf(run)];
    if (moreEdits === 0 || !before || !after) return run;
    const all = [
      ...new Map([...editsOf({ spec: before }, { spec: after }), ...edits].map((edit) => [keyOf(edit), edit])).values(),
    ];
    return { ...run, edits: all, moreEdits: Math.max(0, edits.length + moreEdits - all.length) || undefined };
  });
}
