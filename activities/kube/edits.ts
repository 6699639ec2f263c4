// What has happened to an object since a run changed it: whose doing that was, and what undo must keep of it.
import type { KubeObject } from '../../render/object.js';
import {
  ancestorsOf,
  copyAt,
  differAt,
  holdingsOf,
  keyOf,
  valueAt,
  withHoldings,
  type Holding,
  type Path,
} from './fields.js';
import { isSlipway, stepOf } from './ownership.js';

const KUBERNETES = /^(kube-(apiserver|controller-manager|scheduler)|kubelet|clusterrole-aggregation-controller)$/;
/** Whoever sets these, it is a controller at its work. */
const BOOKKEEPING = ['f:metadata\nf:finalizers', 'f:metadata\nf:ownerReferences', 'f:status'];

/** A controller or an autoscaler set it, and not a person. Undo neither asks about that nor takes it back. */
function isAutomatic({ owner, path }: Holding): boolean {
  if (isSlipway(owner)) return false;
  const isKeptUp =
    path.at(-1) === 'f:caBundle' || BOOKKEEPING.some((above) => `${keyOf(path)}\n`.startsWith(`${above}\n`));
  return !!owner.subresource || KUBERNETES.test(owner.manager) || isKeptUp;
}

/** The holdings of single values, and not of the lists and mappings around them. */
function leavesOf(...objects: (KubeObject | undefined)[]): Holding[][] {
  const holdings = objects.map((object) => (object ? holdingsOf(object) : []));
  const containers = ancestorsOf(holdings.flat());
  return holdings.map((each) => each.filter(({ path }) => !containers.has(keyOf(path)) && path[0] !== 'f:status'));
}

/** One object as a run found it, as the run meant to leave it, and as it is now. */
export interface Versions {
  before?: KubeObject | undefined;
  after?: KubeObject | undefined;
  live: KubeObject;
}

const wasChanged = ({ before, after }: Versions, path: Path): boolean =>
  valueAt(after, path) !== undefined && differAt(before, after, path);

/** The fields that someone has set or removed since. */
export function editsIn(versions: Versions): Holding[] {
  const { before, after, live } = versions;
  const [now = [], then = []] = leavesOf(live, before);
  const set = now.filter(
    (holding) =>
      !isSlipway(holding.owner) &&
      (!isAutomatic(holding) || (!!before && wasChanged(versions, holding.path))) &&
      [before, after].every((version) => differAt(live, version, holding.path)),
  );
  const ours = new Set(then.filter(({ owner }) => isSlipway(owner)).map(({ path }) => keyOf(path)));
  const removed = then.filter(
    (holding) =>
      !isAutomatic(holding) &&
      valueAt(live, holding.path) === undefined &&
      valueAt(before, holding.path) !== undefined &&
      (!ours.has(keyOf(holding.path)) || valueAt(after, holding.path) !== undefined),
  );
  return [...set, ...removed.map(({ owner, path }) => ({ owner: { ...owner, manager: '' }, path }))];
}

/** `before`, owners and all, with what controllers have done since to fields that the run did not change. */
export function restored(versions: Versions & { before: KubeObject }): KubeObject {
  const { before, live } = versions;
  const [now = [], then = []] = leavesOf(live, before);
  const stands = (holding: Holding): boolean => isAutomatic(holding) && !wasChanged(versions, holding.path);
  const gone = then.filter((holding) => stands(holding) && valueAt(live, holding.path) === undefined);
  const carried = [...now.filter(stands), ...gone].filter(({ path }) => differAt(live, before, path));
  const target = structuredClone({ ...before, metadata: { ...before.metadata, managedFields: undefined } });
  for (const { path } of carried) copyAt(live, target, path);

  const moved = new Set(carried.map(({ path }) => keyOf(path)));
  if (before.metadata.uid !== undefined) {
    const earlier = holdingsOf(before).filter((holding) => !moved.has(keyOf(holding.path)) && !stands(holding));
    return withHoldings(target, [...earlier, ...holdingsOf(live).filter(stands)]);
  }
  // A journal that has no owners. If the object was not Slipway's, at least none of its fields are.
  if (stepOf(before) !== undefined) return target;
  return withHoldings(
    target,
    holdingsOf(live).filter(
      (each) => !isSlipway(each.owner) && (stands(each) || valueAt(target, each.path) !== undefined),
    ),
  );
}
