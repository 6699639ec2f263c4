// The cluster as it will be in each turn of the drains. Where that is not known, it is taken at its best.
import { fits, UNSCHEDULABLE } from './matching.js';
import { OWN_CORDON, type Node, type NodeTaint, type Pod, type Situation } from './model.js';

export interface Stage {
  /** The nodes of this turn. */
  names: string[];
  /** The pods that it evicts, of those that are there now. */
  pods: Pod[];
  /** Whether the pod is ready, or may be by the time that this turn needs it. */
  mayServe(pod: Pod): boolean;
  /** The nodes that could take the pod's replacement meanwhile. */
  roomFor(pod: Pod): string[];
}

/** Kubernetes sets these by a node's health and its cordon. */
const isOfCondition = ({ key }: NodeTaint): boolean => key.startsWith('node.kubernetes.io/');

const isOutOfService = ({ labels, taints }: Node): boolean =>
  OWN_CORDON in labels || taints.some((taint) => isOfCondition(taint) && taint.key !== UNSCHEDULABLE.key);

function backInService(node: Node): Node {
  const taints = node.taints.filter((taint) => !isOfCondition(taint));
  return { ...node, taints, cordoned: node.cordoned && !(OWN_CORDON in node.labels) };
}

export function stagesOf({ drains, turns, nodes, evicted }: Situation): Stage[] {
  const mended = nodes.filter((node) => isOutOfService(node) && drains.mends.includes(node.name));
  const gainsRoom = drains.addsRoom || mended.length > 0;
  const mayServe = ({ health, node }: Pod): boolean =>
    health === 'ready' ||
    health === 'passing' ||
    (health === 'stalled' && gainsRoom) ||
    mended.some(({ name }) => name === node);
  let present = nodes.map((node) => (mended.includes(node) ? backInService(node) : node));
  return turns.map((names) => {
    const meanwhile = present.map((node) => (names.includes(node.name) ? { ...node, cordoned: true } : node));
    if (drains.isRemoval) present = present.filter(({ name }) => !names.includes(name));
    // Most of a workload's pods have the same answer.
    const known = new Map<string, string[]>();
    const roomFor = ({ id, owner, placement }: Pod): string[] => {
      if (!owner) return [];
      if (drains.addsRoom) return [`a node for ${id}`];
      const key = JSON.stringify(placement);
      const room = known.get(key) ?? meanwhile.filter((node) => fits(placement, node)).map(({ name }) => name);
      known.set(key, room);
      return room;
    };
    return { names, pods: evicted.filter(({ node }) => names.includes(node)), mayServe, roomFor };
  });
}
