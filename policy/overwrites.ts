// Whether a file is older than what other people have applied.
import type { Edit, RunEntry } from '../schemas/stored/record.js';
import { editsBetween, namesOf } from './edits.js';
import { keyOf, type Fields } from './fields.js';
import { listNames } from './outcome.js';
import { describeRun, describeTime } from './wording.js';

/** Another person's run that a file would undo, wholly or in part. */
export interface Overwrite extends Pick<RunEntry, 'number' | 'workflow' | 'by' | 'startedAt'> {
  fields: string[];
}

interface Step {
  run: RunEntry;
  edit: Edit;
}

/** What a file does with an edit: goes back to before it, has it, or puts something else in its place. */
type Fate = 'reverted' | 'kept' | 'replaced';

/** `apply` refuses a file until it has these, so an old copy gets them too. */
const FORCED = ['kubernetes.version', 'etcd.version'];

/** What becomes of the edits of one field, which are oldest first. */
function fatesOf(steps: Step[], value: string | undefined, differs: boolean): [Step, Fate][] {
  const since = steps.findLastIndex(({ edit }) => edit.from === value);
  if (differs && since >= 0) return steps.slice(since).map((step) => [step, 'reverted']);
  return steps.slice(-1).flatMap((last): [Step, Fate][] => {
    if (differs) return [[last, 'replaced']];
    // Only a value that the field never had before dates the file.
    const isNew = since < 0 && value !== undefined && last.edit.to === value;
    return isNew && !FORCED.includes(last.edit.field) ? [[last, 'kept']] : [];
  });
}

/**
 * The edits that one document would undo. It is taken to be older than a run that it reverts, unless from that run on
 * it has more runs' edits than it lacks: then it is a current copy, from which someone has taken a thing out.
 */
function undoneIn(fates: [Step, Fate][], runs: RunEntry[], isDropped: (edit: Edit) => boolean, steps: Step[]): Step[] {
  const runsWith = (fate: Fate): Set<RunEntry> =>
    new Set(fates.flatMap(([{ run }, each]) => (each === fate ? [run] : [])));
  const [reverted, kept] = [runsWith('reverted'), runsWith('kept')];
  let [score, best, since] = [0, 0, Infinity];
  for (const run of runs.toReversed()) {
    score += reverted.has(run) ? 1 : -kept.has(run);
    if (reverted.has(run) && score >= best) [best, since] = [score, run.number];
  }
  const lost = fates.filter(([{ run }, fate]) => fate === 'reverted' || (fate === 'replaced' && !kept.has(run)));
  return [...lost.map(([step]) => step), ...steps.filter(({ edit }) => isDropped(edit))].filter(
    ({ run }) => run.number >= since,
  );
}

function grouped(steps: Step[], nameOf: (edit: Edit) => string): Map<string, Step[]> {
  const groups = new Map<string, Step[]>();
  for (const step of steps) groups.set(nameOf(step.edit), [...(groups.get(nameOf(step.edit)) ?? []), step]);
  return groups;
}

/** The runs of others that would be undone if `by` put the fields `wanted` in place of those `recorded`. */
export function overwrites(runs: RunEntry[], recorded: Fields, wanted: Fields, by: string): Overwrite[] {
  const edits = editsBetween(recorded, wanted);
  const differing = new Set(edits.map(keyOf));
  const removed = edits
    .filter(({ to, item }) => to === undefined && item === undefined)
    .map(({ field }) => `${field}.`);
  const isDropped = (edit: Edit): boolean =>
    edit.to !== undefined &&
    recorded.get(keyOf(edit))?.value === edit.to &&
    removed.some((prefix) => edit.field.startsWith(prefix));

  // The cluster file and each thing that it refers to are copied apart, so each has an age of its own.
  const all = runs.flatMap((run) => (run.edits ?? []).map((edit) => ({ run, edit })));
  const documents = [...grouped(all, ({ field, item }) => (item === undefined ? '' : field))];
  const undone = documents.flatMap(([document, steps]) => {
    const fates = [...grouped(steps, keyOf)].flatMap(([key, ofField]) =>
      fatesOf(ofField, wanted.get(key)?.value, differing.has(key)),
    );
    return undoneIn(fates, runs, isDropped, document ? [] : all);
  });
  return runs.flatMap((run) => {
    const fields = namesOf(undone.filter((step) => step.run === run).map(({ edit }) => edit));
    const { number, workflow, startedAt } = run;
    const stands = run.outcome !== 'rolled-back' || run.kept;
    return fields.length > 0 && stands && run.by !== by ? [{ number, workflow, by: run.by, startedAt, fields }] : [];
  });
}

export function describeOverwrite(run: Overwrite): string {
  return `undo what ${describeRun(run)} did at ${describeTime(run.startedAt)} to ${listNames(run.fields)}`;
}
