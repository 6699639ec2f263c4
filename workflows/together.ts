// Steps of a new cluster that share one look at each host and one commit.
import { patched } from '@temporalio/workflow';
import type { StepOptions } from '../activities/host/converge.js';
import type { HostState } from '../schemas/protocol/run.js';
import type { Target } from '../schemas/protocol/scope.js';
import type { HostStep } from '../schemas/steps.js';
import type { Run } from './run.js';
import { notLeftOut, persist } from './step.js';

/** Splits the steps wherever one must go alone. */
function groupsOf(steps: HostStep[], goesAlone: (step: HostStep) => boolean): HostStep[][] {
  const groups: HostStep[][] = [[]];
  for (const step of steps) {
    if (goesAlone(step)) groups.push([step], []);
    else groups.at(-1)?.push(step);
  }
  return groups;
}

async function asOne(run: Run, steps: [HostStep, ...HostStep[]], among: Target[], options: StepOptions): Promise<void> {
  const { session } = run;
  const [first] = steps;
  const stepsOf = (name: string): HostStep[] => steps.filter((step) => run.pendingOn({ name })[step]);
  const report = (host: string, state: HostState, own = stepsOf(host)): void => {
    for (const step of own) session.control.report(step, host, state);
  };
  const due = (): Target[] => notLeftOut(session, among).filter(({ name }) => stepsOf(name).length > 0);

  for (const step of steps)
    for (const { name } of due()) if (stepsOf(name).includes(step)) report(name, 'waiting', [step]);
  await persist(session, first, async () => {
    const hosts = due();
    const shared = { ...run.writeTo(hosts), ...options, steps };
    const view = { title: `${first} to ${steps.at(-1)}`, report };
    const { results, faults } = await session.onEachHost(first, 'applyHostSteps', hosts, shared, view);
    for (const [name] of results) for (const step of steps) run.pendingOn({ name })[step] = undefined;
    // Only the step that failed has failed. A resume looks at the others again.
    for (const { host = '', step } of faults) {
      const others = stepsOf(host).filter((each) => each !== step);
      if (others.length < stepsOf(host).length) report(host, 'waiting', others);
    }
    return faults;
  });
}

/**
 * Converges steps in order. Nothing in a new cluster is in use yet, so there they go as one. A step with a gate, or
 * with a restart that must take turns, goes alone all the same. `firstStart` is for the etcd step.
 */
export async function together(
  run: Run,
  steps: HostStep[],
  among: Target[] = run.hosts,
  { firstStart }: Pick<StepOptions, 'firstStart'> = {},
): Promise<void> {
  const gated: string[] = run.session.scope.settings.run.approveBefore;
  const workOn = (step: HostStep): { disruptive: boolean }[] =>
    notLeftOut(run.session, among).flatMap((host) => run.pendingOn(host)[step] ?? []);
  const goesAlone = (step: HostStep): boolean =>
    !run.founding || gated.includes(step) || workOn(step).some(({ disruptive }) => disruptive);
  const optionsOf = (some: HostStep[]): StepOptions => (firstStart && some.includes('etcd') ? { firstStart } : {});
  for (const group of groupsOf(steps, goesAlone)) {
    const due = group.filter((step) => workOn(step).length > 0);
    const [first, ...rest] = due;
    if (first && rest.length > 0 && patched('steps-together'))
      await asOne(run, [first, ...rest], among, optionsOf(due));
    else for (const step of due) await run.onHosts(step, among, optionsOf([step]));
  }
}
