import { quote } from 'shell-quote';
import type { Connection } from '../client/connect.js';
import type { ClusterRuns, RunStatus } from '../client/index.js';
import type { ClusterFile } from '../config/index.js';
import { describeOutcome } from '../policy/outcome.js';
import { blame } from './blame.js';
import type { CommandOutputs } from './command-output.js';
import type { Printer } from './output.js';
import { ProgressView } from './progress.js';

const DETACHED = 130;
const ENDED = ['succeeded', 'failed', 'cancelled'];

export const howToReturn = ({ path }: ClusterFile): string =>
  `The run goes on. Follow it with: slipway watch ${quote([path])}`;

async function conclude(runs: ClusterRuns, file: ClusterFile, out: Printer, status: RunStatus): Promise<number> {
  const { summary, runId } = status;
  if (!summary || !ENDED.includes(summary.state)) {
    const error =
      status.status === 'TERMINATED'
        ? 'The run was terminated where it stood. Apply again to finish it, or roll it back.'
        : await runs.failure(runId);
    out.fail(error ?? status.status);
    out.result({ ...summary, state: 'failed', runId, error });
    return 1;
  }
  const outcome = describeOutcome(summary, (failure) => blame(file, failure));
  out.warn(summary.warnings);
  out.result({ ...summary, runId });
  if (summary.state !== 'succeeded') {
    out.fail(outcome);
    return 1;
  }
  const done = summary.changed ? `${summary.cluster} is as its file says (run ${summary.number}).` : 'No changes.';
  const isWhole = summary.workflow === 'bootstrap' && summary.leftOut.length === 0 && !summary.partial;
  const ending = isWhole || !summary.changed ? done : `Run ${summary.number} has ended.`;
  out.say(...(outcome ? [out.paint(undefined, outcome)] : []), ...(outcome && !isWhole ? [] : [ending]));
  return 0;
}

/** Shows a run until it ends, and gives the exit status. Ctrl-C only detaches. */
export async function follow(
  { runs, engine }: Connection,
  file: ClusterFile,
  out: Printer,
  runId: string,
  exitCode = false,
  outputs?: CommandOutputs,
): Promise<number> {
  const view = new ProgressView(out, file.path);
  process.once('SIGINT', () => {
    view.close();
    console.error(`\nDetached. ${howToReturn(file)}`);
    out.result({ cluster: file.spec.name, runId, state: 'running' });
    process.stdout.write('', () => process.exit(DETACHED));
  });
  for await (const seen of runs.watch(runId)) {
    if (outputs) view.above(outputs.take(seen?.progress));
    if (seen) view.show(seen.status, seen.progress);
    if (seen && !seen.status.open) {
      view.close();
      if (outputs) out.addToResult({ output: await outputs.finish() });
      return (await conclude(runs, file, out, seen.status)) || (exitCode && seen.status.summary?.drift?.length ? 3 : 0);
    }
    await engine.ensure();
  }
  return 1;
}
