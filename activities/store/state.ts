import { commandOf } from '../../policy/kinds.js';
import { isEstablished } from '../../policy/safeguards.js';
import { describeOtherCluster } from '../../policy/wording.js';
import { encryptionKeys } from '../../render/trust.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, HostSpec, Machine } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Claim, Scope, Settings, Target } from '../../schemas/protocol/scope.js';
import type { Identity } from '../../schemas/stored/host.js';
import { newestKeys, storedKeys, type KeyBundle } from '../../schemas/stored/keys.js';
import { parseStored } from '../../schemas/stored/parse.js';
import { clusterRecord, type ClusterRecord, type Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { importKeys } from '../kubeadm/keys.js';
import { identityIn, sha256 } from '../remote/commit.js';
import { read, script, STATE } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

export const RECORD = `${STATE}/record.json`;
export const KEYS = `${STATE}/keys.json`;
const READ_STATE = script('read-state');

/** What one control-plane host remembers. */
export interface Copy {
  remote: Remote;
  record: ClusterRecord | undefined;
  /** The record's SHA-256 as read, for a write that must find it unchanged. */
  recordDigest: string;
  keys: KeyBundle | undefined;
  identity: Identity | undefined;
  hasEtcdData: boolean;
  isLearner: boolean;
  fence: string;
  /** The IDs of the kubeconfigs that have been revoked. */
  revoked: string[];
}

export interface ClusterState {
  copies: Copy[];
  unreachable: { host: string; error: unknown }[];
  /** The latest of the copies. */
  record: ClusterRecord | undefined;
  keys: KeyBundle | undefined;
}

export async function readCopy(context: Context, settings: Settings, host: Machine, askEtcd = true): Promise<Copy> {
  const remote = await context.tools.connect(settings, host);
  const output = await read(context, remote, READ_STATE, { args: [askEtcd ? 'yes' : ''] });
  const [record, keys] = [output.text(RECORD), output.text(KEYS)];
  const bundle = keys === undefined ? undefined : parseStored(storedKeys, KEYS, keys);
  if (bundle) for (const { secret } of encryptionKeys(bundle)) context.tools.redactor.add(secret);
  return {
    remote,
    record: record === undefined ? undefined : parseStored(clusterRecord, RECORD, record),
    recordDigest: record === undefined ? 'missing' : sha256(record),
    keys: bundle,
    identity: identityIn(output),
    hasEtcdData: output.text('etcd-log') !== undefined,
    isLearner: output.text('etcd-learner') !== undefined,
    fence: output.text('fence') ?? '0',
    revoked: output.values('revoked'),
  };
}

const lastRun = (record: ClusterRecord): number => record.runs.at(-1)?.number ?? 0;

export async function readState(
  context: Context,
  settings: Settings,
  hosts: Machine[],
  askEtcd = true,
): Promise<ClusterState> {
  const results = await Promise.allSettled(hosts.map((host) => readCopy(context, settings, host, askEtcd)));
  const copies = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  const unreachable = results.flatMap((result, index) =>
    result.status === 'rejected' ? [{ host: hosts[index]?.name ?? '', error: result.reason as unknown }] : [],
  );
  // A host that was taken from another cluster must not outvote this one's.
  const [record] = copies
    .flatMap((copy) => (copy.record?.name === settings.name ? [copy.record] : []))
    .sort((a, b) => Number(b.founded) - Number(a.founded) || lastRun(b) - lastRun(a) || b.revision - a.revision);
  const keys = newestKeys(
    copies.map((copy) => copy.keys),
    record?.uid,
  );
  return { copies, unreachable, record, keys };
}

/** For the record and keys alone. It is quicker, and takes no member of etcd for a learner. */
export function readStored(context: Context, settings: Settings, hosts: Machine[]): Promise<ClusterState> {
  return readState(context, settings, hosts, false);
}

/** Throws the first host's error unless more than `share` of the control planes answered. */
export function requireAnswers({ copies, unreachable }: ClusterState, share: 0 | 0.5): void {
  const [first] = unreachable;
  if (first && copies.length <= share * (copies.length + unreachable.length)) throw first.error;
}

const memoKey = ({ runId }: Context, claim?: Claim): string => `state ${runId} ${claim?.number} ${claim?.amended}`;

/** Spares the run's preflight a second read, where this worker does both. */
export function remember(context: Context, { copies, record, keys }: ClusterState): void {
  if (copies.length > 0) void context.tools.memo(memoKey(context), () => Promise.resolve({ record, keys }));
}

/** Spares the steps a read of what the run has just written, where this worker does both. */
export function rememberWritten(context: Context, claim: Claim, written: Pick<ClusterState, 'record' | 'keys'>): void {
  void context.tools.memo(memoKey(context, claim), () => Promise.resolve(written));
}

/** The record and keys as this run sees them. A worker fetches them once for all the hosts of a step. */
export function remembered(context: Context, scope: Scope): Promise<Pick<ClusterState, 'record' | 'keys'>> {
  const { settings, controlPlanes, claim } = scope;
  return context.tools.memo(memoKey(context, claim), async () => {
    // Shared between activities, so that one's cancellation must not fail the others.
    const state = await readStored({ ...context, signal: undefined }, settings, controlPlanes);
    requireAnswers(state, 0);
    const [first] = state.copies;
    const isUnwritten = !claim && !state.keys && scope.isKubeadms && first;
    const { record, keys } = isUnwritten ? { ...state, keys: await importKeys(context, first.remote) } : state;
    if (claim && (record?.uid !== claim.uid || !keys)) {
      requireAnswers({ ...state, copies: [] }, 0);
      throw new SlipwayError(`no control-plane host has the record and keys of ${settings.name} any more.`);
    }
    return { record, keys };
  });
}

/** For a run that has claimed its cluster. */
export async function keysOf(context: Context, scope: Scope): Promise<KeyBundle> {
  return (await remembered(context, scope)).keys as KeyBundle;
}

export async function holderOf(context: Context, record: ClusterRecord | undefined): Promise<string | undefined> {
  const last = record?.runs.at(-1);
  if (!record || last?.outcome !== 'running' || last.runId === context.runId) return undefined;
  if (await context.hasEnded(record.name, last.runId)) return undefined;
  return `run ${last.number} (${commandOf(last.workflow)}), started by ${last.by} at ${last.startedAt}`;
}

export const membersOf = (state: ClusterState): Member[] => (isEstablished(state) ? (state.record?.members ?? []) : []);

/** The record says who the members are. The file says how to log in to those that it has. */
export function memberTargets(record: ClusterRecord, spec: ClusterSpec): Target[] {
  const described = new Map([...record.spec.hosts, ...spec.hosts].map((host) => [host.name, host]));
  return record.members.flatMap(({ name, address }) => {
    const host = described.get(name);
    return host ? [{ ...host, nodeAddress: address }] : [];
  });
}

/** The members that `hosts` lacks, as the record last described them. */
export function absentMembers(state: ClusterState, hosts: HostSpec[]): { host: HostSpec; member: Member }[] {
  const listed = new Set(hosts.map(({ name }) => name));
  const absent = new Map(
    membersOf(state).flatMap((member) => (listed.has(member.name) ? [] : [[member.name, member]])),
  );
  return (state.record?.spec.hosts ?? []).flatMap((host) => {
    const member = absent.get(host.name);
    return member ? [{ host, member }] : [];
  });
}

/** Why a file finds no record, where its control-plane hosts have another cluster's. */
export function misnaming({ record, copies }: ClusterState, { name }: Settings): string | undefined {
  const [other] = record ? [] : copies.filter((copy) => copy.record && copy.identity);
  return other?.identity && `${other.remote.name}: ${describeOtherCluster(other.identity, name)}`;
}

/** The record of a cluster that has been built, from whichever control-plane hosts answer. */
export async function builtState(
  context: Context,
  spec: ClusterSpec,
): Promise<ClusterState & { record: ClusterRecord }> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
  requireAnswers(state, 0);
  const { record } = state;
  if (!record?.founded)
    throw new SlipwayError(misnaming(state, spec) ?? `${spec.name} has not been built yet. Run slipway apply first.`);
  return { ...state, record };
}
