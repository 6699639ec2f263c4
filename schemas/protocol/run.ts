import { z } from 'zod';
import { run } from '../cluster/run.js';
import type { Decision, Unfinished } from '../stored/record.js';
import type { Effects, Problem } from './scope.js';

export const SIGNALS = ['pause', 'resume', 'approve', 'reject'] as const;
export type SignalName = (typeof SIGNALS)[number];

/** Tells who is about to cancel the run, and why. Temporal's own cancellation carries neither to a workflow. */
export const CANCELLING_SIGNAL = 'cancelling';

/** The optional argument of every signal. */
export const signalInput = z.strictObject({
  gate: z.string().max(200).optional(),
  by: z.string().max(200).default('unknown'),
  reason: z.string().max(1000).optional(),
  /** Any name for this one signal, by which the `receipt` query tells what became of it. */
  id: z.string().max(100).optional(),
});

/** A `resume` may also have the whole `run` section of a cluster file, which the run goes by from then on. */
export const resumeInput = signalInput.extend({ run: run.optional() });

export type SignalInput = z.input<typeof resumeInput>;

export type RunSettings = z.infer<typeof run>;

/** A run cannot move to another queue, and keeps the waivers that it was started with. Nor can it shed its approvers. */
export function takenUp(current: RunSettings, given: RunSettings): RunSettings {
  const { taskQueue, approvers, approveBefore } = current;
  const waive = [...new Set([...current.waive, ...given.waive])];
  return { ...given, ...(approvers && { approvers, approveBefore }), taskQueue, waive };
}

/** Gives the `RunSettings` that the run goes by now. */
export const SETTINGS_QUERY = 'settings';

export const PROGRESS_QUERY = 'progress';

/** Takes a signal's `id`, and gives its `Receipt`, or null if the run has not had it. */
export const RECEIPT_QUERY = 'receipt';

export interface Receipt {
  /** Why the signal had no effect. */
  ignored?: string | undefined;
}

/** The memo field that holds a run's `RunSummary`, which can be read with no worker up. */
export const SUMMARY_MEMO = 'slipway';

export interface Gate {
  /** The step and a digest of what it would change. */
  id: string;
  step: string;
  /** Only an approval that names this gate opens it. */
  irreversible: boolean;
  lines: string[];
  /** Of what the gate asks about. `elsewhere` is what else the run is known to have in store. Unset in 0.1.0's runs. */
  effects?: (Effects & { elsewhere: string[] }) | undefined;
  /** Who may approve, where the file says. */
  approvers?: RunSettings['approvers'];
  openedAt: string;
  expiresAt?: string | undefined;
}

export interface Failure {
  step: string;
  host?: string | undefined;
  message: string;
}

export interface RollbackReport {
  hosts: string[];
  objects: boolean;
  /** False if another rollback has work to do. */
  complete: boolean;
  /** What is not as it was, and why. */
  left: string[];
  /** It went back to a commit point, so what the run did before that stays. */
  kept?: boolean | undefined;
  /** What the proof found afterwards. Unset where no cluster remains, or the proof is waived. */
  healthy?: boolean | undefined;
  /** What does not work. */
  symptoms?: string[];
}

/** A failure, with what decides how the run goes on. */
export interface Fault extends Failure {
  /** Something differs from what the run pinned, so a person must look. */
  pinned?: boolean;
  /** The host did not fail, but the run would not wait for it. */
  slow?: boolean;
  /** It was refused, where otherwise the tries ran out. */
  refused?: boolean;
}

export type RunState = 'running' | 'paused' | 'waiting' | 'rolling-back' | 'succeeded' | 'failed' | 'cancelled';

/** The one word for how a run has ended, wherever it is told. */
export type RunOutcome =
  'running' | 'succeeded' | 'rolled-back' | 'partly-rolled-back' | 'unfinished' | 'failed' | 'cancelled' | 'abandoned';

/** What is known of a run that was terminated, or that its Temporal server has lost. */
export interface Stop {
  workflow: string;
  outcome: RunOutcome;
  /** Unset if it had not claimed the cluster. */
  number: number | undefined;
  unfinished: Unfinished | undefined;
}

export interface RunSummary {
  version: 1;
  cluster: string;
  workflow: string;
  by: string;
  /** Identifies the input, so that the same command can attach. */
  specDigest: string;
  /** The digest of the plan that the run is bound to. */
  expect?: string | undefined;
  /** Unset until the run has something to change. */
  number?: number | undefined;
  state: RunState;
  /** Unset in the summary of a run that an earlier release made. */
  outcome?: RunOutcome;
  /** What the cluster has unfinished, by this run or an earlier one. */
  unfinished?: Unfinished | undefined;
  step?: string | undefined;
  /**
   * Set from the moment a pause is asked for; `state` says whether it holds yet. `pinned` is set where the worker
   * does not find what the run began with.
   */
  pause?: { by: string; reason?: string | undefined; pinned?: boolean } | undefined;
  gate?: Gate | undefined;
  changed: boolean;
  /** It has left part of the file undone: outside its limit, with no services, or as refused. */
  partial?: boolean;
  decisions: Decision[];
  ignoredSignals: { signal: string; why: string; at: string }[];
  warnings: string[];
  problems: Problem[];
  failures: Failure[];
  /** Workers left out under `run.maxFailedHosts`. */
  leftOut: Failure[];
  rollback?: RollbackReport | undefined;
  /** Set once the whole proof has passed: what is still broken as it was before the run, and what was not checked. */
  proof?: { broken: string[]; unchecked: string[] } | undefined;
  /** What the run has achieved, for people. */
  results: string[];
  /** Of a drift check: what differs from the record, in the cluster or in the file. */
  drift?: string[];
  /** Of a drift check: the fields in which the file differs from the record. */
  fileDiffers?: string[];
  /** Of a backup. */
  archive?: { path: string; bytes: number; encrypted: boolean };
}

export type HostState = 'waiting' | 'running' | 'done' | 'failed';

export interface StepProgress {
  name: string;
  hosts: Record<string, HostState>;
}

/** The answer to the `progress` query. */
export interface Progress extends RunSummary {
  steps: StepProgress[];
}
