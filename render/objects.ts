import type { Taint } from '../schemas/cluster/index.js';
import type { ObjectStep } from '../schemas/steps.js';
import { access } from './access.js';
import type { ClusterView } from './addons/addon.js';
import { addonObjects, renderAddons } from './addons/index.js';
import { familiesOf } from './addresses.js';
import { present, type ObjectResource } from './object.js';
import { groupOf, isControlPlane } from './view.js';

export const CONTROL_PLANE_ROLE = 'node-role.kubernetes.io/control-plane';
const MASTER_ROLE = 'node-role.kubernetes.io/master';
/** Old workloads select masters by either of these. */
const MASTER_LABELS = { 'node-role.kubernetes.io': 'master', [MASTER_ROLE]: 'true' };
/** A cloud controller manager sets up only the Nodes that have it, and a kubelet adds it only to a Node that it makes. */
const UNINITIALIZED: Taint = {
  key: 'node.cloudprovider.kubernetes.io/uninitialized',
  value: 'true',
  effect: 'NoSchedule',
};

export const taintId = ({ key, effect }: Taint): string => `${key}:${effect}`;

function nodes({ hosts, members, ...view }: ClusterView): ObjectResource[] {
  const hasWorkers = !members.every(isControlPlane);
  const byName = new Map(hosts.map((host) => [host.name, host]));
  return members.flatMap((member): ObjectResource[] => {
    const { name } = member;
    const host = byName.get(name);
    if (!host) return [];
    const cluster = view.applied?.[host.applied ?? -1] ?? view.cluster;
    const { schedulable = !hasWorkers, legacyMasterRole, cloudProvider } = cluster.controlPlane;
    const roles = legacyMasterRole ? [CONTROL_PLANE_ROLE, MASTER_ROLE] : [CONTROL_PLANE_ROLE];
    const roleLabels = { [CONTROL_PLANE_ROLE]: '', ...(legacyMasterRole ? MASTER_LABELS : {}) };
    const firstTaints = cloudProvider && [UNINITIALIZED];
    const group = groupOf({ cluster, host });
    const reserved: Taint[] =
      isControlPlane(host) && !schedulable ? roles.map((key) => ({ key, effect: 'NoSchedule' })) : [];
    const taints = new Map(
      [...reserved, ...(group?.taints ?? []), ...host.taints].map((taint) => [taintId(taint), taint]),
    );
    const labels = { ...(isControlPlane(host) ? roleLabels : {}), ...group?.labels, ...host.labels };
    const podRanges = familiesOf(member).map(({ podRange }) => podRange);
    return [{ kind: 'node', name, podRanges, firstTaints, marks: { labels, taints: [...taints.values()] } }];
  });
}

function namespaces({ cluster }: ClusterView): ObjectResource[] {
  return Object.entries(cluster.namespaces).map(([name, state]) => ({
    kind: state === 'present' ? 'object' : 'no-object',
    object: { apiVersion: 'v1', kind: 'Namespace', metadata: { name } },
  }));
}

function registrySecrets({ cluster }: ClusterView): ObjectResource[] {
  return cluster.registrySecrets.map(({ name, namespace, state, dockerConfig = '' }) => {
    const object = { apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace } };
    if (state === 'absent') return { kind: 'no-object', object };
    const data = { '.dockerconfigjson': Buffer.from(dockerConfig).toString('base64') };
    return present({ ...object, type: 'kubernetes.io/dockerconfigjson', data });
  });
}

/** Everything that should exist in the API server, by step. */
export function renderObjects(view: ClusterView): Record<ObjectStep, ObjectResource[]> {
  const addons = view.isHeld ? [] : renderAddons(view);
  const unlessHeld = (render: typeof nodes): ObjectResource[] => (view.isHeld ? [] : render(view));
  return {
    access: access(view),
    nodes: unlessHeld(nodes),
    namespaces: unlessHeld(namespaces),
    'registry-secrets': unlessHeld(registrySecrets),
    'pod-network': addonObjects(addons, 'pod-network').map(present),
    dns: addonObjects(addons, 'dns').map(present),
    addons: addonObjects(addons, 'addons').map(present),
  };
}
