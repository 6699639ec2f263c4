// The objects that the control plane's users and its cloud controller manager need.
import type { ClusterView } from './addons/addon.js';
import { policyGuard } from './addons/network-policies.js';
import { KUBELET_CLIENT_USER } from './certificates.js';
import { clusterRoleBinding, present, type KubeObject, type ObjectResource, type Subject } from './object.js';
import type { Cluster } from './view.js';

/** Cluster admins by a binding that can be withdrawn, which membership of system:masters cannot. */
const ADMIN_GROUP = 'slipway:admins';

/** One for each role and named after it, because the role of a binding cannot be changed. */
function userBindings({ auth: { bindings } }: Cluster): KubeObject[] {
  return [...new Set(bindings.map(({ clusterRole }) => clusterRole))].map((role) => {
    const listed = bindings.filter(({ clusterRole }) => clusterRole === role);
    const subjects = (kind: 'User' | 'Group', field: 'users' | 'groups'): Subject[] =>
      [...new Set(listed.flatMap((binding) => binding[field]))].map((name) => ({ kind, name }));
    return clusterRoleBinding(
      `slipway:role:${role}`,
      role,
      ...subjects('User', 'users'),
      ...subjects('Group', 'groups'),
    );
  });
}

function cloudConfig({ controlPlane: { cloudProvider } }: Cluster): KubeObject[] {
  if (cloudProvider?.config === undefined) return [];
  const data = { 'cloud.conf': Buffer.from(cloudProvider.config).toString('base64') };
  return [{ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'cloud-config', namespace: 'kube-system' }, data }];
}

export function access({ cluster }: ClusterView): ObjectResource[] {
  return [
    clusterRoleBinding('slipway:admins', 'cluster-admin', { kind: 'Group', name: ADMIN_GROUP }),
    clusterRoleBinding('slipway:kubelet-api', 'system:kubelet-api-admin', { kind: 'User', name: KUBELET_CLIENT_USER }),
    ...userBindings(cluster),
    ...cloudConfig(cluster),
    ...policyGuard(cluster),
  ].map(present);
}
