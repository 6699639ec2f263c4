// From evidence to findings. It has no effects, and gives no cause that nothing shows.
import { listNames } from '../../policy/outcome.js';
import type { KubeObject } from '../../render/object.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { field } from '../kube/census.js';
import { conditionOf, idOf, isReady } from '../kube/objects.js';
import type { Pod } from '../kube/pods.js';
import { ALARMS, explain, NODE_CAUSES, POD_CAUSES } from './causes.js';
import { hostFindings } from './diagnose-host.js';
import type { Addon, ClusterEvidence, Evidence, HostEvidence } from './evidence.js';
import type { Finding } from './finding.js';

/** Well beyond what a synchronised clock is ever off by, and well before certificates and tokens are refused. */
const MOST_SKEW_SECONDS = 30;
const LAST_WORDS = 5;

export interface Diagnosis {
  cluster: string;
  /** Causes come before what `follows` from them. */
  findings: Finding[];
  /** What was read. `objects` is unset if no API server answered. */
  checked: { hosts: string[]; objects?: { nodes: number; addons: number } | undefined };
  warnings: string[];
}

const gapOf = (skew: number): string => `${Math.abs(skew)} s ${skew < 0 ? 'behind' : 'ahead of'} this machine's`;

/** Hosts that agree with each other are more likely right than this machine. */
function clockFindings(hosts: HostEvidence[], warnings: string[]): Finding[] {
  const off = hosts.filter(({ skew }) => Math.abs(skew) > MOST_SKEW_SECONDS);
  const skews = hosts.map(({ skew }) => skew);
  if (off[0] && hosts.length > 1 && Math.max(...skews) - Math.min(...skews) <= MOST_SKEW_SECONDS) {
    warnings.push(`The hosts' clocks agree with each other, but are ${gapOf(off[0].skew)}.`);
    return [];
  }
  return off.map(({ name, skew }) => ({
    kind: 'clock',
    host: name,
    subject: 'the clock',
    problem: `is ${gapOf(skew)}`,
    cause: 'One of the two is not synchronised. A host whose clock is off may refuse good certificates and tokens.',
    advice: 'Turn on time synchronisation.',
    lines: [],
  }));
}

const etcdOn = ({ daemons }: HostEvidence): string => daemons.find(({ name }) => name === 'etcd')?.answer ?? '';

/** What is wrong with etcd as a whole makes each member fail its health check. */
const isEtcdsOwn = (host: HostEvidence): boolean => /"reason":"(?:ALARM |RAFT NO LEADER)/.test(etcdOn(host));

function etcdFindings(spec: ClusterSpec, hosts: HostEvidence[]): Finding[] {
  const etcd = { kind: 'etcd' as const, subject: 'etcd' };
  const said = hosts.flatMap((host) => [...host.alarms, ...etcdOn(host).split('\n')]);
  const alarm = explain(ALARMS, said);
  const alarms = alarm ? [{ ...etcd, problem: 'has raised an alarm', ...alarm }] : [];
  const leaderless = hosts.filter((host) => etcdOn(host).includes('RAFT NO LEADER'));
  const members = spec.hosts.filter(isControlPlane).map(({ name }) => name);
  const up = hosts.filter((host) => etcdOn(host).includes('"health"')).map(({ name }) => name);
  const linesOf = (host: HostEvidence): string[] => {
    const log = host.daemons.find(({ name }) => name === 'etcd')?.journal ?? [];
    const last = log.findLast(({ text }) => /prober detected unhealthy|failed to reach the peer/.test(text));
    return [etcdOn(host).split('\n')[0] ?? '', ...(last ? [last.text] : [])];
  };
  if (leaderless[0] && up.length * 2 <= members.length) {
    const down = listNames(members.filter((name) => !up.includes(name)));
    const cause = `It needs ${Math.floor(members.length / 2) + 1} of its ${members.length} members, and those on ${down} do not answer.`;
    const advice = `Bring them back. If they are lost for good, see slipway restore FILE --survivor ${leaderless[0].name}.`;
    return [...alarms, { ...etcd, problem: 'has lost its quorum', cause, advice, lines: linesOf(leaderless[0]) }];
  }
  const cutOff = leaderless.map((host) => ({
    ...etcd,
    host: host.name,
    problem: 'has no leader',
    cause: 'Enough members run, but this one is not in touch with them.',
    advice: "Check port 2380 between the control planes, and etcd's peer certificates.",
    lines: linesOf(host),
  }));
  return [...alarms, ...cutOff];
}

function nodeFindings({ nodes }: ClusterEvidence, hosts: HostEvidence[]): Finding[] {
  const missing = hosts
    .filter(({ name }) => !nodes.some(({ metadata }) => metadata.name === name))
    .map(({ name }): Finding => {
      const cause = 'It was deleted, or its kubelet has never registered.';
      const advice = 'Run slipway apply FILE.';
      return { kind: 'node', host: name, subject: 'the Node', problem: 'does not exist', cause, advice, lines: [] };
    });
  const unwell = nodes.flatMap((node): Finding[] => {
    const pressures = ['DiskPressure', 'MemoryPressure', 'PIDPressure'];
    const types = isReady(node) ? pressures.filter((type) => conditionOf(node, type)?.status === 'True') : ['Ready'];
    return types.map((type) => {
      const { status = 'Unknown', message = '' } = conditionOf(node, type) ?? {};
      const lines = [`${type}=${status}: ${message}`];
      const problem = type === 'Ready' ? 'is not Ready' : `has ${type}`;
      return {
        kind: 'node',
        host: node.metadata.name,
        subject: 'the Node',
        problem,
        lines,
        ...explain(NODE_CAUSES, lines),
      };
    });
  });
  return [...missing, ...unwell];
}

