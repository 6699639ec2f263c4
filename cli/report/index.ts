import { writeFile } from 'node:fs/promises';
import { findTimeline } from '../../client/report.js';
import { InputError } from '../../schemas/failure.js';
import type { Action } from '../command.js';
import { outcomeOfTimeline, reportPage } from './page.js';

export const report: Action = async ({ spec, path: file }, flags, out) => {
  const timeline = await findTimeline(spec, flags.run);
  const { runId, summary } = timeline;
  const path = flags.out ?? `${spec.name}-run-${summary?.number ?? runId}.html`;
  await writeFile(path, reportPage(spec.name, timeline, file)).catch((error: Error) => {
    throw new InputError(`Cannot write to ${path}: ${error.message}`);
  });
  out.say(`Wrote ${path}.`);
  out.result({ cluster: spec.name, number: summary?.number, runId, outcome: outcomeOfTimeline(timeline), path });
};
