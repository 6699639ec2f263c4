import { setImmediate } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import type { Source } from '../../render/addons/addon.js';
import { objectsIn, renderAddons, sourcesOf } from '../../render/addons/index.js';
import { toYaml } from '../../render/documents.js';
import type { KubeObject } from '../../render/object.js';
import type { Cluster, Expansion, Expansions } from '../../render/view.js';
import { repeats } from '../../schemas/cluster/rule.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import type { ServedKind } from '../kube/api.js';
import { idOf } from '../kube/objects.js';
import { asProblem } from '../problems.js';
import { sha256 } from '../remote/commit.js';
import { masked } from '../secrets/resolve.js';
import { parsed } from './adopt.js';
import { BUILT_IN_KINDS, kindsDefinedBy } from './apis.js';
import { withChart, type OpenChart } from './chart.js';
import { standIns } from './generated.js';
import { renderChart, UnmetNeed } from './template.js';

/** An emptied file would prune all that it once held. */
const EMPTY = 'it holds no objects. To remove them, set "enabled: false".';
const AS_IF_NEW = '# As for a new cluster, with stand-ins for generated values. What is applied may differ.\n';
const NEEDS_CLUSTER = '# This chart can only be rendered against the cluster.\n';

interface MarkedSource {
  source: Source;
  /** It holds a reference. */
  sensitive: boolean;
}

/** A shorter value, such as a user's name, is likely to be an ordinary word. */
const SHORTEST_SECRET = 8;

/** The redactor knows a reference's whole text, but a pod's log would quote one value from inside it. */
export function hideSecrets({ tools }: Context, objects: KubeObject[]): void {
  const names = objects.map(idOf).join();
  for (const { data } of objects.filter(({ kind }) => kind === 'Secret')) {
    const values = Object.values(data ?? {}).map((encoded) => Buffer.from(String(encoded), 'base64').toString());
    for (const value of values)
      if (value.length >= SHORTEST_SECRET && !names.includes(value)) tools.redactor.add(value);
  }
}

/** Says in an error which field of the cluster file it is about. */
export function faultOf({ field }: Source, { message, transient, withheld }: SlipwayError): SlipwayError {
  return new SlipwayError(`${field}: ${message}`, { check: 'inputs', transient, withheld });
}

export function asFaultOf<T>(source: Source, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof SlipwayError ? faultOf(source, error) : error;
  });
}

async function expansionOf(context: Context, objects: KubeObject[], hooks: KubeObject[] = []): Promise<Expansion> {
  hideSecrets(context, [...objects, ...hooks]);
  const documents: string[] = [];
  for (const object of objects) {
    documents.push(toYaml(object));
    // The activity must go on with its heartbeats.
    await setImmediate();
  }
  return { objects, hooks, yaml: documents.join('---\n') };
}

async function expandChart(context: Context, chart: OpenChart, kinds: ServedKind[]): Promise<Expansion> {
  const given = { revision: 1, isUpgrade: false, kinds, generate: standIns, lookUp: () => Promise.resolve(undefined) };
  try {
    const { objects, hooks, made, readsCluster } = await renderChart(context, chart, given);
    if (objects.length + hooks.length === 0 && !readsCluster) throw new SlipwayError(EMPTY);
    const expansion = await expansionOf(context, objects, hooks);
    return made.length > 0 || readsCluster ? { ...expansion, yaml: `${AS_IF_NEW}${expansion.yaml}` } : expansion;
  } catch (error) {
    if (error instanceof UnmetNeed) return { objects: [], yaml: NEEDS_CLUSTER };
    throw error;
  }
}

async function expand(
  context: Context,
  { source, sensitive }: MarkedSource,
  { kubernetes }: Cluster,
  kinds: ServedKind[],
): Promise<Expansion> {
  if (source.kind === 'chart')
    return withChart(context, { source, sensitive }, kubernetes, (chart) => expandChart(context, chart, kinds));
  const objects = await parsed(context, source.text, source.namespace, sensitive);
  if (objects.length === 0) throw new SlipwayError(EMPTY);
  return expansionOf(context, objects);
}

/** `cluster` is `settings` with its references resolved. */
export function markedSources(settings: Settings, cluster: Cluster): MarkedSource[] {
  const twins = sourcesOf(masked(settings));
  return sourcesOf(cluster).map((source, index) => ({ source, sensitive: !isDeepStrictEqual(source, twins[index]) }));
}

/**
 * Reads the cluster's manifests, and renders its charts as for a new cluster. That follows from the cluster file alone,
 * as preflight, a bundle and the files on the hosts need. What is applied of a chart comes from release.ts.
 */
export async function expandAddons(context: Context, settings: Settings, cluster: Cluster): Promise<Expansions> {
  const { version } = cluster.kubernetes;
  const expansions = new Map<string, Expansion>();
  for (const marked of markedSources(settings, cluster)) {
    const defined = kindsDefinedBy([...expansions.values()].flatMap(({ objects }) => objects));
    const key = `addon ${sha256(JSON.stringify([context.runId, marked, version, defined]))}`;
    const work = context.tools.memo(key, () => expand(context, marked, cluster, [...BUILT_IN_KINDS, ...defined]));
    expansions.set(marked.source.addon, await asFaultOf(marked.source, work));
  }
  return expansions;
}

/** What is wrong with the manifests and charts, found before anything is changed. */
export async function addonProblems(context: Context, settings: Settings, cluster: Cluster): Promise<string[]> {
  try {
    const expansions = await expandAddons(context, settings, cluster);
    const owned = renderAddons({ cluster, members: [], upstreams: 'host', expansions }).flatMap((addon) =>
      objectsIn(addon)
        .filter(({ kind }) => kind !== 'Namespace')
        .map((object) => ({ id: idOf(object), owner: addon.source?.field ?? `the add-on ${addon.name}` })),
    );
    return [...repeats(owned, ({ id }) => id)].map(
      ([{ id, owner }, first]) => `${owner}: ${id} is also in ${first.owner}. Keep one of them.`,
    );
  } catch (error) {
    return [asProblem(context, undefined, error).message];
  }
}
