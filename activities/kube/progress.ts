// Whether Kubernetes has done what an object asks for, judged from one look at it and from what earlier looks saw.
import type { KubeObject } from '../../render/object.js';
import { field } from './census.js';
import { describePending, reasonPending, type Event } from './claims.js';
import { conditionOf, idOf, isJob, isRolledOut, whyHeld } from './objects.js';
import type { ContainerStatus, Pod } from './pods.js';

/** A container with no probe is Ready from its first instant, so it counts only once it has stayed up this long. */
export const STEADY_MS = 5000;
/** One that started this long ago needs no watching. Preflight lets a host's clock be off by half as much. */
const LONG_UP_MS = 600_000;
/** The volume controller looks at a claim again every 15 s, and so may take that long to see a new volume. */
const PATIENCE_MS = 20_000;
/** The third start comes after some 10 s of back-off. */
const MOST_RESTARTS = 2;

const JOB_FAILURES = ['BackoffLimitExceeded', 'DeadlineExceeded', 'PodFailurePolicy', 'FailedIndexes'];

export interface Sight {
  live: KubeObject | undefined;
  /** Its own, less those on nodes that are down. Those that are `current` are of its present template. */
  pods: (Pod & { current: boolean })[];
  /** Oldest first. */
  events: Event[];
  /** The nodes that are not Ready. */
  down: string[];
}

/**
 * `left` is as far as it will get for now, and `slow` is worth waiting for: both are named, and neither fails the run.
 * `waiting` fails it when time is up, and `confirming` is given the time that it lacks. `crashing` is `waiting` for a
 * container that keeps exiting, and `looping` says that it has done so once more while it was watched.
 */
export type Verdict =
  | { state: 'done' | 'waiting' | 'confirming' | 'crashing' | 'looping' }
  | { state: 'left' | 'slow' | 'failed'; line: string };

const statusesOf = ({ status }: Pod): ContainerStatus[] => [
  ...(status.initContainerStatuses ?? []),
  ...(status.containerStatuses ?? []),
];

const isPodReady = ({ status }: Pod): boolean =>
  !!status.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');

function hasProbe({ spec }: Pod, name: string): boolean {
  const container = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])].find((each) => each.name === name);
  return !!(container?.readinessProbe ?? container?.startupProbe);
}

export class Progress {
  private readonly firstSeen = new Map<string, number>();
  private readonly restartsAtFirst = new Map<string, number>();
  private now = 0;

  constructor(readonly object: KubeObject) {}

  /** Exits so far are forgiven, since what the container lacked may only now be coming up. */
  forgive(): void {
    this.restartsAtFirst.clear();
  }

  judge(sight: Sight, now = Date.now()): Verdict {
    this.now = now;
    const { live } = sight;
    if (isJob(this.object)) return live ? this.ofJob(live) : this.ofJobThatWent(sight.events);
    if (!live) return this.told('failed', 'was deleted while the run waited for it');
    const isTrue = (type: string): boolean => conditionOf(live, type)?.status === 'True';
    switch (live.kind) {
      case 'PersistentVolumeClaim':
        return this.ofClaim(live, sight.events);
      case 'CustomResourceDefinition':
        if (conditionOf(live, 'NamesAccepted')?.status === 'False')
          return this.told('failed', 'is not served, since another definition has one of its names');
        return { state: isTrue('Established') ? 'done' : 'waiting' };
      case 'APIService':
        return isTrue('Available') ? { state: 'done' } : this.patiently('is not available: its server does not answer');
      case 'Service':
        if (field(live, 'status.loadBalancer.ingress')) return { state: 'done' };
        return this.patiently('has not been given a load balancer yet', STEADY_MS);
      case 'Pod':
        return this.ofPod(live as KubeObject & Pod);
      default:
        return this.ofWorkload(live, sight);
    }
  }

  private told(state: 'left' | 'slow' | 'failed', what: string): Verdict {
    return { state, line: `${idOf(this.object)} ${what}` };
  }

  private hasLasted(key: string, milliseconds: number): boolean {
    if (!this.firstSeen.has(key)) this.firstSeen.set(key, this.now);
    return this.now - (this.firstSeen.get(key) ?? this.now) >= milliseconds;
  }

  private patiently(what: string, milliseconds = PATIENCE_MS): Verdict {
    return this.told(this.hasLasted(what, milliseconds) ? 'left' : 'slow', what);
  }

