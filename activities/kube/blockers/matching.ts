// Kubernetes' rules for what selects what: labels, nodes for pods, and requests for webhooks.
import type {
  Labels,
  Node,
  NodeSelector,
  NodeTaint,
  Placement,
  Pod,
  Requirement,
  Selector,
  Situation,
  Webhook,
} from './model.js';

function meets(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
  if (value === undefined) return operator === 'NotIn' || operator === 'DoesNotExist';
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists' || operator === (values.includes(value) ? 'In' : 'NotIn');
}

export function selects({ matchLabels = {}, matchExpressions = [] }: Selector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every((each) => meets(labels, each))
  );
}

function tolerates({ tolerations }: Placement, taint: NodeTaint): boolean {
  return tolerations.some(
    ({ key, effect, operator = 'Equal', value = '' }) =>
      (!key || key === taint.key) &&
      (!effect || effect === taint.effect) &&
      (operator !== 'Equal' || value === (taint.value ?? '')),
  );
}

export const UNSCHEDULABLE: NodeTaint = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

export function fits(placement: Placement, { name, labels, taints, cordoned }: Node): boolean {
  const { nodeSelector, affinities } = placement;
  const isWanted = ({ nodeSelectorTerms }: NodeSelector): boolean =>
    nodeSelectorTerms.some(
      ({ matchExpressions = [], matchFields = [] }) =>
        matchExpressions.length + matchFields.length > 0 &&
        selects({ matchExpressions }, labels) &&
        selects({ matchExpressions: matchFields }, { 'metadata.name': name }),
    );
  return (
    affinities.every(isWanted) &&
    selects({ matchLabels: nodeSelector }, labels) &&
    [...taints, ...(cordoned ? [UNSCHEDULABLE] : [])].every(
      (taint) => taint.effect === 'PreferNoSchedule' || tolerates(placement, taint),
    )
  );
}

/** A request to the core API, as admission sees it. */
export interface Admission {
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  resource: 'pods' | 'nodes';
  subresource?: 'eviction';
  labels: Labels;
  /** Those of its namespace, if it has one. */
  namespaceLabels?: Labels;
}

export function creationOf({ namespaces }: Situation, { labels, namespace }: Pod): Admission {
  return { operation: 'CREATE', resource: 'pods', labels, namespaceLabels: namespaces.get(namespace) ?? {} };
}

/** An object selector sees the Eviction, which has none of the pod's labels. */
export function evictionOf(situation: Situation, pod: Pod): Admission {
  const creation = creationOf(situation, pod);
  return situation.options.disableEviction
    ? { ...creation, operation: 'DELETE' }
    : { ...creation, subresource: 'eviction', labels: {} };
}

export const updateOf = ({ labels }: Node): Admission => ({ operation: 'UPDATE', resource: 'nodes', labels });

/** Leaves out its match conditions, which only the API server can evaluate. */
export function covers(
  { rules = [], namespaceSelector = {}, objectSelector = {} }: Webhook,
  request: Admission,
): boolean {
  const { operation, resource, subresource = '', labels, namespaceLabels } = request;
  const has = (list: string[], value: string): boolean => list.includes('*') || list.includes(value);
  const isNamed = (pattern: string): boolean => {
    const [main = '', sub = ''] = pattern.split('/');
    return has([main], resource) && has([sub], subresource);
  };
  return (
    rules.some(
      ({ operations, apiGroups, apiVersions, resources, scope = '*' }) =>
        has(operations, operation) &&
        has(apiGroups, '') &&
        has(apiVersions, 'v1') &&
        has([scope], namespaceLabels ? 'Namespaced' : 'Cluster') &&
        resources.some(isNamed),
    ) &&
    selects(objectSelector, labels) &&
    (!namespaceLabels || selects(namespaceSelector, namespaceLabels))
  );
}
