// What the steps would change in the API server, from one look at it.
import type { ClusterView } from '../../render/addons/addon.js';
import { renderAddons } from '../../render/addons/index.js';
import { assignMembers } from '../../render/addresses.js';
import { isHeld } from '../../render/adoption.js';
import type { KubeObject, ObjectResource } from '../../render/object.js';
import { renderObjects } from '../../render/objects.js';
import { PLACEHOLDER_KEYS, type Expansion } from '../../render/view.js';
import type { ObjectsRequest, Scope } from '../../schemas/protocol/scope.js';
import { OBJECT_STEPS, type ObjectStep } from '../../schemas/steps.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { expandAddons, faultOf, markedSources } from '../addons/expand.js';
import { releaseOf, renderCharts, servedKinds, type LiveChart, type WantedChart } from '../addons/live-charts.js';
import { readRecords, RECORDS, type Stored } from '../addons/release-store.js';
import { UnmetNeed } from '../addons/template.js';
import { changesOfTurn, dueHooks, inTurns, obstaclesTo, type StepPlan } from '../addons/turns.js';
import type { Context } from '../context.js';
import type { ServedKind } from '../kube/api.js';
import { objectOf, type ObjectChange } from '../kube/change.js';
import { compareStep } from '../kube/compare.js';
import { censusFor, withConsequences } from '../kube/consequences.js';
import { withoutEchoes } from '../kube/drift.js';
import { idOf, onAnyControlPlane } from '../kube/objects.js';
import { readOwned, type OwnedObjects } from '../kube/owned.js';
import { masked, resolveCluster } from '../secrets/resolve.js';
import type { Remote } from '../ssh/index.js';
import { remembered } from '../store/state.js';

const STEPS_WITH_CHARTS: ObjectStep[] = ['pod-network', 'addons'];

interface Desired {
  keys: KeyBundle;
  steps: Record<ObjectStep, ObjectResource[]>;
}

interface Releases {
  charts: LiveChart[];
  gone: Stored[];
  served: ServedKind[];
}

export interface StepPlans {
  keys: KeyBundle;
  live: OwnedObjects | undefined;
  plans: Map<ObjectStep, StepPlan>;
}

/** A step's changes, with all that follows from them. Without `live`, the cluster has no objects yet. */
export async function changesIn(
  context: Context,
  { noDeletions }: Scope,
  step: ObjectStep,
  { keys, steps }: Desired,
  live: OwnedObjects | undefined,
  untouched: ObjectResource[] = [],
): Promise<ObjectChange[]> {
  const elsewhere = [...OBJECT_STEPS.flatMap((other) => (other === step ? [] : steps[other])), ...untouched];
  const found = compareStep(step, steps[step], live ?? { objects: new Map(), inventory: new Map() }, keys, elsewhere);
  if (!live) return found;
  const real = await withoutEchoes(context, live, found);
  const changes = withConsequences(real, await censusFor(context, live.remote, real));
  return changes.filter(({ gate, listing }) => !(noDeletions && (gate === 'deletion' || listing === null)));
}

async function viewOf(
  context: Context,
  { scope, hosts, upstreams, ...request }: ObjectsRequest,
): Promise<{ view: ClusterView; keys: KeyBundle; now: string }> {
  const { settings, claim } = scope;
  const { record, keys = PLACEHOLDER_KEYS } = await remembered(context, scope);
  const cluster = await resolveCluster(settings, context.tools.read, claim && { pins: claim.pins, keys });
  const members =
    request.members ??
    assignMembers(settings.network.podCidr, hosts, claim || record?.founded ? (record?.members ?? []) : []);
  const expansions = await expandAddons(context, settings, cluster);
  const now = record?.runs.find(({ number }) => number === claim?.number)?.startedAt ?? new Date().toISOString();
  const applied = scope.applied?.map(masked);
  const view = { cluster, applied, hosts, members, upstreams, digestKey: keys.digestKey, expansions };
  return { view: { ...view, isHeld: isHeld(keys) }, keys, now };
}

function chartsIn(view: ClusterView, { settings }: Scope): WantedChart[] {
  if (view.isHeld) return [];
  const steps = new Map(renderAddons(view).map(({ name, step }) => [name, step]));
  return markedSources(settings, view.cluster).flatMap(({ source, sensitive }) =>
    source.kind === 'chart' ? [{ source, sensitive, step: steps.get(source.addon) ?? 'addons' }] : [],
  );
}

/** The view with these objects for each of the charts. */
function withObjects<Chart extends WantedChart>(
  view: ClusterView,
  charts: Chart[],
  of: (chart: Chart) => KubeObject[] = () => [],
): ClusterView {
  const replaced = charts.map((chart): [string, Expansion] => [chart.source.addon, { objects: of(chart), yaml: '' }]);
  return { ...view, expansions: new Map([...(view.expansions ?? []), ...replaced]) };
}

