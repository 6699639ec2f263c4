import { quote } from 'shell-quote';
import { EngineReplaced, withRuns, type Connection } from '../client/connect.js';
import type { RunStatus } from '../client/index.js';
import type { ClusterFile } from '../config/index.js';
import type { CommandOutputs } from './command-output.js';
import { conclude, concludeStop, type Conclusion } from './conclude.js';
import type { Printer } from './output.js';
import { ProgressView } from './progress.js';

const DETACHED = 130;

export const howToReturn = ({ path }: ClusterFile): string =>
  `The run goes on. Follow it with: slipway watch ${quote([path])}`;

/** Shows a run until it ends. Ctrl-C only detaches. */
export async function follow(
  connection: Connection,
  file: ClusterFile,
  out: Printer,
  runId: string,
  exitCode = false,
  outputs?: CommandOutputs,
): Promise<Conclusion> {
  const view = new ProgressView(out, file.path);
  process.once('SIGINT', () => {
    view.close();
    console.error(`\nDetached. ${howToReturn(file)}`);
    out.result({ cluster: file.spec.name, runId, state: 'running' });
    process.stdout.write('', () => process.exit(DETACHED));
  });
  let last: RunStatus | undefined;
  const watch = async ({ runs, engine }: Connection): Promise<Conclusion> => {
    for await (const seen of runs.watch(runId)) {
      if (outputs) view.above(outputs.take(seen?.progress));
      if (seen) view.show((last = seen.status), seen.progress);
      if (seen && !seen.status.open) {
        view.close();
        if (outputs) out.addToResult({ output: await outputs.finish() });
        const { outcome, code } = await conclude(runs, file, out, seen.status);
        return { outcome, code: code || (exitCode && seen.status.summary?.drift?.length ? 3 : 0) };
      }
      await engine.ensure();
    }
    return { outcome: 'failed', code: 1 };
  };
  const watchAnew = (error: unknown): Promise<Conclusion> => {
    if (!(error instanceof EngineReplaced)) throw error;
    return withRuns(file.spec, 'keep', async (next) => {
      if (await next.runs.status(runId)) return watch(next).catch(watchAnew);
      view.close();
      return concludeStop(file, out, last ?? { runId, workflow: '', summary: undefined }, true);
    });
  };
  return watch(connection).catch(watchAnew);
}
