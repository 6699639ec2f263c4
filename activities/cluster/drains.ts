// Which nodes a run will drain, so that preflight can say what would stand in the way.
import { isDeepStrictEqual } from 'node:util';
import { namesOfHosts } from '../../policy/actions.js';
import { appliedGoals } from '../../policy/applied.js';
import { reachOf } from '../../policy/preflight.js';
import { judgeRemoval } from '../../policy/removals.js';
import { turns, turnsWithCanary } from '../../policy/turns.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Opening, OpenRequest } from '../../schemas/protocol/findings.js';
import { isWithin } from '../../schemas/protocol/inputs.js';
import type { Problem, Target } from '../../schemas/protocol/scope.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { drainProblems } from '../kube/blockers.js';
import type { Drains } from '../kube/blockers/model.js';

const among = (hosts: Target[], names: string[]): Target[] => hosts.filter(({ name }) => names.includes(name));

/** For each host, what decides which pods may run there. */
function marksIn({ hosts, groups, controlPlane }: ClusterSpec): [string, unknown][] {
  return hosts.map(({ name, group = '', labels, taints }) => [
    name,
    [{ ...groups[group]?.labels, ...labels }, [...(groups[group]?.taints ?? []), ...taints], controlPlane.schedulable],
  ]);
}

function removals({ spec, drains }: OpenRequest, opening: Opening, targets: Target[], record: ClusterRecord): Drains[] {
  const { leaving, staying } = opening;
  if (!drains?.leavers) return [];
  const alive = leaving.filter((host) => host.alive);
  const applied = new Map(appliedGoals(record).flatMap((goal) => marksIn(goal.spec)));
  const workers = alive.filter((host) => !isControlPlane(host));
  const addsRoom =
    marksIn(spec).some(([name, marks]) => !isDeepStrictEqual(marks, applied.get(name))) ||
    judgeRemoval(workers, staying, 0, spec.controlPlane).opensControlPlanes;
  const inTurns = (names: string[]): string[][] => turns(spec, among(alive, names)).map(namesOfHosts);
  return [
    { hosts: namesOfHosts(alive), inTurns, isRemoval: true, mends: namesOfHosts([...targets, ...leaving]), addsRoom },
  ];
}

function servicing({ spec, drains }: OpenRequest, targets: Target[]): Drains[] {
  if (!drains?.members) return [];
  const { limit, canary, toVersion } = drains.members;
  const inTurns = (names: string[]): string[][] => {
    const hosts = among(targets, names);
    return (canary ? turnsWithCanary(spec, hosts).batches : turns(spec, hosts)).map(namesOfHosts);
  };
  const hosts = namesOfHosts(targets.filter((host) => isWithin(limit, host)));
  return [{ hosts, toVersion, inTurns, isRemoval: false, mends: hosts, addsRoom: false }];
}

export async function foreseeDrains(
  context: Context,
  request: OpenRequest,
  opening: Opening,
  record: ClusterRecord | undefined,
): Promise<Problem[]> {
  // Another run's drains would be taken for the state of the cluster.
  if (!record?.founded || (opening.holder && !request.takeOver)) return [];
  const { targets, controlPlanes } = reachOf(request.spec, opening, request.limit);
  // One that has refused a login is not asked again.
  const answering = controlPlanes.filter(({ name }) => !opening.problems.some(({ host }) => host === name));
  const scope = { settings: request.spec, controlPlanes: answering };
  const all = [...removals(request, opening, targets, record), ...servicing(request, targets)];
  return (await Promise.all(all.map((drains) => drainProblems(context, scope, drains)))).flat();
}
