// How a desired object is sent. That is by server-side apply, with a way round where it refuses what `kubectl apply` takes.
import { isMapping, merge } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import { ownedFieldsOf, valueAt, withOwnedFields, type Path } from './fields.js';
import { customGroupOf } from './objects.js';
import { givenBack, isSlipway } from './ownership.js';
import { contentOf, setContent, setOwners, type ObjectWrite } from './writes.js';

/** The lists of a pod that may have one key twice, with that key. */
const LENIENT_LISTS: Record<string, (item: Record<string, unknown>) => unknown> = {
  env: ({ name }) => name,
  imagePullSecrets: ({ name }) => name,
  hostAliases: ({ ip }) => ip,
  ports: ({ containerPort, port, protocol = 'TCP' }) => `${String(containerPort ?? port)}/${String(protocol)}`,
};

function repeatsAKey(value: unknown, name = ''): boolean {
  if (isMapping(value)) return Object.entries(value).some(([key, each]) => repeatsAKey(each, key));
  if (!Array.isArray(value)) return false;
  const keys = Object.hasOwn(LENIENT_LISTS, name)
    ? value.filter(isMapping).map((item) => LENIENT_LISTS[name]?.(item))
    : [];
  return new Set(keys).size < keys.length || value.some((item) => repeatsAKey(item));
}

/** The server fills in `rollingUpdate`, and then refuses any other type of strategy beside it. */
function withStrategyOf(object: KubeObject, live: KubeObject): KubeObject {
  const field = live.kind === 'Deployment' ? 'strategy' : 'updateStrategy';
  const path = ['f:spec', `f:${field}`];
  const type = valueAt(object, [...path, 'f:type']) ?? 'RollingUpdate';
  if (live.apiVersion !== 'apps/v1' || type === 'RollingUpdate' || !valueAt(live, [...path, 'f:rollingUpdate']))
    return live;
  return merge(live, { spec: { [field]: { type, rollingUpdate: null } } }) as KubeObject;
}

/** `original` is what the object would be without Slipway, if it was taken over. */
export function applying(object: KubeObject, live?: KubeObject, original?: KubeObject): ObjectWrite[] {
  const isPlain = customGroupOf(object) === undefined && repeatsAKey(object.spec);
  if (!live) return [{ verb: isPlain ? 'create' : 'apply', object }];

  const isDropped = (path: Path): boolean => valueAt(object, path) === undefined;
  if (isPlain) {
    const cleared = withStrategyOf(object, givenBack(live, original ?? object, isDropped));
    return setContent(live, merge(contentOf(cleared), object) as KubeObject);
  }

  // An apply would remove a field that leaves the file, even one that was there before Slipway.
  const returns = (path: Path): boolean => isDropped(path) && valueAt(original, path) !== undefined;
  const ours = ownedFieldsOf(live).filter(({ owner }) => isSlipway(owner));
  const ready = withStrategyOf(object, givenBack(live, original ?? object, returns));
  const first = setContent(live, ready);
  // It would not remove one that Slipway set by other means, unless that counts as applied.
  const isUnsettled = first.length > 0 || ours.some(({ owner, path }) => owner.operation === 'Update' || returns(path));
  const settled = ownedFieldsOf(ready).map(({ owner, path }) => ({
    owner: isSlipway(owner) ? { ...owner, operation: 'Apply' as const } : owner,
    path,
  }));
  return [...first, ...(isUnsettled ? setOwners(withOwnedFields(ready, settled)) : []), { verb: 'apply', object }];
}
