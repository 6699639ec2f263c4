// The archive for someone who helps. It holds only what is listed here: no key, no host's file and no pod's log or spec.
import { lstat, writeFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { Header, Pack, ReadEntry } from 'tar';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { InputError } from '../../schemas/failure.js';
import { createAtomically } from '../artifacts/files.js';
import { field } from '../kube/census.js';
import { idOf } from '../kube/objects.js';
import type { Diagnosis } from './diagnose.js';
import type { ClusterEvidence, Evidence, HostEvidence, LogLine } from './evidence.js';
import { isShareable, type Scrubber } from './scrub.js';

/** A path, and its text or what to write as JSON. */
type Entry = [path: string, content: string | object];

/** The file's free-form values, such as a chart's, may hold a password that nobody made a reference. */
function outlineOf({ name, kubernetes, etcd, controlPlane, network, hosts }: ClusterSpec): object {
  return {
    name,
    kubernetes: kubernetes.version,
    etcd: etcd.external ? 'external' : etcd.version,
    mode: controlPlane.mode,
    network: { plugin: network.plugin, podCidr: network.podCidr, serviceCidr: network.serviceCidr },
    hosts: hosts.map(({ name, role, address }) => ({ name, role, address })),
  };
}

function logOf(lines: LogLine[]): string {
  const stamped = ({ at, text }: LogLine): string => `${new Date(at * 1000 || 0).toISOString()} ${text}`;
  const kept = lines.filter(({ text }) => isShareable(text));
  return [`(${lines.length - kept.length} of the last ${lines.length} lines are left out.)`, ...kept.map(stamped)].join(
    '\n',
  );
}

function hostFiles({ daemons, ...host }: HostEvidence, withLogs: boolean): Entry[] {
  const folder = `hosts/${host.name}`;
  const logs = daemons.flatMap(({ name, journal, file }) =>
    Object.entries({ journal, log: file })
      .filter(([, lines]) => withLogs && lines.length > 0)
      .map(([ending, lines]): Entry => [`${folder}/${name}.${ending}`, logOf(lines)]),
  );
  return [[`${folder}/state.json`, { ...host, daemons: daemons.map(({ journal, file, ...rest }) => rest) }], ...logs];
}

function objectsOf({ nodes, workloads }: ClusterEvidence): object {
  const parts = ['spec.taints', 'status.conditions', 'status.allocatable', 'status.nodeInfo'];
  const counts = (status: unknown): object =>
    Object.fromEntries(Object.entries(status ?? {}).filter(([, value]) => typeof value === 'number'));
  return Object.fromEntries([
    ...nodes.map((node) => [idOf(node), Object.fromEntries(parts.map((part) => [part, field(node, part)]))]),
    ...workloads.map((each) => [idOf(each), counts(each.status)]),
  ]) as object;
}

/** Each file's path and text. */
export function supportFiles(
  spec: ClusterSpec,
  { hosts, cluster }: Evidence,
  diagnosis: Diagnosis,
  { scrub, knowsReferences }: Pick<Scrubber, 'scrub' | 'knowsReferences'>,
): [string, string][] {
  const findings = diagnosis.findings.map(({ lines, ...finding }) => {
    const isOfLogs = ['daemon', 'certificate', 'etcd'].includes(finding.kind);
    return { ...finding, lines: isOfLogs && knowsReferences ? lines.filter(isShareable) : [] };
  });
  const entries: Entry[] = [
    ['diagnosis.json', { ...diagnosis, findings }],
    ['cluster.json', outlineOf(spec)],
    ['objects.json', typeof cluster === 'string' ? { unread: cluster } : objectsOf(cluster)],
    ...hosts.flatMap((host) => hostFiles(host, knowsReferences)),
  ];
  const scrubbed = (_: string, value: unknown): unknown => (typeof value === 'string' ? scrub(value) : value);
  return entries.map(([path, each]) => [
    path,
    typeof each === 'string' ? scrub(each) : JSON.stringify(each, scrubbed, 2),
  ]);
}

/** Writes a gzipped tar that its owner alone can read. */
export async function writeSupportArchive(path: string, folder: string, files: [string, string][]): Promise<void> {
  // It takes the path's place, which must not befall a device or a link.
  if ((await lstat(path).catch(() => undefined))?.isFile() === false)
    throw new InputError(`--out: ${path} is not a plain file. Name another.`);
  const pack = new Pack({ portable: true, gzip: true });
  for (const [name, text] of files) {
    const data = Buffer.from(`${text}\n`);
    const header = {
      path: `${folder}/${name}`,
      type: 'File' as const,
      size: data.length,
      mode: 0o600,
      mtime: new Date(),
    };
    const entry = new ReadEntry(new Header(header));
    pack.add(entry);
    entry.end(data);
  }
  const data = await buffer(pack.end());
  await createAtomically(path, (scratch) => writeFile(scratch, data, { mode: 0o600 })).catch(
    ({ code }: NodeJS.ErrnoException) => Promise.reject(new InputError(`--out: cannot write ${path} (${code}).`)),
  );
}
