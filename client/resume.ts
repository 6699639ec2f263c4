// What a paused run takes from the file that it is resumed with, and what it cannot.
import { dirname } from 'node:path';
import type { ClusterFile } from '../config/index.js';
import { differingFields } from '../policy/differences.js';
import { clusterSpec, type ClusterSpec } from '../schemas/cluster/index.js';
import type { RunInput } from '../schemas/protocol/inputs.js';
import { takenUp, type RunSettings } from '../schemas/protocol/run.js';
import type { ClusterRuns, RunStatus } from './index.js';

export interface Edits {
  /** The fields of `run` that the run now goes by. */
  taken: string[];
  /** The other fields in which the file differs from the one that the run began with. */
  ignored: string[];
}

/** The spec as it would be read in another checkout, with this release's defaults. */
function specAt(directory: string, input: RunInput): ClusterSpec {
  const moved = (_: string, value: unknown): unknown =>
    input.directory && typeof value === 'string' && value.startsWith(`${input.directory}/`)
      ? directory + value.slice(input.directory.length)
      : value;
  const spec: unknown = JSON.parse(JSON.stringify(input.spec), moved);
  return clusterSpec.safeParse(spec).data ?? input.spec;
}

/** `run` is what the signal is to carry. */
export async function editsSince(
  runs: ClusterRuns,
  { runId, workflow }: RunStatus,
  { spec, path }: ClusterFile,
  waive: RunSettings['waive'] = [],
): Promise<{ edits: Edits; run?: RunSettings }> {
  const [input, live] = await Promise.all([runs.input(runId), runs.settings(runId)]);
  const began = specAt(dirname(path), input);
  const current = live && live !== 'fixed' ? live : began.run;
  const run = takenUp(current, { ...spec.run, waive: [...spec.run.waive, ...waive] });
  const changed = differingFields({ run: current }, { run });
  // A backup's flags are written into its input's `backup`.
  const rest = (each: ClusterSpec): object => ({
    ...each,
    run: { taskQueue: each.run.taskQueue },
    ...(workflow === 'backup' && { backup: undefined }),
  });
  const ignored = differingFields(rest(began), rest(spec));
  // With no worker to ask, it is sent even if unchanged: an earlier resume may have brought another.
  if (live === 'fixed' || (live && changed.length === 0))
    return { edits: { taken: [], ignored: [...changed, ...ignored] } };
  return { run, edits: { taken: changed, ignored } };
}
