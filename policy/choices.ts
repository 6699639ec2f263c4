// How a run settles what its file leaves open about the network.
import { lacksEnforcer } from '../schemas/cluster/addons/network.js';
import type { Backend } from '../schemas/cluster/choices.js';
import type { ClusterSpec } from '../schemas/cluster/spec.js';
import type { Opening, Survey } from '../schemas/protocol/findings.js';
import type { Problem } from '../schemas/protocol/scope.js';
import type { ClusterRecord } from '../schemas/stored/record.js';
import type { Run } from './run.js';

export const POLICIES_STEP = 'policies';

/** Only a cluster that release 0.1.0 built can come to this, since a later one has the choice from its first run. */
export const ignoresPolicies = (spec: ClusterSpec): boolean =>
  lacksEnforcer(spec) && spec.network.unenforcedPolicies === undefined;

export function mustAskAboutPolicies(spec: ClusterSpec, { runs }: ClusterRecord): boolean {
  const decisions = runs.flatMap((run) => run.decisions);
  const wasRefused = decisions.some(
    ({ gate, verdict }) => gate?.startsWith(`${POLICIES_STEP}-`) && verdict === 'rejected',
  );
  return ignoresPolicies(spec) && !wasRefused;
}

/** The backend that the hosts which join need, if the file leaves that open and the present one will not do. */
export function betterBackend(
  { input, spec, kind }: Run,
  { founded }: Opening,
  surveys: Survey[],
  problems: Problem[] = [],
): Backend | undefined {
  const { plugin, bridge } = spec.network;
  if (plugin !== 'bridge' || kind.goal !== 'file' || input.spec.network.bridge?.backend) return undefined;
  if ((bridge?.backend ?? 'direct') === 'direct' && surveys.some(({ isRouted }) => isRouted)) return 'cross-subnet';
  // A plan tries nothing, so it has not shown what a tunnel changes on the hosts that are in use.
  const isBound = input.expect !== undefined && founded;
  return !isBound && problems.some(({ needsTunnel }) => needsTunnel) ? 'vxlan' : undefined;
}

export function describeBackend(backend: Backend): string {
  return backend === 'vxlan'
    ? "The network drops packets with a pod's address, so pods' traffic goes by VXLAN."
    : "The hosts are on several subnets, so pods' traffic goes by VXLAN from one subnet to another.";
}
