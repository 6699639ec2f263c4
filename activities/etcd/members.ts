import { setTimeout as sleep } from 'node:timers/promises';
import { describeRejoin } from '../../policy/wording.js';
import { peerUrlOf } from '../../render/etcd.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { ChangeSummary, Scope, Target, Write } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { commit, type Operation } from '../remote/commit.js';
import { readJournals, type Journal } from '../remote/journal.js';
import { failureOf } from '../remote/said.js';
import { runScript, script, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { commitTo, tokenOf } from '../store/record.js';
import { readCopy } from '../store/state.js';

const READ_ETCD = script('read-etcd');
/** An election takes a second or two. With no quorum for longer than this, a person must look. */
const NO_QUORUM_MS = 20_000;
const POLL_MS = 1000;
/** For a change of members that etcd refuses. */
const ATTEMPTS = 5;

export interface EtcdMember {
  id: string;
  /** Empty until it has first started. */
  name: string;
  peerUrl: string;
  learner: boolean;
  healthy: boolean;
}

/** From what `etcdctl member list` prints. */
export function membersIn(output: Output): (Omit<EtcdMember, 'healthy'> & { clientUrls: string[] })[] {
  return output.lines('members').map((line) => {
    const [id = '', , name = '', peerUrl = '', clientUrls = '', learner] = line.split(', ');
    return { id, name, peerUrl, clientUrls: clientUrls.split(','), learner: learner === 'true' };
  });
}

/** The members, and the host that listed them. That is never one of `except`, which are about to come or go. */
async function listMembers(
  context: Context,
  scope: Scope,
  { except = [], withHealth = false }: { except?: string[]; withHealth?: boolean },
): Promise<{ remote: Remote; members: EtcdMember[] }> {
  const others = scope.controlPlanes.filter(({ name }) => !except.includes(name));
  const silent = new Set<string>();
  const list = async (remote: Remote): Promise<{ remote: Remote; members: EtcdMember[] }> => {
    const output = await runScript(context, remote, READ_ETCD, { args: [withHealth ? 'health' : ''] });
    if (output.text('members') === undefined) {
      silent.add(remote.name);
      throw failureOf(`etcd on ${remote.name} does not answer`, output, { transient: true });
    }
    const members = membersIn(output).map(({ clientUrls, ...member }): EtcdMember => {
      return { ...member, healthy: output.values('healthy').some((url) => clientUrls.includes(url)) };
    });
    return { remote, members };
  };
  for (const deadline = Date.now() + NO_QUORUM_MS; ; silent.clear()) {
    try {
      return await onAnyControlPlane(context, { ...scope, controlPlanes: others }, list);
    } catch (error) {
      // That SSH does not reach a host says nothing of its etcd, and is tried again like any such fault.
      if (silent.size < others.length || !(error instanceof SlipwayError)) throw error;
      const advice = 'Bring its members back, or rebuild it with slipway restore --survivor.';
      if (Date.now() > deadline)
        throw new SlipwayError(`etcd has no quorum. ${advice}\n${error.message}`, { cause: error });
    }
    await sleep(POLL_MS, undefined, { signal: context.signal });
  }
}

/** A failure may have taken effect all the same, so it is tried again from the list of members. */
async function changeMembers(context: Context, write: Write, remote: Remote, words: string): Promise<void> {
  const seconds = write.scope.settings.run.readyTimeoutSeconds;
  await commit(context, remote, [
    ['fence', tokenOf(context, write)],
    ['etcd', `member ${words}`, seconds],
  ]).catch((error: unknown) => {
    throw error instanceof SlipwayError && context.attempt < ATTEMPTS
      ? new SlipwayError(error.message, { transient: true, cause: error })
      : error;
  });
}

const memberAt = (members: EtcdMember[], host: Target): EtcdMember | undefined =>
  members.find(({ peerUrl }) => peerUrl === peerUrlOf(host));

/** Why the member at `peerUrl` cannot be spared, for a while or, with `leaving`, for good. */
export function whyNeeded(members: EtcdMember[], peerUrl: string, leaving: boolean): string | undefined {
  const voters = members.filter(({ learner }) => !learner);
  const own = voters.find((member) => member.peerUrl === peerUrl);
  // With fewer than three, no restart can keep a quorum, and one that is down already takes nothing more away.
  if (!own || (!leaving && (voters.length < 3 || !own.healthy))) return undefined;
  const others = voters.filter((member) => member !== own);
  const down = others.filter(({ healthy }) => !healthy);
  if (others.length - down.length > (leaving ? others : voters).length / 2) return undefined;
  return `etcd would lose its quorum without this host, since ${down.map(({ name }) => name).join(', ')} is not healthy. Mend or remove that first.`;
}

export async function checkQuorum(context: Context, { scope, host, leaving }: InputOf<'checkQuorum'>): Promise<void> {
  const look = async (): Promise<string | undefined> => {
    const { members } = await listMembers(context, scope, { except: leaving ? [host.name] : [], withHealth: true });
    return whyNeeded(members, peerUrlOf(host), leaving);
  };
  // A member that has just restarted may need a moment more.
  const why = (await look()) && (await sleep(POLL_MS).then(look));
  if (why) throw new SlipwayError(why);
}

export const beganEtcdData = ({ entries }: Journal): boolean => entries.some(({ kind }) => kind === 'data');

/** etcd counts on a member's data, and perhaps on its vote, for as long as it lists that member. */
export async function requireNoMember(context: Context, scope: Scope, host: Target): Promise<void> {
  const { members } = await listMembers(context, scope, { except: [host.name] });
  if (memberAt(members, host))
    throw new SlipwayError('it is still a member of etcd, so it is left as it is, with its data.');
}

/** The names of those of `hosts` that etcd does not list. An etcd that does not answer is for the run to mend first. */
export async function findOusted(context: Context, scope: Scope, hosts: Target[]): Promise<string[]> {
  const except = hosts.map(({ name }) => name);
  if (hosts.length === 0 || hosts.length === scope.controlPlanes.length) return [];
  const found = await listMembers(context, scope, { except }).catch((error: unknown) => {
    if (!(error instanceof SlipwayError) || error.transient) throw error;
  });
  return hosts.flatMap((host) => (found && !memberAt(found.members, host) ? host.name : []));
}

export interface Joining {
  scope: Scope;
  joiner: Target;
}

/** `stale` is a member at the joiner's address whose data the joiner no longer has. It can never start again. */
async function findJoin(
  context: Context,
  { scope, joiner }: Joining,
): Promise<{ remote: Remote; known: EtcdMember | undefined; stale: EtcdMember | undefined }> {
  const [{ remote, members }, { hasEtcdData }] = await Promise.all([
    listMembers(context, scope, { except: [joiner.name] }),
    readCopy(context, scope.settings, joiner),
  ]);
  const known = memberAt(members, joiner);
  return { remote, known, stale: !hasEtcdData && (known?.name || !known?.learner) ? known : undefined };
}

export async function planEtcdJoin(context: Context, request: Joining): Promise<ChangeSummary> {
  const { stale } = await findJoin(context, request);
  const losses = stale && !stale.learner ? [describeRejoin(request.joiner.name)] : [];
  return {
    lines: [...losses, 'join etcd as a learner, then promote it'],
    digest: stale?.id ?? '',
    disruptive: false,
    losses,
  };
}

/** Gives each member's name and URL, with which the joiner must start. */
export async function addEtcdLearner(context: Context, request: InputOf<'addEtcdLearner'>): Promise<string[]> {
  const { scope, joiner, replace } = request;
  const { remote, known, stale } = await findJoin(context, request);
  if (stale && !stale.learner && !replace)
    throw new SlipwayError(`nobody has approved this: ${describeRejoin(joiner.name)}`);
  if (stale) await changeMembers(context, request, remote, `remove ${stale.id}`);
  if (stale ?? !known)
    await changeMembers(context, request, remote, `add ${joiner.name} --learner --peer-urls ${peerUrlOf(joiner)}`);
  const { members } = await listMembers(context, scope, { except: [joiner.name] });
  return members.map(
    ({ id, name, peerUrl }) => `${peerUrl === peerUrlOf(joiner) ? joiner.name : name || id}=${peerUrl}`,
  );
}

export async function promoteEtcdLearner(context: Context, request: InputOf<'promoteEtcdLearner'>): Promise<void> {
  const { scope, joiner } = request;
  const { remote, members } = await listMembers(context, scope, { except: [joiner.name] });
  const member = memberAt(members, joiner);
  if (!member) throw new SlipwayError(`${joiner.name} is no longer among etcd's members.`);
  if (member.learner) await changeMembers(context, request, remote, `promote ${member.id}`);
}

export async function removeEtcdMember(context: Context, request: InputOf<'removeEtcdMember'>): Promise<void> {
  const { remote, members } = await listMembers(context, request.scope, { except: [request.host.name] });
  const member = memberAt(members, request.host);
  if (member) await changeMembers(context, request, remote, `remove ${member.id}`);
}

/** Removes every learner, and each member whose data the rollback is about to empty. */
export async function undoEtcdJoins(context: Context, request: InputOf<'undoEtcdJoins'>): Promise<void> {
  const { scope, run, after } = request;
  const began = await Promise.all(
    scope.controlPlanes.map(async (host) => {
      const journals = await context.tools
        .connect(scope.settings, host)
        .then(async (remote) => {
          // A cancelled step's commit may still be adding a member. This waits for it, and shuts out any that is late.
          await commit(context, remote, [['fence', tokenOf(context, request)]]);
          return readJournals(context, remote, run, after);
        })
        // Its own undo reports a host that does not answer, and leaves its data.
        .catch(() => []);
      return journals.some(beganEtcdData) ? [host] : [];
    }),
  );
  const joiners = began.flat();
  // With nobody to remove, an etcd that is down is for the rest of the rollback to mend.
  const found = await listMembers(context, scope, { except: joiners.map(({ name }) => name) }).catch(
    (error: unknown) => {
      if (joiners.length > 0) throw error;
    },
  );
  for (const { id, learner, peerUrl } of found?.members ?? []) {
    if (found && (learner || joiners.some((host) => peerUrlOf(host) === peerUrl)))
      await changeMembers(context, request, found.remote, `remove ${id}`);
  }
}

export async function clearEtcdAlarm(context: Context, write: InputOf<'clearEtcdAlarm'>): Promise<void> {
  await onAnyControlPlane(context, write.scope, (remote) =>
    commit(context, remote, [['fence', tokenOf(context, write)], ['clear_alarm']]),
  );
}

/** With `last`, also clears the alarm that a full database raises. Says what it gained. */
export async function defragmentEtcd(context: Context, request: InputOf<'defragmentEtcd'>): Promise<string> {
  const output = await commitTo(
    context,
    request,
    ['etcd_size'],
    ['etcd', 'defrag --command-timeout 20m', 0],
    ['etcd_size'],
    ...(request.last ? [['etcd', 'alarm disarm', 0] satisfies Operation] : []),
    ['await', 'etcd', request.scope.settings.run.readyTimeoutSeconds],
  );
  const sizes = output.values('database').map((bytes) => (Number(bytes) / 2 ** 20).toFixed(1));
  return `etcd on ${request.host.name}: from ${sizes.join(' to ')} MiB.`;
}
