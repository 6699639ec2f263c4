// The order of a step that has charts: what comes before them, each chart's turn, and what is left for the end.
import { hooksFor, isPermanent, type HookEvent, type ReleaseAction } from '../../render/addons/hooks.js';
import type { KubeObject } from '../../render/object.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { ReleaseRecord } from '../../schemas/stored/release.js';
import type { ServedKind } from '../kube/api.js';
import { objectChange, type ObjectChange } from '../kube/change.js';
import { compareStep } from '../kube/compare.js';
import { find, idOf, type Live } from '../kube/objects.js';
import { stepOf } from '../kube/ownership.js';
import { kindId, kindsDefinedBy } from './apis.js';
import { releaseOf, type LiveChart } from './live-charts.js';
import type { Release } from './release.js';
import { recording, type Stored } from './release-store.js';
import { isDisposable, isOwnHook, isReplaced, type HookEventPlan } from './run-hooks.js';
import { UnmetNeed } from './template.js';

export interface PlannedEvent extends HookEventPlan {
  /** For the plan and the gates. None once the event is done. */
  shown: ObjectChange[];
}

/** A release that gets a new revision, or is removed. */
export interface Transition {
  record: ReleaseRecord;
  /** The record's Secret, as it was found. */
  found: KubeObject | undefined;
  headline: ObjectChange;
  pre: PlannedEvent;
  post: PlannedEvent;
}

export interface Turn {
  chart: LiveChart;
  transition?: Transition | undefined;
  /** Stands for a chart that cannot be rendered yet. */
  promise?: ObjectChange;
  crds: ObjectChange[];
  objects: ObjectChange[];
  /** Others' custom resources, of kinds that this chart defines. */
  followers: ObjectChange[];
}

export interface StepPlan {
  first: ObjectChange[];
  turns: Turn[];
  /** What needs every chart, and all that is pruned. */
  last: ObjectChange[];
  leaving: Transition[];
}

interface StepState {
  step: string;
  keys: KeyBundle;
  objects: Live;
  served: ServedKind[];
  /** The IDs of the step's ordinary objects. */
  shared: Set<string>;
  obstacles: ObjectChange[];
  /** The run only puts back what was there, and nobody may be watching it. */
  isRepair: boolean;
}

const actionOf = ({ isUpgrade }: ReleaseRecord): ReleaseAction => (isUpgrade ? 'upgrade' : 'install');

const liveHook = (hook: KubeObject, { shared, objects }: Omit<StepState, 'obstacles'>): KubeObject | undefined =>
  shared.has(idOf(hook)) ? undefined : find(objects, hook);

/** The hooks that are yet to run for a release's new revision, or with `isLeaving` for its removal. */
export function dueHooks(record: ReleaseRecord, hooks: KubeObject[], isLeaving = false): KubeObject[] {
  if (record.settled && !isLeaving) return [];
  const action = isLeaving ? 'delete' : actionOf(record);
  const events = [`pre-${action}`, `post-${action}`] as const;
  return events.filter((event) => !record.done.includes(event)).flatMap((event) => hooksFor(hooks, event));
}

/** The deletions that these hooks need, and may not make without a gate. */
export function obstaclesTo(hooks: KubeObject[], state: Omit<StepState, 'obstacles'>): ObjectChange[] {
  const { step, objects, keys } = state;
  const inTheWay = hooks.flatMap((hook) => {
    const live = isPermanent(hook) ? undefined : liveHook(hook, state);
    if (live?.metadata.deletionTimestamp) return [];
    return live && (!isOwnHook(live) || (isReplaced(hook) && !isDisposable(live))) ? [live] : [];
  });
  return [...new Set(inTheWay)].flatMap((object) =>
    compareStep(step, [{ kind: 'no-object', object }], { objects, inventory: new Map() }, keys).map((removal) => ({
      ...removal,
      why: `a hook replaces it${isOwnHook(object) ? '' : `, and ${removal.why ?? 'it is no hook'}`}`,
    })),
  );
}

function planEvent(record: ReleaseRecord, all: KubeObject[], event: HookEvent, state: StepState): PlannedEvent {
  const hooks = hooksFor(all, event);
  const shown = (record.done.includes(event) ? [] : hooks).flatMap((hook) => {
    const live = liveHook(hook, state);
    const overwrites = live && isPermanent(hook) && !isOwnHook(live) && stepOf(live) === undefined;
    const run = objectChange('run', hook, {
      why: `${event} hook of ${record.addon}`,
      irreversible: true,
      ...(overwrites && { gate: 'overwrite', details: ['Slipway did not make it.'] }),
      fingerprint: record.inputs,
    });
    return [...state.obstacles.filter((removal) => removal.live === live), run];
  });
  return { event, hooks, shared: state.shared, removals: shown.filter(({ action }) => action === 'remove'), shown };
}

const runsOf = ({ pre, post }: Pick<Transition, 'pre' | 'post'>): string[] =>
  [...pre.shown, ...post.shown].flatMap(({ action, subject, why }) =>
    action === 'run' ? `runs ${subject} (${why})` : [],
  );

