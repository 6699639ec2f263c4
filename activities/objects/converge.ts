import { attempting, SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { ObjectSurvey } from '../../schemas/protocol/findings.js';
import type { Excused } from '../../schemas/protocol/proof.js';
import type { ChangeSummary, ObjectOutcome, ObjectsRequest } from '../../schemas/protocol/scope.js';
import { OBJECT_STEPS, type ObjectStep } from '../../schemas/steps.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { deliver, type Delivery, type Progress } from '../addons/deliver.js';
import { changesOf, type StepPlan } from '../addons/turns.js';
import type { Context } from '../context.js';
import { byAnswers, shownOf, summariseObjects, type ObjectChange } from '../kube/change.js';
import { commitObjects } from '../kube/commit.js';
import { isReady, nodesIn } from '../kube/objects.js';
import { nothingOwned } from '../kube/owned.js';
import { requirePlanned, summaryLines } from '../remote/change.js';
import { guards } from '../remote/commit.js';
import { journalled } from '../remote/journal.js';
import { claimOf, tokenOf } from '../store/record.js';
import { planSteps } from './plan-steps.js';

export type ObjectStepChanges = [step: ObjectStep, changes: ObjectChange[]][];

/** With `assumeEmpty` no API server is asked, for a cluster that has none yet or whose etcd is new. */
export async function surveyObjectsInFull(
  context: Context,
  request: ObjectsRequest,
  assumeEmpty = false,
): Promise<ObjectSurvey & { changes: ObjectStepChanges }> {
  const { keys, live, plans } = await planSteps(context, request, OBJECT_STEPS, assumeEmpty);
  const all: ObjectStepChanges = [...plans].map(([step, plan]) => [step, changesOf(plan)]);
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
export async function surveyObjects(context: Context, request: InputOf<'surveyObjects'>): Promise<ObjectSurvey | null> {
  try {
    const { changes, ...survey } = await surveyObjectsInFull(context, request, request.isEmpty);
    return survey;
  } catch (error) {
    if (request.mayBeDown && error instanceof SlipwayError && error.transient) return null;
    throw error;
  }
}

export async function planObjects(context: Context, request: InputOf<'planObjects'>): Promise<ChangeSummary> {
  const { plans, keys } = await planSteps(context, request, [request.step]);
  return summariseObjects([...plans.values()].flatMap(changesOf), keys);
}

/**
 * What was broken before the run, and is left as it is, must not undo the run's other work. A run that has none fails
 * for it, so that running a failed one again is no way to make it pass.
 */
function excusedIn(changes: ObjectChange[], excused: Excused | undefined): string[] {
  const written = changes.filter(({ action }) => action !== 'wait for').map(({ subject }) => subject);
  if (!excused || (excused.isAlone && written.length === 0)) return [];
  return excused.unsettled.filter((subject) => !written.includes(subject));
}

/** What a gate refused is skipped. `isEmpty` spares the first attempt a read of a new etcd. */
export async function applyObjects(context: Context, request: InputOf<'applyObjects'>): Promise<ObjectOutcome> {
  const { scope, step, sequence } = request;
  const token = tokenOf(context, request);
  const progress: Progress = { made: [], left: [], served: new Set() };
  const undoable: ObjectChange[] = [];
  let keys: KeyBundle | undefined;

  const prepare = async (): Promise<Delivery | undefined> => {
    const planned = await planSteps(context, request, [step], request.isEmpty && context.attempt === 1 && !keys);
    const plan = planned.plans.get(step) as StepPlan;
    requirePlanned(shownOf(changesOf(plan)), request.planned);
    const answered = byAnswers(changesOf(plan), request, (keys = planned.keys));
    if (!answered) return undefined;
    const live = planned.live ?? (await nothingOwned(context, scope));
    const opening = guards(token, claimOf(scope), scope.settings.name, live.remote.name);
    const excused = excusedIn(changesOf(plan), request.excused);
    const commit = (changes: ObjectChange[]): Promise<string[]> => {
      const more = changes.filter(
        ({ undo, subject }) => undo.length > 0 && !undoable.some((each) => each.subject === subject),
      );
      // An attempt has one journal, which is written anew as it grows.
      undoable.push(...more);
      const journal = more.length > 0 ? journalled(token, step, undoable) : [];
      return commitObjects(context, scope, { live, changes, guards: opening, journal, excused });
    };
    const write = `${claimOf(scope).number}.${sequence}`;
    return { context, scope, write, commit, plan, spared: new Set(answered.spared) };
  };

  const isDone = await attempting(
    () => summaryLines(shownOf([...new Set([...progress.made, ...undoable])])),
    deliver(prepare, progress),
  );
  const lines = keys ? summariseObjects(progress.made, keys).lines : [];
  return { lines, left: [...new Set(progress.left)], ...(!isDone && { unasked: true }) };
}
