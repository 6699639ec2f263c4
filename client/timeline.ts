// What happened in a run, from Temporal's history of it. No worker is needed, and no host.
import type { WorkflowClient, WorkflowHandle } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import pLimit from 'p-limit';
import { ACTIVITIES, traitsOf, type ActivityName } from '../schemas/protocol/activities.js';
import { SUMMARY_MEMO, type Gate, type RunSummary, type Stop } from '../schemas/protocol/run.js';
import { unlessMissing } from './missing.js';

type Event = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];
type Payload = Parameters<typeof defaultPayloadConverter.fromPayload>[0];

const HISTORIES_AT_ONCE = 8;

/** One activity. Times are milliseconds since the epoch. */
export interface Span {
  /** A host's name, or `cluster`. */
  place: string;
  step: string;
  from: number;
  /** Unset if no end was heard of. */
  to?: number;
  state: 'running' | 'done' | 'failed' | 'cancelled';
  attempts: number;
  /** Why the last attempt but one failed. Temporal keeps no earlier one. */
  retriedFor?: string | undefined;
  failure?: string | undefined;
  /** What it changed or, if it failed, was changing. */
  changes: string[];
  /** What has become of those. Unset while they stand. */
  fate?: Fate | undefined;
}

/** An activity with what tells the fate of its changes. */
export interface Traced extends Span {
  activity: string;
  sequence?: number | undefined;
  /** Of an undo: it goes back over the writes with a higher sequence. */
  after?: number | undefined;
}

/** `undoing` is a rollback's own work, and `failed` may have been done in part. */
export type Fate = 'failed' | 'failed-undone' | 'undone' | 'undoing' | 'undoing-failed';

export interface Timeline {
  runId: string;
  workflow: string;
  /** Temporal's word, as in `RunStatus`. */
  status: string;
  from: number;
  /** Now, if the run is open. */
  to: number;
  summary: RunSummary | undefined;
  /** The starter's. The record has it only once the run has claimed the cluster. */
  note?: string | undefined;
  /** Of a run that was terminated. */
  stop?: Stop;
  /** Why Temporal says that it failed. */
  failure: string | undefined;
  /** By their start. */
  spans: Traced[];
  /** Each gate that opened. */
  gates: Gate[];
  /** How many of its child workflows Temporal no longer has. */
  missing: number;
}

function decoded<T>(payload: Payload | null | undefined): T | undefined {
  return payload ? defaultPayloadConverter.fromPayload<T>(payload) : undefined;
}

function timeOf({ eventTime }: Event): number {
  return Number(eventTime?.seconds ?? 0) * 1000 + (eventTime?.nanos ?? 0) / 1e6;
}

function linesIn(activity: string, payload: Payload | undefined): string[] {
  // An old history may name an activity that is no more.
  const isChange = activity in ACTIVITIES && traitsOf(activity as ActivityName).result === 'changes';
  if (!isChange && activity !== 'planHostUndo' && activity !== 'undoObjects') return [];
  const result = decoded<string[] | { lines: string[] }>(payload) ?? [];
  // Release 0.1.0's undoObjects may give what it left, as a bare list.
  return Array.isArray(result) ? (isChange ? result : []) : result.lines;
}

