// Renders each chart for the cluster as it will be when that chart's turn comes.
import { isDeepStrictEqual } from 'node:util';
import type { KubeObject } from '../../render/object.js';
import type { Cluster } from '../../render/view.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { ask, discover, get, isSuccess, pathTo, type ServedKind } from '../kube/api.js';
import type { Remote } from '../ssh/index.js';
import { BUILT_IN_KINDS, kindId, kindsDefinedBy } from './apis.js';
import { withChart, type OpenChart } from './chart.js';
import { asFaultOf, hideSecrets } from './expand.js';
import type { Lookup } from './helm-server.js';
import { renderRelease, type Release } from './release.js';
import { helmRevision, type Stored } from './release-store.js';
import { UnmetNeed } from './template.js';

export interface WantedChart extends Pick<OpenChart, 'source' | 'sensitive'> {
  step: string;
}

export interface LiveChart extends WantedChart {
  stored: Stored | undefined;
  /** The error is that of a chart which needs something that the cluster lacks. */
  release: Release | UnmetNeed;
  /** Whether the cluster would now answer the chart otherwise. */
  isStale(): Promise<boolean>;
}

export const releaseOf = ({ release }: LiveChart): Release | undefined =>
  release instanceof UnmetNeed ? undefined : release;

interface ChartsRequest {
  /** Unset for a cluster that has no API server yet. */
  remote: Remote | undefined;
  stored: Stored[];
  /** What the run applies beside the charts. */
  others: KubeObject[];
  kubernetes: Cluster['kubernetes'];
  keys: KeyBundle;
  now: string;
}

async function read(context: Context, remote: Remote, lookup: Lookup): Promise<KubeObject | undefined> {
  const { of, namespace, name } = lookup;
  const [response] = await ask(context, remote, [get(pathTo(of, namespace, name))]);
  if (response && isSuccess(response)) return response.body as KubeObject;
  if (response?.status === 404) return undefined;
  throw new SlipwayError(`a lookup of ${of.kind} got HTTP status ${response?.status}`, { transient: true });
}

/** A plan must show what a chart makes of an object that the same run is yet to apply. */
async function lookUp(
  context: Context,
  remote: Remote | undefined,
  coming: KubeObject[],
  lookup: Lookup,
): Promise<object | undefined> {
  const { of, namespace, name } = lookup;
  const live = remote && (await read(context, remote, lookup));
  const next = coming.find(
    ({ apiVersion, kind, metadata }) =>
      kindId({ apiVersion, kind }) === kindId(of) &&
      metadata.name === name &&
      (!of.namespaced || metadata.namespace === namespace),
  );
  if (!live) return next;
  return next?.data ? { ...live, data: { ...(live.data as object), ...next.data } } : live;
}

export const servedKinds = async (context: Context, remote: Remote | undefined): Promise<ServedKind[]> =>
  remote ? discover(context, remote) : BUILT_IN_KINDS;

export async function renderCharts(
  context: Context,
  charts: WantedChart[],
  served: ServedKind[],
  { remote, others, kubernetes, keys, now, ...request }: ChartsRequest,
): Promise<LiveChart[]> {
  const rendered: LiveChart[] = [];
  for (const chart of charts) {
    const { source, step } = chart;
    const coming = [...others, ...rendered.flatMap((earlier) => releaseOf(earlier)?.objects ?? [])];
    const kinds = [...served, ...kindsDefinedBy(coming)];
    const stored = request.stored.find(({ record }) => record.addon === source.addon);
    const answers: [Lookup, object | undefined][] = [];
    const around = {
      ...{ step, keys, now, kinds, stored: stored?.record },
      helmRevision: remote && !stored ? await helmRevision(context, remote, source.namespace, source.release) : 0,
      async lookUp(lookup: Lookup): Promise<object | undefined> {
        const answer = await lookUp(context, remote, coming, lookup);
        answers.push([lookup, answer]);
        return answer;
      },
    };
    const rendering = withChart(context, chart, kubernetes, (open) => renderRelease(context, open, around));
    const release = await asFaultOf(
      source,
      rendering.catch((error: unknown) => (error instanceof UnmetNeed ? error : Promise.reject(error as Error))),
    );
    if (!(release instanceof UnmetNeed)) hideSecrets(context, [...release.objects, ...release.hooks]);

    const isStale = async (): Promise<boolean> => {
      if (release instanceof UnmetNeed) return true;
      if (!release.readsCluster) return false;
      const known = new Set(kinds.map(kindId));
      if ((await servedKinds(context, remote)).some((each) => !known.has(kindId(each)))) return true;
      for (const [lookup, answer] of answers)
        if (!isDeepStrictEqual(await lookUp(context, remote, coming, lookup), answer)) return true;
      return false;
    };
    rendered.push({ ...chart, stored, release, isStale });
  }
  return rendered;
}
