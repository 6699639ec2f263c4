// What is allowed in a valid spec, but probably not what the user wants.
import type { FieldPath, Problem } from '../issues.js';
import { doubtfulKeys } from './daemon-config.js';
import type { ClusterSpec } from './index.js';
import { batchSize } from './run.js';
import { END_OF_LIFE, minorNumber, minorOf, NEWEST_KNOWN_MINOR } from './versions.js';

/** The top-level settings of either daemon that are text, yet may be all digits. */
const NUMERIC_TEXT = ['reservedSystemCPUs', 'containerLogMaxSize', 'providerID'];
const NUMBER_OR_BOOLEAN = /^(-?\d+(\.\d+)?|true|false)$/i;

/** Each takes about 40 events of a run's history, and Temporal ends a workflow at 51,200. */
const MOST_BATCHES = 200;

const RETIRED_ADDONS = [
  ['heapster', 'Heapster is retired', 'Use its successor, addons.metricsServer.'],
  ['dashboard', 'the dashboard is archived', 'Install its successor, Headlamp, under addons.charts.'],
  ['tiller', 'Helm 2 is retired', 'Its successor, Helm 3, needs no Tiller: use that, or addons.charts.'],
  ['virtlet', 'Virtlet is retired, and no current kubelet speaks its CRI version', 'Use KubeVirt in its place.'],
  ['netchecker', 'netchecker is retired, and has no successor', 'Watch the pod network with addons.prometheus.'],
] as const;

const CSI_DRIVERS = new Map([
  ['aws-ebs', 'the EBS CSI driver'],
  ['rbd', 'the ceph-csi driver'],
]);

function* riskySettings({ kubernetes: { version }, hosts, run, auth, etcd }: ClusterSpec): Iterable<Problem> {
  if (minorNumber(version) > NEWEST_KNOWN_MINOR) {
    const message = `${version} is newer than 1.${NEWEST_KNOWN_MINOR}, the last release that Slipway knows`;
    yield { path: ['kubernetes', 'version'], message, fix: 'Try it on a spare cluster first.' };
  }
  const controlPlanes = hosts.filter(({ role }) => role === 'control-plane').length;
  if (controlPlanes % 2 === 0) {
    const message = `${controlPlanes} control planes survive no more failures than ${controlPlanes - 1}`;
    yield { path: ['hosts'], message, fix: 'Use an odd number.' };
  }
  const workers = hosts.length - controlPlanes;
  const batches = Math.ceil(workers / batchSize(run.maxUnavailable, workers));
  if (batches > MOST_BATCHES) {
    const message = `makes ${batches} batches of worker nodes, so a run's history may outgrow Temporal's limits`;
    const fix = `Raise it to ${Math.ceil(workers / MOST_BATCHES)}, or use --limit.`;
    yield { path: ['run', 'maxUnavailable'], message, fix };
  }
  if (auth.modes.includes('AlwaysAllow')) {
    const message = 'AlwaysAllow lets every user and service account do anything';
    yield { path: ['auth', 'modes'], message, fix: 'Prefer Node and RBAC alone.' };
  }
  if (etcd.external && Object.keys(etcd.extraArgs).length > 0) {
    yield { path: ['etcd', 'extraArgs'], message: 'has no effect on an external etcd', fix: 'Remove it.' };
  }
}

/** The daemons convert nothing: `maxPods: "50"` stops the kubelet from starting. */
function* quotedSettings(path: FieldPath, { config }: { config: object }): Iterable<Problem> {
  for (const [key, value] of Object.entries(config)) {
    if (NUMERIC_TEXT.includes(key) || typeof value !== 'string' || !NUMBER_OR_BOOLEAN.test(value)) continue;
    const message = 'is passed on as text, but looks like a number or a boolean';
    yield { path: [...path, 'config', key], message, fix: 'Remove its quotes or leading zeros.' };
  }
}

function* retiredAddons({ addons, network }: ClusterSpec): Iterable<Problem> {
  for (const [key, message, fix] of RETIRED_ADDONS) {
    if (addons[key]?.enabled) yield { path: ['addons', key], message, fix };
  }
  if (network.plugin === 'opencontrail') {
    const message =
      'OpenContrail is retired, and Slipway installs its controller but not the vRouter or the CNI plugin';
    const fix = 'Put those on the hosts first, or install its successor, OpenSDN, with "plugin: none".';
    yield { path: ['network', 'plugin'], message, fix };
  }
  for (const [index, { provisioner }] of (addons.storage?.classes ?? []).entries()) {
    if (!CSI_DRIVERS.has(provisioner)) continue;
    const message = `${provisioner} has left Kubernetes, so this class is for ${CSI_DRIVERS.get(provisioner)}`;
    const fix = 'Install the driver too, for example under addons.charts.';
    yield { path: ['addons', 'storage', 'classes', index, 'provisioner'], message, fix };
  }
}

/** Apart from the rest, since it depends on the day, and a workflow that is replayed must decide as it did. */
export function endOfLifeWarnings({ kubernetes: { version } }: ClusterSpec, today = new Date()): Problem[] {
  const end = END_OF_LIFE[minorOf(version)];
  if (!end || today.toISOString().slice(0, 10) <= end) return [];
  const message = `${minorOf(version)} reached its end of life on ${end}, and gets no more security fixes`;
  return [{ path: ['kubernetes', 'version'], message, fix: 'Move to a later release.' }];
}

export function clusterWarnings(spec: ClusterSpec): Problem[] {
  const groups = Object.entries(spec.groups);
  return [
    ...riskySettings(spec),
    ...quotedSettings(['kubelet'], spec.kubelet),
    ...quotedSettings(['kubeProxy'], spec.kubeProxy),
    ...groups.flatMap(([name, { kubelet }]) => [...quotedSettings(['groups', name, 'kubelet'], kubelet)]),
    ...doubtfulKeys(spec, spec.kubernetes.version),
    ...retiredAddons(spec),
  ];
}
