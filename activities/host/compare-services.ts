import { manifestPath } from '../../render/paths.js';
import { file, type PodResource, type ServiceResource } from '../../render/resource.js';
import type { JournalEntry } from '../../schemas/stored/host.js';
import type { Change } from '../remote/change.js';
import type { Operation } from '../remote/commit.js';
import { compareAbsent, compareFile, type Of } from './compare-paths.js';
import type { Observation } from './observe.js';

const MOST_ASTRAY = 3;

/** Services in the order to stop them, given that in which they began. An API server whose etcd has gone is slow to stop. */
export function inStoppingOrder<Service>(services: Service[], nameOf: (service: Service) => string): Service[] {
  const isLast = (service: Service): number => Number(['etcd', 'pod-network', 'containerd'].includes(nameOf(service)));
  return services.toReversed().sort((a, b) => isLast(a) - isLast(b));
}

/** Stops a service, and removes what it leaves running or in the kernel. */
export const stopForGood = (name: string): Operation[] => [
  ...(name === 'containerd' ? [['remove_pods'] satisfies Operation] : []),
  ['stop', name],
  ...(['etcd', 'kubelet', 'kube-proxy', 'pod-network'].includes(name) ? [['tidy', name] satisfies Operation] : []),
];

function unitEntry(seen: Observation, name: string): JournalEntry {
  const { active, dead, enabled } = seen.unit(name);
  return { kind: 'service', name, active, enabled, ...(!active && !dead && { restarting: true }) };
}

export const wasRunning = ({ active, restarting }: Extract<JournalEntry, { kind: 'service' }>): boolean =>
  active || !!restarting;

const podEntry = (seen: Observation, name: string): JournalEntry => ({ kind: 'pod', name, running: seen.pod(name)[0] });

/** `digestOf` gives the SHA-256 that a path is going to have. */
export function compareService(
  seen: Observation,
  { name, inputs, harmless = [] }: ServiceResource,
  digestOf: (path: string) => string | undefined,
  seconds: number,
): Change[] {
  const { active, dead, enabled, startedWith } = seen.unit(name);
  const changed = inputs.filter((path) => startedWith?.get(path) !== digestOf(path));
  const operations: Operation[] = [
    ...(enabled ? [] : [['enable', name] satisfies Operation]),
    ['start', name],
    ['await', name, seconds],
  ];
  const base = { subject: name, operations, undo: [unitEntry(seen, name)] };
  if (!active) return [{ ...base, action: 'start', incidental: !dead }];
  if (changed.length > 0) {
    // A service with no note was started by its package or by hand, and carries nothing of the cluster yet.
    const isInUse = seen.healthy(name) && (startedWith !== undefined || seen.inventory.services.includes(name));
    const disruptive = isInUse && changed.some((path) => !harmless.includes(path));
    const why = startedWith
      ? `for ${changed.map((path) => path.split('/').at(-1)).join(', ')}`
      : 'not started by Slipway';
    return [{ ...base, action: 'restart', why, disruptive, incidental: !seen.healthy(name) }];
  }
  if (!enabled) return [{ ...base, action: 'set', why: 'to start at boot' }];
  const astray = seen.astray(name);
  if (astray.length > 0) {
    const why = [...astray.slice(0, MOST_ASTRAY), ...(astray.length > MOST_ASTRAY ? ['and more'] : [])].join('; ');
    // The service may put them back itself at any moment.
    return [{ ...base, action: 'restart', why, incidental: true, operations: [['stop', name], ...operations] }];
  }
  return seen.healthy(name) ? [] : [{ ...base, action: 'wait for', why: 'not healthy' }];
}

export function compareStoppedService(seen: Observation, name: string): Change[] {
  const { active, dead, enabled } = seen.unit(name);
  if (dead && !enabled) return [];
  const operations: Operation[] = [['disable', name], ...stopForGood(name)];
  return [{ action: 'stop', subject: name, disruptive: active, operations, undo: [unitEntry(seen, name)] }];
}

/** `digest` is that of the pod's manifest and inputs, and goes into the manifest: the kubelet does the restart. */
export function comparePod(seen: Observation, pod: PodResource, digest: string, seconds: number): Change[] {
  const { name } = pod;
  const manifest = compareFile(seen, file(manifestPath(name), pod.manifest(digest), pod.mode));
  const running = seen.pod(name);
  const current = manifest.length === 0 && running.join() === digest;
  if (current && seen.healthy(name)) return [];
  return [
    ...manifest,
    {
      action: current ? 'wait for' : running.length > 0 ? 'restart' : 'start',
      subject: name,
      why: 'static pod',
      disruptive: running.length > 0 && seen.healthy(name),
      incidental: running.length === 0 || !seen.healthy(name),
      operations: [['await_pod', name, digest, seconds]],
      undo: [podEntry(seen, name)],
    },
  ];
}

export function compareStoppedPod(seen: Observation, name: string, seconds: number): Change[] {
  const manifest = compareAbsent(seen, manifestPath(name));
  if (seen.pod(name).length === 0) return manifest;
  const operations: Operation[] = [['await_no_pod', name, seconds]];
  return [
    ...manifest,
    { action: 'stop', subject: name, why: 'static pod', disruptive: true, operations, undo: [podEntry(seen, name)] },
  ];
}

export function compareKubeadmPod(
  seen: Observation,
  { name, path, url }: Of<'kubeadm-pod'>,
  seconds: number,
): Change[] {
  const stop: Change = {
    action: 'stop',
    subject: name,
    why: "kubeadm's pod",
    disruptive: true,
    operations: [['await_no_kubeadm_pod', name, url, seconds]],
    undo: [{ kind: 'kubeadm-pod', name, url }],
  };
  return compareAbsent(seen, path).flatMap((removal) => [removal, stop]);
}

/** The scheduler does not need the controller manager, so it starts before that is waited for. */
export function sideBySide(changes: Change[]): Change[] {
  const [first, second] = ['kube-controller-manager', 'kube-scheduler'].map((name) =>
    changes.find(({ subject, action }) => subject === name && action !== 'stop'),
  );
  if (first && second) second.operations.splice(-1, 0, ...first.operations.splice(-1));
  return changes;
}
