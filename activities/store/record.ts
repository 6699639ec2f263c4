import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { abridged } from '../../policy/edits.js';
import { sourcesOf } from '../../policy/fields.js';
import { KINDS } from '../../policy/kinds.js';
import { atCommitPoint, atEnd, onHop, onRemoval, withNewRun } from '../../policy/record.js';
import { unfinishedOf } from '../../policy/unfinished.js';
import { assignMembers } from '../../render/addresses.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import { asInFile } from '../../schemas/protocol/inputs.js';
import type { ClaimRequest, Standing } from '../../schemas/protocol/requests.js';
import { targetsOf, type Claim, type Scope, type Target, type Write } from '../../schemas/protocol/scope.js';
import { atVersions, versionsOf, type ClusterRecord } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { commit, guards, runOfToken, writeFile, writeToken, type Operation } from '../remote/commit.js';
import type { Output } from '../remote/script.js';
import { pinReferences } from '../secrets/resolve.js';
import { asAdopted } from './adopted.js';
import { contentsOf } from './contents.js';
import { withFile } from './files.js';
import { createKeys, earlyKey, foundKeys } from './keys.js';
import { asRestored } from './saved.js';
import {
  absentMembers,
  holderOf,
  KEYS,
  membersOf,
  readState,
  readStored,
  RECORD,
  rememberWritten,
  requireAnswers,
  type ClusterState,
  type Copy,
} from './state.js';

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
async function claimedRecord(
  context: Context,
  state: ClusterState,
  live: ClusterRecord | undefined,
  request: ClaimRequest,
): Promise<ClusterRecord> {
  const { record, copies, keys } = state;
  const { scope, goal, file, purpose = 'apply' } = request;
  const holder = await holderOf(context, record);
  if (holder && !request.takeOver) throw new SlipwayError(`the cluster is held by ${holder}.`);
  if (record?.revision !== request.revision)
    throw new SlipwayError('another run has changed the cluster since this one looked. Run it again.');

  const seen = [request.highestSeen, record?.runs.at(-1)?.number ?? 0, ...copies.map(({ fence }) => runOfToken(fence))];
  const entry = {
    ...request.run,
    number: 1 + Math.max(...seen),
    runId: context.runId,
    startedAt: new Date().toISOString(),
  };
  const run = { entry, uid: randomUUID(), live, source: request.from };
  if (!goal || KINDS[purpose].goal !== 'file') {
    const next = withNewRun(record, run);
    return withFile(next, next.spec);
  }
  const hosts = goal.hosts.filter(({ name }) => !goal.deferred?.includes(name));
  const settings = asInFile(scope.settings, file?.waivedOnce);
  const spec = { ...settings, hosts: [...hosts, ...absentMembers(state, hosts).map(({ host }) => host)] };
  const members = assignMembers(spec.network.podCidr, targetsOf(hosts, { ...goal, hostKeys: {} }), membersOf(state));
  const contents = keys && (await contentsOf(context, spec, keys));
  const given = atVersions({ ...settings, hosts: goal.hosts }, file?.versions ?? versionsOf(spec));
  return withFile(withNewRun(record, { ...run, goal: { spec, contents, members } }), given, file?.directory);
}

/**
 * Takes the next run number on a majority of the control-plane hosts. Racing runs go through the hosts in the same
 * order, so the first host picks the winner and the loser writes nothing.
 */
export async function claimCluster(context: Context, request: ClaimRequest): Promise<Claim & Standing> {
  const { scope } = request;
  if (request.revision === undefined) void earlyKey(context);
  const hosts = scope.controlPlanes.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const live = await readState(context, scope.settings, hosts);
  requireAnswers(live, 0.5);
  const goal = { ...scope.settings, hosts: request.goal?.hosts ?? [] };
  const present = request.adopts ? await asAdopted(context, goal, live, request.adopts) : live;
  const state = request.from ? (await asRestored(context, goal, live, request.from)).state : present;
  const retried = live.record?.runs.at(-1)?.runId === context.runId ? live.record : undefined;
  const record = retried ?? (await claimedRecord(context, state, live.record, request));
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
  const taken = {
    uid: record.uid,
    number,
    proves: true as const,
    notesRemovals: true,
    unfinished: unfinishedOf(record),
  };
  if (!request.goal) return { ...taken, pins: {} };

  const keys = state.keys ?? (await foundKeys(context, scope, state, record, write));
  // A host may have been away in a rotation, and a restore may bring other keys.
  const behind = state.copies.slice(state.keys ? 0 : 1).filter((copy) => !isDeepStrictEqual(copy.keys, keys));
  await Promise.all(
    behind.map((copy) => write(copy, copy.keys ? writeFile(KEYS, JSON.stringify(keys)) : createKeys(keys))),
  );
  // A new cluster had no key for the digests when its record was first written.
  if (!record.contents && sourcesOf(record.spec).size > 0) {
    record.contents = abridged(await contentsOf(context, record.spec, keys));
    record.revision += 1;
    await Promise.all(state.copies.map((copy) => write(copy, writeFile(RECORD, JSON.stringify(record)))));
  }
  const pins = [scope.settings, ...(scope.applied ?? [])].map((each) => pinReferences(each, context.tools.read, keys));
  const claim = { ...taken, pins: Object.assign({}, ...(await Promise.all(pins))) as Claim['pins'] };
  rememberWritten(context, claim, { record, keys });
  return claim;
}

/** Changes the record on every control-plane host that answers, which must be a majority. */
async function updateRecord(
  context: Context,
  write: Write,
  change: (record: ClusterRecord) => ClusterRecord,
): Promise<Standing> {
  const { settings, controlPlanes } = write.scope;
  const claim = claimOf(write.scope);
  const state = await readStored(context, settings, controlPlanes);
  requireAnswers(state, 0.5);
  const own = state.record?.runs.at(-1);
  if (!state.record || own?.runId !== context.runId)
    throw new SlipwayError(`the cluster has been taken over by ${own?.by ?? 'another run'}.`);
  const record = change(state.record);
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
  return { unfinished: unfinishedOf(record) };
}

export function markCommitPoint(context: Context, write: InputOf<'markCommitPoint'>): Promise<Standing> {
  return updateRecord(context, write, (record) => atCommitPoint(record, write));
}

export function beginHop(context: Context, write: InputOf<'beginHop'>): Promise<Standing> {
  return updateRecord(context, write, (record) => onHop(record, write.from, versionsOf(write.scope.settings)));
}

export function noteRemoval(context: Context, write: InputOf<'noteRemoval'>): Promise<Standing> {
  return updateRecord(context, write, (record) => onRemoval(record, write));
}

export function finishRun(context: Context, write: InputOf<'finishRun'>): Promise<Standing> {
  return updateRecord(context, write, (record) => {
    const ended = atEnd(record, write, new Date().toISOString());
    const isRollback = write.undone !== undefined && write.undone !== claimOf(write.scope).number;
    return isRollback ? withFile(ended, ended.spec) : ended;
  });
}
