import {
  condition,
  defineQuery,
  defineSignal,
  patched,
  setCurrentDetails,
  setDefaultSignalHandler,
  setHandler,
  upsertMemo,
} from '@temporalio/workflow';
import type { ZodError } from 'zod';
import { barredBy } from '../../policy/approvers.js';
import { differingFields } from '../../policy/differences.js';
import { describeFailure, listNames } from '../../policy/outcome.js';
import type { Report, Run } from '../../policy/run.js';
import { outcomeOfSummary } from '../../policy/unfinished.js';
import { describeIssues } from '../../schemas/issues.js';
import { digestOfInput, type RunInput } from '../../schemas/protocol/inputs.js';
import type { Notice } from '../../schemas/protocol/notice.js';
import {
  CANCELLING_SIGNAL,
  PROGRESS_QUERY,
  RECEIPT_QUERY,
  resumeInput,
  SETTINGS_QUERY,
  signalInput,
  SIGNALS,
  SUMMARY_MEMO,
  takenUp,
  type Fault,
  type Gate,
  type HostState,
  type Progress,
  type Receipt,
  type RunSettings,
  type RunSummary,
  type SignalName,
} from '../../schemas/protocol/run.js';
import type { Decision } from '../../schemas/stored/record.js';
import { detailsOf } from './details.js';

const MOST_IGNORED = 20;
const MOST_FAILURES = 20;
const FOR_EVER = '36500 days';

type Signal = ReturnType<typeof resumeInput.parse>;

const now = (): string => new Date().toISOString();

/** A run's own summary is fixed at its start. A timer's stands on the first page of Temporal's UI for as long as it runs. */
function waitForPerson(what: string, isOver: () => boolean, timeoutSeconds?: number): Promise<unknown> {
  if (!timeoutSeconds && !patched('named-waits')) return condition(isOver);
  return condition(isOver, timeoutSeconds ? timeoutSeconds * 1000 : FOR_EVER, {
    summary: `Waiting for a person to ${what}`,
  });
}

function describeMalformed(error: ZodError): string {
  return error.issues.every(({ path }) => path[0] === 'run')
    ? `its run is not that of a cluster file: ${describeIssues(error).slice(0, 500)}`
    : 'its argument must be a JSON object, with any of gate, by, reason and id as text';
}

/** The part of a summary that is not the run's own report. */
type Status = Omit<RunSummary, keyof Report>;

export function firstSummary(input: RunInput, workflow: string): Status {
  const { spec, by, expect } = input;
  const specDigest = digestOfInput(input);
  return {
    version: 1,
    cluster: spec.name,
    workflow,
    by,
    specDigest,
    expect,
    state: 'running',
    ignoredSignals: [],
    failures: [],
  };
}

/** A run's face to people: the signals that it takes, and what it says of itself. */
export class Control {
  private readonly status: Status;
  private readonly steps = new Map<string, Map<string, HostState>>();
  private readonly receipts = new Map<string | undefined, Receipt>();
  private published = '';
  private canceller: Signal | undefined;

  /** `onWait` hears that the run cannot go on without a person. */
  constructor(
    private readonly run: Run,
    private readonly onWait: (event: Notice['event']) => void,
  ) {
    this.status = firstSummary(run.input, run.workflow);
    setHandler(defineQuery<Progress>(PROGRESS_QUERY), () => ({
      ...this.summary,
      steps: [...this.steps].map(([name, hosts]) => ({ name, hosts: Object.fromEntries(hosts) })),
    }));
    setHandler(defineQuery<Receipt | null, [string]>(RECEIPT_QUERY), (id) => this.receipts.get(id) ?? null);
    setHandler(defineQuery<RunSettings>(SETTINGS_QUERY), () => run.spec.run);
    for (const name of SIGNALS) setHandler(defineSignal<[unknown]>(name), (payload) => this.receive(name, payload));
    setHandler(defineSignal<[unknown]>(CANCELLING_SIGNAL), (payload) => {
      this.canceller ??= signalInput.safeParse(payload).data;
    });
    setDefaultSignalHandler((name) =>
      this.ignore(name.slice(0, 50), `there is no such signal; there are ${SIGNALS.join(', ')}`),
    );
    this.publish();
  }

  get summary(): RunSummary {
    const summary = { ...this.status, ...this.run.report };
    return { ...summary, outcome: outcomeOfSummary(summary) };
  }

  noteFailures(faults: Fault[]): void {
    this.status.failures.push(
      ...faults.slice(0, MOST_FAILURES).map(({ step, host, message }) => ({ step, host, message })),
    );
  }

  noteCancellation(): void {
    if (this.canceller) this.record(undefined, 'cancelled', this.canceller);
  }

  /** A pause was for the way forward. */
  beginRollback(): void {
    Object.assign(this.status, { state: 'rolling-back', pause: undefined });
  }

  end(state: RunSummary['state']): void {
    Object.assign(this.status, { state, step: undefined, pause: undefined });
    this.publish();
  }

