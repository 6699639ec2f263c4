// The proof's way to the API server, and the life of the objects that it makes there.
import { randomBytes } from 'node:crypto';
import type { KubeObject } from '../../render/object.js';
import { ownerJob, PROOF_ID_LABEL, PROOF_LABEL, PROOF_NAMESPACE, proofName, type Batch } from '../../render/proof.js';
import { pauseImage } from '../../render/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask, awaiting, get, isSuccess, post, rootOf, type Request, type Response } from '../kube/api.js';
import type { Status } from '../kube/refusal.js';
import type { Ailment, Trial } from './trial.js';

/** The objects outlive a process that dies by no more than this. */
const LIFE_SECONDS = 60;
const RENEWAL_MS = 15_000;
/** Longer than an admission webhook gets by default, so that a dead one is named. */
const REQUEST_TIMEOUT = '12s';
const WATCH_SECONDS = 2;
const SWEEP_MS = 20_000;

/**
 * In the order of their deletion: each before what its controller would make again. The pods come late, since ending
 * them keeps a small host busy.
 */
const COLLECTIONS = {
  Deployment: ['apps/v1', 'deployments'],
  StatefulSet: ['apps/v1', 'statefulsets'],
  DaemonSet: ['apps/v1', 'daemonsets'],
  Service: ['v1', 'services'],
  NetworkPolicy: ['networking.k8s.io/v1', 'networkpolicies'],
  ReplicaSet: ['apps/v1', 'replicasets'],
  ControllerRevision: ['apps/v1', 'controllerrevisions'],
  Endpoints: ['v1', 'endpoints'],
  EndpointSlice: ['discovery.k8s.io/v1', 'endpointslices'],
  Pod: ['v1', 'pods'],
  Job: ['batch/v1', 'jobs'],
} as const;
export type ProofKind = keyof typeof COLLECTIONS;

const OFFSPRING: Record<string, string[]> = {
  Deployment: ['ReplicaSet'],
  DaemonSet: ['ControllerRevision'],
  Service: ['Endpoints', 'EndpointSlice'],
};

export function collectionOf(kind: ProofKind, namespace = PROOF_NAMESPACE): string {
  const [apiVersion, plural] = COLLECTIONS[kind];
  return `${rootOf(apiVersion)}/namespaces/${namespace}/${plural}`;
}

export const selecting = (path: string, labels: string): string =>
  `${path}?labelSelector=${encodeURIComponent(labels)}`;

export const itemsOf = <Item = KubeObject>(response?: Response): Item[] =>
  (response?.body as { items?: Item[] } | undefined)?.items ?? [];

/** An answer that is no success, as far as it can be told in Slipway's own words. */
export function refusalOf(what: string, { status, body }: Response): Ailment {
  const { message = '' } = (body ?? {}) as Status;
  const [, verb, webhook] = /(admission|failed calling) webhook "([a-z\d.-]+)"/.exec(message) ?? [];
  const byWebhook = webhook && `the webhook ${webhook} ${verb === 'admission' ? 'denies it' : 'does not answer'}`;
  const cause = message.includes('database space exceeded') ? 'etcd is full' : byWebhook;
  const isFinal = [400, 401, 403, 404, 422].includes(status) && !/serviceaccount "default" not found/.test(message);
  return {
    message: `${what} (${cause ?? `HTTP ${status}`})`,
    nature: isFinal ? 'refusal' : 'amiss',
    withheld: message,
    deadWebhook: verb === 'failed calling',
  };
}

/** The server gave up waiting for its store. */
export function isStalled({ status, body }: Response): boolean {
  const { message = '' } = (body ?? {}) as Status;
  return status >= 500 && !message.includes('webhook') && /timeout|timed out|deadline exceeded/i.test(message);
}

export class ProofObjects {
  readonly batch: Batch;
  readonly image: string;
  /** Where requests go. It is a server that has changed, if any has. */
  server: Target | undefined;
  readonly #kinds = new Set<string>();
  readonly #began = Date.now();
  #renewal: NodeJS.Timeout | undefined;

