import { randomUUID } from 'node:crypto';
import {
  abridged,
  combined,
  compacted,
  editsOf,
  replacedContents,
  restoredContents,
  runsWithEdits,
} from '../../policy/edits.js';
import { sourcesOf } from '../../policy/fields.js';
import { assignMembers } from '../../render/addresses.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Source } from '../../schemas/protocol/inputs.js';
import { targetsOf, type Claim, type Scope, type Target, type Write } from '../../schemas/protocol/scope.js';
import {
  atVersions,
  versionsOf,
  type ClusterRecord,
  type Decision,
  type RunEntry,
  type Versions,
} from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { commit, guards, runOfToken, writeFile, writeToken, type Operation } from '../remote/commit.js';
import type { Output } from '../remote/script.js';
import { pinReferences } from '../secrets/resolve.js';
import { contentsOf } from './contents.js';
import { createKeys, earlyKey, foundKeys } from './keys.js';
import { asRestored } from './saved.js';
import {
  absentMembers,
  holderOf,
  membersOf,
  readState,
  readStored,
  RECORD,
  rememberWritten,
  requireAnswers,
  type ClusterState,
  type Copy,
} from './state.js';

const RUNS_REMEMBERED = 100;
const RUNS_UNDOABLE = 3;

export interface ClaimRequest {
  scope: Scope;
  run: Pick<RunEntry, 'workflow' | 'by'>;
  takeOver: boolean;
  /** The record's revision when the run looked. */
  revision: number | undefined;
  /** The highest run number that any host has seen. */
  highestSeen: number;
  /** What the cluster is to become. A rollback has none. */
  goal?: { hosts: ClusterSpec['hosts']; addresses: Record<string, string> } | undefined;
  /** The record and keys come from this saved data. */
  from?: Source | undefined;
}

export function claimOf({ claim }: Scope): Claim {
  if (!claim) throw new SlipwayError('the run has not claimed the cluster.');
  return claim;
}

export const tokenOf = (context: Context, { scope, sequence }: Write): string =>
  writeToken(claimOf(scope).number, sequence, context.attempt);

/** Commits operations that are no resources, and so have no journal, to a host of the cluster. */
export async function commitTo(
  context: Context,
  write: Write & { host: Target },
  ...operations: Operation[]
): Promise<Output> {
  const { scope, host } = write;
  const remote = await context.tools.connect(scope.settings, host);
  return commit(context, remote, [
    ...guards(tokenOf(context, write), claimOf(scope), scope.settings.name, host.name),
    ...operations,
  ]);
}

/** `live` is the hosts' own record. In a restore, the state's is the saved one. */
async function withNewRun(
  context: Context,
  state: ClusterState,
  live: ClusterRecord | undefined,
  request: ClaimRequest,
): Promise<ClusterRecord> {
  const { record, copies } = state;
  const { scope, goal, from } = request;
  const holder = await holderOf(context, record);
  if (holder && !request.takeOver) throw new SlipwayError(`the cluster is held by ${holder}.`);
  if (record?.revision !== request.revision)
    throw new SlipwayError('another run has changed the cluster since this one looked. Run it again.');

  const leaving = absentMembers(state, goal?.hosts ?? []).map(({ host }) => host);
  const spec = goal ? { ...scope.settings, hosts: [...goal.hosts, ...leaving] } : record?.spec;
  if (!spec) throw new SlipwayError(`there is no cluster ${scope.settings.name} on these hosts.`);
  const members = goal
    ? assignMembers(spec.network.podCidr, targetsOf(goal.hosts, { ...goal, hostKeys: {} }), membersOf(state))
    : (record?.members ?? []);
  const contents = goal ? state.keys && (await contentsOf(context, spec, state.keys)) : record?.contents;
  const last = live?.uid === record?.uid ? live : record;
  const earlier = (record && last ? runsWithEdits({ ...last, runs: record.runs }) : []).map((run): RunEntry =>
    run.outcome === 'running' ? { ...run, outcome: 'abandoned' } : run,
  );
  const entry: RunEntry = {
    ...request.run,
    number:
      1 + Math.max(request.highestSeen, earlier.at(-1)?.number ?? 0, ...copies.map(({ fence }) => runOfToken(fence))),
    runId: context.runId,
    startedAt: new Date().toISOString(),
    outcome: 'running',
    decisions: [],
    // What a cluster is built with is everyone's starting point, and no one's edit.
    edits: last?.founded ? editsOf(last, { spec, contents }) : [],
    undo: goal && {
      after: 0,
      spec: record?.spec,
      contents: replacedContents(record?.contents, contents),
      members: record?.members ?? [],
      unfinished: record?.unfinished,
    },
  };
  const runs = compacted([...earlier, entry].slice(-RUNS_REMEMBERED));
  const undoable = runs.filter((run) => run.undo && !from).slice(-RUNS_UNDOABLE);
  return {
    version: 1,
    revision: (record?.revision ?? 0) + 1,
    uid: record?.uid ?? randomUUID(),
    name: spec.name,
    founded: record?.founded ?? false,
    spec,
    contents: contents && abridged(contents),
    unfinished: from ? { workflow: 'restore' } : record?.unfinished,
    members,
    runs: runs.map((run) => (undoable.includes(run) ? run : { ...run, undo: undefined })),
  };
}

/**
 * Takes the next run number on a majority of the control-plane hosts. Racing runs go through the hosts in the same
 * order, so the first host picks the winner and the loser writes nothing.
 */
