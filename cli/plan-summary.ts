// A plan on one screen.
import { harmless } from '../client/text.js';
import type { Plan, PlannedChange } from '../schemas/protocol/plan.js';
import { grouped } from '../policy/group.js';
import { outlineOf, placeOf } from '../policy/outline.js';
import { clip, counted, oneLine } from '../policy/words.js';
import { table, type Line, type Printer } from './output.js';

const COLUMNS = 100;
/** A screen has 24, of which the digest and its command take two, and a long command wraps onto a third. */
const ROWS = 21;
const MOST_LISTED = 3;

/** The first lines, and a count in place of the others. */
function atMost(most: number, lines: string[], rest: (count: number) => string): string[] {
  return lines.length > most ? [...lines.slice(0, most - 1), rest(lines.length - most + 1)] : lines;
}

/** A row for each step: where it works, and how many changes of each kind it makes. */
export function stepRows(changes: PlannedChange[]): string[] {
  const rows = [...grouped(changes, ({ step }) => step)].map(([step, own]) => {
    const hosts = [...new Set(own.flatMap(({ host }) => host ?? []))];
    const names = hosts.join(', ').length > 20 ? [counted(hosts.length, 'host')] : hosts;
    const places = [
      ...names,
      ...own
        .filter(({ host }) => !host)
        .slice(0, 1)
        .map(placeOf),
    ];
    const counts = [...grouped(own, ({ action }) => action)].map(([action, { length }]) => `${action} ${length}`);
    return [step, places.join(', '), counts.join(', ')];
  });
  return table(rows);
}

export function printSummary(out: Printer, plan: Plan): void {
  const { undoes, takesOver, changes, total, restarts, approvals, losses } = outlineOf(plan);
  const fit = (text: string): string => clip(harmless(text), COLUMNS);
  const more = (count: number): string => `and ${count} more`;
  const list = (colour: Line[0], title: string, whole: string[], others: string[], none?: string): Line[] => {
    const lines = [
      ...whole.map((line) => `  ${line}`),
      ...atMost(MOST_LISTED, others, more).map((line) => fit(`  ${oneLine(line)}`)),
    ];
    if (lines.length > 0) return [title, ...lines].map((line) => [colour, line]);
    return none && changes.length > 0 ? [[undefined, none]] : [];
  };
  const isAsked = (line: string): boolean => line.startsWith('Needs approval: ');
  const unasked = losses.filter((line) => !isAsked(line));
  const ending: Line[] = [
    ['bold', total],
    ...list('yellow', 'Will restart:', [], restarts, 'Nothing will restart.'),
    ...list('yellow', 'Needs approval:', approvals, []),
    ...list(
      'red',
      'Cannot be undone:',
      losses.filter(isAsked),
      unasked,
      plan.caveat ? undefined : 'Everything can be undone.',
    ),
    ...(plan.caveat && changes.length > 0 ? [[undefined, plan.caveat] satisfies Line] : []),
    ...takesOver.map((sentence): Line => ['red', sentence]),
  ];
  const warnings = atMost(
    MOST_LISTED,
    plan.warnings,
    (count) => `${more(count)}, which the plan shows without --summary.`,
  );
  // What needs approval takes rows of its own, so that it does not crowd out the steps.
  const used = undoes.length + warnings.length + ending.length - approvals.length - losses.length + unasked.length;
  const [rows, steps] = [stepRows(changes), [...new Set(changes.map(({ step }) => step))]];
  out.tell('bold', ...undoes.map(fit));
  out.tell(
    undefined,
    ...atMost(Math.max(2, ROWS - used), rows, (count) => `and ${count} more: ${steps.slice(-count).join(', ')}`).map(
      fit,
    ),
  );
  out.warn(warnings.map((warning) => clip(oneLine(warning), COLUMNS - 'Warning: '.length)));
  for (const line of ending) out.tell(...line);
}
