import { quote } from 'shell-quote';
import { planRun, type RunPlan } from '../client/plan.js';
import { commandOf } from '../policy/kinds.js';
import { describeFindings } from '../policy/outcome.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import type { Action, Flags } from './command.js';
import { planMarkdown } from './plan-markdown.js';
import { printSummary } from './plan-summary.js';
import { printPlan } from './print-plan.js';

/** The command that does what the plan shows, or nothing. */
export function bindingCommand({ workflow, digest, problems }: RunPlan, flags: Flags): string | undefined {
  if (problems.length > 0) return undefined;
  const options = {
    renew: workflow === 'certs',
    repair: workflow === 'drift',
    due: flags.due,
    to: flags.to,
    'no-encrypt': flags.encrypt === false,
    from: flags.from,
    survivor: flags.survivor,
    'before-upgrade': flags.beforeUpgrade,
    limit: flags.limit?.join(),
    'no-services': workflow === 'bootstrap' && flags.services === false,
    keys: flags.keys?.join(),
    until: flags.until,
    abort: workflow === 'rotate' && flags.abort,
    via: workflow === 'upgrade' && flags.via?.join(),
    canary: flags.canary,
    command: flags.command,
    'no-reboot': flags.reboot === false,
    waive: flags.waive?.join(),
    'take-over': flags.takeOver,
    expect: digest,
  };
  const words = Object.entries(options).flatMap(([name, value]) =>
    value ? [`--${name}`, ...(value === true ? [] : [value])] : [],
  );
  const [name = '', ...own] = commandOf(workflow).split(' ');
  return quote(['slipway', name, flags.path.replace(/^-/, './-'), ...own, ...words]);
}

export function planner(workflow?: RunName): Action {
  return async (file, flags, out) => {
    const plan = await planRun(file, flags, workflow);
    const { changes, problems, fileDiffers } = plan;
    const command = bindingCommand(plan, flags);
    const digest = command && plan.digest;
    if (flags.format === 'markdown') {
      const document = planMarkdown(plan, { ...flags, cluster: file.spec.name, command });
      out.say(document.text);
      if (!document.hasEveryWarning) out.warn(plan.warnings);
    } else {
      if (changes.length === 0 && problems.length > 0) out.warn(plan.warnings);
      else if (flags.summary) printSummary(out, plan);
      else printPlan(out, plan, true);
      if (command) out.tell(undefined, `Plan digest: ${digest}. To do this and nothing else, run:`, `  ${command}`);
    }
    out.result({ cluster: file.spec.name, changed: changes.length > 0, ...plan, digest, command });
    if (problems.length === 0) return flags.exitCode && (changes.length > 0 || fileDiffers?.length) ? 3 : 0;
    out.fail(describeFindings(problems).join('\n'));
    return 1;
  };
}