export async function claimCluster(context: Context, request: ClaimRequest): Promise<Claim> {
  const { scope } = request;
  if (request.revision === undefined) void earlyKey(context);
  const hosts = scope.controlPlanes.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const live = await readState(context, scope.settings, hosts);
  requireAnswers(live, 0.5);
  const goal = { ...scope.settings, hosts: request.goal?.hosts ?? [] };
  const state = request.from ? (await asRestored(context, goal, live, request.from)).state : live;
  const retried = live.record?.runs.at(-1)?.runId === context.runId ? live.record : undefined;
  const record = retried ?? (await withNewRun(context, state, live.record, request));
  const number = record.runs.at(-1)?.number ?? 1;
  const opening = ({ remote }: Copy): Operation[] =>
    guards(writeToken(number, 0, context.attempt), record, record.name, remote.name);
  const write = (copy: Copy, ...operations: Operation[]): Promise<unknown> =>
    commit(context, copy.remote, [...opening(copy), ...operations]);

  for (const copy of state.copies) {
    await commit(context, copy.remote, [
      ['unchanged', RECORD, copy.recordDigest],
      ...opening(copy),
      writeFile(RECORD, JSON.stringify(record)),
    ]);
  }
  if (!request.goal) return { uid: record.uid, number, pins: {} };

  const keys = state.keys ?? (await foundKeys(context, scope, state, record, write));
  const lacking = state.copies.slice(state.keys ? 0 : 1).filter((copy) => !copy.keys);
  await Promise.all(lacking.map((copy) => write(copy, createKeys(keys))));
  // A new cluster had no key for the digests when its record was first written.
  if (!record.contents && sourcesOf(record.spec).size > 0) {
    record.contents = abridged(await contentsOf(context, record.spec, keys));
    record.revision += 1;
    await Promise.all(state.copies.map((copy) => write(copy, writeFile(RECORD, JSON.stringify(record)))));
  }
  const claim = { uid: record.uid, number, pins: await pinReferences(scope.settings, context.tools.read, keys) };
  rememberWritten(context, claim, { record, keys });
  return claim;
}

/** Changes the record on every control-plane host that answers, which must be a majority. */
async function updateRecord(
  context: Context,
  write: Write,
  change: (record: ClusterRecord, own: RunEntry) => void,
): Promise<void> {
  const { settings, controlPlanes } = write.scope;
  const claim = claimOf(write.scope);
  const state = await readStored(context, settings, controlPlanes);
  requireAnswers(state, 0.5);
  const { record } = state;
  const own = record?.runs.at(-1);
  if (!record || own?.runId !== context.runId)
    throw new SlipwayError(`the cluster has been taken over by ${own?.by ?? 'another run'}.`);
  const before = { spec: { ...record.spec }, contents: record.contents };
  change(record, own);
  if (own.edits && record.founded) own.edits = combined(own.edits, editsOf(before, record));
  record.runs = compacted(record.runs);
  record.revision += 1;
  const token = tokenOf(context, write);
  const results = await Promise.allSettled(
    state.copies.map(({ remote }) =>
      commit(context, remote, [
        ...guards(token, claim, settings.name, remote.name),
        writeFile(RECORD, JSON.stringify(record)),
      ]),
    ),
  );
  const failed = results.filter((result) => result.status === 'rejected');
  if (failed[0] && results.length - failed.length <= controlPlanes.length / 2) throw failed[0].reason;
  if (state.keys) rememberWritten(context, { ...claim, amended: write.sequence }, { record, keys: state.keys });
}

export interface Milestone {
  /** Hosts that are members no longer. */
  removed?: string[];
  /** The hosts are as the record's spec says again, after a hop or a restore. */
  finished?: boolean;
}

/** From here on, a rollback undoes only the writes with a sequence above `after`. */
export function markCommitPoint(context: Context, write: Write & Milestone & { after: number }): Promise<void> {
  const stays = ({ name }: { name: string }): boolean => !write.removed?.includes(name);
  return updateRecord(context, write, (record, own) => {
    record.founded = true;
    record.members = record.members.filter(stays);
    record.spec.hosts = record.spec.hosts.filter(stays);
    if (write.finished) record.unfinished = undefined;
    for (const run of record.runs) run.undo = undefined;
    own.undo = { after: write.after, spec: record.spec, members: record.members, unfinished: record.unfinished };
  });
}

/** Notes that the cluster is on its way from some versions to the scope's, so that nothing but an upgrade goes on. */
export function beginHop(context: Context, write: Write & { from: Versions }): Promise<void> {
  return updateRecord(context, write, (record) => {
    record.spec = atVersions(record.spec, versionsOf(write.scope.settings));
    record.unfinished = { workflow: 'upgrade', from: write.from };
  });
}

export interface Ending extends Write {
  outcome: RunEntry['outcome'];
  decisions: Decision[];
  /** The run whose changes have all been undone: this one, or an earlier one. */
  undone?: number | undefined;
}

export function finishRun(context: Context, ending: Ending): Promise<void> {
  return updateRecord(context, ending, (record, own) => {
    Object.assign(own, { outcome: ending.outcome, decisions: ending.decisions, finishedAt: new Date().toISOString() });
    const undone = record.runs.find(({ number }) => number === ending.undone);
    if (!undone?.undo) return;
    const { after, spec, contents, members, unfinished } = undone.undo;
    if (spec)
      Object.assign(record, { spec, contents: restoredContents(record.contents, contents), members, unfinished });
    // Undone to its start, a run has changed nothing, however few of its edits the record kept.
    if (undone === own && after === 0) Object.assign(own, { edits: undefined, moreEdits: undefined });
    Object.assign(undone, { outcome: 'rolled-back', undo: undefined });
  });
}
