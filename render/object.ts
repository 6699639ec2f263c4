import type { Taint } from '../schemas/cluster/index.js';

/** Which fields of an object one client has set. */
export interface ManagedFields {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion: string;
  subresource?: string;
  fieldsType: 'FieldsV1';
  fieldsV1: FieldSet;
}

export interface FieldSet {
  [element: string]: FieldSet;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: {
    name: string;
    namespace?: string;
    labels?: Record<string, string>;
    annotations?: Record<string, string>;
    resourceVersion?: string;
    deletionTimestamp?: string;
    generation?: number;
    uid?: string;
    finalizers?: string[];
    ownerReferences?: { uid: string; kind: string; controller?: boolean }[];
    managedFields?: ManagedFields[];
  };
  [field: string]: unknown;
}

/** The labels and taints that Slipway keeps on a Node, among other people's. */
export interface NodeMarks {
  labels: Record<string, string>;
  taints: Taint[];
}

/** Something that should hold in the API server. */
export type ObjectResource =
  | { kind: 'object'; object: KubeObject }
  | { kind: 'no-object'; object: KubeObject }
  /** `firstTaints` go on a Node as it is made, for somebody else to lift. */
  | { kind: 'node'; name: string; podRanges: string[]; marks: NodeMarks; firstTaints?: Taint[] };

/** Marks an object that may hold a secret in any field, so that no plan shows its values, now or once they are old. */
export const SENSITIVE = 'slipway/sensitive';

export function isSensitive({ kind, metadata }: KubeObject): boolean {
  return kind === 'Secret' || metadata.annotations?.[SENSITIVE] !== undefined;
}

export const present = (object: KubeObject): ObjectResource => ({ kind: 'object', object });

const RBAC = 'rbac.authorization.k8s.io';

export function clusterRole(name: string, rules: object[]): KubeObject {
  return { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name }, rules };
}

export interface Subject {
  kind: 'User' | 'Group' | 'ServiceAccount';
  name: string;
  namespace?: string;
}

function binding(kind: string, metadata: KubeObject['metadata'], role: string, subjects: Subject[]): KubeObject {
  const roleRef = { apiGroup: RBAC, kind, name: role };
  return { apiVersion: `${RBAC}/v1`, kind: `${kind}Binding`, metadata, roleRef, subjects };
}

export function clusterRoleBinding(name: string, role: string, ...subjects: Subject[]): KubeObject {
  return binding('ClusterRole', { name }, role, subjects);
}

export function roleBinding(metadata: KubeObject['metadata'], role: string, subject: Subject): KubeObject {
  return binding('Role', metadata, role, [subject]);
}

/** Lets a service account do something in its own namespace. */
export function roleAndBinding(account: Subject, rules: object[]): KubeObject[] {
  const metadata = { name: `slipway:${account.name}`, namespace: account.namespace };
  return [{ apiVersion: `${RBAC}/v1`, kind: 'Role', metadata, rules }, roleBinding(metadata, metadata.name, account)];
}
