import { writeFile } from 'node:fs/promises';
import type { Timeline } from '../../client/timeline.js';
import { commandOf } from '../../policy/kinds.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../../schemas/failure.js';
import type { Action } from '../commands.js';
import { hasTemporal, withRuns } from '../connect.js';
import { moment, Printer } from '../output.js';
import { reportPage } from './page.js';

async function timelineOf(spec: ClusterSpec, runId: string | undefined): Promise<Timeline | undefined> {
  if (!hasTemporal()) return undefined;
  return withRuns(spec, 'none', async ({ engine }) =>
    (await import('../../client/timeline.js')).readTimeline(engine.client.workflow, spec.name, runId),
  );
}

/** Only the cluster's record knows which of Temporal's runs has that number. */
async function numbered(spec: ClusterSpec, number: number): Promise<Timeline> {
  const { directly } = await import('../../activities/direct.js');
  const { pastRuns } = await import('../../activities/inspect/status.js');
  const run = (await directly((context) => pastRuns(context, spec))).find((each) => each.number === number);
  if (!run) throw new InputError(`${spec.name} remembers no run ${number}. slipway history lists its runs.`);
  const timeline = await timelineOf(spec, run.runId);
  if (timeline) return timeline;
  throw new SlipwayError(
    `This Temporal server does not have the history of run ${number} (${commandOf(run.workflow)} by ${run.by} at ` +
      `${moment(run.startedAt)}). It ran on another, or is older than this one keeps. ` +
      'slipway history shows what the cluster remembers of it.',
  );
}

export const report: Action = async ({ spec }, flags) => {
  const { run } = flags;
  const timeline = await (typeof run === 'number' ? numbered(spec, run) : timelineOf(spec, run));
  if (!timeline) {
    throw new SlipwayError(
      `This Temporal server has the history of no run ${run ? `${run} ` : ''}of ${spec.name}. ` +
        'slipway history shows what the cluster remembers.',
    );
  }
  const { runId, summary } = timeline;
  const path = flags.out ?? `${spec.name}-run-${summary?.number ?? runId}.html`;
  await writeFile(path, reportPage(spec.name, timeline)).catch((error: Error) => {
    throw new InputError(`Cannot write to ${path}: ${error.message}`);
  });
  const out = new Printer(flags);
  out.say(`Wrote ${path}.`);
  out.result({ cluster: spec.name, number: summary?.number, runId, path });
  return undefined;
};
