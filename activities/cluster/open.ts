import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import type { Staying } from '../../policy/removals.js';
import { assignMembers, nodeAddressesOf } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { isWithin, type Source } from '../../schemas/protocol/inputs.js';
import {
  literalNodeAddress,
  type Leaver,
  type Problem,
  type Purpose,
  type Target,
} from '../../schemas/protocol/scope.js';
import { atVersions, type Versions } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { asProblem } from '../problems.js';
import { compareFile, undoneBy, type Comparison } from '../store/compare.js';
import { contentsOf } from '../store/contents.js';
import { earlyKey } from '../store/keys.js';
import { asRestored } from '../store/saved.js';
import {
  absentMembers,
  builtState,
  holderOf,
  membersOf,
  readState,
  remember,
  type ClusterState,
} from '../store/state.js';
import { withAddresses } from './addresses.js';
import { inputProblems } from './inputs.js';
import { safeguards } from './safeguards.js';

/** What a run means to do. */
export interface Intent {
  purpose: Purpose;
  limit?: string[] | undefined;
  from?: Source | undefined;
  /** Where an upgrade ends. Until then, its spec has the record's versions. */
  versions?: Versions;
  /** Found already, and to be reported with preflight's own. */
  problems?: Problem[];
}

export interface OpenRequest extends Intent {
  spec: ClusterSpec;
  takeOver: boolean;
  /** Who asks. Their own runs are theirs to undo. */
  by?: string | undefined;
}

/** What a run learns of its cluster before it looks at each host. */
export interface Opening {
  /** The node addresses of each host whose file does not give them all, with a comma between. */
  addresses: Record<string, string>;
  /** Of the control-plane hosts that answered. */
  hostKeys: Record<string, string>;
  uid: string | undefined;
  revision: number | undefined;
  founded: boolean;
  membersChanged: boolean;
  /** The hosts that the run makes members. */
  newcomers: string[];
  /** Those that are in the file and no members, but outside the run's limit. */
  deferred: string[];
  leaving: Leaver[];
  staying?: Staying;
  /** A line for each run of other people that this one would undo. */
  overwrites?: string[];
  /** The control-plane hosts that have yet to be voting members of etcd. */
  etcdJoiners: string[];
  /** The record needs writing even if no host does. */
  recordStale: boolean;
  /** Who holds the cluster, if that is another run. */
  holder: string | undefined;
  problems: Problem[];
  /** Of a restore: what it restores, for people, and the host that has it already. */
  origin?: string;
  holderOfData?: string | undefined;
}

/** Another host may have taken the address, so one is alive only if it says that it is who it was. */
async function findLeavers(context: Context, state: ClusterState, { spec, limit }: OpenRequest): Promise<Leaver[]> {
  const absent = absentMembers(state, spec.hosts).filter(({ host }) => isWithin(limit, host));
  const { copies } = await readState(
    context,
    spec,
    absent.map(({ host }) => host),
  );
  return absent.map(({ host, member }) => ({
    ...host,
    nodeAddress: member.address,
    secondAddress: member.second?.address,
    alive: copies.some(
      ({ remote, identity }) =>
        remote.name === host.name && identity?.host === host.name && identity.uid === state.record?.uid,
    ),
  }));
}

