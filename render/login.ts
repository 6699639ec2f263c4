// The objects on which a kubeconfig's rights hang. Its certificate names a group of its own, and no other.
import type { Login } from '../schemas/stored/login.js';
import type { KubeObject } from './object.js';

export const LOGIN_LABEL = 'slipway/login';
const RBAC = 'rbac.authorization.k8s.io';

export const groupOfLogin = ({ id }: Pick<Login, 'id'>): string => `slipway:login:${id}`;

/** A group in a certificate could never be taken away. So such a login only has the right to act as its user and groups. */
export const impersonates = ({ groups }: Login): boolean => groups.length > 0;

export const groupsActedAs = (login: Login): string[] => [...login.groups, groupOfLogin(login)];

export function loginRecord(login: Login): KubeObject {
  const metadata = { name: `slipway-login-${login.id}`, namespace: 'kube-system', labels: { [LOGIN_LABEL]: login.id } };
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { 'login.json': JSON.stringify(login) } };
}

export function loginRights(login: Login, roleKind = 'ClusterRole'): KubeObject[] {
  const { id, user, role, namespace } = login;
  const name = groupOfLogin(login);
  const head = (kind: string, metadata: KubeObject['metadata']): KubeObject => ({
    apiVersion: `${RBAC}/v1`,
    kind,
    metadata: { ...metadata, labels: { [LOGIN_LABEL]: id } },
  });
  const binding = (metadata: KubeObject['metadata'], kind: string, to: string): KubeObject => ({
    ...head(metadata.namespace ? 'RoleBinding' : 'ClusterRoleBinding', metadata),
    roleRef: { apiGroup: RBAC, kind, name: to },
    subjects: [{ apiGroup: RBAC, kind: 'Group', name }],
  });
  const actingAs = (resource: string, resourceNames: string[]): object => ({
    apiGroups: [''],
    resources: [resource],
    verbs: ['impersonate'],
    resourceNames,
  });
  const acting = { name: `${name}:as` };
  const rules = [actingAs('users', [user]), actingAs('groups', groupsActedAs(login))];
  return [
    ...(role ? [binding({ name, namespace }, roleKind, role)] : []),
    ...(impersonates(login)
      ? [{ ...head('ClusterRole', acting), rules }, binding(acting, 'ClusterRole', acting.name)]
      : []),
  ];
}
