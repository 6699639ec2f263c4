// All that is known of one run: Temporal's history of it, the cluster's record of it, or both.
import { setTimeout as delay } from 'node:timers/promises';
import { hasEnded, outcomeOfSummary } from '../policy/unfinished.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { RunOutcome } from '../schemas/protocol/run.js';
import { hasTemporal, withRuns } from './connect.js';
import { readStop } from './ending.js';
import { withFates } from './fates.js';
import { readHistory, type PastRun } from './history.js';
import { readTimeline, type Timeline } from './timeline.js';

/** A report is often wanted just when the hosts are down. */
const RECORD_MS = 8000;

export interface RunReport {
  cluster: string;
  runId: string;
  workflow: string;
  number: number | undefined;
  outcome: RunOutcome;
  /** It ended otherwise, and `slipway rollback` has undone it since. */
  isUndoneLater: boolean;
  /** Unset if this Temporal server does not have the run. */
  timeline: Timeline | undefined;
  /** Unset if the run claimed nothing, or the record was not read. */
  past: PastRun | undefined;
  /** No control-plane host gave the record. */
  lacksRecord: boolean;
}

function outcomeOfTimeline({ summary, stop, status }: Timeline): RunOutcome {
  if (summary && hasEnded(summary)) return outcomeOfSummary(summary);
  return stop?.outcome ?? (status === 'RUNNING' ? 'running' : status === 'TERMINATED' ? 'abandoned' : 'failed');
}

/** `runs` is what the record has. Gives undefined if neither knows the run. */
export function reportOf(
  cluster: string,
  runId: string,
  timeline: Timeline | undefined,
  runs: PastRun[] | undefined,
): RunReport | undefined {
  const past = runs?.find((run) => run.runId === runId);
  const common = { cluster, runId, past, lacksRecord: !runs };
  if (!timeline) return past && { ...past, ...common, timeline, isUndoneLater: false };
  const own = outcomeOfTimeline(timeline);
  const isUndoneLater = past?.outcome === 'rolled-back' && own !== 'rolled-back' && own !== 'running';
  return {
    ...common,
    workflow: timeline.workflow,
    number: timeline.summary?.number ?? past?.number,
    outcome: isUndoneLater ? 'rolled-back' : own,
    isUndoneLater,
    timeline: { ...timeline, spans: withFates(timeline.spans, isUndoneLater) },
  };
}

/** A run that was terminated has said nothing of its end, so the hosts are asked. */
export async function withStop(spec: ClusterSpec, timeline: Timeline | undefined): Promise<Timeline | undefined> {
  return timeline?.status === 'TERMINATED' ? { ...timeline, stop: await readStop(spec, timeline) } : timeline;
}

async function runsIfAnswered(spec: ClusterSpec): Promise<PastRun[] | undefined> {
  const read = readHistory(spec).catch((error: unknown) => {
    if (!(error instanceof SlipwayError)) throw error;
  });
  return (await Promise.race([read, delay(RECORD_MS, undefined, { ref: false })]))?.runs;
}

/** Of the run with that number or that ID of Temporal's, or else of the latest. */
export async function findReport(spec: ClusterSpec, run?: number | string): Promise<RunReport> {
  // Only the cluster's record knows which of Temporal's runs has a number.
  const runs = typeof run === 'number' ? (await readHistory(spec)).runs : await runsIfAnswered(spec);
  const asked = typeof run === 'number' ? runs?.find(({ number }) => number === run)?.runId : run;
  if (run !== undefined && !asked)
    throw new InputError(`${spec.name} remembers no run ${run}. slipway history lists its runs.`);
  const here = hasTemporal()
    ? await withRuns(spec, 'none', ({ engine }) => readTimeline(engine.client.workflow, spec.name, asked))
    : undefined;
  const last = asked ? undefined : runs?.at(-1);
  const isLastElsewhere =
    last && (!here || (here.status !== 'RUNNING' && last.runId !== here.runId && Date.parse(last.startedAt) > here.to));
  const timeline = isLastElsewhere ? undefined : await withStop(spec, here);
  const report = reportOf(spec.name, timeline?.runId ?? asked ?? last?.runId ?? '', timeline, runs);
  if (report) return report;
  throw new SlipwayError(
    `Neither this Temporal server nor a control-plane host tells of ${run ? `the run ${run}` : 'any run'} of ${spec.name}.`,
  );
}