export async function openCluster(context: Context, request: OpenRequest): Promise<Opening> {
  const { spec, purpose, limit, from, by, versions } = request;
  const live = await readState(context, spec, spec.hosts.filter(isControlPlane));
  remember(context, live);
  const restored = from && (await asRestored(context, spec, live, from));
  const state = restored?.state ?? live;
  const { record, copies } = state;
  if (purpose === 'apply' && !record && context.attempt === 1) void earlyKey(context);
  const members = membersOf(state);
  const isMember = new Set(members.map(({ name }) => name));
  const isChosen = (name: string): boolean => spec.hosts.some((host) => host.name === name && isWithin(limit, host));
  const problems = state.unreachable
    .filter(({ host }) => isChosen(host) || !record?.founded)
    .map(({ host, error }) => asProblem(context, host, error));

  const wanted = spec.hosts.filter((host) => isWithin(limit, host) || isMember.has(host.name));
  const addresses: Record<string, string> = {};
  const found = await pLimit(spec.run.concurrency).map(wanted, async (host): Promise<Target[]> => {
    try {
      const known = from ? [] : (record?.members ?? []);
      const target = await withAddresses(context, spec, host, known);
      if (!literalNodeAddress(host) || target.secondAddress !== host.secondAddress)
        addresses[host.name] = nodeAddressesOf(target).join(',');
      return [target];
    } catch (error) {
      if (!problems.some((problem) => problem.host === host.name)) problems.push(asProblem(context, host.name, error));
      return [];
    }
  });
  const targets = found.flat();
  const leaving = restored?.dropped ?? (await findLeavers(context, state, request));
  problems.push(...(request.problems ?? []), ...safeguards(state, request, targets, leaving));
  if (purpose !== 'service') problems.push(...(await inputProblems(context, spec, state.keys)));

  const lingering = absentMembers(state, spec.hosts).flatMap(({ host }) => (isWithin(limit, host) ? [] : [host]));
  const goal = { ...(versions ? atVersions(spec, versions) : spec), hosts: [...wanted, ...lingering] };
  // A restore goes back on purpose, behind a gate of its own.
  const setsGoal = record?.founded && purpose !== 'service' && !from;
  const contents = setsGoal && state.keys ? await contentsOf(context, goal, state.keys) : undefined;

  const kept = copies.filter(({ remote }) => wanted.some(({ name }) => name === remote.name));
  const etcdJoiners = kept.filter((copy) => !spec.etcd.external && (!copy.hasEtcdData || copy.isLearner));
  return {
    addresses,
    hostKeys: Object.fromEntries(copies.map(({ remote }) => [remote.name, remote.hostKey])),
    uid: record?.uid,
    revision: record?.revision,
    founded: record?.founded ?? false,
    membersChanged: !isDeepStrictEqual(assignMembers(spec.network.podCidr, targets, members), record?.members),
    newcomers: wanted.map(({ name }) => name).filter((name) => !record?.members.some((member) => member.name === name)),
    deferred: spec.hosts.filter((host) => !isWithin(limit, host) && !isMember.has(host.name)).map(({ name }) => name),
    leaving,
    staying: {
      controlPlanes: goal.hosts.filter((host) => isControlPlane(host) && isMember.has(host.name)).length,
      workers: goal.hosts.filter((host) => !isControlPlane(host)).length,
    },
    overwrites: record && contents && by !== undefined ? undoneBy(by, record, goal, contents) : [],
    etcdJoiners: etcdJoiners.map(({ remote }) => remote.name),
    recordStale:
      !record?.founded ||
      record.runs.at(-1)?.outcome === 'running' ||
      etcdJoiners.length > 0 ||
      kept.some((copy) => !copy.keys || copy.record?.revision !== record.revision) ||
      Object.entries(contents ?? {}).some(
        ([field, { digest }]) => (record.contents?.[field]?.digest ?? digest) !== digest,
      ) ||
      !isDeepStrictEqual(record.spec, JSON.parse(JSON.stringify({ ...spec, hosts: wanted }))),
    holder: await holderOf(context, live.record),
    problems,
    origin: restored?.origin,
    holderOfData: restored?.host,
  };
}

export async function readRecord(
  context: Context,
  { spec }: { spec: ClusterSpec },
): Promise<Partial<Comparison> & { spec: ClusterSpec; holder: string | undefined; now: string }> {
  const { record, keys } = await builtState(context, spec);
  return {
    ...(await compareFile(context, spec, record, keys)),
    holder: await holderOf(context, record),
    now: new Date().toISOString(),
  };
}
