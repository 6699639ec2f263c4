import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/scope.js';
import type { Context } from '../context.js';
import { escaped, commit, type Operation } from '../host/commit.js';
import type { ObjectChange } from './compare.js';
import { asStream, customGroupOf, isReady, nodesIn } from './objects.js';
import { inventoryAfter, isPrunable, type OwnedObjects } from './owned.js';
import { awaitRollouts } from './wait.js';

/** The API server's own words for a request that is wrong, and not just unlucky. */
const REFUSED =
  /\((Invalid|BadRequest|Forbidden|NotFound|RequestEntityTooLarge)\)| is invalid|ValidationError|strict decoding|failed to create typed patch|denied the request|no matches for kind/;
/** A controller gave the Node a range since it was read. The next attempt keeps that. */
const RANGE_TAKEN = /node updates may not change podCIDR/;
/** A pod that is still starting may be about to define a kind, or to answer for a webhook. */
const UNKNOWN_KIND = /no matches for kind "\w+" in version "[^"]+"|could not find the requested resource/;
const SILENT_WEBHOOK = /failed calling webhook "[^"]+"|conversion webhook for \S+/;
const RETRY_MS = 1000;

/** Throws a commit's error on, as one to retry if the API server only failed to answer. */
export function retryUnlessRefused(error: unknown): never {
  const unlucky =
    error instanceof SlipwayError &&
    /^the API server|^the deletion/.test(error.message) &&
    (!REFUSED.test(error.withheld ?? '') || RANGE_TAKEN.test(error.withheld ?? ''));
  throw unlucky ? new SlipwayError(error.message, { transient: true, cause: error }) : error;
}

/** What others need comes first. A kind that is not here goes between the two lists. */
const EARLY = [
  'Namespace',
  'CustomResourceDefinition',
  'PriorityClass',
  'StorageClass',
  'ServiceAccount',
  'Secret',
  'ConfigMap',
  'ClusterRole',
  'Role',
  'ClusterRoleBinding',
  'RoleBinding',
  'Service',
];
const LATE = ['APIService', 'MutatingWebhookConfiguration', 'ValidatingWebhookConfiguration'];

function rank({ kind }: KubeObject): number {
  return EARLY.includes(kind) ? EARLY.indexOf(kind) : EARLY.length + 1 + LATE.indexOf(kind);
}

/** Kubernetes' own kinds in the order to make them, and then custom resources. */
export function inBatches(objects: KubeObject[]): [builtIn: KubeObject[], custom: KubeObject[]] {
  const defined = objects
    .filter(({ kind }) => kind === 'CustomResourceDefinition')
    .map(({ spec }) => (spec as { group?: string } | undefined)?.group);
  const isCustom = (object: KubeObject): boolean =>
    customGroupOf(object) !== undefined || defined.includes(object.apiVersion.split('/')[0]);
  return [objects.filter((each) => !isCustom(each)).toSorted((a, b) => rank(a) - rank(b)), objects.filter(isCustom)];
}

export interface Commit {
  live: OwnedObjects;
  changes: ObjectChange[];
  /** Opens every commit. */
  guards: Operation[];
  /** Goes before the first change. Undo has none. */
  journal?: Operation[];
}

/** One set of changes on its way to the API server. */
class Sender {
  private readonly seconds: number;
  private readonly applied: KubeObject[];
  private readonly awaited: KubeObject[];
  private journal: Operation[];

  constructor(
    private readonly context: Context,
    private readonly scope: Scope,
    private readonly of: Commit,
  ) {
    this.seconds = scope.settings.run.readyTimeoutSeconds;
    this.applied = of.changes.flatMap((each) => each.apply ?? []);
    this.awaited = of.changes.flatMap((each) => each.awaited ?? []);
    this.journal = of.journal ?? [];
  }

  async apply(removed: KubeObject[]): Promise<void> {
    const [builtIn, custom] = inBatches(this.applied);
    // In a request of its own, before the others: nothing may come to exist that a later run would not find.
    const listing = this.applied.some(isPrunable) ? this.listing(this.applied, removed) : [];
    await this.patiently([...listing, ...this.batch('apply', builtIn)], SILENT_WEBHOOK);
    await this.patiently(this.batch('apply', custom), new RegExp(`${UNKNOWN_KIND.source}|${SILENT_WEBHOOK.source}`));
  }

  /** Custom resources go first, while their controller is there to let them. */
  async remove(removed: KubeObject[], applied: KubeObject[]): Promise<void> {
    const [builtIn, custom] = inBatches(removed);
    const listing = removed.some(isPrunable) ? this.listing(applied, removed) : [];
    await this.send([...this.batch('delete', custom), ...this.batch('delete', builtIn.toReversed()), ...listing]);
  }

  /** With no node Ready no pod can start: the pod network is yet to come. */
  async settle(): Promise<void> {
    if (nodesIn(this.of.live.objects).some(isReady)) await awaitRollouts(this.context, this.scope, this.awaited);
  }

  private listing(applied: KubeObject[], removed: KubeObject[]): Operation[] {
    return this.batch('apply', [inventoryAfter(this.of.live, applied, removed)]);
  }

  private batch(name: 'apply' | 'delete', objects: KubeObject[]): Operation[] {
    return objects.length > 0 ? [[name, escaped(asStream(objects)), this.seconds]] : [];
  }

  private async send(operations: Operation[]): Promise<void> {
    if (operations.length === 0) return;
    await commit(this.context, this.of.live.remote, [...this.of.guards, ...this.journal, ...operations]).catch(
      retryUnlessRefused,
    );
    this.journal = [];
  }

  /** Nothing can be watched for the moment when a webhook starts to answer, so this tries again. */
  private async patiently(operations: Operation[], notYet: RegExp): Promise<void> {
    for (const deadline = Date.now() + this.seconds * 1000; ;) {
      try {
        return await this.send(operations);
      } catch (error) {
        const [reason] = (error instanceof SlipwayError && notYet.exec(error.withheld ?? '')) || [];
        if (reason === undefined) throw error;
        if (Date.now() > deadline) {
          // A pod that did not start is the better explanation.
          await awaitRollouts(this.context, this.scope, this.awaited, 0);
          throw new SlipwayError((error as Error).message, { cause: error });
        }
        this.context.note('waiting for the API server to take the objects');
        await sleep(RETRY_MS, undefined, { signal: this.context.signal });
      }
    }
  }
}

const removedBy = ({ changes }: Commit): KubeObject[] => changes.flatMap((each) => each.remove ?? []);

/** Prunes only once all else has rolled out, so that what replaces an add-on is working before it goes. */
export async function commitObjects(context: Context, scope: Scope, of: Commit): Promise<void> {
  const sender = new Sender(context, scope, of);
  await sender.apply([]);
  await sender.settle();
  await sender.remove(
    removedBy(of),
    of.changes.flatMap((each) => each.apply ?? []),
  );
}

/** Deletes first, since what failed, such as a webhook, may stand in the way of the rest. */
export async function commitUndo(context: Context, scope: Scope, of: Commit): Promise<void> {
  const sender = new Sender(context, scope, of);
  await sender.remove(removedBy(of), []);
  await sender.apply(removedBy(of));
  await sender.settle();
}
