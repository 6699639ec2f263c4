import type { Plan, PlannedChange } from '../schemas/protocol/plan.js';
import { blocksOf, outlineOf, titleOf } from '../policy/outline.js';
import type { Colour, Printer } from './output.js';

const DIFF_COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red', '@': 'cyan' };

/** With `newFiles`, the text of each file to be created is shown too. */
export function printPlan(out: Printer, plan: Plan, newFiles: boolean): void {
  const { undoes, takesOver, changes, total, restarts, approvals, losses } = outlineOf(plan);
  const textOf = (change: PlannedChange): string => {
    const { action, diff, details = [] } = change;
    return [titleOf(change), ...details, ...(diff && (action !== 'create' || newFiles) ? [diff] : [])].join('\n');
  };
  const list = (colour: Colour, title: string, lines: string[], none?: string): void => {
    if (lines.length > 0) out.tell(colour, title, ...lines.map((line) => `  ${line}`));
    else if (none && changes.length > 0) out.say(none);
  };
  for (const sentence of undoes) out.say(out.paint('bold', sentence), '');
  for (const { title, texts } of blocksOf(changes, textOf)) {
    out.tell('bold', title);
    for (const [first, ...rest] of texts.map((text) => text.split('\n'))) {
      out.tell(undefined, `  ${first}`);
      for (const line of rest) out.say(`    ${out.paint(DIFF_COLOURS[line.charAt(0)], line)}`);
    }
    out.say('');
  }
  out.warn(plan.warnings);
  out.tell('bold', total);
  list('yellow', 'Will restart:', restarts, 'Nothing will restart.');
  list('yellow', 'Needs approval:', approvals);
  list('red', 'Cannot be undone:', losses, plan.caveat ? undefined : 'Everything can be undone.');
  if (plan.caveat && changes.length > 0) out.say(plan.caveat);
  out.tell('red', ...takesOver);
}
