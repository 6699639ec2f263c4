// Runs the hooks of one event, as Helm does.
import { isDeleted, runsToCompletion, type DeletePolicy, type HookEvent } from '../../render/addons/hooks.js';
import { merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { ReleaseRecord } from '../../schemas/stored/release.js';
import type { Context } from '../context.js';
import { applying } from '../kube/applying.js';
import { objectChange, type ObjectChange } from '../kube/change.js';
import { find, idOf, readObjects } from '../kube/objects.js';
import { isSlipway } from '../kube/ownership.js';
import { awaitCompletion } from '../kube/wait.js';
import { deletion, type ObjectWrite } from '../kube/writes.js';

/** Marks an object that Slipway made as a hook, with the write and the event that it was made for. */
const MADE_FOR = 'slipway/hook';
const HOLDS_DATA = ['PersistentVolumeClaim', 'PersistentVolume', 'StatefulSet'];

export interface HookEventPlan {
  event: HookEvent;
  /** In order. */
  hooks: KubeObject[];
  /** The IDs of those that are ordinary objects as well, and so are never deleted as hooks. */
  shared: Set<string>;
  /** Of objects that are in a hook's way. Each waits at a gate. */
  removals: ObjectChange[];
}

export interface HookContext {
  context: Context;
  scope: Scope;
  /** The same for each attempt at one write, and for no other write. */
  write: string;
  /** Journals and makes the changes. Gives what is not yet as was asked. */
  commit(changes: ObjectChange[]): Promise<string[]>;
}

const madeFor = ({ metadata }: KubeObject): string | undefined =>
  metadata.managedFields?.some(isSlipway) ? metadata.annotations?.[MADE_FOR] : undefined;

export const isOwnHook = (live: KubeObject): boolean => madeFor(live) !== undefined;

/** Whether a hook may delete it without a gate. */
export const isDisposable = (live: KubeObject): boolean => isOwnHook(live) && !HOLDS_DATA.includes(live.kind);

const ttlOf = ({ kind, spec }: KubeObject): unknown =>
  kind === 'Job' ? (spec as { ttlSecondsAfterFinished?: unknown } | undefined)?.ttlSecondsAfterFinished : undefined;

/** Whatever its policy, a Job or a Pod cannot run again in place. */
export const isReplaced = (hook: KubeObject): boolean =>
  runsToCompletion(hook) || isDeleted(hook, 'before-hook-creation');

/** No journal has these, since no rollback could take back what a hook has done. */
const unjournalled = (object: KubeObject, writes: ObjectWrite[]): ObjectChange =>
  objectChange('run', object, { writes });

/** A retry knows a finished hook by its object, so each is left in place until the event is recorded as done. */
export class HookRun {
  private readonly mark: string;

  constructor(
    private readonly step: HookContext,
    private readonly plan: HookEventPlan,
    private readonly release: Pick<ReleaseRecord, 'addon' | 'revision'>,
  ) {
    this.mark = `${step.write} ${release.addon} ${release.revision} ${plan.event}`;
  }

  async run(): Promise<void> {
    const { context, scope } = this.step;
    const { hooks, shared, event } = this.plan;
    const { objects } = await readObjects(context, scope, hooks);
    for (const [index, hook] of hooks.entries()) {
      const live = find(objects, hook);
      try {
        if (!live || (madeFor(live) !== this.mark && !shared.has(idOf(hook)))) await this.start(hook, live);
        if (runsToCompletion(hook)) await awaitCompletion(context, scope, hook);
      } catch (error) {
        if (!(error instanceof SlipwayError) || error.transient) throw error;
        await this.tidy(hooks.slice(0, index + 1), hook);
        throw new SlipwayError(`a ${event} hook of ${this.release.addon} failed: ${error.message}`, {
          withheld: error.withheld,
        });
      }
    }
  }

  /** Deletes the hooks that their policies say to, and lets the other Jobs' time to live begin. */
  async tidy(hooks = this.plan.hooks, failed?: KubeObject): Promise<string[]> {
    const { context, scope } = this.step;
    const policyFor = (hook: KubeObject): DeletePolicy => (hook === failed ? 'hook-failed' : 'hook-succeeded');
    const due = hooks.filter((hook) => isDeleted(hook, policyFor(hook)) || ttlOf(hook) !== undefined);
    if (due.length === 0) return [];
    const { objects } = await readObjects(context, scope, due);
    const writes = due.toReversed().flatMap((hook): ObjectWrite[] => {
      const live = find(objects, hook);
      if (!live || !madeFor(live)?.endsWith(` ${this.plan.event}`) || this.plan.shared.has(idOf(hook))) return [];
      const patch = [{ op: 'add', path: '/spec/ttlSecondsAfterFinished', value: ttlOf(hook) }];
      return [isDeleted(hook, policyFor(hook)) ? deletion(live) : { verb: 'patch', object: hook, patch }];
    });
    // As one change, so that they go in this order.
    return writes[0] ? this.step.commit([unjournalled(writes[0].object, writes)]) : [];
  }

  private async start(hook: KubeObject, live: KubeObject | undefined): Promise<void> {
    const removal = this.plan.removals.find((each) => each.live?.metadata.uid === live?.metadata.uid);
    if (live && (removal || isReplaced(hook))) {
      const isNew = madeFor(live)?.startsWith(`${this.step.write} `);
      // The next attempt takes it to a gate.
      if (!removal && !isNew && !isDisposable(live))
        throw new SlipwayError(`${idOf(live)} has appeared in a hook's way`, { transient: true });
      const [held] = await this.step.commit([removal ?? unjournalled(live, [deletion(live)])]);
      if (held) throw new SlipwayError(held);
    }
    // A Job that deleted itself could not say whether it had failed.
    const lasting = ttlOf(hook) === undefined ? {} : { spec: { ttlSecondsAfterFinished: null } };
    const object = merge(hook, lasting, { metadata: { annotations: { [MADE_FOR]: this.mark } } }) as KubeObject;
    await this.step.commit([unjournalled(object, applying(object))]);
  }
}
