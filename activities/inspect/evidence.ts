// All that a diagnosis is made from, as the hosts and the API server give it. Any of its text may quote a secret.
import pLimit from 'p-limit';
import { DAEMONS } from '../../render/binaries.js';
import type { KubeObject } from '../../render/object.js';
import { manifestPath } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { WORKLOAD_KINDS } from '../../schemas/cluster/checks.js';
import { SlipwayError } from '../../schemas/failure.js';
import { inventory } from '../../schemas/stored/host.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import { INVENTORY } from '../host/observe.js';
import { ask, get, isSuccess } from '../kube/api.js';
import { isReady, isRolledOut, whyHeld } from '../kube/objects.js';
import { OWNER_LABEL } from '../kube/ownership.js';
import type { Pod, Warning } from '../kube/pods.js';
import { lookAt } from '../kube/sights.js';
import { asSlipwayError } from '../problems.js';
import { identityIn } from '../remote/commit.js';
import { read, script, type Output } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { certificatesOn, type ListedCertificate } from './certificates.js';

const READ_EVIDENCE = script('read-evidence');
const READ_POD_LOGS = script('read-pod-logs');
const LOG_LINES = 1000;
const HOST_MS = 90_000;
const API_MS = 30_000;

export interface LogLine {
  /** In seconds, by the host's clock. */
  at: number;
  text: string;
}

export interface Daemon {
  name: string;
  /** systemd's properties. Unset for a static pod. */
  unit: Record<string, string> | undefined;
  running: boolean;
  hasManifest: boolean;
  /** What its health check said. Unset if it has none. */
  answer: string | undefined;
  journal: LogLine[];
  /** Its own log, where that is not the journal. */
  file: LogLine[];
}

export interface Disk {
  mount: string;
  kib: number;
  freeKib: number;
  inodes: number;
  freeInodes: number;
}

export interface HostEvidence {
  name: string;
  /** Its own clock, in seconds, and how far that is ahead of this machine's. */
  now: number;
  skew: number;
  daemons: Daemon[];
  /** What the API server said to a request with the kubelet's credentials. */
  kubeletApi: string | undefined;
  alarms: string[];
  disks: Disk[];
  listeners: string[];
  certificates: ListedCertificate[];
  system: string;
}

/** A host that gave no evidence. */
export interface Absence {
  name: string;
  problem: string;
  why: string;
}

export interface Addon {
  workload: KubeObject;
  /** Less those on nodes that are not Ready. */
  pods: Pod[];
  /** The end of the log of each container that has exited, in the first of `pods`. */
  logs: string[];
}

export interface ClusterEvidence {
  nodes: KubeObject[];
  workloads: KubeObject[];
  /** Those of `workloads` that are short of pods. */
  ailing: Addon[];
  warnings: (Warning & { involvedObject: { uid?: string } })[];
}

export interface Evidence {
  hosts: HostEvidence[];
  absent: Absence[];
  /** Or why the API server could not be read. */
  cluster: ClusterEvidence | string;
}

/** Each line begins with its time. One that does not goes on from the line before. */
function journalIn(lines: string[]): LogLine[] {
  let at = 0;
  return lines.map((line) => {
    const [, time, text = line] = /^(\d+)\.\d+ (.*)/s.exec(line) ?? [];
    at = Number(time ?? at);
    return { at, text };
  });
}

/** klog gives neither year nor zone, so each line's time is counted back from when the file was last written. */
function fileIn(lines: string[], written: number): LogLine[] {
  let stamp: number | undefined;
  const stamps = lines.map((line) => {
    const [, month, day, time] = /^[IWEF](\d\d)(\d\d) ([\d:]{8})/.exec(line) ?? [];
    return time ? (stamp = Date.parse(`2000-${month}-${day}T${time}Z`) / 1000) : undefined;
  });
  return lines.map((text, index) => {
    // One with no time of its own goes with the next that has one.
    const own = stamps.find((each, later) => later >= index && each !== undefined);
    return { at: written - Math.abs((stamp ?? 0) - (own ?? stamp ?? 0)), text };
  });
}

