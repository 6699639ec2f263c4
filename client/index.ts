import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  QueryNotRegisteredError,
  WorkflowExecutionAlreadyStartedError,
  WorkflowFailedError,
  type Client,
  type WorkflowExecutionDescription,
} from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { SlipwayError } from '../schemas/failure.js';
import type { GivenInput, RunInput, WorkflowName } from '../schemas/protocol/inputs.js';
import {
  CANCELLING_SIGNAL,
  PROGRESS_QUERY,
  RECEIPT_QUERY,
  SETTINGS_QUERY,
  SUMMARY_MEMO,
  type Progress,
  type Receipt,
  type RunSettings,
  type RunSummary,
  type SignalInput,
  type SignalName,
} from '../schemas/protocol/run.js';
import { unlessMissing } from './missing.js';

export { ClusterSchedules, type ScheduleStatus } from './schedules.js';

const QUERY_MS = 3000;
const RECEIPT_MS = 8000;
const POLL_MS = 400;

/** What an activity under way has to say: what it waits for, or why it is being tried again. */
export interface Note {
  host: string | undefined;
  text: string;
}

/** A run as Temporal's server knows it. No worker is needed for this. */
export interface RunStatus {
  runId: string;
  workflow: string;
  /** Temporal's word: RUNNING, COMPLETED, FAILED, CANCELLED, TERMINATED and so on. */
  status: string;
  open: boolean;
  startedAt: string;
  /** Unset until a worker has taken the run and found its input good. */
  summary: RunSummary | undefined;
  notes: Note[];
  /** The length of its history. */
  events: number;
}

function notesOf({ raw }: WorkflowExecutionDescription): Note[] {
  return (raw.pendingActivities ?? []).flatMap(({ heartbeatDetails, lastFailure }) => {
    const payload = heartbeatDetails?.payloads?.[0];
    const { host, note } = payload
      ? defaultPayloadConverter.fromPayload<{ host?: string; note?: string }>(payload)
      : {};
    const text = note ?? (lastFailure?.message && `trying again: ${lastFailure.message.split('\n')[0]}`);
    return text ? [{ host, text }] : [];
  });
}

/** Starts, watches and signals the runs of one cluster. */
export class ClusterRuns {
  constructor(
    private readonly client: Client,
    readonly cluster: string,
    private readonly taskQueue: string = 'slipway',
  ) {}

  /** Gives the new run's ID, or undefined if another run is open. */
  async start<Name extends Exclude<WorkflowName, 'schedule'>>(
    workflow: Name,
    input: GivenInput<Name>,
  ): Promise<string | undefined> {
    const { approveBefore = [], approvers } = (input.spec as Partial<ClusterSpec>).run ?? {};
    const asks = approveBefore.length > 0 || !!approvers;
    const options = {
      workflowId: this.cluster,
      taskQueue: this.taskQueue,
      staticSummary: `${workflow} ${this.cluster}${asks ? ', with gates that wait for a person' : ''}`,
    };
    try {
      return (await this.client.workflow.start(workflow as string, { ...options, args: [input] })).firstExecutionRunId;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return undefined;
      throw error;
    }
  }

  /** Of that run, or of the latest. Undefined if there is none. */
  async status(runId?: string): Promise<RunStatus | undefined> {
    const described = await unlessMissing(this.client.workflow.getHandle(this.cluster, runId).describe());
    if (!described) return undefined;
    return {
      runId: described.runId,
      workflow: described.type === 'apply' ? 'bootstrap' : described.type,
      status: described.status.name,
      open: described.status.name === 'RUNNING',
      startedAt: described.startTime.toISOString(),
      summary: described.memo?.[SUMMARY_MEMO] as RunSummary | undefined,
      notes: notesOf(described),
      events: described.historyLength,
    };
  }

  /** Each host's state in each step. It needs a worker. */
  progress(runId?: string): Promise<Progress> {
    const handle = this.client.workflow.getHandle(this.cluster, runId);
    return this.client.withDeadline(Date.now() + QUERY_MS, () => handle.query<Progress>(PROGRESS_QUERY));
  }