/** What Kubernetes says of a pod now, each as `Reason: message`. */
function statesOf({ status }: Pod): string[] {
  const containers = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const lineOf = (each?: { reason?: string; message?: string }): string[] =>
    each?.reason ? [[each.reason, each.message].filter(Boolean).join(': ')] : [];
  return [
    ...lineOf(status.conditions?.find(({ type }) => type === 'PodScheduled')),
    ...containers.flatMap(({ name, ready, state, lastState }) => {
      const ended = state?.terminated ?? lastState?.terminated;
      const exit = ended ? [`container ${name} exited with status ${ended.exitCode}`] : [];
      return ready ? [] : [...lineOf(state?.waiting), ...lineOf(ended), ...exit];
    }),
  ];
}

function addonFinding({ workload, pods: [pod], logs }: Addon, { nodes, warnings }: ClusterEvidence): Finding {
  const about = (uid: string | undefined): string[] =>
    warnings.flatMap((each) => (each.involvedObject.uid === uid ? [`${each.reason}: ${each.message}`] : []));
  const refusal = conditionOf(workload, 'ReplicaFailure');
  const said = pod
    ? [...about(pod.metadata.uid), ...statesOf(pod)]
    : [...about(workload.metadata.uid), ...(refusal ? [`FailedCreate: ${refusal.message}`] : [])];
  const down = nodes.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name);
  const lacksNode =
    down.length > 0 && (!pod || said.some((line) => /^Unschedulable.*(?:not-ready|unreachable)/.test(line)));
  const byNode = {
    cause: `It may need ${listNames(down)}, whose Node is not Ready.`,
    follows: true,
    lines: said.slice(-1),
  };
  const found = explain(POD_CAUSES, said);
  const log = logs.flatMap((text) => text.split('\n').filter(Boolean).slice(-LAST_WORDS));
  const told = lacksNode && (pod ?? !found) ? byNode : (found ?? { lines: said.slice(-LAST_WORDS) });
  return {
    kind: 'add-on',
    host: pod?.spec?.nodeName,
    subject: idOf(workload),
    problem: pod ? `has a pod that is not ready, ${pod.metadata.name}` : `has ${countsOf(workload)} pods available`,
    ...told,
    lines: [...told.lines, ...log],
  };
}

function countsOf(workload: KubeObject): string {
  const count = (...paths: string[]): number => Number(paths.map((path) => field(workload, path)).find(Boolean) ?? 0);
  return `${count('status.availableReplicas', 'status.numberAvailable')} of ${count('spec.replicas', 'status.desiredNumberScheduled')}`;
}

/** With `only`, that host's findings, and those of the control plane if the host's may follow from them. */
export function diagnose(spec: ClusterSpec, { hosts, absent, cluster }: Evidence, only?: string): Diagnosis {
  const warnings: string[] = [];
  const isTold = (host: HostEvidence, { subject }: Finding): boolean => subject === 'etcd' && isEtcdsOwn(host);
  const onHosts: Finding[] = [
    ...absent.map(({ name, problem, why }): Finding => ({
      kind: 'host',
      host: name,
      subject: 'the host',
      problem,
      cause: why,
      lines: [],
    })),
    ...clockFindings(hosts, warnings),
    ...hosts.flatMap((host) => hostFindings(host).filter((finding) => !isTold(host, finding))),
    ...etcdFindings(spec, hosts),
  ];
  const ails = (host: string | undefined): boolean => onHosts.some((finding) => finding.host === host);
  const isCentral = ({ host, kind }: Finding): boolean =>
    !['node', 'add-on'].includes(kind) &&
    spec.hosts.some((each) => isControlPlane(each) && (host ?? each.name) === each.name);
  const ofObjects: Finding[] =
    typeof cluster === 'string'
      ? [
          {
            kind: 'api',
            subject: 'Nodes and add-ons',
            problem: 'were not checked',
            cause: `They cannot be read, since ${cluster}.`,
            follows: onHosts.some(isCentral),
            lines: [],
          },
        ]
      : [
          ...nodeFindings(cluster, hosts).map((finding) => ({ ...finding, follows: ails(finding.host) })),
          ...cluster.ailing.map(({ pods, ...addon }) => {
            const here = pods.filter(({ spec }) => spec?.nodeName === only);
            return addonFinding({ ...addon, pods: here.length > 0 ? here : pods }, cluster);
          }),
        ];
  const all = [...onHosts, ...ofObjects];
  const own = all.filter(({ host, kind }) => only === undefined || host === only || ['api', 'etcd'].includes(kind));
  const wanted = all.filter((each) => own.includes(each) || (own.some(({ follows }) => follows) && isCentral(each)));
  // With nothing to follow from, as where etcd is external, a trouble stands by itself.
  const hasCause = wanted.some(({ follows }) => !follows);
  const findings = wanted.map((each) => ({ ...each, follows: hasCause && !!each.follows }));
  return {
    cluster: spec.name,
    findings: findings.sort((a, b) => Number(a.follows) - Number(b.follows)),
    checked: {
      hosts: hosts.map(({ name }) => name),
      objects:
        typeof cluster === 'string' ? undefined : { nodes: cluster.nodes.length, addons: cluster.workloads.length },
    },
    warnings,
  };
}