function transition(
  record: ReleaseRecord,
  found: KubeObject | undefined,
  hooks: KubeObject[],
  action: ReleaseAction,
  state: StepState,
): Transition {
  const pre = planEvent(record, hooks, `pre-${action}`, state);
  const post = planEvent(record, hooks, `post-${action}`, state);
  const headline: ObjectChange = {
    ...recording(record, found),
    subject: `the release ${record.addon}`,
    why: action === 'delete' ? 'it has left the file' : `${action}, revision ${record.revision}`,
    fingerprint: record.inputs,
  };
  if (action === 'delete' && hooks.length > 0)
    Object.assign(headline, { action: 'remove', gate: 'deletion', irreversible: true, details: runsOf({ pre, post }) });
  return { record, found, headline, pre, post };
}

function turnOf(chart: LiveChart, state: StepState): Turn {
  const { release, stored, source } = chart;
  const turn = { chart, crds: [], objects: [], followers: [] };
  if (release instanceof UnmetNeed) {
    const object = { apiVersion: '', kind: 'the release', metadata: { name: source.addon } };
    const details = [`It cannot be rendered yet: ${release.message}`];
    const promise = objectChange('install', object, { why: 'once what comes before it is there', details });
    return { ...turn, promise };
  }
  const { record, hooks } = release;
  const isOurs = (object: KubeObject): boolean => stepOf(find(state.objects, object) ?? object) === state.step;
  // Hooks for an install may take the application to be new, and seed or wipe its data.
  const isRunning = !stored && release.objects.some((each) => each.kind !== 'Namespace' && isOurs(each));
  if (record.settled || (isRunning && state.isRepair)) return turn;
  const next = transition(record, stored?.secret, hooks, actionOf(record), state);
  const runs = runsOf(next);
  if (isRunning && runs.length > 0) {
    const details = ['It is running already, and there is no record that its hooks have run.', ...runs];
    Object.assign(next.headline, { gate: 'overwrite', details });
  }
  return { ...turn, transition: next };
}

/** Shares out the step's changes. `gone` are the releases that have left the file. */
export function inTurns(changes: ObjectChange[], charts: LiveChart[], gone: Stored[], state: StepState): StepPlan {
  const turns = charts.map((chart) => turnOf(chart, state));
  const leaving = gone.map(({ record, secret }) => transition(record, secret, record.deleteHooks, 'delete', state));
  const plan: StepPlan = { first: [], turns, last: [], leaving };
  const by = (names: (release: Release) => string[]): Map<string, Turn> =>
    new Map(
      turns.flatMap((turn) =>
        turn.chart.release instanceof UnmetNeed ? [] : names(turn.chart.release).map((name) => [name, turn] as const),
      ),
    );
  const owners = by(({ objects }) => objects.flatMap((each) => [each, find(state.objects, each) ?? each].map(idOf)));
  const early = by(({ crds }) => crds.map(idOf));
  const definers = by(({ objects }) => kindsDefinedBy(objects).map(kindId));
  const others = changes.filter(({ subject }) => !owners.has(subject)).map(({ object }) => object);
  const served = new Set([...state.served, ...kindsDefinedBy(others)].map(kindId));

  const placeFor = ({ object, subject, listing, action }: ObjectChange): ObjectChange[] => {
    if (listing === null || action === 'remove') return plan.last;
    if (object.kind === 'Namespace') return plan.first;
    const [owner, definer] = [owners.get(subject), definers.get(kindId(object))];
    if (definer && (!owner || turns.indexOf(owner) < turns.indexOf(definer))) return definer.followers;
    if (owner) return early.has(subject) ? owner.crds : owner.objects;
    // The API server refuses a Pod whose ServiceAccount a chart is yet to bring.
    return served.has(kindId(object)) && object.kind !== 'Pod' ? plan.first : plan.last;
  };
  for (const change of changes) {
    const owner = owners.get(change.subject);
    const release = owner && releaseOf(owner.chart);
    // A gate must not open again for a key that each rendering makes anew until one is stored.
    const steady =
      release?.isVolatile && JSON.stringify([release.record.inputs, change.live?.metadata.uid, change.details]);
    placeFor(change).push(steady ? { ...change, fingerprint: steady } : change);
  }
  return plan;
}

export function changesOfTurn({ transition, promise, crds, objects, followers }: Turn): ObjectChange[] {
  const { headline = promise, pre, post } = transition ?? {};
  return [headline ?? [], crds, pre?.shown ?? [], objects, post?.shown ?? [], followers].flat();
}

/** All of them, in the order in which they are made. */
export function changesOf({ first, turns, last, leaving }: StepPlan): ObjectChange[] {
  const all = [
    ...first,
    ...turns.flatMap(changesOfTurn),
    ...last.filter(({ listing }) => listing !== null),
    ...leaving.flatMap(({ headline, pre }) => [headline, ...pre.shown]),
    ...last.filter(({ listing }) => listing === null),
    ...leaving.flatMap(({ post }) => post.shown),
  ];
  // One object may be in the way of two events.
  return [...new Set(all)];
}
