// Why a workload's pods do not run. A pod's log, its termination message and its events may all quote a Secret.
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { read, script } from '../remote/script.js';
import { describePending, type Event } from './claims.js';
import { onAnyControlPlane } from './objects.js';

const READ_PODS = script('read-pods');
const READ_POD_LOGS = script('read-pod-logs');
const MOST_CONTAINERS = 3;
const MOST_EVENTS = 10;

/** A reason is free text to the API server, so only those that Kubernetes itself gives are repeated. */
const REASONS = new Set([
  ...['CrashLoopBackOff', 'OOMKilled', 'StartError', 'ContainerCannotRun', 'RunContainerError', 'ContainerCreating'],
  ...['ErrImagePull', 'ImagePullBackOff', 'ErrImageNeverPull', 'InvalidImageName', 'ImageInspectError'],
  ...['CreateContainerConfigError', 'CreateContainerError', 'PostStartHookError', 'Unschedulable', 'Evicted'],
  ...['FailedCreate', 'FailedScheduling', 'FailedMount', 'FailedAttachVolume', 'FailedCreatePodSandBox'],
  ...['NetworkNotReady', 'Unhealthy', 'FailedPostStartHook', 'BackoffLimitExceeded', 'DeadlineExceeded'],
]);

interface Said {
  reason?: string;
  message?: string;
}

interface ContainerState {
  waiting?: Said;
  running?: { startedAt?: string };
  terminated?: Said & { exitCode: number };
}

export interface ContainerStatus {
  name: string;
  ready: boolean;
  restartCount: number;
  state?: ContainerState;
  lastState?: ContainerState;
}

interface Container {
  name: string;
  readinessProbe?: object;
  startupProbe?: object;
}

