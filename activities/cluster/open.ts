import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { questionsFor } from '../../policy/choices.js';
import { KINDS } from '../../policy/kinds.js';
import { lacksKeysOf } from '../../policy/rotation.js';
import { isEstablished, safeguards } from '../../policy/safeguards.js';
import { unfinishedOf } from '../../policy/unfinished.js';
import { assignMembers, nodeAddressesOf } from '../../render/addresses.js';
import { isControlPlane } from '../../render/view.js';
import { choicesIn, withChoices } from '../../schemas/cluster/choices.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Opening, OpenRequest } from '../../schemas/protocol/findings.js';
import { asInFile, isWithin } from '../../schemas/protocol/inputs.js';
import { literalNodeAddress, type Leaver, type Target } from '../../schemas/protocol/scope.js';
import { atVersions, versionsOf, type ClusterRecord, type Contents } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { findOusted } from '../etcd/members.js';
import { asProblem } from '../problems.js';
import { asAdopted } from '../store/adopted.js';
import { undoneBy } from '../store/compare.js';
import { contentsOf } from '../store/contents.js';
import { earlyKey } from '../store/keys.js';
import { asRestored } from '../store/saved.js';
import { absentMembers, holderOf, membersOf, readState, remember, type ClusterState } from '../store/state.js';
import { takenVirtualIp, withAddresses } from './addresses.js';
import { foreseeDrains } from './drains.js';
import { inputProblems, keyProblems } from './inputs.js';

const TEMPORAL_POLL_MS = 2000;
const HOSTS_POLL_MS = 30_000;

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

/** Whether the record would change if this were wanted, and applied within the limit. */
function isBehind(record: ClusterRecord, spec: ClusterSpec, contents: Contents = {}, limit?: string[]): boolean {
  return (
    (record.applied ?? []).some(
      (each) => (each.objects && !limit) || each.spec.hosts.some((host) => isWithin(limit, host)),
    ) ||
    Object.entries(contents).some(([field, { digest }]) => (record.contents?.[field]?.digest ?? digest) !== digest) ||
    !isDeepStrictEqual(record.spec, JSON.parse(JSON.stringify(spec)))
  );
}

