// Gets programs to the hosts ahead of the steps that install them.
import type { Target } from '../../schemas/protocol/scope.js';
import { UPLOADING_STEPS, type HostStep } from '../../schemas/steps.js';
import { attempt, call, namesOfHosts, type Actions } from '../actions.js';
import type { Run } from '../run.js';

const STEP = 'transfer';

/** Control planes come first, since they need all that a worker node does. */
function takersIn(run: Run, steps: readonly HostStep[] = UPLOADING_STEPS): Target[] {
  const hosts = run.hosts.filter((host) => steps.some((step) => run.pendingOn(host)[step]?.uploads));
  return [...hosts.filter(({ role }) => role === 'control-plane'), ...hosts.filter(({ role }) => role === 'worker')];
}

/** The control planes that need no programs, and so have them to give. */
function bystandersTo(run: Run, takers: Target[]): Target[] {
  const names = namesOfHosts(takers);
  return run.founded ? run.scope.controlPlanes.filter(({ name, hostKey }) => hostKey && !names.includes(name)) : [];
}

export function seedOf(run: Run): string | undefined {
  const takers = takersIn(run);
  return bystandersTo(run, takers).length > 0 ? undefined : takers.find((host) => run.pendingOn(host).packages)?.name;
}

export function* transferPrograms(run: Run, steps: readonly HostStep[] = UPLOADING_STEPS): Actions {
  const hosts = takersIn(run, steps);
  const bystanders = bystandersTo(run, hosts);
  if (hosts.length === 0 || hosts.length + bystanders.length < 2) return;
  yield { type: 'boundary', step: STEP };
  // So that a rollback clears their stages.
  run.willChange('hosts', hosts);
  yield* attempt(call(STEP, 'transferPrograms', { hosts, bystanders, steps }));
}
