// The order in which a set of changes goes to the API server, with the inventory kept in step.
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { Listing } from '../../schemas/stored/objects.js';
import type { Context } from '../context.js';
import type { Operation } from '../remote/commit.js';
import { apiGroupOf } from './api.js';
import type { ObjectChange } from './change.js';
import { awaitDepartures } from './departures.js';
import { customGroupOf, idOf, nodesIn } from './objects.js';
import { keeperOf } from './originals.js';
import { inventoryWith, type OwnedObjects } from './owned.js';
import type { Refusal } from './refusal.js';
import { refused, Sender } from './sender.js';
import { awaitSettled } from './settle.js';
import { deletion, type ObjectWrite } from './writes.js';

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

/** For what the rest of the run may just have mended. */
const RECOVERY_SECONDS = 15;

function rank({ kind }: KubeObject): number {
  return EARLY.includes(kind) ? EARLY.indexOf(kind) : EARLY.length + 1 + LATE.indexOf(kind);
}

/** Kubernetes' own kinds in the order to make them, and then custom resources. */
export function inBatches<Item extends { object: KubeObject }>(items: Item[]): [builtIn: Item[], custom: Item[]] {
  const defined = items
    .filter(({ object }) => object.kind === 'CustomResourceDefinition')
    .map(({ object }) => (object.spec as { group?: string } | undefined)?.group);
  const isCustom = ({ object }: Item): boolean =>
    customGroupOf(object) !== undefined || defined.includes(apiGroupOf(object));
  const builtIn = items.filter((each) => !isCustom(each)).toSorted((a, b) => rank(a.object) - rank(b.object));
  return [builtIn, items.filter(isCustom)];
}

interface Commit {
  /** Its inventory follows the changes, so one read serves several commits. */
  live: OwnedObjects;
  changes: ObjectChange[];
  /** Opens every commit. */
  guards: Operation[];
  /** Goes before the first change. */
  journal?: Operation[];
  /** The objects that are only named if they do not settle. */
  excused?: string[];
}

const isRemoval = ({ action }: ObjectChange): boolean => action === 'remove';
/** These take something away, so they wait until what replaces it works. */
const isLetGo = ({ listing }: ObjectChange): boolean => listing === null;

class Writer {
  /** What is not as was asked, and why. */
  readonly left: string[] = [];
  private readonly sender: Sender;

  constructor(
    private readonly context: Context,
    private readonly scope: Scope,
    private readonly of: Commit,
  ) {
    const { live, guards, journal = [] } = of;
    this.sender = new Sender(context, live.remote, guards, journal, scope.settings.run.readyTimeoutSeconds);
  }

  /** Nothing may come to exist that a later run would not find, so it is listed first. */
  async write(changes: ObjectChange[]): Promise<Refusal[]> {
    const { inventory, stored } = this.of.live;
    const coming = changes.flatMap(({ subject, listing }): [string, Listing][] =>
      listing ? [[subject, { ...listing, started: inventory.get(subject)?.started }]] : [],
    );
    const during = new Map([...inventory, ...coming]);
    const after = new Map(during);
    for (const { subject, listing } of changes) {
      if (listing) after.set(subject, listing);
      else if (listing === null) after.delete(subject);
    }
    const isListed = changes.some(({ listing }) => listing !== undefined);
    const between = coming.length > 0 ? [...during.values()] : stored;
    const refusals = await this.sender.send(
      changes.map(({ writes }) => writes),
      relisting(stored, between),
      isListed ? relisting(between, [...after.values()]) : [],
    );
    if (isListed) Object.assign(this.of.live, { inventory: refusals.length > 0 ? during : after });
    if (isListed && refusals.length === 0) this.of.live.stored = [...after.values()];
    await this.awaitGone(this.sender.takeDying());
    return refusals;
  }

