// Whose an object is, and what it would be without Slipway.
import { SENSITIVE, type KubeObject, type ManagedFields } from '../../render/object.js';
import { ancestorsOf, ownedFieldsOf, keyOf, removeAt, setAt, valueAt, withOwnedFields, type Path } from './fields.js';

export const MANAGER = 'slipway';
/** Marks what Slipway looks after, with the step that does. */
export const OWNER_LABEL = 'slipway/step';
/** Notices a field that has left the desired object, which comparing fields cannot. */
export const DIGEST = 'slipway/digest';
/** Says whether the object existed before Slipway. Where it is missing, that is not known. */
export const ORIGIN = 'slipway/origin';
export const MARK_NAMES = [OWNER_LABEL, DIGEST, ORIGIN, SENSITIVE];

type Origin = 'created' | 'taken-over';

export const isSlipway = ({ manager }: ManagedFields): boolean => manager === MANAGER;

/** The label alone cannot say: controllers copy labels, and so do people who copy an object. */
export function stepOf({ metadata: { labels, managedFields } }: KubeObject): string | undefined {
  return !managedFields || managedFields.some(isSlipway) ? labels?.[OWNER_LABEL] : undefined;
}

export function originOf(object: KubeObject): Origin | undefined {
  return stepOf(object) === undefined ? undefined : (object.metadata.annotations?.[ORIGIN] as Origin | undefined);
}

/** Helm's annotation for an object that outlives its release. */
export const KEEP_POLICY = 'helm.sh/resource-policy';

export const isKept = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[KEEP_POLICY]?.trim().toLowerCase() === 'keep';

/** The object as it is, less Slipway's marks and its hold on any field. */
export function disowned(live: KubeObject): KubeObject {
  const target = structuredClone(live);
  for (const name of MARK_NAMES) {
    for (const section of ['f:labels', 'f:annotations']) removeAt(target, ['f:metadata', section, `f:${name}`]);
  }
  const others = ownedFieldsOf(live).filter(({ owner }) => !isSlipway(owner));
  return withOwnedFields(target, others);
}

/**
 * The object once Slipway has let go of the fields that `leaves` picks. Each gets the value and the owners that it has in
 * `original`, or goes if it is not there. What others have set since stays.
 */
export function givenBack(
  live: KubeObject,
  original: KubeObject,
  leaves: (path: Path) => boolean = () => true,
): KubeObject {
  const owned = ownedFieldsOf(live);
  const others = owned.filter(({ owner }) => !isSlipway(owner));
  const leaving = owned.filter(({ owner, path }) => isSlipway(owner) && leaves(path));
  const shared = new Set([...ancestorsOf(others), ...others.map(({ path }) => keyOf(path))]);
  const containers = ancestorsOf(owned);
  // An item that Slipway added to a list would not be valid with only another's part of it.
  const builtOn = new Set(
    leaving
      .filter(({ path }) => path.at(-1)?.startsWith('k:') && shared.has(keyOf(path)) && !valueAt(original, path))
      .map(({ path }) => keyOf(path)),
  );
  const isFree = (path: Path): boolean =>
    !shared.has(keyOf(path)) && !path.some((_, length) => builtOn.has(keyOf(path.slice(0, length))));

  const target = structuredClone(live);
  const returned = new Set<string>();
  const paths = leaving.map(({ path }) => path).filter(isFree);
  for (const path of paths.sort((a, b) => a.length - b.length)) {
    const value = valueAt(original, path);
    if (value === undefined) removeAt(target, path, original);
    else if (!containers.has(keyOf(path))) setAt(target, path, value);
    if (value !== undefined) returned.add(keyOf(path));
  }
  const left = new Set(leaving);
  return withOwnedFields(target, [
    ...owned.filter((each) => !left.has(each)),
    ...ownedFieldsOf(original).filter(({ owner, path }) => !isSlipway(owner) && returned.has(keyOf(path))),
  ]);
}
