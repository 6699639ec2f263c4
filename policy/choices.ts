// How a run settles what its file leaves open.
import { lacksEnforcer } from '../schemas/cluster/addons/network.js';
import type { Backend, Choices } from '../schemas/cluster/choices.js';
import type { ClusterSpec } from '../schemas/cluster/spec.js';
import type { Opening, Survey } from '../schemas/protocol/findings.js';
import type { Problem } from '../schemas/protocol/scope.js';
import type { ClusterRecord } from '../schemas/stored/record.js';
import type { Run } from './run.js';

interface Question {
  step: string;
  isOpen(spec: ClusterSpec): boolean;
  /** What an approval does, and chooses. */
  sentence: string;
  restarts: string[];
  choice: Choices;
  /** For as long as it is neither approved nor settled by the file. */
  warning: string;
}

/** The safer defaults that could break what runs on a cluster which release 0.1.0 built. A later one has them from its start. */
export const QUESTIONS: Question[] = [
  {
    step: 'policies',
    isOpen: (spec) => lacksEnforcer(spec) && spec.network.unenforcedPolicies === undefined,
    sentence: 'refuse new NetworkPolicies, since nothing in this cluster enforces them',
    restarts: [],
    choice: { unenforcedPolicies: 'refuse' },
    warning:
      'This cluster accepts NetworkPolicies, and nothing enforces them. Add addons.networkPolicies, or set network.unenforcedPolicies.',
  },
  {
    step: 'token-lifetime',
    isOpen: ({ controlPlane: { apiServer } }) =>
      apiServer.extendTokens === undefined && !('service-account-extend-token-expiration' in apiServer.extraArgs),
    sentence:
      "let pods' new tokens expire after an hour in place of a year, which locks out a program that reads its token only once",
    restarts: ['the API servers in turns'],
    choice: { extendTokens: false },
    warning: "Pods' tokens in this cluster are taken for a year. Set controlPlane.apiServer.extendTokens.",
  },
];

/** The steps of those that are open, and that nobody has turned down. */
export function questionsFor(spec: ClusterSpec, { runs }: ClusterRecord): string[] {
  const refused = runs.flatMap((run) => run.decisions).filter(({ verdict }) => verdict === 'rejected');
  return QUESTIONS.filter(
    ({ step, isOpen }) => isOpen(spec) && !refused.some(({ gate }) => gate?.startsWith(`${step}-`)),
  ).map(({ step }) => step);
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
  if ((bridge?.backend ?? 'direct') === 'direct' && surveys.some(({ isNew, isRouted }) => isNew && isRouted))
    return 'cross-subnet';
  // A plan tries nothing, so it has not shown what a tunnel changes on the hosts that are in use.
  const isBound = input.expect !== undefined && founded;
  return !isBound && problems.some(({ needsTunnel }) => needsTunnel) ? 'vxlan' : undefined;
}

/** It is no refusal, since a host may reach the others by a route on its link, whatever its own subnet is. */
export function doubtsOfBackend({ input }: Run, surveys: Survey[]): string[] {
  const { plugin, bridge } = input.spec.network;
  return plugin === 'bridge' && bridge?.backend === 'direct' && surveys.some(({ isRouted }) => isRouted)
    ? ['The hosts are on several subnets, and direct routes cannot cross a router. Leave network.bridge.backend out.']
    : [];
}

export function describeBackend(backend: Backend): string {
  return backend === 'vxlan'
    ? "The network drops packets with a pod's address, so pods' traffic goes by VXLAN."
    : "The hosts are on several subnets, so pods' traffic goes by VXLAN from one subnet to another.";
}
