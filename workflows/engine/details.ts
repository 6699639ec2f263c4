// A run's Current Details: Markdown for Temporal's Web UI, with enough to decide on.
import { describeOutcome } from '../../policy/outcome.js';
import { hasEnded } from '../../policy/unfinished.js';
import type { RunSummary } from '../../schemas/protocol/run.js';

const MOST_CHARACTERS = 8000;

/** Indented, so that nobody's text is read as Markdown. */
const verbatim = (...lines: string[]): string => lines.join('\n').slice(0, MOST_CHARACTERS).replace(/^/gm, '    ');

function pauseOf({ pause, gate, state }: RunSummary): string[] {
  if (!pause) return [];
  const when = state === 'paused' ? 'Paused' : `It will pause ${gate ? 'after this gate' : 'before its next step'}`;
  return [
    `${when}, until the signal \`resume\`:`,
    verbatim(`by ${pause.by}${pause.reason ? `: ${pause.reason}` : ''}`),
  ];
}

function gateOf({ gate }: RunSummary): string[] {
  if (!gate) return [];
  return [
    `Waiting for approval of ${gate.step}${gate.irreversible ? ', which cannot be undone' : ''}:`,
    verbatim(...gate.lines),
    ...(gate.approvers ? ['`run.approvers` says who may approve.'] : []),
    `Send the signal \`approve\` or \`reject\` with \`{"gate": "${gate.id}", "by": "your name", "reason": "why"}\`.`,
  ];
}

/** The UI says that a signal was sent, whatever becomes of it. */
function ignoredOf({ ignoredSignals, decisions }: RunSummary): string[] {
  const last = ignoredSignals.at(-1);
  const isLatest = last && decisions.every(({ at }) => at <= last.at);
  return isLatest ? ['The last signal was ignored:', verbatim(`${last.signal}: ${last.why}`)] : [];
}

export function detailsOf(summary: RunSummary): string {
  const { state, step, gate, outcome } = summary;
  if (hasEnded(summary)) {
    const text = describeOutcome(summary);
    return [`Outcome: ${outcome}.`, ...(text ? [verbatim(text)] : [])].join('\n\n');
  }
  const now = gate ? [] : [`${state}${step ? `: ${step}` : ''}`];
  return [...now, ...ignoredOf(summary), ...pauseOf(summary), ...gateOf(summary)].join('\n\n');
}
