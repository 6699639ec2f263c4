import { assignMembers } from '../../render/addresses.js';
import type { ObjectResource } from '../../render/object.js';
import { renderObjects } from '../../render/objects.js';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { KeyBundle } from '../../schemas/certificate.js';
import { SlipwayError } from '../../schemas/failure.js';
import type {
  Answers,
  ChangeSummary,
  ObjectOutcome,
  Pending,
  Scope,
  Target,
  Upstreams,
  Write,
} from '../../schemas/scope.js';
import { OBJECT_STEPS, type ObjectStep } from '../../schemas/steps.js';
import { expandAddons } from '../addons/expand.js';
import { claimOf, tokenOf } from '../cluster/record.js';
import { remembered } from '../cluster/state.js';
import type { Context } from '../context.js';
import { guards } from '../host/commit.js';
import { journalled } from '../host/journal.js';
import { resolveCluster } from '../secrets/resolve.js';
import { byAnswers, objectOf, summariseObjects, type ObjectChange } from './change.js';
import { commitObjects } from './commit.js';
import { compareStep } from './compare.js';
import { censusFor, withConsequences } from './consequences.js';
import { withoutEchoes } from './drift.js';
import { isReady, nodesIn } from './objects.js';
import { nothingOwned, readOwned, type OwnedObjects } from './owned.js';

export interface ObjectsRequest {
  scope: Scope;
  hosts: Target[];
  upstreams: Upstreams;
}

export interface ObjectSurvey {
  pending: Pending;
  notReady: string[];
}

export type ObjectStepChanges = [step: ObjectStep, changes: ObjectChange[]][];

async function desired(
  context: Context,
  { scope, hosts, upstreams }: ObjectsRequest,
): Promise<{ keys: KeyBundle; steps: Record<ObjectStep, ObjectResource[]> }> {
  const { settings, claim } = scope;
  const { record, keys = PLACEHOLDER_KEYS } = await remembered(context, scope);
  const cluster = await resolveCluster(settings, context.tools.read, claim && { pins: claim.pins, keys });
  const members = assignMembers(
    settings.network.podCidr,
    hosts,
    claim || record?.founded ? (record?.members ?? []) : [],
  );
  const expansions = await expandAddons(context, settings, cluster);
  return { keys, steps: renderObjects({ cluster, hosts, members, upstreams, digestKey: keys.digestKey, expansions }) };
}

/** A step's changes, with all that follows from them. Without `live`, the cluster has no objects yet. */
export async function changesIn(
  context: Context,
  { noDeletions }: Scope,
  step: ObjectStep,
  { keys, steps }: { keys: KeyBundle; steps: Record<ObjectStep, ObjectResource[]> },
  live: OwnedObjects | undefined,
): Promise<ObjectChange[]> {
  const elsewhere = OBJECT_STEPS.flatMap((other) => (other === step ? [] : steps[other]));
  const found = compareStep(step, steps[step], live ?? { objects: new Map(), inventory: new Map() }, keys, elsewhere);
  if (!live) return found;
  const real = await withoutEchoes(context, live, found);
  const changes = withConsequences(real, await censusFor(context, live.remote, real));
  return changes.filter(({ gate, listing }) => !(noDeletions && (gate === 'deletion' || listing === null)));
}

/** With `assumeEmpty` no API server is asked, for a cluster that has none yet or whose etcd is new. */
export async function surveyObjectsInFull(
  context: Context,
  request: ObjectsRequest,
  assumeEmpty = false,
): Promise<ObjectSurvey & { changes: ObjectStepChanges }> {
  const { keys, steps } = await desired(context, request);
  const named = Object.values(steps).flat().map(objectOf);
  const live = assumeEmpty ? undefined : await readOwned(context, request.scope, named, OBJECT_STEPS);
  const all: ObjectStepChanges = [];
  for (const step of OBJECT_STEPS)
    all.push([step, await changesIn(context, request.scope, step, { keys, steps }, live)]);
  const changes = all.filter(([, { length }]) => length > 0);
  const ready = new Set(
    nodesIn(live?.objects ?? new Map())
      .filter(isReady)
      .map(({ metadata }) => metadata.name),
  );
  return {
    changes,
    pending: Object.fromEntries(changes.map(([step, each]) => [step, summariseObjects(each, keys)])),
    notReady: request.hosts.map(({ name }) => name).filter((name) => !ready.has(name)),
  };
}

/** With `mayBeDown`, an API server that does not answer gives null: the run may be about to mend it. */
export async function surveyObjects(
  context: Context,
  request: ObjectsRequest & { mayBeDown: boolean; isEmpty?: boolean },
): Promise<ObjectSurvey | null> {
  try {
    const { changes, ...survey } = await surveyObjectsInFull(context, request, request.isEmpty);
    return survey;
  } catch (error) {
    if (request.mayBeDown && error instanceof SlipwayError && error.transient) return null;
    throw error;
  }
}

async function stepChanges(
  context: Context,
  request: ObjectsRequest & { step: ObjectStep },
  assumeEmpty = false,
): Promise<{ live: OwnedObjects; keys: KeyBundle; changes: ObjectChange[] }> {
  const { keys, steps } = await desired(context, request);
  const resources = steps[request.step];
  const live = assumeEmpty
    ? await nothingOwned(context, request.scope)
    : await readOwned(context, request.scope, resources.map(objectOf), [request.step]);
  return { live, keys, changes: await changesIn(context, request.scope, request.step, { keys, steps }, live) };
}

export async function planObjects(
  context: Context,
  request: ObjectsRequest & { step: ObjectStep },
): Promise<ChangeSummary> {
  const { changes, keys } = await stepChanges(context, request);
  return summariseObjects(changes, keys);
}

/** What a gate refused is skipped. `isEmpty` spares the first attempt a read of a new etcd. */
export async function applyObjects(
  context: Context,
  request: ObjectsRequest & Write & Answers & { step: ObjectStep; isEmpty?: boolean },
): Promise<ObjectOutcome> {
  const { scope, step } = request;
  const { live, keys, changes: all } = await stepChanges(context, request, request.isEmpty && context.attempt === 1);
  const changes = byAnswers(all, request, keys)?.allowed;
  if (!changes) return { lines: [], left: [], unasked: true };
  const token = tokenOf(context, request);
  const left = await commitObjects(context, scope, {
    live,
    changes,
    guards: guards(token, claimOf(scope), scope.settings.name, live.remote.name),
    journal: journalled(token, step, changes),
  });
  return { lines: summariseObjects(changes, keys).lines, left };
}
