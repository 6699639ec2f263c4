import pLimit from 'p-limit';
import { toldRun, unfinishedOf, type ToldRun } from '../../policy/unfinished.js';
import { linesOfFindings } from '../../policy/wording.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { PARTS, type Finding, type Part } from '../../schemas/protocol/proof.js';
import { targetsOf, type Scope, type Target } from '../../schemas/protocol/scope.js';
import type { BackupNote } from '../../schemas/stored/backup.js';
import type { Rotation } from '../../schemas/stored/keys.js';
import { versionsOf, type Unfinished } from '../../schemas/stored/record.js';
import { backupNoteIn } from '../backup/note.js';
import type { Context } from '../context.js';
import { isReady, readObjects } from '../kube/objects.js';
import { unhealthyDaemons } from '../proof/daemons.js';
import { prove } from '../proof/index.js';
import { read, script, type Output } from '../remote/script.js';
import { misnaming, readState, type Copy } from '../store/state.js';
import { byExpiry, certificatesOn, type ListedCertificate } from './certificates.js';

const READ_STATUS = script('read-status');

/** The parts of the proof of which something can be told by reading. Each host's daemons are in its own row. */
const READABLE: Part[] = ['etcd', 'api', 'controllers', 'nodes', 'addons'];
const UNREADABLE = 'that writes are stored, that controllers act, new pods, their traffic, Services and DNS';

export interface HostStatus {
  name: string;
  role: string;
  address: string;
  /** The Node's Ready condition. Unset if there is no Node, or no API server to ask. */
  ready?: boolean | undefined;
  version?: string | undefined;
  /** The services that should be working and are not. */
  unhealthy: string[];
  /** The first of its certificates to expire. */
  certificate?: ListedCertificate | undefined;
  error?: string;
}

/** One member's database. etcd refuses writes once `bytes` reaches `quotaBytes`. */
export interface EtcdSize {
  host: string;
  bytes: number;
  usedBytes: number;
  quotaBytes: number;
}

export interface ClusterStatus {
  name: string;
  uid: string | undefined;
  built: boolean;
  /** Nothing that was checked is wrong. */
  healthy: boolean;
  /** The whole proof was made, and not just what can be read. */
  proved: boolean;
  /** What does not work, beside what `hosts` says. */
  findings: Finding[];
  unchecked: string[];
  unfinished: Unfinished | undefined;
  /** One that has begun, and may rest where it is. */
  rotation: Omit<Rotation, 'dropped'> | undefined;
  /** Slipway has adopted it, and can still give it back. */
  held: boolean;
  /** What every host runs, at least. */
  version: string | undefined;
  hosts: HostStatus[];
  /** Unset where etcd is external. */
  etcd: { version: string; members: EtcdSize[] } | undefined;
  lastBackup: BackupNote | undefined;
  lastRun: ToldRun | undefined;
  warnings: string[];
}

function expected(error: unknown): SlipwayError {
  if (error instanceof SlipwayError) return error;
  throw error;
}

async function healthOf(
  context: Context,
  spec: ClusterSpec,
  host: HostSpec,
  warnings: string[],
): Promise<Pick<HostStatus, 'unhealthy' | 'certificate' | 'error'>> {
  try {
    const remote = await context.tools.connect(spec, host);
    const [unhealthy, certificates] = await Promise.all([
      unhealthyDaemons(context, remote),
      certificatesOn(context, remote, warnings),
    ]);
    return { unhealthy, certificate: certificates.sort(byExpiry)[0] };
  } catch (error) {
    return { unhealthy: [], error: expected(error).message };
  }
}

function etcdSizeIn(host: string, output: Output): EtcdSize | undefined {
  const metrics = new Map(output.records('metric').map(([name, value]) => [name, Number(value)]));
  const bytes = metrics.get('etcd_mvcc_db_total_size_in_bytes');
  if (bytes === undefined) return undefined;
  const usedBytes = metrics.get('etcd_mvcc_db_total_size_in_use_in_bytes') ?? bytes;
  return { host, bytes, usedBytes, quotaBytes: metrics.get('etcd_server_quota_backend_bytes') ?? 0 };
}

