import { listNames } from '../policy/outcome.js';
import type { Target } from '../schemas/protocol/scope.js';
import type { Run } from './run.js';
import { act, actOnHosts, gate, notLeftOut, requireApproval, stated } from './step.js';

const namesOf = (hosts: Target[]): string[] => hosts.map(({ name }) => name);

/** A node that was cordoned already stays so. A rollback lifts the run's own cordons. */
export async function drain(run: Run, hosts: Target[]): Promise<void> {
  const { session } = run;
  if (hosts.length === 0) return;
  await gate(session, 'drain', stated([`drain ${listNames(namesOf(hosts))}`]));
  run.written.cordons = session.summary.changed = true;
  await actOnHosts(session, 'drain', 'drainNode', hosts, () => session.write());
}

/** Lifts Slipway's cordons from these nodes, or from all. */
export async function uncordon({ session }: Run, hosts?: Target[]): Promise<void> {
  await act(session, 'uncordon', 'uncordonNodes', () => ({ ...session.write(), names: hosts && namesOf(hosts) }));
}

/** Waits for a person to say that the first host is well. `--yes` does not answer for them. */
export async function awaitCanary({ session }: Run, done: string): Promise<void> {
  await requireApproval(session, 'canary', 'step', stated([`${done}; go on with the rest`]));
}

/**
 * Takes nodes out of service, does the work on them, and puts them back when they are Ready: control planes singly,
 * then workers by `maxUnavailable`. With `canary`, the first worker goes alone, and the rest wait for approval.
 */
export async function inDrainedBatches(
  run: Run,
  hosts: Target[],
  options: { canary: boolean; before?: (batch: Target[]) => Promise<void> },
  work: (batch: Target[]) => Promise<void>,
): Promise<void> {
  const { session } = run;
  const canary = options.canary ? (hosts.find(({ role }) => role === 'worker') ?? hosts[0]) : undefined;
  const index = canary ? hosts.indexOf(canary) : 0;
  const earlier = canary ? hosts.filter(({ role }, at) => role !== canary.role || at < index) : [];
  const later = hosts.filter((host) => host !== canary && !earlier.includes(host));
  for (const batch of [...run.turns(earlier), ...(canary ? [[canary]] : []), ...run.turns(later)]) {
    await options.before?.(batch);
    await drain(run, batch);
    await work(notLeftOut(session, batch));
    await actOnHosts(session, 'ready', 'awaitNode', batch, () => ({ scope: session.scope }));
    await uncordon(run, batch);
    if (canary && batch.includes(canary) && later.length > 0)
      await awaitCanary(run, `${canary.name} is back in service`);
  }
}
