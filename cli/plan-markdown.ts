// A plan as a comment on a pull request. All text but Slipway's own is set as code, where GitHub reads no markup and no mention.
import type { RunPlan } from '../client/plan.js';
import { harmless } from '../client/text.js';
import { commandOf } from '../policy/kinds.js';
import { describeFindings } from '../policy/outcome.js';
import type { PlannedChange } from '../schemas/protocol/plan.js';
import { blocksOf, outlineOf, titleOf } from '../policy/outline.js';
import { naming } from '../client/text.js';
import { counted, oneLine } from '../policy/words.js';
import { stepRows } from './plan-summary.js';

/** GitHub takes 65,536 characters. Bytes are never fewer, and the rest is room for a line that a job adds. */
const MOST_BYTES = 65_000;

export interface MarkdownOptions {
  cluster: string;
  /** The cluster file's, as it was typed. */
  path?: string;
  /** The one that binds to the plan. */
  command: string | undefined;
  summary?: boolean | undefined;
}

/** How many of each are kept, in the order in which they give way. */
type Room = Record<'diffs' | 'blocks' | 'items' | 'warnings', number>;

const ticks = (text: string, least: number): string =>
  '`'.repeat((text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), least));

function code(raw: string): string {
  const text = oneLine(harmless(raw)).trim();
  const padding = text.includes('`') || !text ? ' ' : '';
  return `${ticks(text, 1)}${padding}${text}${padding}${ticks(text, 1)}`;
}

function fenced(language: string, raw: string): string {
  const text = harmless(raw);
  return `${ticks(text, 3)}${language}\n${text}\n${ticks(text, 3)}`;
}

function folded(title: string, body: string): string {
  const escaped = oneLine(harmless(title)).replace(/[&<>@`]/g, (character) => `&#${character.charCodeAt(0)};`);
  return `<details><summary><code>${escaped}</code></summary>\n\n${body}\n\n</details>`;
}

function section(title: string, lines: string[], most: number, none?: string): string[] {
  if (lines.length === 0) return none ? [none] : [];
  const rest = lines.length > most ? [`- and ${lines.length - most} more, for which a comment has no room`] : [];
  return [`### ${title}`, [...lines.slice(0, most).map((line) => `- ${code(line)}`), ...rest].join('\n')];
}

/** The diffs that are most worth their room come first: edits before new files, and short before long. */
function rankedDiffs(changes: PlannedChange[]): string[] {
  const weight = ({ action, diff = '' }: PlannedChange): number => diff.length + (action === 'create' ? MOST_BYTES : 0);
  return [...new Set(changes.toSorted((a, b) => weight(a) - weight(b)).flatMap(({ diff }) => diff || []))];
}

function foldedChanges(changes: PlannedChange[], diffs: string[], room: Room): string[] {
  const kept = new Set(diffs.slice(0, room.diffs));
  const all = blocksOf(changes, (change) => {
    const { diff, details = [] } = change;
    return [
      titleOf(change),
      ...details.map((line) => `  ${line}`),
      ...(diff ? [kept.has(diff) ? diff : '  (diff left out)'] : []),
    ].join('\n');
  });
  const widest = new Set(all.toSorted((a, b) => b.hosts - a.hosts).slice(0, room.blocks));
  const omitted = [
    ...(diffs.length > kept.size ? [counted(diffs.length - kept.size, 'diff')] : []),
    ...(all.length > widest.size ? [`${counted(all.length - widest.size, 'list')} of changes`] : []),
  ];
  return [
    ...(omitted.length > 0
      ? [`To fit a comment, this leaves out ${omitted.join(' and ')}. The plan as text has everything.`]
      : []),
    ...all
      .filter((block) => widest.has(block))
      .map(({ title, texts }) => folded(title, fenced('diff', texts.join('\n')))),
  ];
}

/** Warnings and problems give way only where they alone are more than a comment holds. */
export function planMarkdown(plan: RunPlan, options: MarkdownOptions): { text: string; hasEveryWarning: boolean } {
  const { cluster, path, command, summary } = options;
  const { undoes, takesOver, changes, total, restarts, approvals, losses } = outlineOf(plan);
  const [warnings = [], [, ...problems] = []] = [plan.warnings, describeFindings(plan.problems)].map((lines) =>
    lines.map((line) => naming(path, line)),
  );
  const [diffs, rows, any] = [rankedDiffs(changes), stepRows(changes), changes.length > 0];
  const write = (room: Room): string =>
    [
      `## Plan of ${code(`slipway ${commandOf(plan.workflow)}`)} for ${code(cluster)}`,
      problems.length > 0 ? '**This plan has problems, and cannot be applied.**' : `**${total}**`,
      ...[...undoes, ...takesOver].map(code),
      ...section('Problems', problems, room.warnings),
      ...section('Needs approval', approvals, room.items),
      ...section('Cannot be undone', losses, room.items, any && !plan.caveat ? 'Everything can be undone.' : ''),
      ...(any && plan.caveat ? [plan.caveat] : []),
      ...section('Will restart', restarts, room.items, any ? 'Nothing will restart.' : ''),
      ...section('Warnings', warnings, room.warnings),
      ...(any ? ['### Changes', fenced('text', rows.join('\n'))] : []),
      ...(summary ? [] : foldedChanges(changes, diffs, room)),
      ...(command
        ? [`Plan digest: ${code(plan.digest)}. To do this and nothing else, run:`, fenced('sh', command)]
        : []),
    ].join('\n\n');

  const room: Room = {
    diffs: diffs.length,
    blocks: changes.length,
    items: changes.length,
    warnings: Math.max(warnings.length, problems.length),
  };
  const fits = (tried: Room): boolean => Buffer.byteLength(write(tried)) <= MOST_BYTES;
  for (const key of Object.keys(room) as (keyof Room)[]) {
    if (fits(room)) break;
    let tooMany = room[key];
    room[key] = 0;
    if (!fits(room)) continue;
    while (tooMany - room[key] > 1) {
      const middle = (room[key] + tooMany) >> 1;
      if (fits({ ...room, [key]: middle })) room[key] = middle;
      else tooMany = middle;
    }
  }
  return { text: write(room), hasEveryWarning: room.warnings >= warnings.length };
}