  /** What the run was started with. */
  async input(runId: string): Promise<RunInput> {
    const { history } = await this.client.workflowService.getWorkflowExecutionHistory({
      namespace: this.client.options.namespace,
      execution: { workflowId: this.cluster, runId },
      maximumPageSize: 1,
    });
    const payload = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads?.[0];
    return defaultPayloadConverter.fromPayload<RunInput>(payload ?? {});
  }

  /** The `run` section that it goes by. Undefined if no worker tells, and `fixed` if its worker is too old to take another. */
  settings(runId: string): Promise<RunSettings | 'fixed' | undefined> {
    const handle = this.client.workflow.getHandle(this.cluster, runId);
    return this.client
      .withDeadline(Date.now() + QUERY_MS, () => handle.query<RunSettings>(SETTINGS_QUERY))
      .catch((error: unknown) => (error instanceof QueryNotRegisteredError ? 'fixed' : undefined));
  }

  async signal(name: SignalName, input: SignalInput = {}, runId?: string): Promise<void> {
    await this.client.workflow.getHandle(this.cluster, runId).signal(name, input);
  }

  /** Signals, and gives what became of it. Undefined if no worker tells in time. */
  async signalForReceipt(name: SignalName, input: SignalInput, runId: string): Promise<Receipt | undefined> {
    const [id, handle] = [randomUUID(), this.client.workflow.getHandle(this.cluster, runId)];
    const ask = (): Promise<Receipt | null> =>
      this.client.withDeadline(Date.now() + QUERY_MS, () => handle.query(RECEIPT_QUERY, id));
    // An open run keeps its worker, and one that gives no receipts would ignore a signal with an ID.
    const hasReceipts = !((await ask().catch((error: unknown) => error)) instanceof QueryNotRegisteredError);
    await this.signal(name, hasReceipts ? { ...input, id } : input, runId);
    for (const deadline = Date.now() + RECEIPT_MS; hasReceipts && Date.now() < deadline; await delay(POLL_MS)) {
      const receipt = await ask().catch(() => undefined);
      if (receipt) return receipt;
      if (receipt === null && !(await this.status(runId))?.open) return { ignored: 'the run had ended' };
    }
    return undefined;
  }

  /** The run rolls back, unless its file says `onFailure: keep`. */
  async cancel(runId?: string, who?: Pick<SignalInput, 'by' | 'reason'>): Promise<void> {
    const handle = this.client.workflow.getHandle(this.cluster, runId);
    if (who) await handle.signal(CANCELLING_SIGNAL, who);
    await handle.cancel();
  }

  /** Yields the run's state until it has ended. While the server is away, it yields undefined and goes on. */
  async *watch(runId: string): AsyncGenerator<{ status: RunStatus; progress: Progress | undefined } | undefined> {
    // Only to end the last wait early.
    const ending = new AbortController();
    const result = this.client.workflow.getHandle(this.cluster, runId).result();
    result.then(
      () => ending.abort(),
      (error: unknown) => error instanceof WorkflowFailedError && ending.abort(),
    );
    let progress: Progress | undefined;
    for (let asked = 0; ;) {
      const status = await this.client.withDeadline(Date.now() + QUERY_MS, () => this.status(runId)).catch(() => null);
      if (status === undefined) throw new SlipwayError(`Temporal no longer knows the run ${runId}.`);
      // A query costs the worker a task, and the answer changes only with the history.
      if (status?.summary && (status.events !== asked || !progress)) {
        progress = await this.progress(runId).catch(() => undefined);
        asked = status.events;
      }
      yield status ? { status, progress } : undefined;
      if (status && !status.open) return;
      await delay(POLL_MS, undefined, status ? { signal: ending.signal } : {}).catch(() => undefined);
    }
  }

  /** Why a run that has ended did not succeed, in Temporal's record. */
  async failure(runId: string): Promise<string | undefined> {
    try {
      await this.client.workflow.getHandle(this.cluster, runId).result();
      return undefined;
    } catch (error) {
      if (error instanceof WorkflowFailedError) return error.cause?.message ?? error.message;
      throw error;
    }
  }
}
