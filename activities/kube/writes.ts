// The ways in which one object is written, and the request that does each.
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../render/object.js';
import { pathTo, type ApiResource, type Request } from './api.js';
import { nameOnly } from './objects.js';
import { MANAGER } from './ownership.js';

export type ObjectWrite = { object: KubeObject } & (
  | { verb: 'apply'; manager?: string }
  | { verb: 'create' }
  /** A JSON patch. `object` is what it leads to. */
  | { verb: 'patch'; patch: object[] }
  /** With `orphan`, its dependents stay. */
  | { verb: 'delete'; orphan?: boolean }
);

/** What a client can set, less who set it. */
export function contentOf({ status, metadata, ...rest }: KubeObject): KubeObject {
  const { name, namespace, labels, annotations, finalizers, ownerReferences } = metadata;
  const kept = Object.entries({ labels, annotations, finalizers, ownerReferences }).filter(
    ([, value]) => value && Object.keys(value).length > 0,
  );
  return { ...rest, metadata: { name, ...(namespace && { namespace }), ...Object.fromEntries(kept) } };
}

/**
 * The server shows the spec of these otherwise than it stores it, and tests a patch against what it stores. An
 * ExternalName Service hides an `internalTrafficPolicy`, for one. So only their fields can be tested, not the whole.
 */
const DEFAULTED_ON_READ = ['Service', 'PersistentVolumeClaim'];

/** Each part that differs is first tested to be as it was read. A version would conflict with every change of status. */
function patchOf(from: object, to: object, byField: string[], above = ''): object[] {
  const [before, after] = [new Map(Object.entries(from)), new Map(Object.entries(to))];
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((key) => {
    const [old, value]: unknown[] = [before.get(key), after.get(key)];
    const path = `${above}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`;
    if (isDeepStrictEqual(old, value)) return [];
    if (byField.includes(path)) return patchOf(old as object, value as object, byField, path);
    return [
      ...(old === undefined ? [] : [{ op: 'test', path, value: old }]),
      value === undefined ? { op: 'remove', path } : { op: 'add', path, value },
    ];
  });
}

export function setContent(live: KubeObject, target: KubeObject): ObjectWrite[] {
  const isDefaulted = live.apiVersion === 'v1' && DEFAULTED_ON_READ.includes(live.kind);
  const patch = patchOf(contentOf(live), contentOf(target), ['/metadata', ...(isDefaulted ? ['/spec'] : [])]);
  return patch.length > 0 ? [{ verb: 'patch', object: target, patch }] : [];
}

/** It comes after the content, in a write of its own, because the server gives a changed field to whoever changed it. */
export function setOwners(target: KubeObject): ObjectWrite[] {
  const { managedFields } = target.metadata;
  // The server ignores an empty list, and takes one empty entry to mean none.
  const value = managedFields?.length === 0 ? [{}] : managedFields;
  const patch = [{ op: 'add', path: '/metadata/managedFields', value }];
  return value ? [{ verb: 'patch', object: target, patch }] : [];
}

/** Makes an object exactly `target`, with the owners of its fields. */
export const rewrite = (live: KubeObject, target: KubeObject): ObjectWrite[] => [
  ...setContent(live, target),
  ...setOwners(target),
];

/** Deletes this very object, and not one that has taken its name. */
export function deletion(live: KubeObject, orphan = false): ObjectWrite {
  const object = nameOnly(live);
  return { verb: 'delete', object: { ...object, metadata: { ...object.metadata, uid: live.metadata.uid } }, orphan };
}

export function requestFor(write: ObjectWrite, resource: ApiResource): Request {
  const { object } = write;
  const { namespace, name, uid } = object.metadata;
  const path = pathTo(resource, namespace, name);
  const header = (type: string): string => `Content-Type: application/${type}`;
  const body = resource.namespaced ? object : { ...object, metadata: { ...object.metadata, namespace: undefined } };
  switch (write.verb) {
    case 'apply': {
      const query = `force=true&fieldManager=${encodeURIComponent(write.manager ?? MANAGER)}`;
      return { method: 'PATCH', path: `${path}?${query}`, header: header('apply-patch+yaml'), body };
    }
    case 'create': {
      const query = `fieldManager=${MANAGER}&fieldValidation=Strict`;
      return { method: 'POST', path: `${pathTo(resource, namespace)}?${query}`, header: header('json'), body };
    }
    case 'patch': {
      const query = `fieldManager=${MANAGER}`;
      return { method: 'PATCH', path: `${path}?${query}`, header: header('json-patch+json'), body: write.patch };
    }
    case 'delete': {
      const options = { propagationPolicy: write.orphan ? 'Orphan' : 'Background', preconditions: { uid } };
      return { method: 'DELETE', path, header: header('json'), body: options };
    }
  }
}