async function storageOf(
  context: Context,
  { remote }: Copy,
  warnings: string[],
): Promise<{ size?: EtcdSize | undefined; backup?: BackupNote | undefined }> {
  try {
    const output = await read(context, remote, READ_STATUS);
    return { size: etcdSizeIn(remote.name, output), backup: backupNoteIn(output) };
  } catch (error) {
    warnings.push(`${remote.name}: ${expected(error).message}`);
    return {};
  }
}

async function evidenceOf(
  context: Context,
  scope: Scope,
  hosts: Target[],
  proves: boolean,
): Promise<Pick<ClusterStatus, 'findings' | 'unchecked'>> {
  const parts = proves ? PARTS.filter((part) => part !== 'daemons') : READABLE;
  const proof = await prove(context, { scope, moment: proves ? 'status' : 'glance', parts, hosts, excused: [] });
  const unread = proves ? [] : [`${UNREADABLE}${scope.settings.run.checks ? ', and run.checks' : ''}`];
  return { findings: proof.failures, unchecked: [...linesOfFindings(proof.unchecked), ...unread] };
}

/** How the cluster is, from its hosts and its API server. What does not answer is part of the answer. */
export async function clusterStatus(context: Context, spec: ClusterSpec, proves = false): Promise<ClusterStatus> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
  const { record, copies, unreachable } = state;
  const unfinished = unfinishedOf(record);
  const warnings = [misnaming(state, spec) ?? []].flat();
  const addresses = Object.fromEntries((record?.members ?? []).map(({ name, address }) => [name, address]));
  const hostKeys = Object.fromEntries(copies.map(({ remote }) => [remote.name, remote.hostKey]));
  const targets = targetsOf(spec.hosts, { addresses, hostKeys });
  const controlPlanes = targets.filter(({ hostKey }) => hostKey);
  const live = record?.founded
    ? readObjects(context, { settings: spec, controlPlanes }, []).catch((error: unknown) => void expected(error))
    : undefined;
  const hostStatus = async (host: HostSpec): Promise<HostStatus> => {
    const { name, role, address } = host;
    const failure = unreachable.find((each) => each.host === name);
    const health = failure
      ? { unhealthy: [], error: expected(failure.error).message }
      : await healthOf(context, spec, host, warnings);
    const node = (await live)?.objects.get(`Node ${name}`);
    const { nodeInfo } = (node?.status ?? {}) as { nodeInfo?: { kubeletVersion: string } };
    return {
      name,
      role,
      address: addresses[name] ?? address,
      ready: node && isReady(node),
      version: nodeInfo?.kubeletVersion || undefined,
      ...health,
    };
  };
  const [hosts, storage] = await Promise.all([
    pLimit(spec.run.concurrency).map(spec.hosts, hostStatus),
    Promise.all(copies.map((copy) => storageOf(context, copy, warnings))),
  ]);
  const answering = new Set(hosts.flatMap(({ name, error }) => (error || !addresses[name] ? [] : name)));
  // An edit that has not been applied says nothing of how the cluster should be.
  const settings = { ...(record?.spec ?? spec), ssh: spec.ssh, run: spec.run };
  const members = targets.filter(({ name }) => answering.has(name));
  const evidence = record?.founded
    ? await evidenceOf(context, { settings, controlPlanes }, members, proves)
    : { findings: [], unchecked: [] };
  const backups = storage.flatMap(({ backup }) => (backup && backup.uid === record?.uid ? [backup] : []));
  return {
    name: spec.name,
    uid: record?.uid,
    built: record?.founded ?? false,
    unfinished,
    held: state.keys?.adoption?.stage === 'held',
    rotation: state.keys?.rotation && { ...state.keys.rotation, ...{ dropped: undefined } },
    healthy:
      !unfinished &&
      evidence.findings.length === 0 &&
      hosts.every(({ ready, unhealthy, error }) => ready && unhealthy.length === 0 && !error),
    proved: proves && !!record?.founded,
    ...evidence,
    version: unfinished?.from?.kubernetes ?? record?.spec.kubernetes.version,
    hosts,
    etcd:
      record && !record.spec.etcd.external
        ? {
            version: unfinished?.from?.etcd ?? versionsOf(record.spec).etcd,
            members: storage.flatMap(({ size }) => size ?? []),
          }
        : undefined,
    lastBackup: backups.sort((a, b) => a.createdAt.localeCompare(b.createdAt)).at(-1),
    lastRun: record?.runs.map(toldRun).at(-1),
    warnings,
  };
}
