// Every change that the record goes through, each from one record to the next.
import { SlipwayError } from '../schemas/failure.js';
import type { CommitPoint, Ending, Removal } from '../schemas/protocol/requests.js';
import {
  ADOPTING,
  type ClusterRecord,
  type Member,
  type RunEntry,
  type Source,
  type Versions,
} from '../schemas/stored/record.js';
import { firstGoals, movingTo, reaching, settled, wanting, type Goals } from './applied.js';
import {
  abridged,
  combined,
  compacted,
  editsOf,
  replacedContents,
  restoredContents,
  runsWithEdits,
  type Goal,
} from './edits.js';
import { kindOf } from './kinds.js';
import { abandoned, leftBy, unfinishedOf } from './unfinished.js';

const RUNS_REMEMBERED = 100;
const RUNS_UNDOABLE = 3;

export interface NewRun {
  entry: Pick<RunEntry, 'number' | 'workflow' | 'runId' | 'by' | 'note' | 'startedAt'>;
  /** For a cluster that has no record yet. */
  uid: string;
  /** What is wanted from now on. Unset for a run that leaves that as it is. */
  goal?: (Goal & { members: Member[] }) | undefined;
  /** In a restore, `record` is the saved one, and this is what the hosts have. */
  live?: ClusterRecord | undefined;
  /** Of a restore. */
  source?: Source | undefined;
}

type Removing = ClusterRecord['removing'];

function narrowed(removing: Removing, keeps: (name: string) => boolean): Removing {
  const hosts = removing?.hosts.filter(keeps) ?? [];
  return removing && hosts.length > 0 ? { ...removing, hosts } : undefined;
}

/** A run with a file either removes these members or takes them back, so it answers for them. A restore does neither. */
function removingIn(record: ClusterRecord | undefined, { entry: { workflow }, goal }: NewRun): Removing {
  if (!record?.removing || !goal) return record?.removing;
  const next = { ...record.removing, workflow: kindOf(workflow).fromSavedData ? 'bootstrap' : workflow };
  return narrowed(next, (name) => goal.members.some((member) => member.name === name));
}

/** The goals and members that a rollback of this run puts back. */
export function beforeRun(record: ClusterRecord, { undo }: RunEntry): Partial<ClusterRecord> {
  if (!undo?.spec) return {};
  const { spec, applied, members, unfinished, removing } = undo;
  return { spec, contents: restoredContents(record.contents, undo.contents), applied, members, unfinished, removing };
}

function undoTo(
  back: Partial<Goals>,
  { contents, members = [], unfinished, removing }: Partial<ClusterRecord>,
  after: number,
): RunEntry['undo'] {
  const replaced = replacedContents(back.contents, contents);
  return { after, spec: back.spec, contents: replaced, applied: back.applied, members, unfinished, removing };
}

export function withNewRun(record: ClusterRecord | undefined, newRun: NewRun): ClusterRecord {
  const { entry, uid, goal, source, live = record } = newRun;
  const { goal: converges, fromSavedData } = kindOf(entry.workflow);
  const adopting = ADOPTING.find((name) => name === entry.workflow);
  const wanted = goal && { spec: goal.spec, contents: goal.contents && abridged(goal.contents) };
  const begin = (next: Goal): Goals =>
    fromSavedData ? next : record?.founded ? wanting(record, next) : firstGoals(next);
  const goals = wanted ? begin(wanted) : record;
  if (!goals) throw new SlipwayError('there is no such cluster on these hosts.');

  const last = live?.uid === record?.uid ? live : record;
  const earlier = (record && last ? runsWithEdits({ ...last, runs: record.runs }) : []).map((run): RunEntry =>
    run.outcome === 'running' ? { ...run, ...abandoned(run.workflow, unfinishedOf(last)) } : run,
  );
  const own: RunEntry = {
    ...entry,
    outcome: 'running',
    decisions: [],
    // What a cluster is built with is everyone's starting point, and no one's edit.
    edits: last?.founded ? editsOf(last, goal ?? goals) : [],
    undo: converges && undoTo(record ?? {}, { ...record, contents: goals.contents }, 0),
  };
  const runs = compacted([...earlier, own].slice(-RUNS_REMEMBERED));
  const undoable = runs.filter((run) => run.undo && !fromSavedData).slice(-RUNS_UNDOABLE);
  return {
    version: 1,
    revision: (record?.revision ?? 0) + 1,
    uid: record?.uid ?? uid,
    name: goals.spec.name,
    founded: record?.founded ?? false,
    spec: goals.spec,
    contents: goals.contents,
    applied: goals.applied,
    unfinished: fromSavedData
      ? { workflow: 'restore', source }
      : adopting
        ? { workflow: adopting }
        : record?.unfinished,
    removing: removingIn(record, newRun),
    members: goal?.members ?? record?.members ?? [],
    runs: runs.map((run) => (undoable.includes(run) ? run : { ...run, undo: undefined })),
    files: record?.files,
  };
}

