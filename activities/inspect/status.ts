import pLimit from 'p-limit';
import { COMPONENTS } from '../../render/binaries.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { targetsOf } from '../../schemas/protocol/scope.js';
import type { BackupNote } from '../../schemas/stored/backup.js';
import type { RunEntry } from '../../schemas/stored/record.js';
import { backupNoteIn } from '../backup/note.js';
import type { Context } from '../context.js';
import { observe, type Question } from '../host/observe.js';
import { isReady, readObjects } from '../kube/objects.js';
import { read, script, type Output } from '../remote/script.js';
import { readState, type Copy } from '../store/state.js';
import { byExpiry, certificatesOn, type ListedCertificate } from './certificates.js';

const SERVICES = ['containerd', 'pod-network', 'etcd', ...COMPONENTS, 'kube-api-proxy', 'kubelet', 'kube-proxy'];
const READ_STATUS = script('read-status');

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

export type PastRun = Omit<RunEntry, 'undo' | 'edits' | 'moreEdits' | 'file'>;

export interface ClusterStatus {
  name: string;
  uid: string | undefined;
  built: boolean;
  healthy: boolean;
  version: string | undefined;
  hosts: HostStatus[];
  /** Unset where etcd is external. */
  etcd: { version: string; members: EtcdSize[] } | undefined;
  lastBackup: BackupNote | undefined;
  lastRun: PastRun | undefined;
  warnings: string[];
}

function expected(error: unknown): SlipwayError {
  if (error instanceof SlipwayError) return error;
  throw error;
}

const pastRun = ({ undo, edits, moreEdits, file, ...entry }: RunEntry): PastRun => entry;

async function healthOf(
  context: Context,
  spec: ClusterSpec,
  host: HostSpec,
  warnings: string[],
): Promise<Pick<HostStatus, 'unhealthy' | 'certificate' | 'error'>> {
  try {
    const questions = SERVICES.map((name): Question => `unit\t${name}`);
    const remote = await context.tools.connect(spec, host);
    const [seen, certificates] = await Promise.all([
      observe(context, remote, questions, 'glance'),
      certificatesOn(context, remote, warnings),
    ]);
    const stopped = (name: string): boolean => seen.inventory.services.includes(name) && !seen.unit(name).active;
    return {
      unhealthy: SERVICES.filter((name) => stopped(name) || !seen.healthy(name)),
      certificate: certificates.sort(byExpiry)[0],
    };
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

/** How the cluster is, from its hosts and its API server. What does not answer is part of the answer. */
export async function clusterStatus(context: Context, spec: ClusterSpec): Promise<ClusterStatus> {
  const { record, copies, unreachable } = await readState(context, spec, spec.hosts.filter(isControlPlane));
  const warnings: string[] = [];
  const addresses = Object.fromEntries((record?.members ?? []).map(({ name, address }) => [name, address]));
  const controlPlanes = targetsOf(spec.hosts, { addresses, hostKeys: {} }).filter(({ name }) =>
    copies.some(({ remote }) => remote.name === name),
  );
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
  const backups = storage.flatMap(({ backup }) => (backup && backup.uid === record?.uid ? [backup] : []));
  return {
    name: spec.name,
    uid: record?.uid,
    built: record?.founded ?? false,
    healthy: hosts.every(({ ready, unhealthy, error }) => ready && unhealthy.length === 0 && !error),
    version: record?.spec.kubernetes.version,
    hosts,
    etcd:
      record && !record.spec.etcd.external
        ? { version: record.spec.etcd.version, members: storage.flatMap(({ size }) => size ?? []) }
        : undefined,
    lastBackup: backups.sort((a, b) => a.createdAt.localeCompare(b.createdAt)).at(-1),
    lastRun: record?.runs.map(pastRun).at(-1),
    warnings,
  };
}
