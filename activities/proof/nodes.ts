// That each node has reported since its kubelet started, is reached by the API server, and starts a new pod.
import pLimit from 'p-limit';
import type { KubeObject } from '../../render/object.js';
import { podName, PROOF_NAMESPACE, proofPod } from '../../render/proof.js';
import type { Taint } from '../../schemas/cluster/index.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { get, isSuccess, type Request, type Response } from '../kube/api.js';
import { NODE_LEASES, type Lease } from '../kube/nodes.js';
import { script } from '../remote/script.js';
import { itemsOf, refusalOf, type ProofObjects } from './objects.js';
import { orSilence, type Ailment, type Doubt, type Trial } from './trial.js';

export const PROVE_HOST = script('prove-host');
/** For more than these, one list is quicker than a request for each. */
const FEW_NODES = 20;
/** Pods start side by side, so by the time that a few have, most have. */
const WATCHED_PODS = 3;
/** A node with no room for another pod is in order, unless it has room for hardly any. */
const FEWEST_PODS = 16;

interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastHeartbeatTime?: string;
}

export interface Node extends KubeObject {
  spec: { taints?: Taint[] };
  status: { conditions?: Condition[]; allocatable?: Record<string, string> };
}

export interface Pod extends KubeObject {
  spec: { nodeName?: string };
  status: { phase: string; reason?: string; message?: string; conditions?: Condition[]; podIPs?: { ip: string }[] };
}

/** What only the host itself can say. `started` is by its own clock, as its reports are stamped. */
interface Kubelet {
  started: number;
  image: string | undefined;
}

export interface RunningPod {
  host: Target;
  name: string;
  addresses: string[];
}

const conditionOf = ({ status }: Node | Pod, type: string): Condition | undefined =>
  status.conditions?.find((each) => each.type === type);

/** A kubelet of 1.32 or 1.33 that finds its Node as it should be reports only by `renewed`, the time of its lease. */
export function ailmentOfNode(node: Node | undefined, started: number, renewed = ''): Ailment | undefined {
  if (Number.isNaN(started)) return { nature: 'refusal', message: 'its kubelet has not started' };
  const ready = node && conditionOf(node, 'Ready');
  if (!node || ![ready?.lastHeartbeatTime ?? '', renewed].some((time) => Date.parse(time) >= started))
    return { nature: 'amiss', message: 'its kubelet has not reported since it started' };
  if (ready?.status !== 'True') return { nature: 'amiss', message: 'its Node is not Ready', withheld: ready?.message };
  const pressure = ['Memory', 'Disk', 'PID'].find((kind) => conditionOf(node, `${kind}Pressure`)?.status === 'True');
  if (pressure) return { nature: 'refusal', message: `its kubelet reports ${pressure}Pressure, and evicts pods` };
  const spent = ['cpu', 'memory'].find((name) => node.status.allocatable?.[name] === '0');
  return spent ? { nature: 'refusal', message: `its kubelet leaves no ${spent} for pods` } : undefined;
}

/** `warnings` are the pod's Events, which alone say why a runtime does not start it. */
export function ailmentOfPod(pod: Pod, warnings: string[] = []): Ailment | undefined {
  const { phase, message, podIPs, ...status } = pod.status;
  const scheduled = conditionOf(pod, 'PodScheduled');
  if (conditionOf(pod, 'Ready')?.status === 'True' && podIPs) return undefined;
  if (phase === 'Failed') return { nature: 'refusal', message: 'its kubelet turns a new pod away', withheld: message };
  if (pod.spec.nodeName)
    return {
      nature: 'pending',
      message: 'a new pod does not start on it',
      withheld: warnings.join('\n') || JSON.stringify(status),
    };
  return scheduled
    ? { nature: 'pending', message: 'the scheduler finds no room on it for a new pod', withheld: scheduled.message }
    : { nature: 'pending', message: 'the scheduler does not place a new pod' };
}

const warningsAbout = (pod: string): Request =>
  get(`/api/v1/namespaces/${PROOF_NAMESPACE}/events?fieldSelector=type%3DWarning,involvedObject.name%3D${pod}`);

/** The pods that a kubelet turned away as it started, since they no longer fit. */
function turnedAway(failed: Pod[], node: string, started: number): Pod[] {
  return failed.filter(({ metadata, spec, status }) => {
    const times = (metadata.managedFields ?? []).map((each) => Date.parse((each as { time?: string }).time ?? ''));
    return spec.nodeName === node && status.reason?.startsWith('OutOf') && times.some((time) => time >= started);
  });
}

