// What a chart's release should be on the live cluster: the revision that is there, or a new one.
import { hooksFor } from '../../render/addons/hooks.js';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { ReleaseRecord } from '../../schemas/stored/release.js';
import type { Context } from '../context.js';
import { customGroupOf, idOf } from '../kube/objects.js';
import { sha256 } from '../remote/commit.js';
import { keyedDigest } from '../secrets/resolve.js';
import { kindId, kindsDefinedBy } from './apis.js';
import type { OpenChart } from './chart.js';
import { carryingOver, placesOf, replaying, toKeep, tracers } from './generated.js';
import type { Lookup } from './helm-server.js';
import { isOwnGenerator } from './rewrite.js';
import { renderChart, type RenderOptions, type Rendering } from './template.js';

/** The cluster, as a chart finds it. */
export interface ReleaseContext extends Pick<RenderOptions, 'kinds' | 'lookUp'> {
  step: string;
  keys: KeyBundle;
  /** When the run began. */
  now: string;
  stored: ReleaseRecord | undefined;
  /** The last revision of a release of this name that Helm itself installed, or 0. */
  helmRevision: number;
}

export interface Release extends Omit<Rendering, 'made'> {
  record: ReleaseRecord;
  /** It has a key or a hash that Helm has just made, and that the next rendering would make anew. */
  isVolatile: boolean;
}

type Numbering = Pick<RenderOptions, 'revision' | 'isUpgrade'>;

const idSought = ({ of: { apiVersion, kind }, namespace, name = '' }: Lookup): string =>
  idOf({ apiVersion, kind, metadata: { name, namespace } });

/** A custom resource is rendered with a namespace even if its kind has none, so it may go by either ID. */
const idsOf = (object: KubeObject): string[] => [
  idOf(object),
  ...(customGroupOf(object) ? [idOf({ ...object, metadata: { name: object.metadata.name } })] : []),
];

const inputsOf = ({ source, copy, values }: OpenChart): string =>
  sha256(JSON.stringify([source.namespace, source.includeCrds, copy.identities, values]));

const outputOf = ({ objects, hooks }: Rendering): string => sha256(JSON.stringify([objects, hooks]));

function hasOtherData(wanted: KubeObject | undefined, live: object | undefined): boolean {
  const { data = {} } = (live ?? {}) as { data?: Record<string, unknown> };
  return Object.entries(wanted?.data ?? {}).some(([key, value]) => key in data && data[key] !== value);
}

/**
 * The stored revision, if it still comes out the same. A chart is shown its own objects as they were when that revision
 * was first rendered, or one that makes only what is missing would never be done.
 */
async function sameRevision(
  context: Context,
  chart: OpenChart,
  { kinds, lookUp }: ReleaseContext,
  record: ReleaseRecord,
): Promise<Release | undefined> {
  const own = new Map<string, Lookup>();
  const rendering = await renderChart(context, chart, {
    ...record,
    kinds: kinds.filter((each) => !record.unserved.includes(kindId(each))),
    generate: replaying(record.generated),
    lookUp(lookup) {
      const id = idSought(lookup);
      if (!Object.hasOwn(record.found, id)) return lookUp(lookup);
      own.set(id, lookup);
      return Promise.resolve(record.found[id] ?? undefined);
    },
  });
  if (outputOf(rendering) !== record.output) return undefined;
  // A chart that looks up its own password means to follow whoever changes it.
  for (const [id, lookup] of record.settled ? own : []) {
    const wanted = rendering.objects.find((each) => idOf(each) === id);
    if (wanted?.data && hasOtherData(wanted, await lookUp(lookup))) return undefined;
  }
  return { ...rendering, record, isVolatile: false };
}

/** A revision that did not get through is tried again, as the install or the upgrade that it was. */
function numbering({ stored, helmRevision }: ReleaseContext, namespace: string): Numbering {
  if (stored?.namespace !== namespace) return { revision: helmRevision + 1, isUpgrade: helmRevision > 0 };
  const { revision, isUpgrade, settled } = stored;
  return settled ? { revision: revision + 1, isUpgrade: true } : { revision, isUpgrade };
}

async function newRevision(context: Context, chart: OpenChart, around: ReleaseContext): Promise<Release> {
  const { step, keys, now, stored, kinds } = around;
  const { release, namespace, addon } = chart.source;
  const numbers = numbering(around, namespace);
  const found = new Map<string, Promise<object | undefined>>();
  const lookUp = (lookup: Lookup): Promise<object | undefined> => {
    const answer = found.get(idSought(lookup)) ?? around.lookUp(lookup);
    found.set(idSought(lookup), answer);
    return answer;
  };
  const traced = await renderChart(context, chart, { ...numbers, kinds, lookUp, generate: tracers });
  const places = placesOf(traced.made, [...traced.objects, ...traced.hooks]);
  const kept = stored?.generated ?? [];
  const seed = keyedDigest(keys, 'generated by', namespace, release);
  const generate = carryingOver(kept, traced.made, places, { ...numbers, seed, now });
  const rendering =
    traced.made.length > 0 ? await renderChart(context, chart, { ...numbers, kinds, lookUp, generate }) : traced;

  const { objects, hooks, crds, made } = rendering;
  const inputs = inputsOf(chart);
  const own = [...objects, ...hooks].flatMap(idsOf).filter((id) => found.has(id));
  const answers = await Promise.all(own.map(async (id) => [id, (await found.get(id)) ?? null]));
  const served = new Set([...kinds, ...kindsDefinedBy(crds)].map(kindId));
  const deleteHooks = new Set([...hooksFor(hooks, 'pre-delete'), ...hooksFor(hooks, 'post-delete')]);
  const record: ReleaseRecord = {
    ...{ version: 1, addon, step, namespace, ...numbers, inputs },
    output: outputOf(rendering),
    generated: toKeep(made, places),
    found: Object.fromEntries(answers) as ReleaseRecord['found'],
    unserved: kindsDefinedBy([...objects, ...hooks])
      .map(kindId)
      .filter((id) => !served.has(id)),
    objects: objects.flatMap(idsOf),
    deleteHooks: hooks.filter((each) => deleteHooks.has(each)),
    done: stored?.inputs === inputs && !stored.settled ? stored.done : [],
    settled: false,
  };
  const isVolatile = made.some(
    ({ name, value }) => (name === 'now' || !isOwnGenerator(name)) && !kept.some((old) => old.value === value),
  );
  return { ...rendering, record, isVolatile };
}

export async function renderRelease(context: Context, chart: OpenChart, around: ReleaseContext): Promise<Release> {
  const { stored } = around;
  const same =
    stored?.inputs === inputsOf(chart) &&
    (await sameRevision(context, chart, around, stored).catch((error: unknown) => {
      // An edited template may fail only as the old revision. If not, the new one says the same.
      if (!(error instanceof SlipwayError) || error.transient) throw error;
    }));
  return same || newRevision(context, chart, around);
}
