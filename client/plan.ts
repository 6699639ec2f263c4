import { needsUpgrade } from '../activities/cluster/upgrade.js';
import type { Context } from '../activities/context.js';
import { directly } from '../activities/direct.js';
import { planWorkflow } from '../activities/plans/index.js';
import type { ClusterFile } from '../config/index.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import type { Plan } from '../schemas/protocol/plan.js';
import { inputFor, type RunOptions } from './input.js';

export type RunPlan = Plan & { workflow: RunName };

export async function planIn(
  context: Context,
  file: ClusterFile,
  options: RunOptions,
  asked?: RunName,
): Promise<RunPlan> {
  const workflow = asked ?? ((await needsUpgrade(context, file.spec)) ? 'upgrade' : 'bootstrap');
  const plan = await planWorkflow(context, workflow, inputFor(workflow, file, options));
  if (!asked && workflow === 'upgrade')
    plan.warnings.push('This is the plan of slipway upgrade. apply changes no version.');
  return { workflow, ...plan, warnings: [...file.warnings, ...plan.warnings] };
}

/** What a workflow would do. With none named, it is apply, or upgrade if the file has a new version. */
export const planRun = (file: ClusterFile, options: RunOptions, workflow?: RunName): Promise<RunPlan> =>
  directly((context) => planIn(context, file, options, workflow));
