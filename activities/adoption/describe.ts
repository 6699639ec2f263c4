// The cluster file that describes a cluster of kubeadm's as it runs.
import { isDeepStrictEqual } from 'node:util';
import { listNames } from '../../policy/outcome.js';
import { assignMembers } from '../../render/addresses.js';
import type { Table } from '../../render/containerd-layout.js';
import { CONTROL_PLANE_ROLE } from '../../render/objects.js';
import type { HostView } from '../../render/view.js';
import { clusterFields, clusterSpec, type ClusterSpec } from '../../schemas/cluster/index.js';
import { isDualStack } from '../../schemas/cluster/ip.js';
import { describeProblem, problemsOf } from '../../schemas/issues.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { refuse } from '../kubeadm/host.js';
import { expiry } from '../pki/index.js';
import { resolveCluster } from '../secrets/resolve.js';
import { describeDns, describeKubeProxy } from './addons.js';
import { extraNames } from './api-server.js';
import { describeControlPlane } from './control-plane.js';
import { Draft } from './draft.js';
import { describeNode } from './node.js';
import { onEach, requireNone, surveyKubeadm, Unfit, type SurveyedHost } from './survey.js';
import { beyond, combine, leavesOf, tableOf, valueAt } from './tables.js';

export interface Description {
  spec: ClusterSpec;
  /** What was read of the whole cluster, defaults included. The rest of `spec` is the given file's, or each host's own. */
  shared: Table;
  members: Member[];
  draft: Draft;
}

/** The pod network is the operator's, and so is the firewall that it has worked with so far. */
const UNTOUCHED = { network: { plugin: 'none', firewall: { open: false } } };

function parsed(data: Table, schema: typeof clusterFields = clusterFields): ClusterSpec {
  const { data: spec, error } = schema.safeParse(data);
  if (spec) return spec;
  const lost = (line: string): string => `the cluster has a setting that no file can hold, so change it first: ${line}`;
  throw new Unfit(problemsOf(error).map((problem) => ({ check: 'adoption', message: lost(describeProblem(problem)) })));
}

/** What all hosts have, and a group for each set of hosts that have the same beside it. */
export function inPools(own: Map<string, Table>): { common: Table; groups: Table; groupOf: Map<string, string> } {
  const [first, ...others] = own.values();
  const common = tableOf(
    leavesOf(first).filter(([path, value]) => others.every((each) => isDeepStrictEqual(valueAt(each, path), value))),
  );
  const [pools, groupOf] = [[] as Table[], new Map<string, string>()];
  for (const [host, settings] of own) {
    const rest = tableOf(beyond(settings, common));
    if (Object.keys(rest).length === 0) continue;
    groupOf.set(host, `pool-${pools.findIndex((pool) => isDeepStrictEqual(pool, rest)) + 1 || pools.push(rest)}`);
  }
  return { common, groups: Object.fromEntries(pools.map((pool, index) => [`pool-${index + 1}`, pool])), groupOf };
}

/** Each Node keeps its pod range, and one with none gets a free one. */
function membersOf({ network }: ClusterSpec, hosts: SurveyedHost[]): Member[] {
  const known = hosts.flatMap(
    ({ node, target: { name, role, nodeAddress: address, secondAddress = '' } }): Member[] => {
      const [podRange, other] = node.spec?.podCIDRs ?? [];
      return podRange
        ? [{ name, role, address, podRange, ...(other && { second: { address: secondAddress, podRange: other } }) }]
        : [];
    },
  );
  return assignMembers(
    network.podCidr,
    hosts.map(({ target }) => target),
    known,
  );
}

function requireAlike(planes: SurveyedHost[], [first, ...others]: Table[]): void {
  requireNone(
    others.flatMap((settings, index) => {
      const fields = new Set([...beyond(settings, first), ...beyond(first, settings)].map(([path]) => path.join('.')));
      const message = `it differs from ${planes[0]?.name} in ${listNames([...fields])}. Make their manifests and files alike.`;
      return fields.size > 0 ? [{ host: planes[index + 1]?.name, message }] : [];
    }),
  );
}