export interface Pod {
  metadata: KubeObject['metadata'];
  spec?: {
    nodeName?: string;
    restartPolicy?: string;
    containers?: Container[];
    initContainers?: Container[];
    volumes?: { persistentVolumeClaim?: { claimName: string } }[];
  };
  status: Said & {
    phase?: string;
    conditions?: (Said & { type?: string; status?: string })[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export type Warning = Said & { involvedObject: { name?: string } };

/** What is wrong with a pod or one of its containers. Only `line` is fit for a message. */
interface Trouble {
  line: string;
  said: (string | undefined)[];
  /** POD/CONTAINER */
  log?: string;
}

function knownReasons(said: (Said | undefined)[]): string[] {
  return [...new Set(said.map((each) => each?.reason ?? ''))].filter((reason) => REASONS.has(reason));
}

const bracketed = (reasons: string[]): string => (reasons.length > 0 ? ` (${reasons.join(', ')})` : '');

function containerTrouble({ name: pod, namespace }: Pod['metadata'], status: ContainerStatus): Trouble {
  const { name, restartCount, state = {}, lastState = {} } = status;
  const ended = state.terminated ?? lastState.terminated;
  const exits = restartCount + (state.terminated || state.waiting ? 1 : 0);
  const unended = state.waiting ? 'has not started' : 'is not ready';
  const what = ended ? `exited with status ${ended.exitCode}${exits > 1 ? `, ${exits} times` : ''}` : unended;
  return {
    line: `container ${name} of pod ${namespace}/${pod} ${what}${bracketed(knownReasons([ended, state.waiting]))}`,
    said: [ended?.message, state.waiting?.message],
    log: `${pod}/${name}`,
  };
}

function podTroubles({ metadata, spec, status }: Pod): Trouble[] {
  const { initContainerStatuses = [], containerStatuses = [], conditions = [] } = status;
  const isAtFault = ({ ready, state }: ContainerStatus): boolean => !ready && state?.terminated?.exitCode !== 0;
  // The others only wait for an init container that has not ended.
  const init = initContainerStatuses.find(isAtFault);
  if (init) return [containerTrouble(metadata, init)];
  // One that is meant to stay up has failed even if it exits with 0.
  const faulty = containerStatuses.filter((each) => (spec?.restartPolicy === 'Always' ? !each.ready : isAtFault(each)));
  if (containerStatuses.length > 0) return faulty.map((each) => containerTrouble(metadata, each));
  const said = [status, ...conditions];
  const line = `pod ${metadata.namespace}/${metadata.name} has not started${bracketed(knownReasons(said))}`;
  return [{ line, said: said.map(({ message }) => message) }];
}

/** The troubles of the pods of workload `name`, and then the warnings about it, its ReplicaSets and its pods. */
export function troublesOf(name: string, pods: Pod[], warnings: Warning[]): Trouble[] {
  const own = warnings
    .filter(({ involvedObject }) => `${involvedObject.name}-`.startsWith(`${name}-`))
    .slice(-MOST_EVENTS);
  const reasons = knownReasons(own);
  const events = {
    line: `Kubernetes has warned of it${bracketed(reasons)}`,
    said: own.map(({ involvedObject, reason, message }) => `${involvedObject.name}: ${reason}: ${message}`),
  };
  return [...pods.flatMap(podTroubles).slice(0, MOST_CONTAINERS), ...(own.length > 0 ? [events] : [])];
}

/** The label selector for the pods of a Job or a workload. */
export function selectorOf({ kind, metadata, spec }: KubeObject): string {
  const { selector, template } = spec as {
    selector?: { matchLabels?: object; matchExpressions?: { key: string; operator: string; values?: string[] }[] };
    template?: { metadata?: { labels?: object } };
  };
  const { matchLabels, matchExpressions = [] } =
    kind === 'ReplicationController'
      ? { matchLabels: selector ?? template?.metadata?.labels }
      : (selector ?? { matchLabels: { 'job-name': metadata.name } });
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    if (values.length > 0) return `${key} ${operator.toLowerCase()} (${values.join()})`;
    return operator === 'Exists' ? key : `!${key}`;
  });
  return [...Object.entries(matchLabels ?? {}).map((pair) => pair.join('=')), ...expressions].join();
}

/** kubectl's option for the pods of a Pod, a Job or a workload. */
export const selectionOf = (object: KubeObject): string =>
  object.kind === 'Pod' ? `--field-selector=metadata.name=${object.metadata.name}` : `--selector=${selectorOf(object)}`;

function claimTroubles(pods: Pod[], claims: KubeObject[], events: Event[]): Trouble[] {
  const used = pods.flatMap(({ spec }) => spec?.volumes ?? []).map((each) => each.persistentVolumeClaim?.claimName);
  return claims
    .filter(({ metadata, status }) => used.includes(metadata.name) && (status as Pod['status']).phase === 'Pending')
    .slice(0, MOST_CONTAINERS)
    .map((claim) => ({
      line: describePending(claim, events),
      said: events.filter((each) => each.involvedObject.uid === claim.metadata.uid).map(({ message }) => message),
    }));
}

const itemsIn = <Item>(list = '{"items":[]}'): Item[] => (JSON.parse(list) as { items: Item[] }).items;

/** `cause`, then what ails the workload's pods. Their logs and Kubernetes' words about them are withheld. */
export function podFailure(context: Context, scope: Scope, workload: KubeObject, cause: string): Promise<SlipwayError> {
  const { name, namespace = 'default' } = workload.metadata;
  return onAnyControlPlane(context, scope, async (remote) => {
    const found = await read(context, remote, READ_PODS, { args: [namespace, selectionOf(workload)] });
    const pods = itemsIn<Pod>(found.text('pods'));
    const troubles = [
      ...troublesOf(name, pods, itemsIn(found.text('events'))),
      ...claimTroubles(pods, itemsIn(found.text('claims')), itemsIn(found.text('claim-events'))),
    ];
    const args = [namespace, ...troubles.flatMap(({ log }) => log ?? [])];
    const logs = await read(context, remote, READ_POD_LOGS, { args });
    const withheld = troubles.flatMap(({ line, said, log }) => {
      const texts = new Set([...said, logs.text(`${log} true`), logs.text(`${log} false`)].filter(Boolean));
      return texts.size > 0 ? [`${line}:`, ...texts] : [];
    });
    const message = [cause, ...troubles.map(({ line }) => line)].join('\n  ');
    return new SlipwayError(message, { withheld: withheld.join('\n') });
  });
}