  constructor(private readonly trial: Trial) {
    this.batch = { id: randomBytes(4).toString('hex'), maker: trial.scope.claim ? 'run' : 'status' };
    this.image = pauseImage(trial.scope.settings);
  }

  async send(requests: Request[], server = this.server, context = this.trial.context): Promise<Response[]> {
    if (!server) throw new SlipwayError('no API server answers', { transient: true });
    const timed = requests.map(({ path, ...rest }) => ({
      ...rest,
      path: `${path}${path.includes('?') ? '&' : '?'}timeout=${REQUEST_TIMEOUT}`,
    }));
    return ask(context, await context.tools.connect(this.trial.scope.settings, server), timed);
  }

  /** As `send`, for requests of which none should fail. */
  async read(...requests: Request[]): Promise<Response[]> {
    const responses = await this.send(requests);
    const refused = responses.find((response) => !isSuccess(response));
    if (!refused) return responses;
    const { message, withheld } = refusalOf('the API server refuses a read', refused);
    throw new SlipwayError(message, { transient: true, withheld });
  }

  own(kind: ProofKind): Request {
    return get(selecting(collectionOf(kind), `${PROOF_ID_LABEL}=${this.batch.id}`));
  }

  /** Polling would take a processor from the very daemons that are waited for. */
  awaiting(kind: ProofKind, fields = ''): Request {
    return awaiting(`${this.own(kind).path}&fieldSelector=${encodeURIComponent(fields)}`, WATCH_SECONDS);
  }

  creating(object: KubeObject): Request {
    for (const kind of [object.kind, ...(OFFSPRING[object.kind] ?? [])]) this.#kinds.add(kind);
    return post(collectionOf(object.kind as ProofKind), object);
  }

  /** Makes the Job that owns all else, or puts off its end. The stamp makes it a write, whichever it does. */
  writingOwner(): Request {
    const job = ownerJob(this.batch, this.image, LIFE_SECONDS + Math.ceil((Date.now() - this.#began) / 1000));
    const annotations = { 'slipway/written': randomBytes(4).toString('hex') };
    this.#kinds.add('Job');
    return {
      method: 'PATCH',
      path: `${collectionOf('Job')}/${proofName(this.batch)}?fieldManager=slipway-proof&force=true`,
      header: 'Content-Type: application/apply-patch+yaml',
      body: { ...job, metadata: { ...job.metadata, annotations } },
    };
  }

  /** Takes the answer to `writingOwner`. */
  ownedBy(response: Response | undefined): void {
    if (!response || !isSuccess(response)) return;
    this.batch.owner = (response.body as KubeObject).metadata.uid;
    const renew = async (): Promise<void> => this.ownedBy((await this.send([this.writingOwner()]))[0]);
    // One that is missed costs nothing: what the Job's end takes away is made again.
    this.#renewal ??= setInterval(() => void renew().catch(() => undefined), RENEWAL_MS);
  }

  /** Deletes this proof's objects and, with `earlier`, those of any run's proof that was cut short. */
  async sweep(context: Context, earlier: boolean): Promise<void> {
    clearInterval(this.#renewal);
    if (this.#kinds.size === 0 || this.trial.request.moment === 'glance') return;
    const labels = earlier ? `${PROOF_LABEL}=run` : `${PROOF_ID_LABEL}=${this.batch.id}`;
    const requests = (Object.keys(COLLECTIONS) as ProofKind[])
      .filter((kind) => earlier || this.#kinds.has(kind))
      .map((kind): Request => {
        const path = `${selecting(collectionOf(kind), labels)}&propagationPolicy=Background`;
        return { ...get(path), method: 'DELETE' };
      });
    const signal = AbortSignal.timeout(SWEEP_MS);
    for (const server of this.server ? [this.server, ...this.trial.scope.controlPlanes] : []) {
      const responses = await this.send(requests, server, { ...context, signal }).catch(() => undefined);
      // Where none takes the deletions, they fall to Kubernetes, as after a crash.
      if (responses?.every(isSuccess) || signal.aborted) return;
    }
  }
}
