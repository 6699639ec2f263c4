// That the new pods reach each other, a new Service, the API servers and cluster DNS.
import pLimit from 'p-limit';
import { hostPort } from '../../render/addresses.js';
import type { KubeObject } from '../../render/object.js';
import { PROOF_PORT, proofName, proofNetwork } from '../../render/proof.js';
import { get, isSuccess, type Response } from '../kube/api.js';
import { proveDenial } from './denial.js';
import { actIn, listening, socketAt } from './in-pods.js';
import type { RunningPod } from './nodes.js';
import { collectionOf, itemsOf, refusalOf, selecting, type ProofObjects } from './objects.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

const DNS_LABEL = 'k8s-app=kube-dns';

interface Service extends KubeObject {
  spec: { clusterIPs: string[]; ports: { port: number }[] };
}

interface Slice {
  ports?: { port: number }[] | null;
  endpoints?: { addresses: string[]; conditions?: { ready?: boolean } }[] | null;
}

/** One thing to try from inside a pod, for the sake of `host`. */
interface Try extends Pick<Doubt, 'subject' | 'message'> {
  host: string;
  from: RunningPod;
  words: string[];
}

const dialing = (address: string): string[] => ['echoes', socketAt(address, PROOF_PORT)];

const readyIn = (slices: Slice[]): string[] =>
  slices.flatMap(({ endpoints, ports }) =>
    (endpoints ?? [])
      .filter(({ conditions }) => conditions?.ready !== false)
      .flatMap(({ addresses }) => addresses.map((address) => hostPort(address, ports?.[0]?.port ?? 0))),
  );

/** The Services that every cluster has, or should. */
const LANDMARKS = [
  get(`${collectionOf('Service', 'default')}/kubernetes`),
  get(selecting(collectionOf('EndpointSlice', 'default'), 'kubernetes.io/service-name=kubernetes')),
  get(selecting(collectionOf('Service'), DNS_LABEL)),
  get(selecting(collectionOf('EndpointSlice'), DNS_LABEL)),
];

interface Sight {
  apiAddress: string;
  apiPort: number;
  apiEndpoints: string[];
  /** It is `away` while none of its pods is ready. They may be pulling their image on another node. */
  dns: 'none' | 'away' | 'ready';
}

function sightOf([api, apiSlices, dns, dnsSlices]: Response[]): Sight {
  const { clusterIPs, ports } = (api?.body as Service).spec;
  return {
    apiAddress: clusterIPs[0] ?? '',
    apiPort: ports[0]?.port ?? 443,
    apiEndpoints: readyIn(itemsOf(apiSlices)),
    dns: itemsOf(dns).length === 0 ? 'none' : readyIn(itemsOf(dnsSlices)).length === 0 ? 'away' : 'ready',
  };
}

interface Destinations {
  service?: Service | undefined;
  sight?: Sight | undefined;
}

/** Makes the Service while the pods start, so that kube-proxy and DNS have it by the time that they run. */
export async function makeService(trial: Trial, objects: ProofObjects): Promise<Destinations> {
  const found: Destinations = {};
  const look = async (): Promise<Doubt[]> => {
    const creations = proofNetwork(objects.batch).map((object) => objects.creating(object));
    const [, creation, list, ...landmarks] = await objects.send([...creations, objects.own('Service'), ...LANDMARKS]);
    [found.service] = itemsOf<Service>(list);
    if (landmarks.every(isSuccess)) found.sight = sightOf(landmarks);
    if (found.service || !creation || isSuccess(creation)) return [];
    return [{ part: 'traffic', subject: 'service', ...refusalOf('the API server refuses a new Service', creation) }];
  };
  await trial.settle(() => orSilence({ part: 'traffic' }, look()));
  return found;
}

class Traffic {
  readonly #passed = new Set<string>();

  constructor(
    private readonly trial: Trial,
    private readonly objects: ProofObjects,
    private readonly pods: RunningPod[],
    private readonly service: Service | undefined,
    private sight: Sight | undefined,
  ) {}

