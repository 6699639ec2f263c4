import { resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import type { RunStatus } from '../client/index.js';
import type { ClusterFile } from '../config/index.js';
import { describeFindings } from '../policy/outcome.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { describeIssues } from '../schemas/issues.js';
import {
  digestOfInput,
  INPUTS,
  type InputOfWorkflow,
  type RunInput,
  type RunName,
  type Source,
} from '../schemas/protocol/inputs.js';
import type { Action, Flags } from './commands.js';
import { whoAmI, withRuns } from './connect.js';
import { follow, howToReturn } from './follow.js';
import { isAttended, Printer } from './output.js';
import { printPlan } from './print-plan.js';

/** These show their plan even where nobody is asked, since nothing in the file says what they will do. */
const ALWAYS_SHOWN: RunName[] = ['rollback'];

function sourceOf({ from, survivor, beforeUpgrade }: Flags): Source {
  const given = [from && { archive: resolve(from) }, survivor && { survivor }, beforeUpgrade && { beforeUpgrade }];
  const [source, ...others] = given.filter((each) => typeof each === 'object');
  if (source && others.length === 0) return source;
  throw new InputError('Give one of --from ARCHIVE, --survivor HOST and --before-upgrade.');
}

/** What each command's flags add to its workflow's input. */
const OPTIONS: Partial<Record<RunName, (flags: Flags) => object>> = {
  bootstrap: ({ limit, services }) => ({ limit, noServices: services === false }),
  upgrade: ({ limit, canary, via }) => ({ limit, canary, via }),
  maintain: ({ limit, canary, command, reboot }) => ({ limit, canary, command, reboot }),
  certs: ({ due }) => ({ all: !due }),
  restore: (flags) => ({ from: sourceOf(flags) }),
  drift: ({ repair }) => ({ repair }),
};

export function inputFor<Name extends RunName>(
  workflow: Name,
  { spec }: ClusterFile,
  flags: Flags,
): InputOfWorkflow<Name> {
  const backup = {
    ...spec.backup,
    ...(flags.to && { to: { directory: resolve(flags.to) } }),
    ...(flags.encrypt === false && { encrypt: false }),
  };
  const { yes, takeOver } = flags;
  const parsed = INPUTS[workflow].safeParse({
    spec: { ...spec, backup },
    by: whoAmI(flags),
    yes,
    takeOver,
    ...OPTIONS[workflow]?.(flags),
  });
  if (!parsed.success) throw new InputError(describeIssues(parsed.error));
  return parsed.data as InputOfWorkflow<Name>;
}

/** Shows the plan and, where there is someone to ask, goes on only with their consent. */
async function preview(workflow: RunName, file: ClusterFile, flags: Flags, asks: boolean): Promise<void> {
  const { findPlan } = await import('./plan.js');
  const plan = await findPlan(workflow, file, flags);
  // A run that takes over is not held back by all that a plan is.
  if (plan.problems.length > 0 && !flags.takeOver) throw new SlipwayError(describeFindings(plan.problems).join('\n'));
  if (plan.changes.length > 0) printPlan(new Printer(flags), plan, false);
  if (plan.changes.length === 0 || !asks) return;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go ahead? [y/N] ').catch(() => '');
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new SlipwayError('Nothing was changed.');
}

/** The open run's ID, if it is the one that this command would start. */
function joinable(open: RunStatus | undefined, workflow: RunName, input: RunInput): string {
  const { summary } = open ?? {};
  if (open?.workflow === workflow && (!summary || summary.specDigest === digestOfInput(input))) return open.runId;
  throw new SlipwayError(
    `${input.spec.name} is held by another run: ${open?.workflow}, started by ${summary?.by ?? 'someone'} at ${open?.startedAt}. ` +
      'Follow it with slipway watch, or stop it with slipway cancel.',
  );
}

export function starter(workflow: RunName): Action {
  return async (file, flags) => {
    if (flags.plan) return (await import('./plan.js')).showPlan(workflow, file, flags);
    const input = inputFor(workflow, file, flags);
    const onlyLooks = workflow === 'backup' || (workflow === 'drift' && !flags.repair);
    const asks = !flags.yes && isAttended(process.stdin) && !onlyLooks;
    return withRuns(file.spec, 'fresh', async (connection) => {
      const { runs } = connection;
      const out = new Printer(flags);
      let runId: string | undefined;
      if (!(await runs.status())?.open) {
        if (asks || ALWAYS_SHOWN.includes(workflow)) await preview(workflow, file, flags, asks);
        runId = await runs.start(workflow, input);
      }
      if (!runId) {
        runId = joinable(await runs.status(), workflow, input);
        out.say('This run is already open. Attaching to it.');
      }
      if (!flags.detach) return follow(connection, file, out, runId, flags);
      out.say(howToReturn(file));
      out.result({ cluster: file.spec.name, runId, state: 'running' });
      return undefined;
    });
  };
}
