import { createLogUpdate } from 'log-update';
import { quote } from 'shell-quote';
import type { RunStatus } from '../client/index.js';
import { listNames } from '../policy/outcome.js';
import type { HostState, Progress, RunSummary, StepProgress } from '../schemas/protocol/run.js';
import { lasting } from '../policy/words.js';
import { type Printer } from './output.js';

const MARKS = { done: ['green', '✓'], failed: ['red', '✗'], running: ['yellow', '…'], waiting: ['dim', '·'] } as const;
const MOST_LIVE_NOTES = 5;

/** What a run is waiting for a person to do, and how to do it. */
export function describeHold({ state, gate, pause, step }: RunSummary, path: string): string[] {
  const file = quote([path]);
  if (gate) {
    return [
      `Waiting for approval of ${gate.step}${gate.irreversible ? ', which cannot be undone' : ''}${gate.expiresAt ? ` (until ${gate.expiresAt})` : ''}:`,
      ...gate.lines.map((line) => `  ${line}`),
      ...(pause
        ? [`${pause.by} has asked it to pause after this gate${pause.reason ? `: ${pause.reason}` : '.'}`]
        : []),
      ...(gate.approvers ? ['run.approvers says who may approve it.'] : []),
      `Go on with: slipway approve ${file} --gate ${gate.id}`,
      `Refuse with: slipway reject ${file}`,
    ];
  }
  if (state !== 'paused' || !pause) return [];
  return [
    `Paused at ${step} by ${pause.by}${pause.reason ? `: ${pause.reason}` : '.'}`,
    `Go on with: slipway resume ${file}`,
    `Stop it with: slipway cancel ${file}`,
  ];
}

/** Shows a run as it goes: a board that redraws on a terminal, and otherwise one line for each event. */
export class ProgressView {
  private readonly began = Date.now();
  private readonly states = new Map<string, HostState>();
  private readonly redraw: ReturnType<typeof createLogUpdate> | undefined;
  private steps: StepProgress[] = [];
  private said = new Set<string>();

  constructor(
    private readonly out: Printer,
    private readonly path: string,
  ) {
    if (!out.live) return;
    // A terminal that nobody has sized says 0, in which nothing would fit.
    out.stream.columns ||= 80;
    out.stream.rows ||= 24;
    this.redraw = createLogUpdate(out.stream, { showCursor: true });
  }

  show({ summary, notes, open }: RunStatus, progress: Progress | undefined): void {
    const { out, redraw } = this;
    const elapsed = Date.now() - this.began;
    this.steps = progress?.steps ?? this.steps;
    const remarks = [
      ...notes.map(({ host, text }) => `${host ?? 'cluster'}: ${text}`),
      ...(!summary && elapsed > 10_000
        ? ['No Temporal worker has taken the run yet. Is one polling its task queue?']
        : []),
    ].map((text) => out.paint(undefined, text));
    const hold = summary ? describeHold(summary, this.path).join('\n') : '';
    if (!redraw) out.say(...this.events(), ...remarks.filter((remark) => !this.said.has(remark)));
    // Above the board, which is cut to the terminal's height: a gate is read whole, and stays in the scrollback.
    if (hold && !this.said.has(hold)) {
      redraw?.clear();
      out.say(out.paint(undefined, hold));
    }
    this.said = new Set([...remarks, hold]);
    const clock = open ? [out.paint('dim', `${summary?.state ?? 'starting'}, ${lasting(elapsed)}`)] : [];
    redraw?.([...this.steps.map((step) => this.row(step)), ...remarks.slice(0, MOST_LIVE_NOTES), ...clock].join('\n'));
  }

  /** Says lines that are to stay in the scrollback. */
  above(lines: string[]): void {
    if (lines.length > 0) this.redraw?.clear();
    this.out.say(...lines);
  }

  close(): void {
    this.redraw?.done();
  }

  private row({ name, hosts }: StepProgress): string {
    const cells = Object.entries(MARKS).flatMap(([state, [colour, mark]]) => {
      const names = Object.keys(hosts).filter((host) => hosts[host] === state);
      return names.length > 0 ? [this.out.paint(colour, `${mark} ${listNames(names)}`)] : [];
    });
    return `${name.padEnd(17)}${cells.join('  ')}`;
  }

  private events(): string[] {
    const time = `${((Date.now() - this.began) / 1000).toFixed(1)}s`.padStart(7);
    return this.steps.flatMap(({ name, hosts }) =>
      Object.entries(hosts).flatMap(([host, state]) => {
        const isNew = state !== 'waiting' && this.states.get(`${name} ${host}`) !== state;
        this.states.set(`${name} ${host}`, state);
        return isNew ? [`${time}  ${host}: ${name} ${state}`] : [];
      }),
    );
  }
}
