import { needsUpgrade } from '../activities/cluster/upgrade.js';
import { directly } from '../activities/direct.js';
import { planWorkflow } from '../activities/plans/index.js';
import type { ClusterFile } from '../config/index.js';
import { describeFindings } from '../policy/outcome.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import type { Plan } from '../schemas/protocol/plan.js';
import type { Action, Flags } from './commands.js';
import { Printer } from './output.js';
import { printPlan } from './print-plan.js';
import { inputFor } from './start.js';

export function findPlan(workflow: RunName, file: ClusterFile, flags: Flags): Promise<Plan> {
  return directly((context) => planWorkflow(context, workflow, inputFor(workflow, file, flags)));
}

export async function showPlan(workflow: RunName, file: ClusterFile, flags: Flags): Promise<number | undefined> {
  return report(await findPlan(workflow, file, flags), file, flags);
}

export const plan: Action = async (file, flags) => {
  const found = await directly(async (context) => {
    if (!(await needsUpgrade(context, file.spec)))
      return planWorkflow(context, 'bootstrap', inputFor('bootstrap', file, flags));
    const upgrade = await planWorkflow(context, 'upgrade', inputFor('upgrade', file, flags));
    return {
      ...upgrade,
      warnings: [...upgrade.warnings, 'This is the plan of slipway upgrade. apply changes no version.'],
    };
  });
  return report(found, file, flags);
};

function report(found: Plan, file: ClusterFile, flags: Flags): number | undefined {
  const out = new Printer(flags);
  found.warnings.unshift(...file.warnings);
  if (found.changes.length > 0 || found.problems.length === 0) printPlan(out, found, true);
  out.result({ cluster: file.spec.name, changed: found.changes.length > 0, ...found });
  if (found.problems.length > 0) {
    out.fail(describeFindings(found.problems).join('\n'));
    return 1;
  }
  return flags.exitCode && (found.changes.length > 0 || found.fileDiffers?.length) ? 3 : undefined;
}
