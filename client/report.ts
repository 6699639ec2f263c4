import { commandOf } from '../policy/kinds.js';
import { describeTime } from '../policy/wording.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { SlipwayError } from '../schemas/failure.js';
import { hasTemporal, withRuns } from './connect.js';
import { readTimeline, type Timeline } from './timeline.js';

/** Of the run with that number or that ID of Temporal's, or else of the latest. */
export async function findTimeline(spec: ClusterSpec, run?: number | string): Promise<Timeline> {
  // Only the cluster's record knows which of Temporal's runs has a number.
  const entry = typeof run === 'number' ? await (await import('./history.js')).findRun(spec, run) : undefined;
  const runId = entry?.runId ?? run?.toString();
  const timeline =
    hasTemporal() &&
    (await withRuns(spec, 'none', ({ engine }) => readTimeline(engine.client.workflow, spec.name, runId)));
  if (timeline && timeline.status === 'TERMINATED')
    return { ...timeline, stop: await (await import('./ending.js')).readStop(spec, timeline) };
  if (timeline) return timeline;
  throw new SlipwayError(
    entry
      ? `This Temporal server does not have the history of run ${run} (${commandOf(entry.workflow)} by ${entry.by} at ` +
          `${describeTime(entry.startedAt)}). It ran on another, or is older than this one keeps. ` +
          'slipway history shows what the cluster remembers of it.'
      : `This Temporal server has the history of no run ${run ? `${run} ` : ''}of ${spec.name}. ` +
          'slipway history shows what the cluster remembers.',
  );
}
