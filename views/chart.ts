// The timeline's rows: one for each step and wait, then one for each host.
import type { Span, Timeline } from '../client/timeline.js';
import { listNames } from '../policy/outcome.js';
import { grouped } from '../policy/group.js';
import { counted, lasting } from '../policy/words.js';
import { Scale, type Period } from './scale.js';

const HOSTS_IN_SIGHT = 20;
const TICKS = [0, 25, 50, 75, 100];
/** Blues, greens and violets. Red and amber are kept for failures and retries. */
const HUES = [212, 168, 262, 192, 140, 236, 290];

interface Bar {
  left: string;
  width: string;
  hue: number;
  kind: string;
  title: string;
}

export interface Row {
  label: string;
  bars: Bar[];
  note: string;
  kind: string;
}

export interface Chart {
  ticks: string[];
  isShrunk: boolean;
  steps: Row[];
  hosts: Row[];
  /** Those of a large fleet that are folded away. */
  moreHosts: Row[];
}

export const retriesIn = (spans: Span[]): number => spans.reduce((sum, { attempts }) => sum + attempts - 1, 0);
export const retriesText = (count: number): string => (count === 1 ? '1 retry' : `${count} retries`);
export const hostsIn = (spans: Span[]): string[] =>
  [...new Set(spans.map(({ place }) => place))].filter((place) => place !== 'cluster');

function kindOf(spans: Span[]): string {
  if (spans.some(({ state }) => state === 'failed')) return 'failed';
  if (spans.some(({ state }) => state !== 'done')) return 'unfinished';
  return retriesIn(spans) > 0 ? 'retried' : '';
}

function troubleIn(spans: Span[]): string[] {
  const [retries, failures] = [retriesIn(spans), spans.filter(({ state }) => state === 'failed').length];
  return [...(failures > 0 ? [counted(failures, 'failure')] : []), ...(retries > 0 ? [retriesText(retries)] : [])];
}

/** The periods in which at least one of these, which are sorted by their starts, goes on. */
function merged(periods: Period[]): Period[] {
  const union: Period[] = [];
  for (const { from, to } of periods) {
    const last = union.at(-1);
    if (last && from <= last.to) last.to = Math.max(last.to, to);
    else union.push({ from, to });
  }
  return union;
}

/** When the run waited for a person: at a gate, or paused by one. */
function waitsOf({ gates, summary, to }: Timeline): (Period & { label: string; note: string })[] {
  const decisions = summary?.decisions ?? [];
  const openings = [
    ...gates.map(({ id, step, openedAt }) => ({ gate: id, label: `gate: ${step}`, since: openedAt })),
    ...decisions.flatMap(({ verdict, at }) =>
      verdict === 'paused' ? [{ gate: undefined, label: 'pause', since: at }] : [],
    ),
  ];
  return openings.map(({ gate, label, since }) => {
    const end = decisions.find((each) => each.gate === gate && each.verdict !== 'paused' && each.at >= since);
    const note = end ? `${end.verdict} by ${end.by}` : gate ? 'not answered' : 'not resumed';
    return { label, note, from: Date.parse(since), to: end ? Date.parse(end.at) : to };
  });
}

export function chartOf(timeline: Timeline): Chart {
  const spans = timeline.spans.map((span) => ({ ...span, to: span.to ?? timeline.to }));
  const scale = new Scale(timeline, spans);
  const byStep = grouped(spans, ({ step }) => step);
  const hues = new Map([...byStep.keys()].map((step, index) => [step, HUES[index % HUES.length] ?? 0]));
  const bar = ({ from, to }: Period, step: string, kind: string): Bar => ({
    left: scale.position(from).toFixed(2),
    width: (scale.position(to) - scale.position(from)).toFixed(2),
    hue: hues.get(step) ?? 0,
    kind,
    title: `${step}: ${lasting(to - from)}`,
  });

  const stepRows = [...byStep].map(([step, own]) => {
    const [periods, hosts, kind] = [merged(own), hostsIn(own), kindOf(own)];
    const took = lasting(periods.reduce((sum, { from, to }) => sum + to - from, 0));
    const where = hosts.length > 3 ? counted(hosts.length, 'host') : listNames(hosts);
    const note = [took, where, ...troubleIn(own)].filter(Boolean).join(' · ');
    return { from: own[0]?.from ?? 0, label: step, kind, note, bars: periods.map((each) => bar(each, step, kind)) };
  });
  const waitRows = waitsOf(timeline).map((wait) => ({
    ...wait,
    kind: 'wait',
    note: `${lasting(wait.to - wait.from)} · ${wait.note}`,
    bars: [bar(wait, wait.label, 'wait')],
  }));
  const hostRows = [...grouped(spans, ({ place }) => place)]
    .map(([place, own]) => ({
      label: place,
      kind: kindOf(own),
      note: troubleIn(own).join(' · '),
      bars: own.map((span) => bar(span, span.step, kindOf([span]))),
    }))
    .sort((a, b) => Number(b.note !== '') - Number(a.note !== ''));
  return {
    ticks: TICKS.map((position) => (position === 0 ? '0' : lasting(scale.timeAt(position) - timeline.from))),
    isShrunk: scale.isShrunk,
    steps: [...stepRows, ...waitRows].sort((a, b) => a.from - b.from),
    hosts: hostRows.slice(0, HOSTS_IN_SIGHT),
    moreHosts: hostRows.slice(HOSTS_IN_SIGHT),
  };
}