  async look(round: number): Promise<Doubt[]> {
    if (round > 0 || !this.sight) this.sight = sightOf(await this.objects.read(...LANDMARKS));
    const ofCluster = this.#triesOfCluster(this.sight);
    const idOf = ({ host, words }: Try): string => [host, ...words].join(' ');
    const due = [...this.#triesBetweenPods(round), ...ofCluster].filter((each) => !this.#passed.has(idOf(each)));
    const seconds = Math.min(0.8, 0.2 * (round + 1));
    const silent = await this.#inEachPod(seconds, (pod) => [
      ...(round % 5 === 0 ? pod.addresses.map((address) => listening(address, PROOF_PORT)) : []),
      ...due.filter(({ from }) => from === pod).map((each) => [idOf(each), ...each.words]),
    ]);
    const failed = due.filter((each) => !this.#passed.has(idOf(each)));
    const doubts = failed.map(({ host, subject, message }): Doubt => {
      return {
        part: 'traffic',
        host,
        subject,
        message,
        nature: subject === 'dns' && this.sight?.dns === 'away' ? 'away' : 'pending',
      };
    });
    return [...silent, ...this.#gathered(doubts)];
  }

  /** What fails on every node is no one node's fault. */
  #gathered(doubts: Doubt[]): Doubt[] {
    return [...new Set(doubts.map(({ subject }) => subject))].flatMap((subject) => {
      const byHost = [
        ...new Map(doubts.filter((each) => each.subject === subject).map((each) => [each.host, each])).values(),
      ];
      const [first, second] = byHost;
      const isEverywhere = byHost.length === this.pods.length && byHost.some((doubt) => !this.trial.isExcused(doubt));
      if (!first || !second || !isEverywhere) return byHost;
      return [{ ...first, host: undefined, message: `on each node that was tried, ${first.message}` }];
    });
  }

  async #inEachPod(seconds: number, linesOf: (pod: RunningPod) => string[][]): Promise<Doubt[]> {
    const act = async (pod: RunningPod): Promise<Doubt[]> => {
      for (const id of await actIn(this.trial, pod, seconds, linesOf(pod))) this.#passed.add(id);
      return [];
    };
    const { concurrency } = this.trial.scope.settings.run;
    const doubts = await pLimit(concurrency).map(this.pods, (pod) =>
      orSilence({ part: 'traffic', host: pod.host.name }, act(pod)),
    );
    return doubts.flat();
  }

  /** Each round asks another node, so that only one which none can reach is blamed. */
  #triesBetweenPods(round: number): Try[] {
    return this.pods.flatMap((pod, index) => {
      const peers = [...this.pods.slice(index + 1), ...this.pods.slice(0, index)];
      const from = peers[round % peers.length];
      const message = 'a new pod on it is not reachable from another node';
      return from
        ? pod.addresses.map((address) => ({
            host: pod.host.name,
            subject: 'pods',
            message,
            from,
            words: dialing(address),
          }))
        : [];
    });
  }

  #triesOfCluster({ apiAddress, apiPort, apiEndpoints, dns }: Sight): Try[] {
    const { trial, objects, service } = this;
    const whyNoDns =
      (dns === 'none' && 'the cluster has none') ||
      (trial.request.moment === 'drained' && dns === 'away' && 'its pods have been drained');
    if (whyNoDns) trial.skip({ part: 'traffic', subject: 'dns', message: `cluster DNS, since ${whyNoDns}` });
    // A DNS server whose API server has just restarted takes a while to hear of anything new.
    const [name, address = ''] =
      trial.isBetweenTurns || !service
        ? ['kubernetes.default', apiAddress]
        : [proofName(objects.batch), service.spec.clusterIPs[0]];

    return this.pods.flatMap((from, index): Try[] => {
      const trying = (subject: string, message: string, words: string[]): Try => {
        return { host: from.host.name, from, subject, message, words };
      };
      return [
        ...(service?.spec.clusterIPs ?? []).map((each) =>
          trying('service', 'a new Service does not work from its pods', dialing(each)),
        ),
        trying('api', 'its pods cannot use the API', ['asks', hostPort(apiAddress, apiPort)]),
        ...(index === 0 ? apiEndpoints : []).map((endpoint) =>
          trying(`api ${endpoint}`, `its pods cannot use the API server at ${endpoint}`, ['asks', endpoint]),
        ),
        ...(whyNoDns ? [] : [trying('dns', 'cluster DNS does not answer its pods', ['resolves', name, address])]),
      ];
    });
  }
}

export async function proveTraffic(
  trial: Trial,
  objects: ProofObjects,
  pods: RunningPod[],
  { service, sight }: Destinations,
): Promise<void> {
  if (pods.length === 0) return;
  if (pods.length === 1 && trial.request.hosts.length - (trial.request.unrouted?.length ?? 0) > 1)
    trial.hide(['traffic'], 'traffic between nodes, since no other node started a pod');
  const traffic = new Traffic(trial, objects, pods, service, sight);
  const doubts = await trial.settle((round) => orSilence({ part: 'traffic' }, traffic.look(round)));
  // Where pods do not reach each other, all looks like a denial.
  if (doubts.every(({ subject }) => subject && subject !== 'pods')) await proveDenial(trial, objects, pods);
}