/** The activities in one history, by their IDs. */
function spansIn(events: Event[]): Map<string, Traced> {
  const byEvent = new Map<string, { id: string; span: Traced }>();
  for (const event of events) {
    const {
      activityTaskScheduledEventAttributes: scheduled,
      activityTaskStartedEventAttributes: started,
      activityTaskCompletedEventAttributes: completed,
      activityTaskCancelRequestedEventAttributes: cancelled,
    } = event;
    const failed = event.activityTaskFailedEventAttributes ?? event.activityTaskTimedOutEventAttributes;
    if (scheduled) {
      const activity = scheduled.activityType?.name ?? '';
      const summary = decoded<string>(event.userMetadata?.summary) ?? '';
      const [, place = 'cluster', step = activity] = /^(.+?): (.+)$/s.exec(summary) ?? [];
      const { sequence, after } = decoded<Pick<Traced, 'sequence' | 'after'>>(scheduled.input?.payloads?.[0]) ?? {};
      const span: Traced = {
        place,
        step,
        from: timeOf(event),
        state: 'running',
        attempts: 1,
        changes: [],
        activity,
        sequence,
        after,
      };
      byEvent.set(String(event.eventId), { id: scheduled.activityId ?? '', span });
    }
    const { span } = byEvent.get(String((started ?? completed ?? failed ?? cancelled)?.scheduledEventId)) ?? {};
    if (!span) continue;
    if (started) {
      span.attempts = started.attempt ?? 1;
      span.retriedFor = started.lastFailure?.message ?? undefined;
      continue;
    }
    span.to = timeOf(event);
    span.state = completed ? 'done' : failed ? 'failed' : 'cancelled';
    span.failure = failed?.failure?.message ?? undefined;
    const details = failed?.failure?.applicationFailureInfo?.details?.payloads?.[0];
    span.changes =
      decoded<{ attempted?: string[] }>(details)?.attempted ?? linesIn(span.activity, completed?.result?.payloads?.[0]);
  }
  return new Map([...byEvent.values()].map(({ id, span }) => [id, span]));
}

class Reader {
  readonly spans: Traced[] = [];
  readonly gates = new Map<string, Gate>();
  missing = 0;
  note: string | undefined;
  private readonly limit = pLimit(HISTORIES_AT_ONCE);

  constructor(private readonly client: WorkflowClient) {}

  /** Reads an execution and all its children. Gives the reason if it failed. */
  async follow(workflowId: string, runId: string): Promise<string | undefined> {
    const events = await this.limit(() => this.read(workflowId, runId));
    const started = events[0]?.workflowExecutionStartedEventAttributes;
    const note = !started?.parentWorkflowExecution && decoded<{ note?: unknown }>(started?.input?.payloads?.[0])?.note;
    if (typeof note === 'string') this.note = note;
    const children = events.flatMap(
      (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution ?? [],
    );
    await Promise.all(children.map((child) => this.follow(child.workflowId ?? '', child.runId ?? '')));
    return events.at(-1)?.workflowExecutionFailedEventAttributes?.failure?.message ?? undefined;
  }

  private async read(workflowId: string, runId: string): Promise<Event[]> {
    const handle = this.client.getHandle(workflowId, runId);
    const found = await unlessMissing(Promise.all([handle.fetchHistory(), handle.describe()]));
    if (!found) this.missing++;
    const events = found?.[0].events ?? [];
    const spans = spansIn(events);
    // The history says nothing of an activity's attempts until it has ended.
    for (const { activityId, attempt, lastFailure } of found?.[1].raw.pendingActivities ?? []) {
      const retries = { attempts: attempt ?? 1, retriedFor: lastFailure?.message ?? undefined };
      Object.assign(spans.get(activityId ?? '') ?? {}, retries);
    }
    for (const span of spans.values()) this.spans.push(span);
    for (const { workflowPropertiesModifiedEventAttributes: modified } of events) {
      const gate = decoded<RunSummary>(modified?.upsertedMemo?.fields?.[SUMMARY_MEMO])?.gate;
      if (gate) this.gates.set(`${gate.id} ${gate.openedAt}`, gate);
    }
    return events;
  }
}

/** Of that run of the cluster, or of its latest. Undefined if this Temporal server does not have it. */
export async function readTimeline(
  client: WorkflowClient,
  cluster: string,
  runId?: string,
): Promise<Timeline | undefined> {
  const run = await unlessMissing(client.getHandle(cluster, runId).describe());
  if (!run) return undefined;
  const reader = new Reader(client);
  const failure = await reader.follow(cluster, run.runId);
  return {
    runId: run.runId,
    workflow: run.type,
    status: run.status.name,
    from: run.startTime.getTime(),
    to: run.closeTime?.getTime() ?? Date.now(),
    summary: run.memo?.[SUMMARY_MEMO] as RunSummary | undefined,
    note: reader.note,
    failure,
    spans: reader.spans.sort((a, b) => a.from - b.from),
    gates: [...reader.gates.values()],
    missing: reader.missing,
  };
}