/** How clients reach the control plane, and whether pods may run on it. */
function reachFields(hosts: SurveyedHost[], { network }: ClusterSpec): Table {
  const planes = hosts.filter(({ api }) => api);
  const url = URL.parse(planes[0]?.kubeadm.output.text('endpoint') ?? '');
  const named = url?.hostname.replace(/[[\]]/g, '');
  const endpoint = planes.some(({ api }) => api?.address === named) ? undefined : url?.host;
  const names = planes.flatMap(({ kubeadm, name, target }) =>
    extraNames(kubeadm, [name, target.nodeAddress, (endpoint && named) ?? ''], network.serviceCidr, network.dnsDomain),
  );
  const isOpen = planes.some(({ node }) => !node.spec?.taints?.some(({ key }) => key === CONTROL_PLANE_ROLE));
  const schedulable = isOpen === (planes.length === hosts.length) ? undefined : isOpen;
  return { controlPlane: { endpoint, schedulable, apiServer: { extraSANs: [...new Set(names)].sort() } } };
}

function noteTheRest({ notes }: Draft, { authorities }: KeyBundle, shared: Table): void {
  const until = expiry(authorities.cluster.cert).toISOString().slice(0, 10);
  notes.add(`The CAs and the service-account key are kept. The cluster's CA is valid until ${until}.`);
  notes.add(
    "The control plane will run as services, so monitoring that looks for its pods will miss it. The pods' probes and requests are not kept.",
  );
  notes.add(
    "The pod network, the firewall, other static pods and the Nodes' labels and taints stay as they are. A new host needs the first two from you.",
  );
  if (!valueAt(shared, ['network', 'podCidr']))
    notes.add("The cluster names no range for pods. Set network.podCidr to your pod network's.");
}

/** Of `given`, only its name and how to reach the hosts and to run count. References point into `directory`. */
export async function describeCluster(context: Context, given: ClusterSpec, directory: string): Promise<Description> {
  const draft = new Draft(directory);
  const hosts = await surveyKubeadm(context, given);
  const planes = hosts.filter(({ api }) => api);
  const [first] = planes as [SurveyedHost & Required<Pick<SurveyedHost, 'api'>>];
  const { apiVersion, kind, name, ssh, run, backup, schedule, kubernetes } = given;
  const base = { apiVersion, kind, name, ssh, run, backup, schedule, kubernetes: { artifacts: kubernetes.artifacts } };
  const known = combine(UNTOUCHED, { network: { dnsDomain: first.kubeletConfig.clusterDomain } });
  const targets = hosts.map(({ target }) => target);
  const specWith = (settings: Table): ClusterSpec => parsed({ ...combine(base, known, settings), hosts: targets });
  const viewOf = async (
    { target, facts }: SurveyedHost,
    spec: ClusterSpec,
    members: Member[] = [],
  ): Promise<HostView> => ({
    cluster: await resolveCluster(spec, draft.read),
    ...{ host: target, members, facts, keys: first.api.keys },
  });

  const described = await onEach(context, planes, (host) =>
    describeControlPlane(draft, host.kubeadm, (settings) => viewOf(host, specWith(settings))),
  );
  requireAlike(planes, described);
  const [ofPods = {}] = described;
  const early = specWith(ofPods);
  const view = await viewOf(first, early);
  const shared = combine(known, ofPods, reachFields(hosts, early), {
    kubeProxy: await describeKubeProxy(context, first.api.server, view),
    addons: { coredns: await describeDns(context, draft, first.api.server, view) },
  });
  const own = await onEach(context, hosts, async (host): Promise<[string, Table]> => {
    const version = host.node.status?.nodeInfo?.kubeletVersion;
    if (version !== `v${early.kubernetes.version}`)
      refuse(
        `its kubelet is at ${version}, and the control plane at ${early.kubernetes.version}. Finish the upgrade first.`,
      );
    return [
      host.name,
      describeNode(draft, host.kubeadm, { ...view, host: host.target, facts: host.facts }, host.kubeletConfig),
    ];
  });
  noteTheRest(draft, first.api.keys, shared);

  const { common, groups, groupOf } = inPools(new Map(own));
  const listed = targets.map(({ nodeAddress, secondAddress, ...host }) => ({
    ...host,
    nodeAddress: nodeAddress === host.address ? undefined : nodeAddress,
    secondAddress: isDualStack(early.network) ? secondAddress : undefined,
    group: groupOf.get(host.name),
  }));
  const spec = parsed({ ...combine(base, shared, common, { groups }), hosts: listed }, clusterSpec);
  return { spec, shared, members: membersOf(spec, hosts), draft };
}
