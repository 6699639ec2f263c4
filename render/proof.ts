// The short-lived objects with which the proof sees the cluster act.
import type { Taint } from '../schemas/cluster/index.js';
import { UNPRIVILEGED } from './addons/container.js';
import type { KubeObject } from './object.js';

export const PROOF_NAMESPACE = 'kube-system';
/** Its value says whether a run or `status` made the object. */
export const PROOF_LABEL = 'slipway/proof';
export const PROOF_ID_LABEL = 'slipway/proof-id';
export const PROOF_PORT = 8080;
/** The proof's policy does not let this one in. */
export const DENIED_PORT = 8081;

/** What all of one proof's objects share. */
export interface Batch {
  id: string;
  maker: 'run' | 'status';
  /** The UID of the Job that owns the rest. */
  owner?: string | undefined;
}

export const proofName = ({ id }: Batch): string => `slipway-proof-${id}`;

function metadataOf(batch: Batch, name = proofName(batch)): KubeObject['metadata'] {
  const owner = { apiVersion: 'batch/v1', kind: 'Job', name: proofName(batch), uid: batch.owner ?? '' };
  return {
    name,
    namespace: PROOF_NAMESPACE,
    labels: { [PROOF_LABEL]: batch.maker, [PROOF_ID_LABEL]: batch.id },
    ...(batch.owner && { ownerReferences: [owner] }),
  };
}

/** It meets the restricted Pod Security Standard. It asks for no resources, so it fits on a busy node. */
function podSpec(image: string, marker = ''): object {
  return {
    terminationGracePeriodSeconds: 0,
    enableServiceLinks: false,
    securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    containers: [
      {
        name: 'pause',
        image,
        imagePullPolicy: 'IfNotPresent',
        env: [{ name: 'SLIPWAY_PROOF', value: marker }],
        securityContext: UNPRIVILEGED,
      },
    ],
  };
}

/** For a workload that makes no pod. No node has this label. */
function idleTemplate(batch: Batch, image: string, kind: string, more: object = {}): object {
  const labels = { ...metadataOf(batch).labels, 'slipway/proof-of': kind };
  return { metadata: { labels }, spec: { ...podSpec(image), nodeSelector: { [PROOF_ID_LABEL]: batch.id }, ...more } };
}

/**
 * A Job that runs nothing, and owns the other objects. Kubernetes deletes it, and so them, once it is `seconds` old.
 * That clears up after a proof whose process has died.
 */
export function ownerJob(batch: Batch, image: string, seconds: number): KubeObject {
  return {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: metadataOf({ ...batch, owner: undefined }),
    spec: {
      parallelism: 0,
      completions: 1,
      activeDeadlineSeconds: seconds,
      ttlSecondsAfterFinished: 0,
      template: idleTemplate(batch, image, 'Job', { restartPolicy: 'Never' }),
    },
  };
}

export function idleWorkloads(batch: Batch, image: string): KubeObject[] {
  const sizes = {
    Deployment: { replicas: 0 },
    StatefulSet: { replicas: 0, serviceName: proofName(batch) },
    DaemonSet: {},
  };
  return Object.entries(sizes).map(([kind, size]) => ({
    apiVersion: 'apps/v1',
    kind,
    metadata: metadataOf(batch),
    spec: {
      ...size,
      selector: { matchLabels: { [PROOF_ID_LABEL]: batch.id, 'slipway/proof-of': kind } },
      template: idleTemplate(batch, image, kind),
    },
  }));
}

export const podName = (batch: Batch, node: string): string => `${proofName(batch)}-${node}`;

/** These come and go with a drain or a restart, and their going may lag. */
const PASSING_TAINTS = ['not-ready', 'unreachable', 'unschedulable', 'network-unavailable'];

/** The scheduler places it. It tolerates the node's taints, but not pressure, under which other pods are refused too. */
export function proofPod(batch: Batch, image: string, node: string, taints: Pick<Taint, 'key'>[]): KubeObject {
  const keys = new Set([
    ...PASSING_TAINTS.map((name) => `node.kubernetes.io/${name}`),
    ...taints.map(({ key }) => key),
  ]);
  const term = { matchFields: [{ key: 'metadata.name', operator: 'In', values: [node] }] };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: metadataOf(batch, podName(batch, node)),
    spec: {
      ...podSpec(image, podName(batch, node)),
      automountServiceAccountToken: true,
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [term] } } },
      tolerations: [...keys]
        .filter((key) => !/^node\.kubernetes\.io\/\w+-pressure$/.test(key))
        .map((key) => ({ key, operator: 'Exists' })),
    },
  };
}

/** A Service for the pods, and a policy that lets its port alone in, even where the namespace denies all by default. */
export function proofNetwork(batch: Batch): KubeObject[] {
  const selector = { [PROOF_ID_LABEL]: batch.id };
  return [
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: metadataOf(batch),
      spec: {
        podSelector: { matchLabels: selector },
        policyTypes: ['Ingress', 'Egress'],
        ingress: [{ ports: [{ port: PROOF_PORT }] }],
        egress: [{}],
      },
    },
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata: metadataOf(batch),
      spec: { selector, ipFamilyPolicy: 'PreferDualStack', ports: [{ port: PROOF_PORT }] },
    },
  ];
}
