import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { ChangeSummary, Scope, Target, UndoRange, Write } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { headline, summarise, type Change } from '../remote/change.js';
import { commit, type Operation } from '../remote/commit.js';
import { isAboutObjects, readJournals, type Journal } from '../remote/journal.js';
import type { Remote } from '../ssh/index.js';
import { tokenOf } from '../store/record.js';
import { remembered } from '../store/state.js';
import { INVENTORY, observe } from './observe.js';
import { undoChanges, undoQuestions } from './undo.js';

export interface UndoRequest extends UndoRange {
  scope: Scope;
  host: Target;
}

interface Undo {
  remote: Remote;
  journals: Journal[];
  changes: Change[];
}

export async function findUndo(
  context: Context,
  request: UndoRequest,
  spared: (loss: Change) => boolean = () => false,
): Promise<Undo> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  const journals = (await readJournals(context, remote, request.run, request.after)).filter(
    (each) => !isAboutObjects(each),
  );
  const entries = journals.flatMap((each) => each.entries);
  if (entries.length === 0) return { remote, journals, changes: [] };
  const seen = await observe(context, remote, undoQuestions(entries), 'settled', {
    health: '*',
    images: false,
    entries: true,
  });
  return { remote, journals, changes: undoChanges(seen, entries, request.run, spared) };
}

export const isVisible = ({ subject }: Change): boolean => subject !== INVENTORY;

/** Raising the fence waits for a commit in progress and shuts out any that is late, so what is read next holds. */
async function raiseFence(context: Context, request: Write & { host: Target }): Promise<void> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  await commit(context, remote, [['fence', tokenOf(context, request)], ['clear_stage']]);
}

export async function planHostUndo(context: Context, request: UndoRequest & Write): Promise<ChangeSummary> {
  await raiseFence(context, request);
  const { changes } = await findUndo(context, request);
  // A host can be put back with every control plane down. The digest then has no key, and nothing secret goes into it.
  const keys = await remembered(context, request.scope).then(
    (state) => state.keys,
    () => undefined,
  );
  return summarise(
    changes.filter(isVisible).map((each) => (keys ? each : { ...each, fingerprint: '' })),
    keys ?? PLACEHOLDER_KEYS,
  );
}

/** Returns what it left as it is: the losses that were not approved. */
export async function undoHost(
  context: Context,
  request: UndoRequest & Write & { approved: string[] },
): Promise<string[]> {
  await raiseFence(context, request);
  const left: string[] = [];
  const spared = (loss: Change): boolean =>
    !request.approved.includes(headline(loss)) && left.push(`${loss.subject} was ${loss.why}, and stays`) > 0;
  const { remote, journals, changes } = await findUndo(context, request, spared);
  if (journals.length === 0) return [];
  await commit(context, remote, [
    ['fence', tokenOf(context, request)],
    ...changes.flatMap((change) => change.operations),
    ['reload'],
    ...journals.map(({ base }): Operation => ['forget', base]),
  ]);
  return left;
}

/** Frees a host of a cluster that never came up, so that it can be given to any other. */
export async function releaseHost(context: Context, request: Write & { host: Target }): Promise<void> {
  const remote = await context.tools.connect(request.scope.settings, request.host);
  await commit(context, remote, [['fence', tokenOf(context, request)], ['spare_copies'], ['release', 'failed']]);
}