  private ofJob(live: KubeObject): Verdict {
    const has = (...types: string[]): boolean => types.some((type) => conditionOf(live, type)?.status === 'True');
    if (has('Complete')) return { state: 'done' };
    if (has('Failed', 'FailureTarget')) return this.told('failed', 'failed');
    return field(live, 'spec.suspend') ? this.told('left', 'is suspended') : this.told('slow', 'has not completed');
  }

  /** With `ttlSecondsAfterFinished` it may go the moment that it ends. An earlier Job may have had its name. */
  private ofJobThatWent(events: Event[]): Verdict {
    const uid = events.at(-1)?.involvedObject.uid;
    const reasons = events.flatMap(({ involvedObject, reason = '' }) => (involvedObject.uid === uid ? [reason] : []));
    if (reasons.some((reason) => JOB_FAILURES.includes(reason))) return this.told('failed', 'failed');
    if (reasons.includes('Completed')) return { state: 'done' };
    return this.patiently('is gone, and it is not known how it ended', STEADY_MS);
  }

  private ofClaim(live: KubeObject, events: Event[]): Verdict {
    if (field(live, 'status.phase') === 'Bound') return { state: 'done' };
    if (field(live, 'status.phase') === 'Lost') return this.told('left', 'has lost its volume');
    const [reason] = reasonPending(live, events) ?? [];
    // A provisioner that is at work gets all the time that there is.
    const patience = { WaitForFirstConsumer: 0, ExternalProvisioning: Infinity }[reason ?? ''] ?? PATIENCE_MS;
    return { state: this.hasLasted('pending', patience) ? 'left' : 'slow', line: describePending(live, events) };
  }

  private ofPod(pod: Pod): Verdict {
    if (pod.status.phase === 'Succeeded') return { state: 'done' };
    if (pod.status.phase === 'Failed') return this.told('failed', 'failed');
    if (!isPodReady(pod)) return this.ofUnready([pod]);
    return { state: this.areSteady([pod]) ? 'done' : 'confirming' };
  }

  private ofWorkload(live: KubeObject, { pods, down }: Sight): Verdict {
    if (field(live, 'status.observedGeneration') !== live.metadata.generation) return { state: 'waiting' };
    const staying = pods.filter(
      ({ metadata, status }) => !metadata.deletionTimestamp && !['Failed', 'Succeeded'].includes(status.phase ?? ''),
    );
    const isWhole = isRolledOut(live);
    const current = staying.filter((pod) => isWhole || pod.current);
    const isSteady = this.areSteady(current);
    // The workload's counts lag behind its pods.
    if (!current.every(isPodReady)) return this.ofUnready(current);
    if (isWhole) return { state: isSteady ? 'done' : 'confirming' };
    const isShort = live.kind === 'DaemonSet' && down.length > 0;
    const held = whyHeld(live) ?? (isShort ? `the node ${down[0]} is not Ready` : undefined);
    if (!held || pods.some(({ metadata }) => metadata.deletionTimestamp)) return { state: 'waiting' };
    const isStill = this.hasLasted(`pods ${staying.map(({ metadata }) => metadata.uid).join()}`, STEADY_MS);
    return isSteady && isStill ? this.told('left', `has not rolled out, since ${held}`) : { state: 'confirming' };
  }

  private ofUnready(pods: Pod[]): Verdict {
    const states = pods.flatMap((pod) =>
      statusesOf(pod).map(({ name, ready, restartCount, state, lastState }) => {
        const key = `${pod.metadata.uid} ${name}`;
        const atFirst = this.restartsAtFirst.get(key) ?? restartCount;
        this.restartsAtFirst.set(key, atFirst);
        if (ready || !(state?.terminated ?? lastState?.terminated)) return undefined;
        return !state?.running && restartCount >= MOST_RESTARTS && restartCount > atFirst ? 'looping' : 'crashing';
      }),
    );
    return { state: (['looping', 'crashing'] as const).find((each) => states.includes(each)) ?? 'waiting' };
  }

  /** Each container is looked at, so that its time begins while the others are still starting. */
  private areSteady(pods: Pod[]): boolean {
    const each = pods.flatMap((pod) =>
      statusesOf(pod).map(({ name, restartCount, state }) => {
        const startedAt = state?.running?.startedAt;
        if (!startedAt || (hasProbe(pod, name) && restartCount === 0)) return true;
        if (this.now - Date.parse(startedAt) > LONG_UP_MS) return true;
        return this.hasLasted(`${pod.metadata.uid} ${name} ${restartCount} ${startedAt}`, STEADY_MS);
      }),
    );
    return each.every(Boolean);
  }
}