class Nodes {
  readonly running: RunningPod[] = [];
  readonly #kubelets = new Map<string, Kubelet>();
  readonly #reached = new Set<string>();
  readonly #done = new Set<string>();
  readonly #warnings = new Map<string, string[]>();
  #nodes = new Map<string, Node>();
  #pods = new Map<string, Pod>();
  #renewals = new Map<string, string | undefined>();

  constructor(
    private readonly trial: Trial,
    private readonly objects: ProofObjects,
  ) {}

  async look(): Promise<Doubt[]> {
    const { trial, objects } = this;
    const due = trial.request.hosts.filter(({ name }) => !this.#done.has(name));
    const [silent] = await Promise.all([
      pLimit(trial.scope.settings.run.concurrency).map(due, (host) =>
        orSilence({ part: 'nodes', host: host.name }, this.#askHost(host)),
      ),
      this.#nodes.size === 0 && this.#read(due),
    ]);
    const hosts = due.filter(({ name }) => this.#kubelets.has(name));

    const pods = trial.request.moment === 'glance' ? [] : hosts.flatMap((host) => this.#podFor(host) ?? []);
    const unreached = hosts.filter(({ name }) => !this.#reached.has(name) && !this.#ailmentOfNode(name));
    const pending = [...this.#pods.values()].filter(({ status }) => status.phase === 'Pending');
    const starting = [...pods, ...pending];
    await this.#readWarnings(pending.slice(0, WATCHED_PODS));
    const responses = await this.#read(hosts, [
      ...pods.map((pod) => objects.creating(pod)),
      ...unreached.map(({ name }) => get(`/api/v1/nodes/${name}/proxy/healthz`, '*/*')),
      ...starting
        .slice(0, WATCHED_PODS)
        .map(({ metadata }) => objects.awaiting('Pod', `metadata.name=${metadata.name},status.phase!=Pending`)),
    ]);
    const doubts = hosts.flatMap((host): Doubt[] => {
      const creation = responses[pods.findIndex(({ metadata }) => metadata.name === podName(objects.batch, host.name))];
      const reach = unreached.includes(host) ? responses[pods.length + unreached.indexOf(host)] : undefined;
      return this.#judge(host, creation, reach).map((doubt) => ({ part: 'nodes', host: host.name, ...doubt }));
    });
    return [...silent.flat(), ...doubts];
  }

  async lookForLosses(): Promise<Doubt[]> {
    const failed = itemsOf<Pod>((await this.objects.read(get('/api/v1/pods?fieldSelector=status.phase%3DFailed')))[0]);
    return [...this.#kubelets].flatMap(([host, { started }]): Doubt[] => {
      const { length } = Date.now() - started < 600_000 ? turnedAway(failed, host, started) : [];
      const message = `its kubelet has ended ${length} of its pods, for which it no longer has room`;
      return length > 0 ? [{ part: 'nodes', host, subject: 'room', nature: 'refusal', message }] : [];
    });
  }

  async #askHost(host: Target): Promise<Doubt[]> {
    if (this.#kubelets.get(host.name)?.started) return [];
    const output = await this.trial.read(host, PROVE_HOST);
    this.#kubelets.set(host.name, {
      started: Number(output.values('started')[0]) * 1000,
      image: output.values('image')[0],
    });
    return [];
  }

  /** Of the pods that an earlier look has waited for in vain. */
  async #readWarnings(slow: Pod[]): Promise<void> {
    const lists = await this.objects.send(slow.map(({ metadata }) => warningsAbout(metadata.name)));
    for (const [index, { metadata }] of slow.entries())
      this.#warnings.set(metadata.name, [
        ...new Set(itemsOf<{ message: string }>(lists[index]).map(({ message }) => message)),
      ]);
  }

  /** Sends `first`, whose responses it gives, and then reads the Nodes and the pods. */
  async #read(hosts: Target[], first: Request[] = []): Promise<Response[]> {
    const paths = hosts.length > FEW_NODES ? [''] : hosts.map(({ name }) => `?fieldSelector=metadata.name%3D${name}`);
    const lists = ['/api/v1/nodes', NODE_LEASES].flatMap((path) => paths.map((query) => get(path + query)));
    const responses = await this.objects.send([...first, this.objects.own('Pod'), ...lists]);
    const [pods, ...nodes] = responses.splice(-1 - lists.length);
    const leases = nodes.splice(paths.length).flatMap((list) => itemsOf<Lease>(list));
    this.#renewals = new Map(leases.map(({ metadata, spec }) => [metadata.name, spec.renewTime]));
    this.#pods = new Map(itemsOf<Pod>(pods).map((pod) => [pod.metadata.name, pod]));
    this.#nodes = new Map(nodes.flatMap((list) => itemsOf<Node>(list)).map((node) => [node.metadata.name, node]));
    return responses;
  }

  #ailmentOfNode(name: string): Ailment | undefined {
    return ailmentOfNode(this.#nodes.get(name), this.#kubelets.get(name)?.started ?? NaN, this.#renewals.get(name));
  }

  /** The pod that is still to be made for the host. It waits for the kubelet, so it need not wait for its report. */
  #podFor({ name }: Target): KubeObject | undefined {
    const { batch, image } = this.objects;
    const node = this.#nodes.get(name);
    if (!node || this.#pods.has(podName(batch, name)) || this.#lacksNetwork(name)) return undefined;
    return proofPod(batch, this.#kubelets.get(name)?.image ?? image, name, node.spec.taints ?? []);
  }

  /** With `network.plugin: none`, a node waits for the operator to bring a pod network. */
  #lacksNetwork(name: string): boolean {
    const { withheld = '' } = this.#ailmentOfNode(name) ?? {};
    return this.trial.scope.settings.network.plugin === 'none' && withheld.includes('NetworkPluginNotReady');
  }

  #judge(host: Target, creation?: Response, reach?: Response): (Ailment & { subject?: string })[] {
    const { name } = host;
    const pass = (why?: string): [] => {
      if (why) this.trial.skip({ part: 'nodes', host: name, message: `a new pod, since ${why}` });
      this.#done.add(name);
      return [];
    };
    if (this.#lacksNetwork(name) && this.trial.request.moment !== 'glance') return pass('it has no pod network yet');
    const ofNode = this.#ailmentOfNode(name);
    if (ofNode) return [ofNode];

    if (reach && isSuccess(reach)) this.#reached.add(name);
    const unreached = 'the API server does not reach its kubelet, so logs and exec fail';
    const ofReach = this.#reached.has(name)
      ? []
      : [
          {
            subject: 'kubelet-api',
            message: unreached,
            nature: 'amiss' as const,
            ...(reach && refusalOf(unreached, reach)),
          },
        ];
    if (this.trial.request.moment === 'glance') return ofReach;

    const pod = this.#pods.get(podName(this.objects.batch, name));
    const ofPod: Ailment | undefined = pod
      ? ailmentOfPod(pod, this.#warnings.get(pod.metadata.name))
      : creation && !isSuccess(creation)
        ? refusalOf('the API server refuses a new pod for it', creation)
        : { nature: 'pending', message: 'a new pod does not start on it' };
    const isFull =
      ofPod?.withheld?.includes('Too many pods') &&
      Number(this.#nodes.get(name)?.status.allocatable?.pods) >= FEWEST_PODS;
    if (isFull) return ofReach.length > 0 ? ofReach : pass('it has as many pods as it may');
    if (ofPod) return [...ofReach, { ...ofPod, subject: 'pod' }];
    if (pod && !this.running.some((each) => each.host === host))
      this.running.push({ host, name: pod.metadata.name, addresses: (pod.status.podIPs ?? []).map(({ ip }) => ip) });
    return ofReach.length > 0 ? ofReach : pass();
  }
}

/** Hands the pods that run to `then`. */
export async function proveNodes(
  trial: Trial,
  objects: ProofObjects,
  then: (pods: RunningPod[]) => Promise<void>,
): Promise<void> {
  const nodes = new Nodes(trial, objects);
  const doubts = await trial.settle(() => orSilence({ part: 'nodes' }, nodes.look()));
  for (const { host } of doubts.filter(({ subject }) => subject !== 'kubelet-api'))
    trial.hide(['traffic'], "its pods' traffic", host);
  const isRouted = ({ host }: RunningPod): boolean => !trial.request.unrouted?.includes(host.name);
  const message = "its pods' traffic, since the hosts outside the limit get their routes to it at their next run";
  for (const pod of nodes.running) if (!isRouted(pod)) trial.skip({ part: 'traffic', host: pod.host.name, message });
  const followsChange = trial.isBetweenTurns || trial.request.moment === 'end';
  await trial.together(
    then(nodes.running.filter(isRouted)),
    followsChange && trial.settle(() => orSilence({ part: 'nodes' }, nodes.lookForLosses())),
  );
}
