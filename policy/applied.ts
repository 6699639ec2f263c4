// What is wanted of a cluster, apart from what each host and its objects have been given.
import type { ClusterSpec, HostSpec } from '../schemas/cluster/spec.js';
import type { Reached } from '../schemas/protocol/requests.js';
import {
  atVersions,
  versionsOf,
  type Applied,
  type ClusterRecord,
  type Contents,
  type Versions,
} from '../schemas/stored/record.js';
import { editsOf, type Goal } from './edits.js';
import { canonical } from './fields.js';

/** What is wanted, and what is applied wherever that differs. */
export type Goals = Pick<ClusterRecord, 'spec' | 'contents' | 'applied'>;

function digestsOf(contents: Contents = {}): Applied['digests'] {
  return Object.fromEntries(Object.entries(contents).map(([field, { digest }]) => [field, digest]));
}

/** Every host is in one of these, and the objects are in one. The last is what is wanted. */
export function appliedGoals({ spec, contents, applied = [] }: Goals): Applied[] {
  const behind = new Set(applied.flatMap((each) => each.spec.hosts.map(({ name }) => name)));
  const hosts = spec.hosts.filter(({ name }) => !behind.has(name));
  return [
    ...applied,
    { spec: { ...spec, hosts }, digests: digestsOf(contents), objects: !applied.some(({ objects }) => objects) },
  ];
}

/** The goals, with only those of `applied` that differ from what is wanted. */
function pruned({ spec, contents }: Goal, applied: Applied[]): Goals {
  const digests = digestsOf(contents);
  const wanted = new Map(spec.hosts.map((host) => [host.name, host]));
  const shapeOf = ({ group, labels, taints }: HostSpec): string => canonical({ group, labels, taints });
  const left = applied.flatMap((each): Applied[] => {
    const isSame =
      editsOf({ spec: { ...each.spec, hosts: [] } }, { spec: { ...spec, hosts: [] } }).length === 0 &&
      Object.entries(each.digests).every(([field, digest]) => (digests[field] ?? digest) === digest);
    const hosts = each.spec.hosts.filter((host) => {
      const goal = wanted.get(host.name);
      return goal && !(isSame && shapeOf(goal) === shapeOf(host));
    });
    const objects = each.objects && !isSame;
    return hosts.length > 0 || objects ? [{ ...each, spec: { ...each.spec, hosts }, objects }] : [];
  });
  return { spec, contents, applied: left.length > 0 ? left : undefined };
}

/** `base`, with the hosts of `spec` that it lacks, and the groups that those need. */
function withNewcomers(base: ClusterSpec, known: HostSpec[], spec: ClusterSpec): ClusterSpec {
  const names = new Set(known.map(({ name }) => name));
  const newcomers = spec.hosts.filter(({ name }) => !names.has(name));
  const groups = Object.entries(spec.groups).filter(([name]) => newcomers.some(({ group }) => group === name));
  return { ...base, groups: { ...Object.fromEntries(groups), ...base.groups }, hosts: [...base.hosts, ...newcomers] };
}

/** Something else is wanted. No host has it yet: one that joins starts from the settings that were wanted until now. */
export function wanting(before: Goals, goal: Goal): Goals {
  const all = appliedGoals(before);
  return pruned(
    goal,
    all.map((each) =>
      each === all.at(-1) ? { ...each, spec: withNewcomers(each.spec, before.spec.hosts, goal.spec) } : each,
    ),
  );
}

/** A new cluster is kept once its nodes and its DNS work, so it may come to rest without its other add-ons. */
export function firstGoals(goal: Goal): Goals {
  const { coredns, kubeDns, networkPolicies, imagePullSecrets } = goal.spec.addons;
  const spec = { ...goal.spec, hosts: [], addons: { coredns, kubeDns, networkPolicies, imagePullSecrets } };
  return pruned(goal, [{ spec, digests: {}, objects: true }]);
}

export function reaching(goals: Goals, reached: Reached = { hosts: [], objects: false }): Goals {
  const names = new Set(reached.hosts);
  return pruned(
    goals,
    (goals.applied ?? []).map((each) => ({
      ...each,
      spec: { ...each.spec, hosts: each.spec.hosts.filter(({ name }) => !names.has(name)) },
      objects: each.objects && !reached.objects,
    })),
  );
}

/** Versions move on all hosts together, whatever their other settings. */
export function movingTo({ spec, contents, applied }: Goals, versions: Versions): Goals {
  return {
    spec: atVersions(spec, versions),
    contents,
    applied: applied?.map((each) => ({ ...each, spec: atVersions(each.spec, versions) })),
  };
}

/** What a rollback to here leaves. What has reached no host and no object is then wanted no longer. */
export function settled(goals: Goals, earlier: Goal): Goals {
  const wanted = appliedGoals(goals).at(-1);
  if (wanted?.objects || wanted?.spec.hosts.length) return goals;
  const members = new Set(goals.spec.hosts.map(({ name }) => name));
  const hosts = earlier.spec.hosts.filter(({ name }) => members.has(name));
  const spec = withNewcomers({ ...earlier.spec, hosts }, hosts, goals.spec);
  return pruned({ spec: atVersions(spec, versionsOf(goals.spec)), contents: earlier.contents }, goals.applied ?? []);
}
