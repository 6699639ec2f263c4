import { abridged, compacted, editsOf, type Goal } from '../../policy/edits.js';
import { fieldsOf } from '../../policy/fields.js';
import { overwrites } from '../../policy/overwrites.js';
import type { RunEntry } from '../../schemas/stored/record.js';

export function runOf(number: number, by: string, more: Partial<RunEntry> = {}): RunEntry {
  const startedAt = '2030-01-02T03:04:05.678Z';
  return {
    number,
    by,
    workflow: 'bootstrap',
    runId: `run-${number}`,
    startedAt,
    outcome: 'succeeded',
    decisions: [],
    ...more,
  };
}

/** The record of a cluster that Ana built, and to which people then applied files. */
export class Team {
  runs = [runOf(1, 'ana', { edits: [] })];

  constructor(private goal: Goal) {}

  apply(by: string, goal: Goal): this {
    this.runs = compacted([...this.runs, runOf(this.runs.length + 1, by, { edits: editsOf(this.goal, goal) })]).slice(
      -100,
    );
    this.goal = { ...goal, contents: goal.contents && abridged(goal.contents) };
    return this;
  }

  /** What Ben would undo, as `RUN PERSON: FIELDS`. */
  undoneWith({ spec, contents }: Goal): string[] {
    const found = overwrites(this.runs, fieldsOf(this.goal.spec, this.goal.contents), fieldsOf(spec, contents), 'ben');
    return found.map(({ number, by, fields }) => `${number} ${by}: ${fields.join(', ')}`);
  }
}
