// That each node of a cluster that has been given back starts a new pod. The proof needs Slipway's keys, which are gone.
import { randomBytes } from 'node:crypto';
import type { KubeObject } from '../../render/object.js';
import { ownerJob, podName, PROOF_ID_LABEL, proofPod, type Batch } from '../../render/proof.js';
import { pauseImage } from '../../render/versions.js';
import type { Scope, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, post, type Server } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { ailmentOfPod, PROVE_HOST, type Node, type Pod } from '../proof/nodes.js';
import { collectionOf, itemsOf, refusalOf, selecting } from '../proof/objects.js';
import { read } from '../remote/script.js';
import { NODES } from './health.js';
import { removal, send } from './objects.js';

const NO_ANSWER = { status: 0, body: undefined };

/** A node that is full is in order. */
function whyUnready(pod: Pod): string | undefined {
  const ailment = ailmentOfPod(pod);
  return ailment?.withheld?.includes('Too many pods') ? undefined : ailment?.message;
}

export class NewPods {
  readonly #batch: Batch = { id: randomBytes(4).toString('hex'), maker: 'run' };
  readonly #mine = `${PROOF_ID_LABEL}=${this.#batch.id}`;

  constructor(
    private readonly context: Context,
    private readonly scope: Scope,
    private readonly server: Server,
    private readonly hosts: Target[],
  ) {}

  /** Makes the pods that are missing, and says of each node why its pod is not Ready yet. */
  async look(): Promise<string[]> {
    const { context, server, scope } = this;
    if (!this.#batch.owner) {
      const job = ownerJob(this.#batch, pauseImage(scope.settings), scope.settings.run.readyTimeoutSeconds + 60);
      const [made = NO_ANSWER] = await ask(context, server, [post(collectionOf('Job'), job)]);
      if (!isSuccess(made)) return [refusalOf('the API server refuses a write', made).message];
      this.#batch.owner = (made.body as KubeObject).metadata.uid;
    }
    const pods = itemsOf<Pod>((await ask(context, server, [get(selecting(collectionOf('Pod'), this.#mine))]))[0]);
    const nodes = await listAll<Node>(context, server, NODES);
    const symptoms = await Promise.all(
      this.hosts.map(async (host) => {
        const pod = pods.find(({ metadata }) => metadata.name === podName(this.#batch, host.name));
        const node = nodes.find(({ metadata }) => metadata.name === host.name);
        const why = pod ? whyUnready(pod) : await this.#make(host, node);
        return why ? [`${host.name}: ${why}`] : [];
      }),
    );
    return symptoms.flat();
  }

  async #make(host: Target, node: Node | undefined): Promise<string> {
    const { context, scope } = this;
    const output = await read(context, await context.tools.connect(scope.settings, host), PROVE_HOST);
    const image = output.values('image')[0] ?? pauseImage(scope.settings);
    const pod = proofPod(this.#batch, image, host.name, node?.spec.taints ?? []);
    const [made = NO_ANSWER] = await ask(context, this.server, [post(collectionOf('Pod'), pod)]);
    return isSuccess(made) ? 'a new pod has not started' : refusalOf('the API server refuses a new pod', made).message;
  }

  async remove(): Promise<void> {
    const paths = (['Pod', 'Job'] as const).map((kind) => selecting(collectionOf(kind), this.#mine));
    const requests = paths.map((path) => removal(`${path}&propagationPolicy=Background`));
    if (this.#batch.owner) await send(this.context, this.server, requests);
  }
}