  /** Writes the summary to the memo, where it can be read while no worker is up. */
  private publish(): void {
    const { summary } = this;
    const text = JSON.stringify(summary);
    if (text === this.published) return;
    this.published = text;
    upsertMemo({ [SUMMARY_MEMO]: summary });
    setCurrentDetails(detailsOf(summary));
  }

  report(step: string, host: string, state: HostState): void {
    this.steps.set(step, (this.steps.get(step) ?? new Map<string, HostState>()).set(host, state));
  }

  /** A step that a cancellation cuts off has neither failed nor been done. */
  cutOff(): void {
    for (const hosts of this.steps.values())
      for (const [host, state] of hosts) if (state === 'running') hosts.set(host, 'waiting');
  }

  /** A place where the run can stop: before each step, and between the turns of a rolling one. */
  async boundary(step: string): Promise<void> {
    this.status.step = step;
    if (this.status.pause) await this.as('paused', () => waitForPerson('resume', () => !this.status.pause));
    this.publish();
  }

  /** Holds until someone has mended the cause and resumed. */
  async pauseOn(step: string, faults: Fault[]): Promise<void> {
    const reason = faults.slice(0, 5).map(describeFailure).join('\n');
    this.status.pause = { by: 'slipway', reason, pinned: faults.some(({ pinned }) => pinned) };
    this.onWait('paused');
    await this.boundary(step);
  }

  /** Opens a gate and waits for its decision. One that times out is rejected. */
  async decide(gate: Omit<Gate, 'openedAt'>, timeoutSeconds: number | undefined): Promise<Decision> {
    const expiresAt = timeoutSeconds ? new Date(Date.now() + timeoutSeconds * 1000).toISOString() : undefined;
    const index = this.run.report.decisions.length;
    const answer = (): Decision | undefined =>
      this.run.report.decisions.slice(index).find((decision) => decision.gate === gate.id);
    const decided = (): boolean => answer() !== undefined;
    this.status.gate = { ...gate, openedAt: now(), expiresAt };
    this.onWait('gate');
    try {
      await this.as('waiting', () => waitForPerson(`approve or reject ${gate.step}`, decided, timeoutSeconds));
    } finally {
      this.status.gate = undefined;
    }
    const decision =
      answer() ?? this.record(gate.id, 'rejected', { by: 'slipway', reason: `nobody answered in ${timeoutSeconds} s` });
    this.publish();
    return decision;
  }

  record(
    gate: string | undefined,
    verdict: Decision['verdict'],
    { by, reason }: Pick<Signal, 'by' | 'reason'>,
  ): Decision {
    const decision = { gate, verdict, by, reason, at: now() };
    this.run.decided(decision);
    return decision;
  }

  private async as(state: RunSummary['state'], wait: () => Promise<unknown>): Promise<void> {
    const before = this.status.state;
    this.status.state = state;
    this.publish();
    try {
      await wait();
    } finally {
      this.status.state = before;
    }
  }

  private receive(name: SignalName, payload: unknown): void {
    const parsed = (name === 'resume' ? resumeInput : signalInput).safeParse(payload ?? {});
    const refusal = parsed.success ? this.obey(name, parsed.data) : describeMalformed(parsed.error);
    this.receipts.set(parsed.data?.id, { ignored: refusal });
    if (refusal) this.ignore(name, refusal);
    else this.publish();
  }

  /** Gives the reason if the signal has no effect. Nothing is ever queued for later. */
  private obey(name: SignalName, signal: Signal): string | undefined {
    const { status } = this;
    const { gate } = status;
    if (name === 'pause') {
      if (status.pause) return 'the run is already paused';
      status.pause = { by: signal.by, reason: signal.reason };
      this.record(undefined, 'paused', signal);
    } else if (name === 'resume') {
      if (!status.pause) return 'the run is not paused';
      status.pause = undefined;
      if (signal.run) this.takeUp(signal.run, signal.by);
      this.record(undefined, 'resumed', signal);
    } else {
      if (!gate) return 'no gate was open';
      if (signal.gate !== undefined && signal.gate !== gate.id)
        return `it was for ${signal.gate}, and the open gate is ${gate.id}`;
      if (name === 'approve' && gate.irreversible && !signal.gate)
        return `${gate.id} cannot be undone, so an approval must name it`;
      const barred = name === 'approve' && barredBy(gate.approvers, status.by, signal.by);
      if (barred) return barred;
      status.gate = undefined;
      this.record(gate.id, name === 'approve' ? 'approved' : 'rejected', signal);
    }
    return undefined;
  }

  private takeUp(given: RunSettings, by: string): void {
    const { input, spec } = this.run;
    const run = takenUp(spec.run, given);
    const changed = differingFields({ run: spec.run }, { run });
    if (changed.length === 0) return;
    this.run.goBy(run);
    this.run.tell({ warnings: [`${by} resumed the run with a change to ${listNames(changed)}.`] });
    // So that the command which started the run attaches to it with the edited file.
    this.status.specDigest = digestOfInput({ ...input, spec: { ...input.spec, run } });
  }

  private ignore(signal: string, why: string): void {
    this.status.ignoredSignals = [...this.status.ignoredSignals, { signal, why, at: now() }].slice(-MOST_IGNORED);
    this.publish();
  }
}
