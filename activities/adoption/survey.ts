// Which hosts and Nodes a cluster of kubeadm's has, and whether it is one that Slipway can take over.
import { isDeepStrictEqual } from 'node:util';
import type { Node } from 'kubernetes-types/core/v1.js';
import pLimit from 'p-limit';
import { listNames } from '../../policy/outcome.js';
import type { Table } from '../../render/containerd-layout.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import type { HostFacts } from '../../schemas/facts.js';
import type { Problem, Target } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { factsOf, QUESTIONS_FOR_FACTS } from '../host/facts.js';
import { observe } from '../host/observe.js';
import type { Server } from '../kube/api.js';
import { readKubeadm, refuse, type KubeadmHost } from '../kubeadm/host.js';
import { keysOn } from '../kubeadm/keys.js';
import { asProblem } from '../problems.js';
import { ailmentsOf, kubeadmServer, listNodes } from './health.js';
import { kubeletConfigOf } from './node.js';

/** Ends a description, with all that its latest pass has found. */
export class Unfit extends Error {
  constructor(readonly problems: Problem[]) {
    super('The cluster cannot be adopted.');
  }
}

export function requireNone(problems: Omit<Problem, 'check'>[]): void {
  if (problems.length > 0) throw new Unfit(problems.map((problem) => ({ check: 'adoption', ...problem })));
}

/** Does the work for each host, and gives up only when it knows what is wrong with every one. */
export async function onEach<Host extends { name: string }, Result>(
  context: Context,
  hosts: Host[],
  work: (host: Host) => Promise<Result>,
  concurrency = 1,
): Promise<Result[]> {
  const problems: Problem[] = [];
  const results = await pLimit(concurrency).map(hosts, (host) =>
    work(host).then(
      (result) => [result],
      (error: unknown) => (problems.push(asProblem(context, host.name, error)), []),
    ),
  );
  requireNone(problems);
  return results.flat(1) as Result[];
}

interface Seen {
  /** Its Node's. */
  name: string;
  given: HostSpec;
  kubeadm: KubeadmHost;
  facts: HostFacts;
  kubeletConfig: Table;
  /** Of a control plane. */
  api?: { server: Server; address: string; keys: KeyBundle };
}

export interface SurveyedHost extends Seen {
  node: Node;
  target: Target;
}

async function look(context: Context, spec: ClusterSpec, given: HostSpec): Promise<Seen> {
  const remote = await context.tools.connect(spec, given);
  const seen = await observe(context, remote, QUESTIONS_FOR_FACTS, 'glance', { health: [], images: false });
  const kubeadm = await readKubeadm(context, remote, true);
  const has = (name: string): boolean => kubeadm.output.text(name) !== undefined;
  if (seen.inventory.services.length > 0)
    refuse(`it is part of ${seen.identity?.cluster}, which Slipway runs already.`);
  if (has('kubespray')) refuse('Kubespray has set it up, and Slipway cannot adopt its clusters yet.');
  if (!has('joined')) refuse('it has no /etc/kubernetes/kubelet.conf, so kubeadm has not set it up.');
  if (!has('kubelet')) refuse('its kubelet is not running. Start it.');
  const name = (
    kubeadm.kubeletFlags().get('hostname-override') ||
    (kubeadm.output.text('hostname') ?? '')
  ).toLowerCase();
  const found = { name, given, kubeadm, facts: factsOf(seen), kubeletConfig: await kubeletConfigOf(kubeadm) };
  const flags = kubeadm.pod('kube-apiserver')?.flags;
  if (!flags) return found;
  const address =
    flags.get('advertise-address') ?? refuse("its API server advertises no address, so it is not kubeadm's.");
  const server = kubeadmServer(remote, name, address, Number(flags.get('secure-port') ?? 6443));
  return { ...found, api: { server, address, keys: await keysOn(context, kubeadm) } };
}

function withNode(host: Seen, node: Node | undefined): SurveyedHost {
  const { name, given, api } = host;
  if (!node) refuse("the cluster has no Node of that name. Take the host out of the file, if it is another cluster's.");
  const runtime = node.status?.nodeInfo?.containerRuntimeVersion ?? '';
  if (!runtime.startsWith('containerd:')) refuse(`its runtime is ${runtime}, and Slipway needs containerd.`);
  if (!api && 'node-role.kubernetes.io/control-plane' in (node.metadata?.labels ?? {}))
    refuse("its Node is a control plane's, and it has no manifest kube-apiserver.yaml. Put that back.");
  const [nodeAddress, secondAddress] = (node.status?.addresses ?? []).flatMap(({ type, address }) =>
    type === 'InternalIP' ? address : [],
  );
  if (!nodeAddress) refuse('its Node has no internal address. Give its kubelet --node-ip.');
  if (api && api.address !== nodeAddress)
    refuse(
      `its Node is at ${nodeAddress}, and its API server at ${api.address}. Give its kubelet --node-ip=${api.address}.`,
    );
  const role = api ? 'control-plane' : 'worker';
  return { ...host, node, target: { ...given, name, role, nodeAddress, secondAddress, group: undefined } };
}

/** What must be the same on every control plane. An external etcd's CA is none of them. */
function sharedKeys({ api, kubeadm }: Seen): unknown {
  const { authorities, serviceAccount, adoption } = api?.keys ?? {};
  return [{ ...authorities, ...(!kubeadm.pod('etcd') && { etcd: undefined }) }, serviceAccount, adoption];
}

/** Throws `Unfit` unless the cluster is healthy, and the file has each of its Nodes. */
export async function surveyKubeadm(context: Context, spec: ClusterSpec): Promise<SurveyedHost[]> {
  const seen = await onEach(context, spec.hosts, (host) => look(context, spec, host), spec.run.concurrency);
  const [first, ...others] = seen.filter(({ api }) => api);
  if (!first?.api)
    throw new Unfit([{ check: 'adoption', message: "no host in the file has kubeadm's control plane." }]);
  const message = `its CAs, service-account keys or encryption keys are not those of ${first.name}. Make them the same.`;
  requireNone(
    others.flatMap((host) =>
      isDeepStrictEqual(sharedKeys(host), sharedKeys(first)) ? [] : { host: host.name, message },
    ),
  );

  const servers = seen.flatMap(({ api }) => api?.server ?? []);
  const ailments = await ailmentsOf(context, servers, !!first.kubeadm.pod('etcd'));
  requireNone(ailments.map((each) => ({ ...each, message: `${each.message}. Mend the cluster first.` })));
  const nodes = new Map((await listNodes(context, first.api.server)).map((node) => [node.metadata?.name ?? '', node]));
  const missing = [...nodes.keys()].filter((name) => !seen.some((host) => host.name === name));
  requireNone(
    missing.length > 0 ? [{ message: `the file lacks the hosts of the Nodes ${listNames(missing)}. Add them.` }] : [],
  );
  return onEach(context, seen, async (host) => withNode(host, nodes.get(host.name)));
}