export async function openCluster(context: Context, given: OpenRequest): Promise<Opening> {
  const { purpose, limit, from, by, versions } = given;
  const kind = KINDS[purpose];
  const stored = await readState(context, given.spec, given.spec.hosts.filter(isControlPlane));
  const live = given.adopts ? await asAdopted(context, given.spec, stored, given.adopts) : stored;
  const restored = from && (await asRestored(context, given.spec, live, from));
  const state = restored?.state ?? live;
  // So that preflight sees the hosts' certificates as the saved keys will have them.
  remember(context, { ...live, keys: state.keys });
  const { record, copies } = state;
  const choices =
    record && isEstablished(state)
      ? choicesIn(record.spec)
      : await context.tools.artifacts(given.spec).firstChoices(given.spec);
  const spec = withChoices(given.spec, choices);
  const request = { ...given, spec };
  if (kind.addsHosts && !record && context.attempt === 1) void earlyKey(context);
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
  const isRemoving = ({ name }: Target): boolean => !!record?.removing?.hosts.includes(name);
  const returning = kind.goal === 'file' && !from ? targets.filter(isRemoving) : [];
  const withData = targets.filter(({ name }) => copies.some((copy) => copy.remote.name === name && copy.hasEtcdData));
  const ousted = await findOusted(
    context,
    { settings: spec, controlPlanes: withData },
    withData.filter((host) => returning.includes(host)),
  );
  const controlPlanes = copies.map(({ remote: { name }, ...copy }) => ({
    ...copy,
    name,
    hasKeys: !!state.keys,
    hasEtcdData: copy.hasEtcdData && !ousted.includes(name),
  }));
  const guarded = safeguards(
    { record, copies: controlPlanes, adoption: live.keys?.adoption?.stage },
    request,
    targets,
    leaving,
  );
  problems.push(...(request.problems ?? []), ...guarded.problems);
  if (kind.goal) problems.push(...(await inputProblems(context, spec, state.keys, !!kind.replacesKeys)));
  // Upkeep and a restore go by what the cluster was given, and a key that it ignores is no reason to stop them.
  if (kind.goal === 'file' && !from) problems.push(...keyProblems(spec, (versions ?? versionsOf(spec)).kubernetes));
  if (kind.goal === 'file' && !from) problems.push(...(await takenVirtualIp(context, spec, live)));

  const lingering = absentMembers(state, spec.hosts).flatMap(({ host }) => (isWithin(limit, host) ? [] : [host]));
  const filed = asInFile(spec, given.waivedOnce);
  const goal = { ...(versions ? atVersions(filed, versions) : filed), hosts: [...wanted, ...lingering] };
  // A restore goes back on purpose, behind a gate of its own.
  const setsGoal = record?.founded && kind.goal === 'file' && !from;
  const contents = setsGoal && state.keys ? await contentsOf(context, goal, state.keys) : undefined;

  const kept = controlPlanes.filter((copy) => wanted.some(({ name }) => name === copy.name));
  const etcdJoiners = kept.filter((copy) => !spec.etcd.external && (!copy.hasEtcdData || copy.isLearner));
  const bringsOldKeys = lacksKeysOf(live.keys, state.keys);
  const opening: Opening = {
    addresses,
    choices,
    questions: setsGoal && !limit && purpose !== 'adopt' ? questionsFor(spec, record) : [],
    hostKeys: Object.fromEntries(copies.map(({ remote }) => [remote.name, remote.hostKey])),
    uid: record?.uid,
    revision: record?.revision,
    founded: record?.founded ?? false,
    isKubeadms: (state.keys?.adoption ?? live.keys?.adoption) && true,
    membersChanged: !isDeepStrictEqual(assignMembers(spec.network.podCidr, targets, members), record?.members),
    movesApi:
      (!!record && record.spec.controlPlane.apiServer.port !== spec.controlPlane.apiServer.port) ||
      lacksKeysOf(state.keys, live.keys) ||
      bringsOldKeys,
    newcomers: wanted.map(({ name }) => name).filter((name) => !record?.members.some((member) => member.name === name)),
    deferred: spec.hosts.filter((host) => !isWithin(limit, host) && !isMember.has(host.name)).map(({ name }) => name),
    leaving,
    staying: {
      controlPlanes: goal.hosts.filter((host) => isControlPlane(host) && isMember.has(host.name)).length,
      workers: goal.hosts.filter((host) => !isControlPlane(host)).length,
    },
    overwrites: record && contents && by !== undefined ? undoneBy(by, record, goal, contents) : [],
    etcdJoiners: etcdJoiners.map(({ name }) => name),
    returning: returning.map(({ name }) => name),
    ousted,
    recordStale:
      !record?.founded ||
      record.runs.at(-1)?.outcome === 'running' ||
      unfinishedOf(record) !== undefined ||
      etcdJoiners.length > 0 ||
      kept.some(
        (copy) =>
          !copy.keys || copy.keys.revision !== state.keys?.revision || copy.record?.revision !== record.revision,
      ) ||
      (kind.goal === 'file' && isBehind(record, { ...filed, hosts: wanted }, contents, limit)),
    holder: await holderOf(context, live.record),
    problems,
    waived: guarded.waived,
    origin: restored?.origin,
    holderOfData: restored?.host,
    ...(restored && { bringsOldKeys, hasRevocations: copies.some(({ revoked }) => revoked.length > 0) }),
  };
  return { ...opening, problems: [...problems, ...(await foreseeDrains(context, request, opening, record))] };
}

/** Returns once no run is open on this Temporal server, and none on another holds the cluster. */
export async function awaitTurn(context: Context, { spec }: { spec: ClusterSpec }): Promise<void> {
  for (;;) {
    const isOpen = await context.isOpen?.(spec.name);
    const read = (): Promise<ClusterState> => readState(context, spec, spec.hosts.filter(isControlPlane));
    const holder = isOpen ? 'the open run' : await holderOf(context, (await read()).record);
    if (!holder) return;
    context.note(`waiting for ${holder}`);
    await sleep(isOpen ? TEMPORAL_POLL_MS : HOSTS_POLL_MS, undefined, { signal: context.signal });
  }
}
