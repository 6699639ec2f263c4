import { judgeRemoval } from '../policy/removals.js';
import { describeRemoval } from '../policy/wording.js';
import type { Leaver } from '../schemas/protocol/scope.js';
import { drain } from './nodes.js';
import type { Run } from './run.js';
import { CLUSTER } from './session.js';
import { act, actOnHosts, gate, stated } from './step.js';

const STEP = 'remove';

async function remove(run: Run, batch: Leaver[]): Promise<void> {
  const { session } = run;
  const { scope, summary } = session;
  const names = batch.map(({ name }) => name);
  const alive = batch.filter((host) => host.alive);
  const members = scope.settings.etcd.external ? [] : batch.filter(({ role }) => role === 'control-plane');

  await actOnHosts(session, 'quorum', 'checkQuorum', members, () => ({ scope, leaving: true }));
  await drain(run, alive);
  summary.changed = true;
  scope.controlPlanes = scope.controlPlanes.filter(({ name }) => !names.includes(name));
  await actOnHosts(session, 'etcd-members', 'removeEtcdMember', members, () => session.write());
  await run.commitPoint();

  const left = await actOnHosts(session, 'clean', 'resetHost', alive, () => session.write());
  summary.warnings.push(...[...left.values()].flat());
  await act(session, STEP, 'deleteNodes', () => ({ ...session.write(), names }));
  await run.commitPoint({ removed: names });
  summary.results.push(...names.map((name) => `Removed ${name}.`));
}

/** Lets pods run on every control plane, within the run's limit or not. A rollback puts the taints back. */
async function openControlPlanes(run: Run): Promise<void> {
  const { session } = run;
  const { scope, spec } = session;
  // The workers are members until they are gone, so the default would still be to keep pods off.
  session.spec = { ...spec, controlPlane: { ...spec.controlPlane, schedulable: true } };
  const request = { scope, hosts: scope.controlPlanes, upstreams: 'host', step: 'nodes' } as const;
  await gate(session, 'nodes', async () => [[CLUSTER, await session.call('nodes', 'planObjects', request)]]);
  run.written.objects = session.summary.changed = true;
  await act(session, 'nodes', 'applyObjects', () => ({ ...request, ...session.write(), approved: [] }));
}

/** Removes the members of this role that the file no longer has, and says whether it did. If refused, they stay. */
export async function removeHosts(run: Run, role: Leaver['role']): Promise<boolean> {
  const { session, opening } = run;
  // The dead go first, so that quorum is never the worse for a removal.
  const leaving = opening.leaving.filter((host) => host.role === role).sort((a, b) => +a.alive - +b.alive);
  if (leaving.length === 0 || session.scope.noServices) return false;
  opening.leaving = opening.leaving.filter((host) => host.role !== role);
  const leftOut = new Set(session.summary.leftOut.map(({ host }) => host)).size;
  const { losses, outlook, needsId, opensControlPlanes } = judgeRemoval(
    leaving,
    opening.staying,
    leftOut,
    session.spec.controlPlane,
  );
  await session.control.boundary(STEP);
  if (
    (await session.approveLosses(STEP, needsId ? 'grave' : 'deletion', stated([...losses, ...outlook]))).length === 0
  ) {
    session.skip(leaving.map(describeRemoval));
    return false;
  }
  if (opensControlPlanes) await openControlPlanes(run);
  for (const batch of run.turns(leaving)) await remove(run, batch);
  await run.survey();
  return true;
}
