// A cluster file as a flat set of named values, so that two files can be compared whatever their order and their paths.
import { clusterFields, type ClusterSpec } from '../schemas/cluster/index.js';
import { mapReferences } from '../schemas/cluster/map-references.js';
import type { Reference } from '../schemas/cluster/reference.js';
import { shortDigest } from '../schemas/digest.js';
import { literalNodeAddress } from '../schemas/protocol/scope.js';
import type { Content, Contents, Place } from '../schemas/stored/record.js';

export interface Field extends Place {
  value: string;
  /** The key of the field that it comes and goes with, such as its host. */
  within?: string | undefined;
  /** That it is missing means that it is not known, so it differs only from another value. */
  mayBeUnknown?: boolean;
}

export type Fields = Map<string, Field>;

/** What a file names but does not hold: a reference's text, or a local chart. */
export class Source {
  constructor(readonly location: Reference | { chart: string }) {}
}

/** Begins the `part` that says what follows a line of a text, or an item of a sequence. */
export const FOLLOWS = '>';
export const keyOf = ({ field, item, part }: Place): string => JSON.stringify([field, item, part]);

const LONGEST_VALUE = 60;
const PRESENT = 'present';

/** What tells a list's items apart, where that is not `name`. */
const IDENTITIES = new Map([
  ['registrySecrets', ['namespace', 'name']],
  ['tokens', ['user']],
  ['bindings', ['clusterRole']],
  ['abacPolicy', ['user', 'group', 'namespace', 'resource', 'nonResourcePath']],
  ['taints', ['key', 'effect']],
  ['extraFiles', ['path']],
  ['extraVolumes', ['hostPath']],
  ['peers', ['address']],
]);

/** In and under these, order has a meaning. Slipway's other lists are sets. */
const ORDERED = ['config', 'values', 'valuesFrom', 'extraArgs', 'rules', 'mirrors', 'modes', 'upstreams'];

const isMapping = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Source);

const hasSource = (value: unknown): boolean =>
  value instanceof Source || (typeof value === 'object' && value !== null && Object.values(value).some(hasSource));

/** JSON that does not depend on the order of keys, or on where a source is. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, each: unknown) => {
    if (each instanceof Source) return PRESENT;
    return isMapping(each) ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each;
  });
}

/**
 * What follows each line that occurs once. Unlike a line's number, that survives edits elsewhere, so it shows that
 * one passage is as it once was while another is new.
 */
export function successors(lines: string[]): [part: string, value: string][] {
  const counts = new Map<string, number>();
  for (const line of lines) counts.set(line, (counts.get(line) ?? 0) + 1);
  const found: [string, string][] = [];
  let [anchor, passage] = [FOLLOWS, [] as string[]];
  for (const line of lines) {
    passage.push(line);
    if (counts.get(line) !== 1) continue;
    found.push([anchor, JSON.stringify(passage)]);
    [anchor, passage] = [`${FOLLOWS} ${line}`, []];
  }
  return [...found, [anchor, JSON.stringify(passage)]];
}

interface Position {
  field: string;
  /** The last key on the way here. */
  name: string;
  within?: string | undefined;
  /** Unset among Slipway's own fields; from 0 in and under one of `ORDERED`. */
  depth?: number | undefined;
}

type Leaf = Field & { source?: Source };

function labelled(list: unknown[], { name, depth }: Position): [label: string, item: unknown][] | undefined {
  const keys = IDENTITIES.get(name) ?? ['name'];
  const labelOf = (item: unknown): string => {
    if (isMapping(item)) return keys.flatMap((key) => (typeof item[key] === 'string' ? [item[key]] : [])).join('/');
    return depth === undefined ? String(item) : '';
  };
  if (!list.every(labelOf)) return hasSource(list) ? list.map((item, index) => [String(index), item]) : undefined;
  const counts = new Map<string, number>();
  const sorted = list
    .map((item) => ({ item, text: canonical(item) }))
    .sort((a, b) => +(a.text > b.text) - +(a.text < b.text));
  return sorted.map(({ item }) => {
    const label = labelOf(item);
    const count = (counts.get(label) ?? 0) + 1;
    counts.set(label, count);
    return [count > 1 ? `${label} (${count})` : label, item];
  });
}

