// What has happened to an object since a run changed it: whose doing that was, and what undo must keep of it.
import type { KubeObject } from '../../render/object.js';
import {
  ancestorsOf,
  copyAt,
  differAt,
  ownedFieldsOf,
  keyOf,
  valueAt,
  withOwnedFields,
  type OwnedField,
  type Path,
} from './fields.js';
import { isSlipway, stepOf } from './ownership.js';

const KUBERNETES = /^(kube-(apiserver|controller-manager|scheduler)|kubelet|clusterrole-aggregation-controller)$/;
/** Whoever sets these, it is a controller at its work. */
const BOOKKEEPING = ['f:metadata\nf:finalizers', 'f:metadata\nf:ownerReferences', 'f:status'];

/** By a field of a Service or of a strategy, the fields beside or below it that only some of its values allow. */
const DEPENDENTS = {
  type: [
    'allocateLoadBalancerNodePorts',
    'clusterIP',
    'clusterIPs',
    'externalTrafficPolicy',
    'healthCheckNodePort',
    'internalTrafficPolicy',
    'ipFamilies',
    'ipFamilyPolicy',
    'loadBalancerClass',
    'nodePort',
    'rollingUpdate',
  ],
  externalTrafficPolicy: ['healthCheckNodePort'],
  sessionAffinity: ['sessionAffinityConfig'],
};

/** A controller or an autoscaler set it, and not a person. Undo neither asks about that nor takes it back. */
function isAutomatic({ owner, path }: OwnedField): boolean {
  if (isSlipway(owner)) return false;
  const isKeptUp =
    path.at(-1) === 'f:caBundle' || BOOKKEEPING.some((above) => `${keyOf(path)}\n`.startsWith(`${above}\n`));
  return !!owner.subresource || KUBERNETES.test(owner.manager) || isKeptUp;
}

/** The owned fields of single values, and not of the lists and mappings around them. */
function leavesOf(...objects: (KubeObject | undefined)[]): OwnedField[][] {
  const owned = objects.map((object) => (object ? ownedFieldsOf(object) : []));
  const containers = ancestorsOf(owned.flat());
  return owned.map((each) => each.filter(({ path }) => !containers.has(keyOf(path)) && path[0] !== 'f:status'));
}

/** One object as a run found it, as the run meant to leave it, and as it is now. */
export interface Versions {
  before?: KubeObject | undefined;
  after?: KubeObject | undefined;
  live: KubeObject;
}

const wasChanged = ({ before, after }: Versions, path: Path): boolean =>
  valueAt(after, path) !== undefined && differAt(before, after, path);

/** Such a field goes by itself. Whoever changed the one that it depends on shows in that field's owner. */
function wentWithAnother({ before, live }: Versions, path: Path): boolean {
  return Object.entries(DEPENDENTS).some(
    ([field, dependents]) =>
      dependents.some((name) => path.includes(`f:${name}`)) &&
      path.some((_, length) => differAt(before, live, [...path.slice(0, length), `f:${field}`])),
  );
}

/** The fields that someone has set or removed since. */
export function editsIn(versions: Versions): OwnedField[] {
  const { before, after, live } = versions;
  const [now = [], then = []] = leavesOf(live, before);
  const set = now.filter(
    (field) =>
      !isSlipway(field.owner) &&
      (!isAutomatic(field) || (!!before && wasChanged(versions, field.path))) &&
      [before, after].every((version) => differAt(live, version, field.path)),
  );
  const ours = new Set(then.filter(({ owner }) => isSlipway(owner)).map(({ path }) => keyOf(path)));
  const removed = then.filter(
    (field) =>
      !isAutomatic(field) &&
      valueAt(live, field.path) === undefined &&
      valueAt(before, field.path) !== undefined &&
      !wentWithAnother(versions, field.path) &&
      (!ours.has(keyOf(field.path)) || valueAt(after, field.path) !== undefined),
  );
  return [...set, ...removed.map(({ owner, path }) => ({ owner: { ...owner, manager: '' }, path }))];
}

/** `before`, owners and all, with what controllers have done since to fields that the run did not change. */
export function restored(versions: Versions & { before: KubeObject }): KubeObject {
  const { before, live } = versions;
  const [now = [], then = []] = leavesOf(live, before);
  const stands = (field: OwnedField): boolean => isAutomatic(field) && !wasChanged(versions, field.path);
  const gone = then.filter((field) => stands(field) && valueAt(live, field.path) === undefined);
  const carried = [...now.filter(stands), ...gone].filter(({ path }) => differAt(live, before, path));
  const target = structuredClone({ ...before, metadata: { ...before.metadata, managedFields: undefined } });
  for (const { path } of carried) copyAt(live, target, path);

  const moved = new Set(carried.map(({ path }) => keyOf(path)));
  if (before.metadata.uid !== undefined) {
    const earlier = ownedFieldsOf(before).filter((field) => !moved.has(keyOf(field.path)) && !stands(field));
    return withOwnedFields(target, [...earlier, ...ownedFieldsOf(live).filter(stands)]);
  }
  // A journal that has no owners. If the object was not Slipway's, at least none of its fields are.
  if (stepOf(before) !== undefined) return target;
  const stays = (field: OwnedField): boolean =>
    !isSlipway(field.owner) && (stands(field) || valueAt(target, field.path) !== undefined);
  return withOwnedFields(target, ownedFieldsOf(live).filter(stays));
}