function daemonsIn(output: Output): Daemon[] {
  const { services, paths } = parseStored(inventory, INVENTORY, output.text(INVENTORY) ?? '');
  return DAEMONS.filter((name) => services.includes(name) || paths.includes(manifestPath(name))).map((name) => {
    const properties = output.lines(`unit:${name}`).map((line) => line.split('=') as [string, string]);
    const unit = services.includes(name) ? Object.fromEntries(properties) : undefined;
    const hasFile = !unit || unit.StandardOutput === 'append';
    return {
      name,
      unit,
      running: unit ? unit.ActiveState === 'active' : output.lines('pods').some((pod) => pod.startsWith(`${name}:`)),
      hasManifest: output.lines('manifests').includes(manifestPath(name)),
      answer: output.text(`answer:${name}`),
      journal: unit ? journalIn(output.lines(`journal:${name}`)) : [],
      file: hasFile ? fileIn(output.lines(`file:${name}`), Number(output.text(`written:${name}`))) : [],
    };
  });
}

function disksIn(output: Output): Disk[] {
  return [...new Set(output.lines('disks').slice(1))].flatMap((line) => {
    const [, mount, ...numbers] = /^(.*?) +(\d+) +(\d+) +(\d+|-) +(\d+|-)$/.exec(line) ?? [];
    const [kib = 0, freeKib = 0, inodes = 0, freeInodes = 0] = numbers.map((each) => Number(each) || 0);
    return mount ? [{ mount, kib, freeKib, inodes, freeInodes }] : [];
  });
}

export function evidenceIn(name: string, output: Output): Omit<HostEvidence, 'skew' | 'certificates'> {
  const memory = output.lines('/proc/meminfo').slice(0, 3);
  const release = output.lines('/etc/os-release').slice(0, 1);
  return {
    name,
    now: Number(output.text('time')),
    daemons: daemonsIn(output),
    kubeletApi: output.text('answer:kubelet-api'),
    alarms: output.lines('answer:etcd-alarms'),
    disks: disksIn(output),
    listeners: output.lines('listeners'),
    system: [...output.lines('system'), ...release, ...output.lines('/proc/loadavg'), ...memory].join('\n'),
  };
}

export async function readHost(context: Context, spec: ClusterSpec, host: HostSpec): Promise<HostEvidence | Absence> {
  const { name } = host;
  try {
    const remote = await context.tools.connect(spec, host);
    const asked = Date.now() / 1000;
    let heard: number | undefined;
    const output = await read(context, remote, READ_EVIDENCE, {
      args: [name, String(LOG_LINES), ...DAEMONS],
      timeoutMs: HOST_MS,
      onLine: () => void (heard ??= Date.now() / 1000),
    });
    const { cluster } = identityIn(output) ?? {};
    if (cluster !== undefined && cluster !== spec.name)
      return {
        name,
        problem: 'is not in this cluster',
        why: `It belongs to ${cluster}. Check the name and the address.`,
      };
    if (output.text(INVENTORY) === undefined)
      return { name, problem: 'is not in this cluster', why: 'Slipway has not built it, or it was wiped or reset.' };
    const evidence = evidenceIn(name, output);
    const skew = Math.round(evidence.now - Math.min(Math.max(evidence.now, asked), heard ?? Infinity));
    return { ...evidence, skew, certificates: await certificatesOn(context, remote, []) };
  } catch (error) {
    return { name, problem: 'cannot be read', why: asSlipwayError(error).message };
  }
}

export async function list<Item = KubeObject>(context: Context, remote: Remote, paths: string[]): Promise<Item[][]> {
  const requests = paths.map((path) => get(path));
  return (await ask(context, remote, requests)).map((response) => {
    if (isSuccess(response)) return (response.body as { items: Item[] }).items;
    throw new SlipwayError(`the API server on ${remote.name} answers the administrator with HTTP ${response.status}`);
  });
}