const hooksDue = ({ charts, gone }: Releases): KubeObject[] => [
  ...charts.flatMap((chart) => releaseOf(chart) ?? []).flatMap(({ record, hooks }) => dueHooks(record, hooks)),
  ...gone.flatMap(({ record }) => dueHooks(record, record.deleteHooks, true)),
];

async function planStep(
  context: Context,
  scope: Scope,
  step: ObjectStep,
  desired: Desired,
  all: Releases,
  live: OwnedObjects | undefined,
): Promise<StepPlan> {
  const charts = all.charts.filter((chart) => chart.step === step);
  const gone = all.gone.filter(({ record }) => record.step === step && !scope.noDeletions);
  // Nothing is pruned of a chart that cannot be rendered yet.
  const unknown = new Set(charts.flatMap((chart) => (releaseOf(chart) ? [] : (chart.stored?.record.objects ?? []))));
  const untouched = [...(live?.inventory ?? [])].flatMap(([id, object]): ObjectResource[] =>
    unknown.has(id) ? [{ kind: 'object', object }] : [],
  );
  const changes = await changesIn(context, scope, step, desired, live, untouched);

  const shared = new Set(
    desired.steps[step]
      .map(objectOf)
      .filter(({ kind }) => kind !== 'Namespace')
      .map(idOf),
  );
  const sight = {
    step,
    shared,
    keys: desired.keys,
    served: all.served,
    isRepair: !!scope.noDeletions,
    objects: live?.objects ?? new Map<string, KubeObject>(),
  };
  const found = obstaclesTo(hooksDue({ ...all, charts, gone }), sight);
  const obstacles = live ? withConsequences(found, await censusFor(context, live.remote, found)) : found;
  return inTurns(changes, charts, gone, { ...sight, obstacles });
}

/** A chart that cannot be rendered is at fault, unless something is yet to be done before it. */
function requireRenderable(plans: Iterable<StepPlan>): void {
  const isWork = ({ action }: ObjectChange): boolean => action !== 'wait for';
  for (const { first, turns, last } of plans) {
    if (first.some(isWork)) return;
    for (const turn of turns) {
      if (turn.chart.release instanceof UnmetNeed) throw faultOf(turn.chart.source, turn.chart.release);
      if (changesOfTurn(turn).length > 0) return;
    }
    if (turns.length === 0 && last.length > 0) return;
  }
}

/** With `assumeEmpty` no API server is asked, for a cluster that has none yet or whose etcd is new. */
export async function planSteps(
  context: Context,
  request: ObjectsRequest,
  steps: readonly ObjectStep[],
  assumeEmpty = false,
): Promise<StepPlans> {
  const { scope } = request;
  const { view, keys, now } = await viewOf(context, request);
  const all = chartsIn(view, scope);
  const wanted = all.filter(({ step }) => steps.includes(step as ObjectStep));
  const render = async (remote?: Remote): Promise<Releases> => {
    const [stored, served] = await Promise.all([
      remote ? readRecords(context, remote) : [],
      wanted.length > 0 ? servedKinds(context, remote) : [],
    ]);
    const others = Object.values(renderObjects(withObjects(view, all))).flat();
    const around = { remote, stored, keys, now, kubernetes: view.cluster.kubernetes };
    const objects = others.flatMap((each) => (each.kind === 'object' ? [each.object] : []));
    const charts = await renderCharts(context, wanted, served, { ...around, others: objects });
    const gone = stored.filter(({ record }) => !all.some(({ source }) => source.addon === record.addon));
    return { charts, served, gone: gone.filter(({ record }) => steps.includes(record.step as ObjectStep)) };
  };
  const look = async (asks: boolean): Promise<{ releases: Releases; desired: Desired; live?: OwnedObjects }> => {
    const releases = await (asks ? onAnyControlPlane(context, scope, render) : render());
    const rendered = renderObjects(withObjects(view, releases.charts, (chart) => releaseOf(chart)?.objects ?? []));
    const named = [...steps.flatMap((step) => rendered[step]).map(objectOf), ...hooksDue(releases)];
    const live = assumeEmpty ? undefined : await readOwned(context, scope, named, steps);
    return { releases, desired: { keys, steps: rendered }, live };
  };
  // Where the file has no chart, the records are worth a read only if the inventory lists one that is left.
  const first = await look(!assumeEmpty && wanted.length > 0);
  const mayBeLeft = wanted.length === 0 && steps.some((step) => STEPS_WITH_CHARTS.includes(step));
  const isLeft = mayBeLeft && first.live?.stored.some(({ step }) => step === RECORDS);
  const { releases, desired, live } = isLeft ? await look(true) : first;
  const plans = new Map<ObjectStep, StepPlan>();
  for (const step of steps) plans.set(step, await planStep(context, scope, step, desired, releases, live));
  requireRenderable(plans.values());
  return { keys, live, plans };
}
