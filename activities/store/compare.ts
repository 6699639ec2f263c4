// How a cluster file stands to the cluster's record.
import { isDeepStrictEqual } from 'node:util';
import { appliedGoals } from '../../policy/applied.js';
import { editsOf, namesOf, runsWithEdits } from '../../policy/edits.js';
import { fieldsOf, sourcesOf, withSources } from '../../policy/fields.js';
import { describeOverwrite, overwrites } from '../../policy/overwrites.js';
import { isControlPlane } from '../../render/view.js';
import { choicesIn, withChoices } from '../../schemas/cluster/choices.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Recorded } from '../../schemas/protocol/findings.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { asRecorded, type Applied, type ClusterRecord, type Contents } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { contentsOf } from './contents.js';
import { builtState, holderOf } from './state.js';

/** They go into the run's history. */
const MOST_DIFFERENCES = 100;
/** The sources whose contents reach no other host. */
const OF_CONTROL_PLANES = /^(auth|pki\.server|controlPlane|etcd)\./;

/** A line for each run of others that `by` would undo by making this the record's spec. */
export function undoneBy(by: string, record: ClusterRecord, spec: ClusterSpec, contents: Contents): string[] {
  const [recorded, wanted] = [fieldsOf(record.spec, record.contents), fieldsOf(spec, contents)];
  return overwrites(runsWithEdits(record), recorded, wanted, by).map(describeOverwrite);
}

interface Located {
  /** As this machine can carry it out. */
  spec: ClusterSpec;
  /** The sources that are no longer as they were applied. */
  edited: string[];
  /** Those of which this machine has no copy. */
  elsewhere: string[];
}

/**
 * The record names each source by where it was on the machine that applied it. Where that place does not hold what was
 * applied and the file's does, the file's is used.
 */
function locate({ spec, digests }: Applied, there: Contents, file: ClusterSpec, here: Contents): Located {
  // Or a worker node that missed a new token would stop all upkeep.
  const matters = (field: string): boolean => spec.hosts.some(isControlPlane) || !OF_CONTROL_PLANES.test(field);
  const isApplied = (contents: Contents, field: string): boolean =>
    !!contents[field] && (!matters(field) || (digests[field] ?? contents[field].digest) === contents[field].digest);
  const moved = [...sourcesOf(file)].filter(([field]) => !isApplied(there, field) && isApplied(here, field));
  const lost = [...sourcesOf(spec).keys()].filter(
    (field) => digests[field] && !isApplied(there, field) && !isApplied(here, field),
  );
  return {
    spec: withSources(spec, new Map(moved)),
    edited: lost.filter((field) => there[field]),
    elsewhere: lost.filter((field) => !there[field]),
  };
}

/** What was applied of an add-on or a Secret whose source has been edited is gone, but the rest can do without it. */
function holdingBack({ spec, edited, elsewhere }: Located): Located & { heldBack: string[] } {
  const heldBack: string[] = [];
  const isKept = (field: string): boolean => !edited.some((each) => each.startsWith(field)) || !heldBack.push(field);
  const { manifests, charts } = spec.addons;
  const addons = {
    ...spec.addons,
    ...(manifests && { manifests: manifests.filter(({ name }) => isKept(`addons.manifests[${name}]`)) }),
    ...(charts && { charts: charts.filter(({ name }) => isKept(`addons.charts[${name}]`)) }),
  };
  const registrySecrets = spec.registrySecrets.filter(({ namespace, name }) =>
    isKept(`registrySecrets[${namespace}/${name}]`),
  );
  const rest = edited.filter((each) => !heldBack.some((field) => each.startsWith(field)));
  return { spec: { ...spec, addons, registrySecrets }, edited: rest, elsewhere, heldBack };
}

/** The fields in which a file differs from what is wanted, or from what is applied anywhere. */
function differencesOf(record: ClusterRecord, file: ClusterSpec, here: Contents): string[] {
  const behind = (record.applied ?? []).flatMap(({ spec, digests }) => {
    const hosts = file.hosts.filter(({ name }) => spec.hosts.some((host) => host.name === name));
    const edited = Object.keys(digests).filter((field) => here[field] && here[field].digest !== digests[field]);
    return [...editsOf({ spec }, { spec: { ...file, hosts } }), ...edited.map((field) => ({ field }))];
  });
  const names = namesOf([...editsOf(record, { spec: file, contents: here }), ...behind]);
  const more = names.length - MOST_DIFFERENCES;
  return more > 1 ? [...names.slice(0, MOST_DIFFERENCES), `${more} more fields`] : names;
}

export async function compareFile(
  context: Context,
  given: ClusterSpec,
  record: ClusterRecord,
  keys: KeyBundle | undefined,
): Promise<Omit<Recorded, 'holder' | 'now'>> {
  const file = withChoices(given, choicesIn(record.spec));
  const here = keys ? await contentsOf(context, file, keys) : {};
  const inUse = appliedGoals(record).filter(({ spec, objects }) => objects || spec.hosts.length > 0);
  const goals = await Promise.all(
    inUse
      .toSorted((a, b) => Number(b.objects) - Number(a.objects))
      .map(async (goal) => {
        const isHere = !keys || isDeepStrictEqual(sourcesOf(file), sourcesOf(goal.spec));
        return holdingBack(locate(goal, isHere ? here : await contentsOf(context, goal.spec, keys), file, here));
      }),
  );
  const all = (list: 'edited' | 'elsewhere' | 'heldBack'): string[] => [
    ...new Set(goals.flatMap((goal) => goal[list])),
  ];
  const [ofObjects = record.spec, ...others] = goals.map(({ spec }) => spec);
  const entries = new Map(goals.flatMap(({ spec }) => spec.hosts.map((host) => [host.name, host])));
  const hosts = record.spec.hosts.map((host) => entries.get(host.name) ?? host);
  const groups = Object.assign({}, ...others.map((spec) => spec.groups), ofObjects.groups) as ClusterSpec['groups'];
  const [ours, theirs] = [sourcesOf(file), sourcesOf(record.spec)];
  return {
    spec: asRecorded({ ...ofObjects, groups, hosts }, record.spec),
    applied: others.map(({ hosts: own, ...settings }) => ({ settings, hosts: own.map(({ name }) => name) })),
    differences: differencesOf(record, file, here),
    unchecked: [...ours.keys()].filter((field) => theirs.has(field) && !(here[field] && record.contents?.[field])),
    elsewhere: all('elsewhere'),
    edited: all('edited'),
    heldBack: all('heldBack'),
  };
}

export async function readRecord(context: Context, { spec }: { spec: ClusterSpec }): Promise<Recorded> {
  const { record, keys } = await builtState(context, spec);
  const [holder, now] = [await holderOf(context, record), new Date().toISOString()];
  return { ...(await compareFile(context, spec, record, keys)), holder, now };
}
