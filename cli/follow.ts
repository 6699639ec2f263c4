import { quote } from 'shell-quote';
import type { Connection } from '../client/connect.js';
import type { RunStatus } from '../client/index.js';
import type { ClusterFile } from '../config/index.js';
import { describeOutcome } from '../policy/outcome.js';
import { blame } from './blame.js';
import type { Flags } from './command.js';
import type { Printer } from './output.js';
import { ProgressView } from './progress.js';

const DETACHED = 130;
const ENDED = ['succeeded', 'failed', 'cancelled'];

export const howToReturn = ({ path }: ClusterFile): string =>
  `The run goes on. Follow it with: slipway watch ${quote([path])}`;

async function conclude(
  { runs }: Connection,
  file: ClusterFile,
  out: Printer,
  status: RunStatus,
  flags: Pick<Flags, 'exitCode'>,
): Promise<number | undefined> {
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
  return flags.exitCode && summary.drift?.length ? 3 : undefined;
}

/** Shows a run until it ends, and gives the exit status. Ctrl-C only detaches. */
export async function follow(
  connection: Connection,
  file: ClusterFile,
  out: Printer,
  runId: string,
  flags: Pick<Flags, 'exitCode'> = {},
): Promise<number | undefined> {
  const view = new ProgressView(out, file.path);
  process.once('SIGINT', () => {
    view.close();
    console.error(`\nDetached. ${howToReturn(file)}`);
    out.result({ cluster: file.spec.name, runId, state: 'running' });
    process.stdout.write('', () => process.exit(DETACHED));
  });
  for await (const seen of connection.runs.watch(runId)) {
    if (seen) view.show(seen.status, seen.progress);
    if (seen && !seen.status.open) {
      view.close();
      return conclude(connection, file, out, seen.status, flags);
    }
    await connection.engine.ensure();
  }
  return 1;
}
