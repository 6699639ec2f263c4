// Which removals of members are too grave to be approved in advance.
import type { ClusterSpec } from '../schemas/cluster/index.js';
import type { Staying } from '../schemas/protocol/findings.js';
import type { Leaver } from '../schemas/protocol/scope.js';
import { describeRemoval } from './wording.js';

export interface Removal {
  /** What is lost, as the plan and the gate say it. */
  losses: string[];
  /** What then becomes of the pods, if no worker is left. */
  outlook: string[];
  /** Only an approval that names the gate lets it go ahead. */
  needsId: boolean;
  /** The control planes must lose their taint first, so that the drained pods have somewhere to go. */
  opensControlPlanes: boolean;
}

const BY_ID = "which needs its gate's ID: --yes does not approve it";

function withoutWorkers(schedulable: boolean | undefined): string {
  if (schedulable === undefined) return 'let the control planes take pods, by removing their NoSchedule taint first';
  return schedulable
    ? 'move all pods to the control planes'
    : 'leave ordinary pods Pending with no node to run on, since controlPlane.schedulable is false';
}

/** What it means to remove these members, which have one role. `leftOut` counts the workers that the run has given up on. */
export function judgeRemoval(
  leaving: Leaver[],
  staying: Staying | undefined,
  leftOut: number,
  { schedulable }: Pick<ClusterSpec['controlPlane'], 'schedulable'>,
): Removal {
  const hosts = leaving.map(describeRemoval);
  const role = leaving[0]?.role;
  if (staying && role === 'worker' && staying.workers <= leftOut) {
    const last = leftOut > 0 ? 'no worker node but those that were left out' : 'no worker node';
    return {
      losses: [...hosts, `leave the cluster with ${last}, ${BY_ID}`],
      outlook: [withoutWorkers(schedulable)],
      needsId: true,
      opensControlPlanes: schedulable === undefined,
    };
  }
  if (staying && role === 'control-plane' && leaving.length > staying.controlPlanes) {
    const share = `${leaving.length} of the ${leaving.length + staying.controlPlanes} control planes`;
    return {
      losses: [...hosts, `take away ${share}, a majority, ${BY_ID}`],
      outlook: [],
      needsId: true,
      opensControlPlanes: false,
    };
  }
  return { losses: hosts, outlook: [], needsId: false, opensControlPlanes: false };
}
