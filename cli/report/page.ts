import Mustache from 'mustache';
import { harmless } from '../../client/text.js';
import type { Span, Timeline } from '../../client/timeline.js';
import { commandOf } from '../../policy/kinds.js';
import { describeOutcome, describeStop, listNames } from '../../policy/outcome.js';
import { hasEnded, outcomeOfSummary } from '../../policy/unfinished.js';
import { describeTime } from '../../policy/wording.js';
import type { RunOutcome } from '../../schemas/protocol/run.js';
import { grouped, placesOf, shared } from '../group.js';
import { counted, lasting, naming } from '../output.js';
import { chartOf, hostsIn, retriesIn } from './chart.js';
import { PAGE, PARTIALS } from './template.js';

const MOST_IN_SIGHT = 24;

interface Line {
  text: string;
  kind: string;
}

/** A titled piece of text that can be folded away. */
interface Block {
  title: string;
  aside: string;
  kind: string;
  /** Every host's name, where `aside` has only the first few. */
  everyPlace: string;
  lines: Line[];
  /** How many hosts it is about. */
  weight: number;
}

function linesOf(text: string): Line[] {
  const kinds: Record<string, string> = { '+': 'added', '-': 'removed' };
  return harmless(text)
    .split('\n')
    .map((line) => ({ text: line, kind: kinds[/^ +([+-])/.exec(line)?.[1] ?? ''] ?? '' }));
}

function block(title: string, kind: string, places: string[], lines: Line[]): Block {
  const [aside, all] = [listNames(places), places.join(', ')];
  return { title, kind, aside, everyPlace: aside === all ? '' : all, lines, weight: places.length };
}

function decisionBlocks({ summary, gates }: Timeline): Block[] {
  const decisions = summary?.decisions ?? [];
  const decided = decisions.map(({ verdict, gate, by, reason, at }) => {
    const lines = gates.find(({ id }) => id === gate)?.lines ?? [];
    const title = `${by} ${verdict} ${gate ?? 'the run'}${reason ? `: ${reason}` : ''}`;
    return block(title, verdict, [describeTime(at)], lines.flatMap(linesOf));
  });
  const unanswered = gates
    .filter(({ id }) => !decisions.some(({ gate }) => gate === id))
    .map(({ id, openedAt, lines }) =>
      block(`${id} was not answered`, 'wait', [describeTime(openedAt)], lines.flatMap(linesOf)),
    );
  return [...decided, ...unanswered];
}

/** Hosts that failed with the same words are shown once. */
function troubleBlocks(spans: Span[]): Block[] {
  const blocks = (
    kind: string,
    titleOf: (span: Span) => string,
    logOf: (span: Span) => string | undefined,
  ): Block[] => {
    const troubled = spans.filter((span) => logOf(span) !== undefined);
    return [...grouped(troubled, titleOf)].flatMap(([title, same]) =>
      placesOf(same.map((span) => ({ place: span.place, text: logOf(span) ?? '' }))).map(({ text, places }) =>
        block(title, kind, places, [{ text: harmless(text), kind: '' }]),
      ),
    );
  };
  return [
    ...blocks(
      'failed',
      ({ step }) => `${step} failed`,
      ({ failure }) => failure,
    ),
    ...blocks(
      'retried',
      ({ step, attempts }) => `${step} took ${attempts} attempts`,
      ({ attempts, retriedFor }) => (attempts > 1 ? (retriedFor ?? 'Temporal kept no reason.') : undefined),
    ),
  ];
}

/** Each change is a line, and its diff the indented lines below. */
function changeBlocks(spans: Span[]): Block[] {
  const changed = spans.filter(({ changes }) => changes.length > 0);
  return [...grouped(changed, ({ step }) => step)].flatMap(([step, own]) => {
    const placed = own.flatMap(({ place, changes }) =>
      changes
        .join('\n')
        .split(/\n(?! )/)
        .map((text) => ({ place, text })),
    );
    return shared(placed).map(({ places, texts }) => block(step, '', places, texts.flatMap(linesOf)));
  });
}

/** Of too many blocks, those about the fewest hosts are put out of sight. */
function section(id: string, name: string, all: Block[], none: string): object {
  const chosen = new Set(all.toSorted((a, b) => b.weight - a.weight).slice(0, MOST_IN_SIGHT));
  const blocks = all.filter((each) => chosen.has(each)).map((each) => ({ ...each, open: true }));
  return { id, name, none, blocks, rest: all.filter((each) => !chosen.has(each)) };
}

export function outcomeOfTimeline({ summary, stop, status }: Timeline): RunOutcome {
  if (summary && hasEnded(summary)) return outcomeOfSummary(summary);
  return stop?.outcome ?? (status === 'RUNNING' ? 'running' : status === 'TERMINATED' ? 'abandoned' : 'failed');
}

/** The run as one HTML page that needs nothing else. Mustache escapes every value. */
export function reportPage(cluster: string, timeline: Timeline, file?: string): string {
  const { summary, spans, status, from, to, missing, stop } = timeline;
  const state = summary && status === 'RUNNING' ? summary.state : outcomeOfTimeline(timeline);
  const outcome = [
    (summary && describeOutcome(summary)) || (timeline.failure ?? ''),
    ...(stop ? ['The run was terminated where it stood.', ...describeStop(stop)] : []),
    ...(summary?.warnings ?? []).map((warning) => `Warning: ${warning}`),
    missing > 0 ? `This page is incomplete: Temporal no longer has ${counted(missing, 'part')} of the history.` : '',
  ];
  const view = {
    title: `${cluster}: ${commandOf(timeline.workflow)}${summary?.number ? `, run ${summary.number}` : ''}`,
    state,
    runId: timeline.runId,
    facts: [
      { name: 'By', value: summary?.by ?? 'unknown' },
      { name: 'Started', value: describeTime(new Date(from).toISOString()) },
      { name: status === 'RUNNING' ? 'So far' : 'Took', value: lasting(to - from) },
      { name: 'Hosts', value: hostsIn(spans).length },
      { name: 'Retries', value: retriesIn(spans) },
    ],
    outcome: harmless(naming(file, outcome.filter(Boolean).join('\n'))),
    chart: chartOf(timeline),
    sections: [
      section('approvals', 'Approvals', decisionBlocks(timeline), 'Nobody was asked.'),
      section('retries', 'Retries and failures', troubleBlocks(spans), 'None.'),
      section('changes', 'Changes', changeBlocks(spans), 'No step reported a change of files, services or objects.'),
    ],
  };
  return Mustache.render(PAGE, view, PARTIALS);
}