  async settle(changes: ObjectChange[], seconds?: number): Promise<void> {
    const wait = (objects: KubeObject[], limit?: number): Promise<string[]> =>
      awaitSettled(this.context, this.scope, objects, nodesIn(this.of.live.objects), limit);
    const awaited = changes.flatMap((each) => each.awaited ?? []);
    const excused = awaited.filter((object) => this.of.excused?.includes(idOf(object)));
    this.left.push(
      ...(await wait(
        awaited.filter((object) => !excused.includes(object)),
        seconds,
      )),
    );
    const name = (object: KubeObject): Promise<string[]> =>
      wait([object], seconds ?? RECOVERY_SECONDS).catch((error: unknown) => {
        if (!(error instanceof SlipwayError) || error.transient) throw error;
        return [`${idOf(object)} was not working before this run, and still is not. slipway diagnose may say why.`];
      });
    this.left.push(...(await Promise.all(excused.map(name))).flat());
  }

  /** Last of all, since a pod may need what the other changes bring, such as its network, in order to end. */
  async seeOff(): Promise<string[]> {
    await this.awaitGone(this.of.changes.flatMap((each) => each.departing ?? []));
    return this.left;
  }

  private async awaitGone(objects: KubeObject[]): Promise<void> {
    this.left.push(...(await awaitDepartures(this.context, this.scope, this.of.live, objects)));
  }
}

/** The writes that change the inventory. An original goes when its object is no longer listed as taken over. */
function relisting(from: Listing[], to: Listing[]): ObjectWrite[] {
  const object = inventoryWith(to);
  if (isDeepStrictEqual(inventoryWith(from), object)) return [];
  const needed = new Set(to.filter(({ takenOver }) => takenOver).map(idOf));
  const spent = from.filter((each) => each.takenOver && !needed.has(idOf(each)));
  return [...spent.map((each) => deletion(keeperOf(each))), { verb: 'apply', object }];
}

/** Custom resources go first, while their controller is there to let them. */
function inOrderOfRemoval(changes: ObjectChange[]): ObjectChange[][] {
  const [builtIn, custom] = inBatches(changes);
  return [custom, builtIn.toReversed()];
}

/**
 * Prunes only once all else has rolled out, so that what replaces an add-on is working before it goes. Gives what is not
 * yet as was asked.
 */
export async function commitObjects(context: Context, scope: Scope, of: Commit): Promise<string[]> {
  const writer = new Writer(context, scope, of);
  const wanted = of.changes.filter((change) => !isLetGo(change));
  const write = async (batches: ObjectChange[][]): Promise<void> => {
    for (const batch of batches) {
      const refusals = await writer.write(batch);
      // Where a webhook or a kind never came, a pod that did not start is the better explanation.
      if (refusals.some(({ cure }) => cure === 'wait')) await writer.settle(wanted, 0);
      if (refusals.length > 0) throw refused(refusals);
    }
  };
  await write(inBatches(wanted));
  await writer.settle(wanted);
  await write(inOrderOfRemoval(of.changes.filter(isLetGo)));
  return writer.seeOff();
}

/**
 * Deletes first, since what failed, such as a webhook, may stand in the way of the rest. One object that the API server
 * refuses does not keep the others from going back.
 */
export async function commitUndo(context: Context, scope: Scope, of: Commit): Promise<string[]> {
  const writer = new Writer(context, scope, of);
  const isHook = ({ object }: ObjectChange): boolean => LATE.includes(object.kind);
  const [removals, rest] = [of.changes.filter(isRemoval), of.changes.filter((change) => !isRemoval(change))];
  const refusals: Refusal[] = [];
  for (const batch of [
    removals.filter(isHook),
    rest.filter((change) => isHook(change) && change.live),
    ...inOrderOfRemoval(removals.filter((change) => !isHook(change))),
    ...inBatches(rest.filter((change) => !(isHook(change) && change.live))),
  ])
    refusals.push(...(await writer.write(batch)));
  if (refusals.length > 0) throw refused(refusals);
  await writer.settle(rest);
  return writer.seeOff();
}
