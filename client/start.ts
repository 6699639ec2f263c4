import type { ClusterFile } from '../config/index.js';
import { isUndoing } from '../policy/kinds.js';
import { describeFindings } from '../policy/outcome.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { digestOfInput, type RunInput, type RunName } from '../schemas/protocol/inputs.js';
import { withRuns, type Connection } from './connect.js';
import type { RunStatus } from './index.js';
import { inputFor, type RunOptions } from './input.js';
import type { RunPlan } from './plan.js';

/** Whoever starts a run. */
export interface Operator<Result> {
  /** Unset where they have seen the plan already. */
  show?(plan: RunPlan): void;
  /** Asks whether to go ahead with the plan that was shown. Unset where there is nobody to ask. */
  confirm?: (() => Promise<boolean>) | undefined;
  started(connection: Connection, runId: string, wasOpen: boolean): Promise<Result>;
}

/** The open run's ID, if it is the one that this input would start. */
function joinable(open: RunStatus | undefined, workflow: RunName, input: RunInput): string {
  const { summary } = open ?? {};
  const isSameWork = open?.workflow === workflow && (!summary || summary.specDigest === digestOfInput(input));
  if (isSameWork && (input.expect === undefined || input.expect === summary?.expect)) return open.runId;
  throw new SlipwayError(
    `${input.spec.name} is held by another run: ${open?.workflow}, started by ${summary?.by ?? 'someone'} at ${open?.startedAt}. ` +
      (isSameWork ? `It is not known to be bound to the plan ${input.expect}. ` : '') +
      'Follow it with slipway watch, or stop it with slipway cancel.',
  );
}

/** Starts a run, or attaches to the same one if it is open. An operator who is asked binds the run to what they saw. */
export async function startRun<Result>(
  workflow: RunName,
  file: ClusterFile,
  options: RunOptions,
  { show, confirm, started }: Operator<Result>,
): Promise<Result> {
  const input = inputFor(workflow, file, options);
  const changes = workflow !== 'backup' && (workflow !== 'drift' || options.repair);
  if (!changes && workflow === 'drift' && input.expect)
    throw new InputError('--expect goes with a run that changes hosts, such as drift --repair.');
  const asks = changes && confirm && !input.yes && input.expect === undefined;
  // Nothing in the file says what a rollback will do, or from whom the cluster is taken.
  const shows = asks || isUndoing(workflow) || (changes && input.takeOver);
  return withRuns(file.spec, 'fresh', async (connection) => {
    const { runs } = connection;
    const isFree = !(await runs.status())?.open;
    if (isFree && shows && show) {
      const plan = await (await import('./plan.js')).planRun(file, options, workflow);
      if (plan.problems.length > 0) throw new SlipwayError(describeFindings(plan.problems).join('\n'));
      show(plan);
      if (asks && plan.changes.length > 0 && !(await confirm())) throw new SlipwayError('Nothing was changed.');
      if (asks) input.expect = plan.digest;
    }
    const runId = isFree ? await runs.start(workflow, input) : undefined;
    return started(connection, runId ?? joinable(await runs.status(), workflow, input), !runId);
  });
}
