// A run's decisions, troubles and changes, as blocks.
import type { RunReport } from '../client/report.js';
import type { Fate, Span } from '../client/timeline.js';
import { grouped, placesOf, shared } from '../policy/group.js';
import { describeTime } from '../policy/wording.js';
import type { Block } from './blocks.js';

const MARKS: Record<Fate, string> = {
  failed: 'failed, and may be there in part',
  'failed-undone': 'failed, and was undone',
  undone: 'undone',
  undoing: 'put back',
  'undoing-failed': 'NOT put back',
};

export function decisionBlocks({ timeline, past }: RunReport): Block[] {
  const { summary, gates = [] } = timeline ?? {};
  const decisions = (summary ?? past)?.decisions ?? [];
  const decided = decisions.map(({ verdict, gate, by, reason, at }) => ({
    title: `${by} ${verdict} ${gate ?? 'the run'}${reason ? `: ${reason}` : ''}`,
    kind: verdict,
    places: [describeTime(at)],
    text: gates.find(({ id }) => id === gate)?.lines.join('\n') ?? '',
  }));
  const unanswered = gates
    .filter(({ id }) => !decisions.some(({ gate }) => gate === id))
    .map(({ id, openedAt, lines }) => ({
      title: `${id} ${id === summary?.gate?.id && timeline?.status === 'RUNNING' ? 'waits for an answer' : 'was not answered'}`,
      kind: 'wait',
      places: [describeTime(openedAt)],
      text: lines.join('\n'),
    }));
  return [...decided, ...unanswered];
}

/** Hosts that failed with the same words are shown once. */
export function troubleBlocks(spans: Span[]): Block[] {
  const blocks = (
    kind: string,
    titleOf: (span: Span) => string,
    logOf: (span: Span) => string | undefined,
  ): Block[] => {
    const troubled = spans.filter((span) => logOf(span) !== undefined);
    return [...grouped(troubled, titleOf)].flatMap(([title, same]) =>
      placesOf(same.map((span) => ({ place: span.place, text: logOf(span) ?? '' }))).map((each) => ({
        ...each,
        title,
        kind,
      })),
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
export function changeBlocks(spans: Span[]): Block[] {
  const changed = spans.filter(({ changes }) => changes.length > 0);
  return [...grouped(changed, ({ step, fate }) => `${step} ${fate}`).values()].flatMap((own) => {
    const { step = '', fate } = own[0] ?? {};
    const placed = own.flatMap(({ place, changes }) =>
      changes
        .join('\n')
        .split(/\n(?! )/)
        .map((text) => ({ place, text })),
    );
    return shared(placed).map(({ places, texts }) => ({
      title: step,
      kind: fate,
      mark: fate && MARKS[fate],
      places,
      text: texts.join('\n'),
    }));
  });
}
