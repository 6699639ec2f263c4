import { basename } from 'node:path';
import { PLACEHOLDER_KEYS } from '../../render/view.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { ChangeSummary, ObjectOutcome, Scope, UndoRange } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { Census } from '../kube/census.js';
import { byAnswers, objectOf, summariseObjects, type Before, type ObjectChange } from '../kube/change.js';
import { commitUndo } from '../kube/commit.js';
import { censusFor, isDeletion, withConsequences } from '../kube/consequences.js';
import { find, idOf } from '../kube/objects.js';
import { keeperOf } from '../kube/originals.js';
import { readOwned, type OwnedObjects } from '../kube/owned.js';
import { undoChanges } from '../kube/restore.js';
import { sparingData } from '../kube/spare-data.js';
import { commit, type Operation } from '../remote/commit.js';
import { firstRecords, isAboutObjects, readJournals, type Journal } from '../remote/journal.js';
import { STATE } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { tokenOf } from '../store/record.js';
import { remembered } from '../store/state.js';

const MOST_LEFT = 50;

export interface ObjectUndoRequest extends UndoRange {
  scope: Scope;
  /** The objects that stay as they are. */
  spared?: string[];
}

export interface ObjectUndo {
  /** Each commit's journal lies on the host that made it. */
  sources: { remote: Remote; journals: Journal[] }[];
  live?: OwnedObjects;
  changes: ObjectChange[];
  /** What will not be as it was, and why. */
  left: string[];
}

const bounded = (lines: string[]): string[] =>
  lines.length > MOST_LEFT ? [...lines.slice(0, MOST_LEFT), `and ${lines.length - MOST_LEFT} more`] : lines;

/** What the run destroyed. Its journal is written first, so a deletion in there may never have come about. */
function lostWith(before: Before, { objects }: OwnedObjects): string[] {
  const object = objectOf(before);
  const live = find(objects, object);
  const isUntouched = before.after
    ? live?.metadata.generation === object.metadata.generation
    : live?.metadata.uid === object.metadata.uid && !live?.metadata.deletionTimestamp;
  const lost = isUntouched ? [] : [...(before.final ? [idOf(object)] : []), ...(before.lost ?? [])];
  return lost.map((name) => `the run deleted ${name}, which cannot be brought back`);
}

/** `token` raises each host's fence first. */
export async function findObjectUndo(
  context: Context,
  { scope, run, after, spared }: ObjectUndoRequest,
  token?: string,
): Promise<ObjectUndo> {
  const results = await Promise.allSettled(
    scope.controlPlanes.map(async (host) => {
      const remote = await context.tools.connect(scope.settings, host);
      if (token) await commit(context, remote, [['fence', token]]);
      return { remote, journals: (await readJournals(context, remote, run, after)).filter(isAboutObjects) };
    }),
  );
  // A host that does not answer is reported by its own undo, which keeps the run open to another rollback.
  const sources = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  if (sources.length === 0 && results[0]?.status === 'rejected') throw results[0].reason;

  const journals = sources
    .flatMap((source) => source.journals)
    .sort((a, b) => basename(a.base).localeCompare(basename(b.base)));
  const entries = firstRecords(journals.flatMap((journal) => journal.entries)).toReversed();
  const befores = entries.flatMap((entry) =>
    entry.kind === 'object' && !spared?.includes(entry.id) ? [entry.before as Before] : [],
  );
  if (befores.length === 0) return { sources, changes: [], left: [] };
  const live = await readOwned(context, scope, befores.map(objectOf), []);
  const found = undoChanges(befores, live, {
    host: live.remote.name,
    directory: `${STATE}/overwritten/${run}/objects`,
  });
  const census = await censusFor(context, live.remote, found);
  const { changes, left } = sparingData(found, census ?? new Census([]));
  const told = withConsequences(changes, census, true);
  // A run that fails takes back what it has just made without asking, if nothing else is lost by that.
  const asks = scope.claim?.number !== run || told.some((each) => isDeletion(each) && (each.gate || each.irreversible));
  return {
    sources,
    live,
    changes: told.map((change) => (asks && isDeletion(change) ? { ...change, gate: 'deletion' } : change)),
    left: [...left, ...befores.flatMap((before) => lostWith(before, live))],
  };
}

export async function planObjectUndo(context: Context, request: InputOf<'planObjectUndo'>): Promise<ChangeSummary> {
  const { changes } = await findObjectUndo(context, request, tokenOf(context, request));
  const { keys = PLACEHOLDER_KEYS } = await remembered(context, request.scope);
  return summariseObjects(changes, keys);
}

export async function undoObjects(context: Context, request: InputOf<'undoObjects'>): Promise<ObjectOutcome> {
  const token = tokenOf(context, request);
  const { sources, live, changes, left } = await findObjectUndo(context, request, token);
  const { keys = PLACEHOLDER_KEYS } = await remembered(context, request.scope);
  const answered = byAnswers(changes, request, keys);
  if (!answered) return { lines: [], left: [], unasked: true };
  // An object that stays taken over still needs its original.
  const needed = new Set(answered.spared.map(({ object }) => idOf(keeperOf(object))));
  const allowed = answered.allowed.filter(({ subject }) => !needed.has(subject));
  const journal = allowed.flatMap(({ operations }) => operations);
  if (live)
    left.push(
      ...(await commitUndo(context, request.scope, { live, changes: allowed, guards: [['fence', token]], journal })),
    );
  for (const { remote, journals } of sources.filter((source) => source.journals.length > 0)) {
    await commit(context, remote, [['fence', token], ...journals.map(({ base }): Operation => ['forget', base])]);
  }
  const stays = ({ subject, why, action }: ObjectChange): string =>
    action === 'remove'
      ? `${subject} stays, since its deletion was not approved`
      : `${subject} was ${why}, and stays so`;
  return { lines: summariseObjects(allowed, keys).lines, left: bounded([...answered.spared.map(stays), ...left]) };
}
