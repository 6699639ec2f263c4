// An object's fields as `metadata.managedFields` names them, and who has set each.
import { isDeepStrictEqual } from 'node:util';
import { isMapping } from '../../render/documents.js';
import type { FieldSet, KubeObject, ManagedFields } from '../../render/object.js';

/** Each element is `f:NAME` for a field, `k:{KEYS}` for an item of a keyed list, or `v:VALUE` for one of a set. */
export type Path = string[];

/** One field, and one of the managers that own it. */
export interface OwnedField {
  owner: ManagedFields;
  path: Path;
}

export const keyOf = (path: Path): string => path.join('\n');

export const pathOf = (dotted: string): Path => dotted.split('.').map((name) => `f:${name}`);

function pathsIn(set: FieldSet, above: Path): Path[] {
  return Object.entries(set).flatMap(([element, below]) => {
    if (element === '.') return [above];
    return Object.keys(below).length === 0 ? [[...above, element]] : pathsIn(below, [...above, element]);
  });
}

export function ownedFieldsOf({ metadata }: KubeObject): OwnedField[] {
  return (metadata.managedFields ?? []).flatMap((owner) =>
    pathsIn(owner.fieldsV1 ?? {}, []).map((path) => ({ owner, path })),
  );
}

/** The values under each key, in their order. Node 20 has no `Map.groupBy`. */
export function grouped<Value>(entries: [key: string, value: Value][]): Map<string, [Value, ...Value[]]> {
  const groups = new Map<string, [Value, ...Value[]]>();
  for (const [key, value] of entries) {
    if (groups.has(key)) groups.get(key)?.push(value);
    else groups.set(key, [value]);
  }
  return groups;
}

function fieldSetOf(paths: Path[]): FieldSet {
  const below = grouped(paths.map(([element = '.', ...rest]) => [element, rest]));
  if (below.size === 1 && below.has('.')) return {};
  return Object.fromEntries([...below].map(([element, rest]) => [element, fieldSetOf(rest)]));
}

/** The server tells apart one manager's updates at different API versions, but not its applies. */
const ownerKey = ({ manager, operation, subresource, apiVersion }: ManagedFields): string =>
  [manager, operation, subresource, operation === 'Update' ? apiVersion : ''].join('\n');

export function withOwnedFields(object: KubeObject, owned: OwnedField[]): KubeObject {
  const managedFields = [...grouped(owned.map((each) => [ownerKey(each.owner), each])).values()].map((fields) => ({
    ...fields[0].owner,
    fieldsV1: fieldSetOf(fields.map(({ path }) => path)),
  }));
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

export function haveSameOwners(a: KubeObject, b: KubeObject): boolean {
  const listed = (object: KubeObject): Set<string> =>
    new Set(ownedFieldsOf(object).map(({ owner, path }) => `${ownerKey(owner)}\n${keyOf(path)}`));
  return isDeepStrictEqual(listed(a), listed(b));
}

/** The keys of all the paths that lie above these. */
export function ancestorsOf(owned: OwnedField[]): Set<string> {
  return new Set(owned.flatMap(({ path }) => path.map((_, length) => keyOf(path.slice(0, length)))));
}

/** Where an element lies in its list or mapping, if it is there. */
function placeOf(parent: unknown, element: string): string | number | undefined {
  const text = element.slice(2);
  if (element.startsWith('f:')) return isMapping(parent) && Object.hasOwn(parent, text) ? text : undefined;
  if (!Array.isArray(parent)) return undefined;
  const wanted: unknown = JSON.parse(text);
  const matches = (item: unknown): boolean =>
    element.startsWith('k:') && isMapping(item)
      ? // A port's key has its protocol, which a manifest may leave to the default.
        Object.entries(wanted as object).every(([key, value]) => (item[key] ?? (key === 'protocol' && 'TCP')) === value)
      : isDeepStrictEqual(item, wanted);
  const index = parent.findIndex(matches);
  return index < 0 ? undefined : index;
}

type Container = Record<string | number, unknown>;

export function valueAt(root: unknown, path: Path): unknown {
  return path.reduce((parent, element) => {
    const place = placeOf(parent, element);
    return place === undefined ? undefined : ((parent as Container)[place] ?? undefined);
  }, root);
}

export const differAt = (a: unknown, b: unknown, path: Path): boolean =>
  !isDeepStrictEqual(valueAt(a, path), valueAt(b, path));

export function setAt(parent: unknown, [element = '', ...rest]: Path, value: unknown): void {
  const container = parent as Container;
  const place = placeOf(parent, element) ?? (Array.isArray(parent) ? parent.length : element.slice(2));
  if (rest.length === 0) return void (container[place] = structuredClone(value));
  container[place] ??= element.startsWith('k:') ? JSON.parse(element.slice(2)) : rest[0]?.startsWith('f:') ? {} : [];
  setAt(container[place], rest, value);
}

/** Also removes the lists and mappings that this empties, unless `model` has them. */
export function removeAt(root: unknown, path: Path, model?: unknown): void {
  const above = path.slice(0, -1);
  const parent = valueAt(root, above);
  const place = placeOf(parent, path.at(-1) ?? '');
  if (place === undefined) return;
  if (Array.isArray(parent)) parent.splice(Number(place), 1);
  else Reflect.deleteProperty(parent as Container, place);
  if (above.length > 0 && Object.keys(parent as Container).length === 0 && valueAt(model, above) === undefined)
    removeAt(root, above, model);
}

/** Makes `target` as `source` is at that path. */
export function copyAt(source: unknown, target: unknown, path: Path): void {
  const value = valueAt(source, path);
  if (value === undefined) removeAt(target, path, source);
  else setAt(target, path, value);
}

/** A path for people. It counts a list's items, since their keys are values, and may be secret. */
export function describePath(root: unknown, path: Path): string {
  const words = path.map((element, index) =>
    element.startsWith('f:')
      ? `.${element.slice(2)}`
      : `[${placeOf(valueAt(root, path.slice(0, index)), element) ?? ''}]`,
  );
  return words.join('').slice(1);
}