function* leavesAt(value: unknown, at: Position): Generator<Leaf> {
  const { field, within, depth } = at;
  const items = Array.isArray(value) ? labelled(value, at) : undefined;
  const isEmpty = items?.length === 0 || (isMapping(value) && Object.keys(value).length === 0);
  if (value === undefined || (isEmpty && !depth)) return;
  if (value instanceof Source) return yield { field, within, value: PRESENT, source: value };
  if (items && !isEmpty) {
    for (const [label, item] of items) {
      const own = { field: `${field}[${label}]` };
      if (item instanceof Source) yield* leavesAt(item, { ...at, ...own });
      else yield { ...own, within, value: PRESENT };
      if (isMapping(item) || Array.isArray(item)) yield* leavesAt(item, { ...at, ...own, within: keyOf(own) });
    }
  } else if (isMapping(value) && !isEmpty) {
    for (const [name, each] of Object.entries(value)) {
      const isChart = depth === undefined && at.name === 'chart' && name === 'path' && typeof each === 'string';
      yield* leavesAt(isChart ? new Source({ chart: each }) : each, {
        field: /^[\w-]+$/.test(name) ? `${field}${field && '.'}${name}` : `${field}[${JSON.stringify(name)}]`,
        name,
        within,
        depth: depth === undefined ? (ORDERED.includes(name) ? 0 : undefined) : depth + 1,
      });
    }
  } else {
    yield { field, within, value: canonical(value) };
    const lines = Array.isArray(value) ? value.map(canonical) : String(value).split('\n');
    if (!Array.isArray(value) && lines.length < 2) return;
    for (const [part, next] of successors(lines)) yield { field, part, within: keyOf({ field }), value: next };
  }
}

/** The values in someone else's data, such as an object or a values file, each under a name of its own. */
export function partsOf(data: unknown): [part: string, value: string][] {
  return [...leavesAt(data, { field: '', name: '', depth: 1 })].map(({ field, part, value }) => [
    `${part ?? '='} ${field}`,
    value,
  ]);
}

/** How one operator reaches the hosts and goes about the work is no part of what the cluster is. */
function leavesOf({ ssh, run, backup, hosts, ...settings }: ClusterSpec): Leaf[] {
  const cluster = {
    ...settings,
    kubernetes: { ...settings.kubernetes, artifacts: undefined },
    hosts: hosts.map(({ address, nodeAddress, ssh, ...host }) => host),
  };
  const marked = mapReferences(clusterFields, cluster, (reference) => new Source(reference));
  const addresses = hosts.flatMap((host): Leaf[] => {
    const value = literalNodeAddress(host);
    return value ? [{ field: `hosts[${host.name}].nodeAddress`, value: canonical(value), mayBeUnknown: true }] : [];
  });
  return [...leavesAt(marked, { field: '', name: '' }), ...addresses];
}

/** Each source, by its field. */
export function sourcesOf(spec: ClusterSpec): Map<string, Source['location']> {
  return new Map(leavesOf(spec).flatMap(({ field, source }) => (source ? [[field, source.location]] : [])));
}

/** The spec with the sources of some fields in other places. */
export function withSources(spec: ClusterSpec, moved: Map<string, Source['location']>): ClusterSpec {
  const places = new Map([...sourcesOf(spec)].map(([field, old]) => [canonical(old), moved.get(field) ?? old]));
  const referring = mapReferences(clusterFields, spec, (reference) => places.get(canonical(reference)) ?? reference);
  return JSON.parse(JSON.stringify(referring), (key, value: unknown) => {
    const place = key === 'chart' && isMapping(value) && places.get(canonical({ chart: value.path }));
    return place && 'chart' in place ? { ...value, path: place.chart } : value;
  }) as ClusterSpec;
}

function* fieldsInside(field: string, { digest, items }: Content): Generator<Field> {
  const whole = { field, item: '' };
  yield { ...whole, value: digest, mayBeUnknown: true };
  for (const [item, { digest, parts }] of Object.entries(items)) {
    if (item) yield { field, item, value: PRESENT, within: keyOf(whole) };
    if (item) yield { field, item, part: '', value: digest, within: keyOf({ field, item }) };
    if (!parts) continue;
    const detail = { field, item, part: 'parts' };
    yield { ...detail, value: PRESENT, mayBeUnknown: true };
    for (const [part, value] of Object.entries(parts)) yield { field, item, part, value, within: keyOf(detail) };
  }
}

/** What a file says of its cluster. A source that `contents` lacks counts only for being there. */
export function fieldsOf(spec: ClusterSpec, contents: Contents = {}): Fields {
  const fields = leavesOf(spec).flatMap(({ source, part, value, ...leaf }): Field[] => {
    const content = source && contents[leaf.field];
    const short = {
      ...(part !== undefined && { part: FOLLOWS + shortDigest(part) }),
      value: part !== undefined || value.length > LONGEST_VALUE ? `#${shortDigest(value)}` : value,
    };
    return [{ ...leaf, ...short }, ...(content ? fieldsInside(leaf.field, content) : [])];
  });
  return new Map(fields.map((field) => [keyOf(field), field]));
}
