// Whom preflight asks, and what its findings mean.
import type { ClusterSpec } from '../schemas/cluster/spec.js';
import type { Opening, Recorded } from '../schemas/protocol/findings.js';
import { isWithin } from '../schemas/protocol/inputs.js';
import { targetsOf, type Problem, type Target } from '../schemas/protocol/scope.js';
import { describeFinding } from './outcome.js';

/** The hosts that a run works on, and the control planes through which it reaches the cluster. */
export function reachOf(
  { hosts }: ClusterSpec,
  learnt: Pick<Opening, 'addresses' | 'hostKeys' | 'deferred' | 'leaving'>,
  limit: string[] | undefined,
  { applied = [] }: Pick<Recorded, 'applied'> = {},
): { targets: Target[]; controlPlanes: Target[] } {
  const indexes = new Map(applied.flatMap((each, index) => each.hosts.map((name) => [name, index] as const)));
  const all = targetsOf(hosts, learnt)
    .filter(({ name }) => !learnt.deferred.includes(name))
    .map((host): Target => (indexes.has(host.name) ? { ...host, applied: indexes.get(host.name) } : host));
  const usable = all.filter((host) => isWithin(limit, host) || host.hostKey);
  return {
    targets: all.filter((host) => isWithin(limit, host)),
    controlPlanes: [...usable, ...learnt.leaving.filter(({ alive }) => alive)].filter(
      ({ role }) => role === 'control-plane',
    ),
  };
}

/** Sorts preflight's findings into those that stop the run, those that only warn, and those of workers that it can do without. */
export function triage(
  { run, hosts }: ClusterSpec,
  findings: Problem[],
): { problems: Problem[]; waived: string[]; leftOut: Problem[] } {
  const isWaived = ({ check }: Problem): boolean => (run.waive as string[]).includes(check);
  const stops = (finding: Problem): boolean => !finding.isDoubtful && !isWaived(finding);
  const waived = findings
    .filter((finding) => !stops(finding))
    .map((finding) => `${finding.isDoubtful ? '' : 'Waived: '}${describeFinding(finding)}`);
  const problems = findings.filter(stops);
  const workers = new Set<string | undefined>(hosts.filter(({ role }) => role === 'worker').map(({ name }) => name));
  const blamed = [...new Set(problems.map(({ host }) => host))];
  const dispensable = blamed.length <= run.maxFailedHosts && blamed.every((host) => workers.has(host));
  return dispensable ? { problems: [], waived, leftOut: problems } : { problems, waived, leftOut: [] };
}

/** A host that has refused a login is not asked again: that could lock the account. */
export const isLoginFailure = ({ check }: Problem): boolean => check === 'ssh' || check === 'sudo';