async function logsOf(context: Context, remote: Remote, pods: Pod[]): Promise<Addon['logs']> {
  const names = pods.flatMap(({ metadata, status }) =>
    [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])]
      .filter(({ ready, state, lastState }) => !ready && (state?.terminated ?? lastState?.terminated))
      .map(({ name }) => `${metadata.name}/${name}`),
  );
  if (names.length === 0) return [];
  // A kubelet that does not answer costs only the log.
  const args = [pods[0]?.metadata.namespace ?? '', ...names];
  const output = await read(context, remote, READ_POD_LOGS, { args }).catch(() => undefined);
  // The kubelet says so in place of a log that it has deleted.
  const isLog = (text: string | undefined): boolean => !!text && !text.startsWith('unable to retrieve container logs');
  return names.flatMap((name) => [output?.text(`${name} true`), output?.text(`${name} false`)].find(isLog) ?? []);
}

/** Add-ons are the workloads that Slipway applied, and all those in kube-system. */
async function readObjectsOn(context: Context, remote: Remote): Promise<ClusterEvidence> {
  const paths = WORKLOAD_KINDS.map((kind) => `${kind.toLowerCase()}s`).flatMap((plural) => [
    `/apis/apps/v1/namespaces/kube-system/${plural}`,
    `/apis/apps/v1/${plural}?labelSelector=${OWNER_LABEL}&fieldSelector=metadata.namespace!=kube-system`,
  ]);
  const [nodes = [], ...lists] = await list(context, remote, ['/api/v1/nodes', ...paths]);
  const workloads = lists.flatMap((items, index) =>
    items.map((item) => ({ ...item, apiVersion: 'apps/v1', kind: WORKLOAD_KINDS[Math.floor(index / 2)] ?? '' })),
  );
  const down = nodes.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name);
  const sights = await lookAt(context, remote, workloads, down);
  const short = sights.flatMap(({ live, pods }) => {
    const unready = pods.filter(isAiling);
    return live && (unready.length > 0 || !(isRolledOut(live) || whyHeld(live))) ? [{ live, unready }] : [];
  });
  const namespaces = [...new Set(short.map(({ live }) => live.metadata.namespace))];
  const events = namespaces.map((each) => `/api/v1/namespaces/${each}/events?fieldSelector=type=Warning`);
  const warnings = (await list<ClusterEvidence['warnings'][number]>(context, remote, events)).flat();
  const ailing = short.map(async ({ live, unready }) => ({
    workload: live,
    pods: unready,
    logs: await logsOf(context, remote, unready.slice(0, 1)),
  }));
  return { nodes, workloads, ailing: await Promise.all(ailing), warnings };
}

const isAiling = ({ metadata, status }: Pod): boolean =>
  !metadata.deletionTimestamp &&
  !['Failed', 'Succeeded'].includes(status.phase ?? '') &&
  !status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');

/** Does the work on the first control plane that can, of those whose API server answers at all. */
export async function onAnsweringServer<T>(
  context: Context,
  spec: ClusterSpec,
  hosts: HostEvidence[],
  work: (context: Context, remote: Remote) => Promise<T>,
): Promise<T | string> {
  const answerOf = ({ name }: HostSpec): string =>
    hosts.find((each) => each.name === name)?.daemons.find((each) => each.name === 'kube-apiserver')?.answer ?? '';
  const answering = spec.hosts.filter((host) => isControlPlane(host) && /^HTTP [1-5]/m.test(answerOf(host)));
  const ready = answering.filter((host) => answerOf(host).endsWith('HTTP 200'));
  let why = 'no API server answers';
  // Those that are not ready would all hang alike, so one is tried, and not for long.
  for (const host of ready.length > 0 ? ready : answering.slice(0, 1)) {
    const signal = AbortSignal.timeout(ready.length > 0 ? API_MS : API_MS / 6);
    try {
      return await work({ ...context, signal }, await context.tools.connect(spec, host));
    } catch (error) {
      why = signal.aborted ? `the API server on ${host.name} does not answer in time` : asSlipwayError(error).message;
    }
  }
  return why;
}

export async function gatherEvidence(context: Context, spec: ClusterSpec, wanted: HostSpec[]): Promise<Evidence> {
  const found = await pLimit(spec.run.concurrency).map(wanted, (host) => readHost(context, spec, host));
  const hosts = found.filter((each) => 'daemons' in each);
  const absent = found.filter((each) => 'why' in each);
  return { hosts, absent, cluster: await onAnsweringServer(context, spec, hosts, readObjectsOn) };
}