/** The next revision, in which the latest run answers for what has become of the spec. */
function revised(before: ClusterRecord, after: ClusterRecord): ClusterRecord {
  const withEdits = (run: RunEntry): RunEntry =>
    run === after.runs.at(-1) && run.edits && after.founded
      ? { ...run, edits: combined(run.edits, editsOf(before, after)) }
      : run;
  return { ...after, revision: before.revision + 1, runs: compacted(after.runs.map(withEdits)) };
}

export function atCommitPoint(
  record: ClusterRecord,
  { after, removed, finished, reached }: CommitPoint,
): ClusterRecord {
  const stays = ({ name }: { name: string }): boolean => !removed?.includes(name);
  const next = {
    ...record,
    ...reaching({ ...record, spec: { ...record.spec, hosts: record.spec.hosts.filter(stays) } }, reached),
    founded: true,
    members: record.members.filter(stays),
    unfinished: finished ? undefined : record.unfinished,
    removing: narrowed(record.removing, (name) => stays({ name })),
  };
  const own = record.runs.at(-1);
  const { spec, contents } = own ? beforeRun(record, own) : {};
  const undo = undoTo(spec ? settled(next, { spec, contents }) : next, next, after);
  return revised(record, {
    ...next,
    runs: record.runs.map((run) => ({ ...run, undo: run === own ? undo : undefined })),
  });
}

/** The cluster is on its way from some versions to others, so that nothing but an upgrade goes on. */
export function onHop(record: ClusterRecord, from: Versions, to: Versions): ClusterRecord {
  return revised(record, { ...record, ...movingTo(record, to), unfinished: { workflow: 'upgrade', from } });
}

export function onRemoval(record: ClusterRecord, removal: Removal): ClusterRecord {
  const { removing, runs } = record;
  if ('back' in removal)
    return revised(record, { ...record, removing: narrowed(removing, (name) => !removal.back.includes(name)) });
  const hosts = [...new Set([...(removing?.hosts ?? []), ...removal.leaving])];
  return revised(record, { ...record, removing: { hosts, workflow: runs.at(-1)?.workflow ?? 'bootstrap' } });
}

export function atEnd(before: ClusterRecord, ending: Ending, finishedAt: string): ClusterRecord {
  const { outcome, cancelled, partlyUndone, decisions, reached, undone, unrecorded } = ending;
  // Or the record would go back further than the hosts have.
  const record = unrecorded ? atCommitPoint(before, unrecorded) : before;
  const own = record.runs.at(-1);
  const target = record.runs.find(({ number }) => number === undone);
  const ended = (run: RunEntry): RunEntry =>
    run === own ? { ...run, outcome, cancelled, partlyUndone, decisions, finishedAt } : run;
  const rolledBack = (run: RunEntry): RunEntry => ({
    ...ended(run),
    // Undone to its start, a run has changed nothing, however few of its edits the record kept.
    ...(run === own && run.undo?.after === 0 && { edits: undefined, moreEdits: undefined }),
    outcome: 'rolled-back',
    kept: !!run.undo?.after || undefined,
    undo: undefined,
  });
  const after = {
    ...record,
    ...(target ? beforeRun(record, target) : reaching(record, reached)),
    runs: record.runs.map((run) => (run === target ? rolledBack(run) : ended(run))),
  };
  const unfinished = unfinishedOf(after);
  const runs = after.runs.map((run) =>
    run.number === own?.number || run.number === undone
      ? { ...run, unfinished: leftBy(run.workflow, unfinished) }
      : run,
  );
  return revised(record, { ...after, runs });
}

/**
 * The run that `slipway rollback` undoes: the latest that can be. A maintenance has no journal, but one that stopped
 * halfway has left nodes drained, until a later one gets through. Nothing before an unfinished reset can be undone.
 */
export function latestUndoable({ runs }: ClusterRecord): RunEntry | undefined {
  const lastWhole = runs.findLastIndex(({ workflow, outcome }) => workflow === 'maintain' && outcome === 'succeeded');
  const found = runs.findLast(
    ({ undo, workflow, outcome }, index) =>
      undo ?? (workflow === 'reset' || (workflow === 'maintain' && outcome !== 'rolled-back' && index > lastWhole)),
  );
  return found?.workflow === 'reset' ? undefined : found;
}
