// Takes writes to the API server through a control-plane host's commits, so that they are fenced and journalled.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { commit, type Operation } from '../remote/commit.js';
import type { Remote } from '../ssh/index.js';
import {
  apiGroupOf,
  discover,
  isSuccess,
  responsesIn,
  sending,
  silence,
  type ApiResource,
  type Request,
} from './api.js';
import { idOf } from './objects.js';
import { refusalOf, type Refusal } from './refusal.js';
import { requestFor, type ObjectWrite } from './writes.js';

const RETRY_MS = 1000;

/** The writes of one change that have yet to be taken. */
type Queue = ObjectWrite[];

export function refused(refusals: Refusal[]): SlipwayError {
  const lines = ['the API server did not take the change', ...refusals.map(({ line }) => `  ${line}`)];
  return new SlipwayError(lines.join('\n'), {
    transient: refusals.every(({ cure }) => cure === 'reread'),
    withheld: refusals.map(({ withheld }) => withheld).join('\n'),
  });
}

export class Sender {
  private resources: ApiResource[] = [];
  /** Those that a finalizer held when they were deleted. */
  private dying: KubeObject[] = [];

  constructor(
    private readonly context: Context,
    private readonly remote: Remote,
    /** Opens every commit. */
    private readonly guards: Operation[],
    /** Goes before the first write. */
    private opening: Operation[],
    private readonly seconds: number,
  ) {}

  /**
   * Sends each queue's writes in order, and the queues side by side. `first` must be taken before any of them, and `last`
   * is sent only after all of them. One queue's refusal does not stop the others.
   */
  async send(writes: ObjectWrite[][], first: ObjectWrite[] = [], last: ObjectWrite[] = []): Promise<Refusal[]> {
    const [head, tail, ...queues] = [first, last, ...writes].map((each) => [...each]) as [Queue, Queue, ...Queue[]];
    const failed: Refusal[] = [];
    for (const deadline = Date.now() + this.seconds * 1000; ;) {
      const open = queues.filter(({ length }) => length > 0);
      if (failed.length > 0) tail.length = 0;
      if (head.length + open.length + tail.length === 0) return failed;
      const waiting: Refusal[] = [];
      for (const [queue, refusal] of await this.attempt(head, open, tail)) {
        if (refusal.cure === 'wait' && Date.now() < deadline) waiting.push(refusal);
        else if (queue === head) return [refusal];
        else {
          failed.push(refusal);
          queue.length = 0;
        }
      }
      if (!waiting[0]) continue;
      if (failed.length > 0) return failed;
      // Nothing can be watched for the moment when a webhook starts to answer.
      this.context.note(`waiting for the API server to take ${waiting[0].line}`);
      await sleep(RETRY_MS, undefined, { signal: this.context.signal });
    }
  }

  /** What was deleted since the last call, and was not gone at once. */
  takeDying(): KubeObject[] {
    return this.dying.splice(0);
  }

  private resourceOf({ apiVersion, kind }: KubeObject): ApiResource | undefined {
    return this.resources.find((each) => each.apiVersion === apiVersion && each.kind === kind);
  }

  /** Why the object cannot even be sent. A definition may be on its way, unless the kind is one of Kubernetes' own. */
  private unserved(object: KubeObject): Refusal | undefined {
    if (this.resourceOf(object)) return undefined;
    const other = this.resources.find((each) => each.kind === object.kind && apiGroupOf(each) === apiGroupOf(object));
    const line = `${idOf(object)}: its kind is not served as ${object.apiVersion}${other ? `, but as ${other.apiVersion}` : ''}`;
    const isCustom = apiGroupOf(object).includes('.') && !(other && apiGroupOf(object).endsWith('.k8s.io'));
    return { line, withheld: '', cure: isCustom ? 'wait' : undefined };
  }

  /** One commit, which goes as far as the first batch with a refusal. Writes that were taken leave their queues. */
  private async attempt(head: Queue, queues: Queue[], tail: Queue): Promise<Map<Queue, Refusal>> {
    const { context, remote } = this;
    const refusals = new Map<Queue, Refusal>();
    const objects = [head, tail, ...queues].flat().map(({ object }) => object);
    const isKnown = (): boolean => objects.every((object) => this.resourceOf(object));
    if (!isKnown())
      this.resources = await context.tools.memo(`kinds ${context.runId}`, () =>
        discover({ ...context, signal: undefined }, remote),
      );
    if (!isKnown()) this.resources = await discover(context, remote);
    for (const queue of queues) {
      const [refusal] = queue.flatMap(({ object }) => this.unserved(object) ?? []);
      if (refusal) refusals.set(queue, refusal);
    }

    const batchesOf = (some: Queue[]): Queue[][] =>
      Array.from({ length: Math.max(0, ...some.map(({ length }) => length)) }, (_, depth) =>
        some.filter(({ length }) => length > depth),
      );
    const sendable = queues.filter((queue) => !refusals.has(queue));
    const groups = [[head], sendable, refusals.size > 0 ? [] : [tail]].map(batchesOf);
    if (groups.flat().length === 0) return refusals;
    const request = (write: ObjectWrite): Request => requestFor(write, this.resourceOf(write.object) as ApiResource);
    const operations = groups.flatMap((batches) =>
      batches.flatMap((batch, depth) => sending(batch.map((queue) => request(queue[depth] as ObjectWrite)))),
    );
    const answered = responsesIn(await commit(context, remote, [...this.guards, ...this.opening, ...operations]));
    this.opening = [];
    if (answered.length === 0) throw silence(remote);

    for (const [index, batch] of groups.flat().slice(0, answered.length).entries()) {
      for (const [place, queue] of batch.entries()) {
        const [write, response = { status: 0, body: {} }] = [queue[0] as ObjectWrite, answered[index]?.[place]];
        if (write.verb === 'delete' && (response.body as Partial<KubeObject>).metadata?.deletionTimestamp)
          this.dying.push(response.body as KubeObject);
        if (isSuccess(response) || (write.verb === 'delete' && response.status === 404)) queue.shift();
        else refusals.set(queue, refusalOf(write, response));
      }
    }
    return refusals;
  }
}
