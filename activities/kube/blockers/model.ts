// As much of a cluster as decides whether its nodes can be drained.
import type { Problem, Settings } from '../../../schemas/protocol/scope.js';
import type { Request, Response } from '../api.js';

export type Send = (requests: Request[]) => Promise<Response[]>;

export interface Drains {
  hosts: string[];
  /** The order of those that are drained. */
  inTurns(hosts: string[]): string[][];
  /** A node whose kubelet has this version is not drained. */
  toVersion?: string | undefined;
  /** They never come back. */
  isRemoval: boolean;
  /** The nodes that the run may put back in service, or rid of their pods, before it needs them. */
  mends: string[];
  /** The run first adds, labels or opens nodes, so any pod may find one. */
  addsRoom: boolean;
}

/** Its message has nothing of the cluster's in it but names. */
export type Finding = Pick<Problem, 'message' | 'isDoubtful'>;

/** Marks a cordon that a run has made, and that the node's next turn lifts. */
export const OWN_CORDON = 'slipway/cordoned';

export type Labels = Record<string, string>;

export interface Requirement {
  key: string;
  operator: string;
  values?: string[];
}

export interface Selector {
  matchLabels?: Labels;
  matchExpressions?: Requirement[];
}

export interface NodeSelector {
  nodeSelectorTerms: { matchExpressions?: Requirement[]; matchFields?: Requirement[] }[];
}

export interface NodeTaint {
  key: string;
  value?: string;
  effect: string;
}

export interface Node {
  name: string;
  labels: Labels;
  taints: NodeTaint[];
  cordoned: boolean;
  version: string;
}

/** Where a pod's replacement may run. */
export interface Placement {
  nodeSelector: Labels;
  /** Its own, and those of its volumes. */
  affinities: NodeSelector[];
  tolerations: (Partial<NodeTaint> & { operator?: string })[];
}

/**
 * A pod that is `passing` is starting or ending, and a drain can wait for that. One that is `stalled` may only lack a
 * node that works. One that is `failing` crashes, has no image, or does not end.
 */
export type Health = 'ready' | 'passing' | 'stalled' | 'failing';

/** A pod that has not finished. */
export interface Pod {
  /** NAMESPACE/NAME */
  id: string;
  namespace: string;
  name: string;
  /** Empty until it is scheduled. */
  node: string;
  labels: Labels;
  /** The UID of its controller. */
  owner: string | undefined;
  /** A drain leaves it alone. */
  stays: boolean;
  health: Health;
  isPending: boolean;
  isEnding: boolean;
  /** It is a Job's, so it may be over before its node's turn. */
  mayFinish: boolean;
  hasEmptyDir: boolean;
  hasFinalizers: boolean;
  placement: Placement;
  /** It shares no node with another pod of its controller. */
  keepsApart: boolean;
}

export interface Budget {
  metadata: { name: string; namespace: string; generation?: number; ownerReferences?: object[] };
  spec: { selector?: Selector; maxUnavailable?: number | string; unhealthyPodEvictionPolicy?: string };
  status: {
    observedGeneration?: number;
    disruptionsAllowed: number;
    currentHealthy: number;
    desiredHealthy: number;
    expectedPods: number;
  };
}

/** An admission webhook that fails closed. */
export interface Webhook {
  name: string;
  /** The kind and name of the object that declares it. */
  configuration: string;
  rules?: { operations: string[]; apiGroups: string[]; apiVersions: string[]; resources: string[]; scope?: string }[];
  namespaceSelector?: Selector;
  objectSelector?: Selector;
  matchConditions?: unknown[];
  /** The pods that its Service selects. One that is served from outside the cluster has none. */
  backends: Pod[];
}

export interface Situation {
  drains: Drains;
  options: Settings['run']['drain'];
  turns: string[][];
  nodes: Node[];
  /** Every pod, by its namespace. */
  pods: Map<string, Pod[]>;
  /** Those that the drains take. */
  evicted: Pod[];
  budgets: Budget[];
  webhooks: Webhook[];
  namespaces: Map<string, Labels>;
}
