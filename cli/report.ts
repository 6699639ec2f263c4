import { writeFile } from 'node:fs/promises';
import { findReport } from '../client/report.js';
import { InputError } from '../schemas/failure.js';
import { reportPage } from '../views/report.js';
import type { Action } from './command.js';

export const report: Action = async ({ spec, path: file }, flags, out) => {
  const found = await findReport(spec, flags.run);
  const { cluster, number, runId, outcome } = found;
  const path = flags.out ?? `${cluster}-run-${number ?? runId}.html`;
  await writeFile(path, reportPage(found, file)).catch((error: Error) => {
    throw new InputError(`Cannot write to ${path}: ${error.message}`);
  });
  if (!found.timeline)
    out.warn(["This Temporal server does not have the run's history, so the page has what the cluster remembers."]);
  out.say(`Wrote ${path}.`);
  out.result({ cluster, number, runId, outcome, path });
};
