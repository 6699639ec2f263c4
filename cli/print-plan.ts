import { listNames } from '../policy/outcome.js';
import { LOST } from '../policy/wording.js';
import type { Plan, PlannedChange } from '../schemas/protocol/plan.js';
import { grouped, placesOf, shared } from './group.js';
import { counted, type Colour, type Printer } from './output.js';

const DIFF_COLOURS: Record<string, Colour> = { '+': 'green', '-': 'red', '@': 'cyan' };
const CLUSTER = 'cluster';

function changeText({ action, subject, why, diff, details = [] }: PlannedChange, newFiles: boolean): string {
  const shown = diff && (action !== 'create' || newFiles) ? `\n${diff}` : '';
  return [`${action} ${subject}${why ? ` (${why})` : ''}`, ...details].join('\n') + shown;
}

function painted(out: Printer, text: string): string {
  return text
    .split('\n')
    .map((line, index) =>
      index === 0 ? `  ${out.paint(undefined, line)}` : `    ${out.paint(DIFF_COLOURS[line.charAt(0)], line)}`,
    )
    .join('\n');
}

/** A title and a line for each thing, with its hosts; or `none`. */
function tally(
  out: Printer,
  colour: Colour,
  [title, ...none]: [title: string, ...none: string[]],
  changes: PlannedChange[],
  name: (change: PlannedChange) => string,
): string[] {
  const lines = placesOf(changes.map((change) => ({ place: change.host ?? CLUSTER, text: name(change) }))).map(
    ({ text, places }) => `  ${text}${places.join() === CLUSTER ? '' : ` on ${listNames(places)}`}`,
  );
  return lines.length > 0 ? [title, ...lines].map((line) => out.paint(colour, line)) : none;
}

function lossOf({ action, subject, needsApproval, details = [] }: PlannedChange): string {
  // What a restored file loses is the text that it has now.
  const what = action === 'restore' ? subject : `${action} ${subject}`;
  const lost = details.flatMap((line) => (line.startsWith(LOST) ? [line.slice(LOST.length)] : []));
  return `${needsApproval ? 'Needs approval: ' : ''}${what}${lost.length > 0 ? `, and lose ${listNames(lost)}` : ''}`;
}

/** Hosts with the same change are shown once. With `newFiles`, so is the text of each file to be created. */
export function printPlan(out: Printer, { changes, warnings, caveat }: Plan, newFiles: boolean): void {
  for (const [step, inStep] of grouped(changes, ({ step }) => step)) {
    const placed = inStep.map((change) => ({ place: change.host ?? CLUSTER, text: changeText(change, newFiles) }));
    for (const { places, texts } of shared(placed))
      out.say(out.paint('bold', `${step}: ${listNames(places)}`), ...texts.map((text) => painted(out, text)), '');
  }
  out.warn(warnings);
  if (changes.length === 0) return out.say('No changes.');
  const restarts = changes.filter(({ action }) => action === 'restart' || action === 'reboot');
  const losses = changes.filter(({ irreversible }) => irreversible);
  const asked = changes.filter(({ needsApproval, irreversible }) => needsApproval && !irreversible);
  const deletions = changes.filter(({ deletes }) => deletes).length;
  out.say(
    out.paint(
      'bold',
      `${counted(changes.length, 'change')}${deletions > 0 ? `, ${counted(deletions, 'deletion')}` : ''}.`,
    ),
    ...tally(out, 'yellow', ['Will restart:', 'Nothing will restart.'], restarts, ({ action, subject }) =>
      action === 'reboot' ? 'everything' : subject,
    ),
    ...tally(out, 'yellow', ['Needs approval:'], asked, ({ action, subject }) => `${action} ${subject}`),
    ...tally(
      out,
      'red',
      caveat ? ['Cannot be undone:'] : ['Cannot be undone:', 'Everything can be undone.'],
      losses,
      lossOf,
    ),
    ...(caveat ? [caveat] : []),
  );
}
