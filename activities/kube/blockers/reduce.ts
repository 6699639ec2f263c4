// From the API server's objects to the little that is kept of each.
import { PROOF_LABEL } from '../../../render/proof.js';
import { selects } from './matching.js';
import type { Health, Labels, Node, NodeSelector, NodeTaint, Placement, Pod, Selector } from './model.js';

/** For this long, a pod with no node may be waiting only for its volume, or for another pod to end. */
const SCHEDULING_SECONDS = 30;
const CANNOT_START = /BackOff|Err|Invalid/;

export interface ApiNode {
  metadata: { name: string; labels?: Labels };
  spec: { taints?: NodeTaint[]; unschedulable?: boolean };
  status?: { nodeInfo?: { kubeletVersion: string } };
}

interface ContainerStatus {
  restartCount: number;
  state?: { waiting?: { reason?: string }; terminated?: { exitCode: number } };
}

export interface ApiPod {
  metadata: {
    name: string;
    namespace: string;
    labels?: Labels;
    annotations?: Labels;
    creationTimestamp: string;
    deletionTimestamp?: string;
    finalizers?: string[];
    ownerReferences?: { uid: string; kind: string; controller?: boolean }[];
  };
  spec: {
    nodeName?: string;
    volumes?: { emptyDir?: object; persistentVolumeClaim?: { claimName: string } }[];
    nodeSelector?: Labels;
    tolerations?: Placement['tolerations'];
    affinity?: {
      nodeAffinity?: { requiredDuringSchedulingIgnoredDuringExecution?: NodeSelector };
      podAntiAffinity?: {
        requiredDuringSchedulingIgnoredDuringExecution?: { topologyKey: string; labelSelector?: Selector }[];
      };
    };
  };
  status: {
    phase?: string;
    conditions?: { type: string; status: string; lastTransitionTime?: string }[];
    initContainerStatuses?: ContainerStatus[];
    containerStatuses?: ContainerStatus[];
  };
}

export function nodeOf({ metadata: { name, labels = {} }, spec, status }: ApiNode): Node {
  const version = status?.nodeInfo?.kubeletVersion ?? '';
  return { name, labels, taints: spec.taints ?? [], cordoned: !!spec.unschedulable, version };
}

/** What has lasted longer than a drain would wait is taken to go on. */
function healthOf({ metadata, spec, status }: ApiPod, drainSeconds: number): Health {
  const isOlder = (time: string, seconds: number): boolean => Date.now() - Date.parse(time) > seconds * 1000;
  if (metadata.deletionTimestamp) return isOlder(metadata.deletionTimestamp, drainSeconds) ? 'failing' : 'passing';
  const ready = status.conditions?.find(({ type }) => type === 'Ready');
  if (ready?.status === 'True') return 'ready';
  const fails = ({ state, restartCount }: ContainerStatus): boolean =>
    CANNOT_START.test(state?.waiting?.reason ?? '') || (restartCount > 0 && !!state?.terminated?.exitCode);
  if ([...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])].some(fails)) return 'failing';
  const since = ready?.lastTransitionTime ?? metadata.creationTimestamp;
  return isOlder(since, spec.nodeName ? drainSeconds : SCHEDULING_SECONDS) ? 'stalled' : 'passing';
}

/** Nothing for a pod that has finished, or that is a run's own proof. `pinned` has the nodes of each claim's volume. */
export function podOf(pod: ApiPod, drainSeconds: number, pinned: Map<string, NodeSelector>): Pod[] {
  const { name, namespace, labels = {}, annotations = {}, ownerReferences, finalizers = [] } = pod.metadata;
  const { nodeName = '', nodeSelector = {}, tolerations = [], affinity, volumes = [] } = pod.spec;
  const { phase } = pod.status;
  if (phase === 'Succeeded' || phase === 'Failed' || PROOF_LABEL in labels) return [];
  const controller = ownerReferences?.find((owner) => owner.controller);
  const affinities = [
    affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution,
    ...volumes.map(({ persistentVolumeClaim: claim }) => claim && pinned.get(`${namespace}/${claim.claimName}`)),
  ].filter((each) => each !== undefined);
  const shunned = affinity?.podAntiAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  return [
    {
      ...{ id: `${namespace}/${name}`, namespace, name, node: nodeName, labels, owner: controller?.uid },
      stays: controller?.kind === 'DaemonSet' || 'kubernetes.io/config.mirror' in annotations,
      health: healthOf(pod, drainSeconds),
      isPending: phase === 'Pending',
      isEnding: !!pod.metadata.deletionTimestamp,
      mayFinish: controller?.kind === 'Job',
      hasEmptyDir: volumes.some(({ emptyDir }) => emptyDir),
      hasFinalizers: finalizers.length > 0,
      placement: { nodeSelector, affinities, tolerations },
      keepsApart: shunned.some(
        ({ topologyKey, labelSelector }) =>
          topologyKey === 'kubernetes.io/hostname' && labelSelector && selects(labelSelector, labels),
      ),
    },
  ];
}
