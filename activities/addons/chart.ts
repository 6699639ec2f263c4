import { existsSync } from 'node:fs';
import { mkdir, readdir, rename } from 'node:fs/promises';
import { join } from 'node:path';
import type { ChartRequest, Source } from '../../render/addons/addon.js';
import { isMapping } from '../../render/documents.js';
import type { Cluster } from '../../render/view.js';
import type { ChartSource } from '../../schemas/cluster/addons/sources.js';
import { SlipwayError } from '../../schemas/failure.js';
import { withScratch } from '../artifacts/files.js';
import { verifiedFile } from '../artifacts/local.js';
import type { Context } from '../context.js';
import { sha256 } from '../remote/commit.js';
import { documentsIn } from '../yaml.js';
import { withChartCopy, type ChartCopy } from './chart-copy.js';
import { helm, helmCache, helmIn, installHelm } from './helm.js';

/** Where the cache, or a bundle, has a chart from a repository. */
export function chartIn(directory: string, { repository = '', name, version }: ChartSource): string {
  return join(directory, 'charts', `${name}-${version}-${sha256(repository).slice(0, 12)}.tgz`);
}

/** A version of a remote chart is downloaded once, so later runs need no network. */
export async function cachedChart(chart: ChartSource): Promise<string> {
  const { repository = '', name = '', version = '' } = chart;
  const archive = chartIn(helmCache(), chart);
  if (existsSync(archive)) return archive;
  const where = repository.startsWith('oci:')
    ? [`${repository.replace(/\/$/, '')}/${name}`]
    : [name, '--repo', repository];
  await withScratch(archive, async (scratch) => {
    await mkdir(scratch);
    await helm(['pull', ...where, '--version', version, '--destination', scratch]).catch((error: SlipwayError) => {
      // Helm has been given no values here, so its words are safe to repeat.
      const reason = error.withheld ?? error.message;
      throw new SlipwayError(`cannot get ${name} ${version} from ${repository}: ${reason}`, { transient: true });
    });
    const [pulled = ''] = await readdir(scratch);
    await rename(join(scratch, pulled), archive);
  });
  return archive;
}

/** The chart's path. What the artifacts directory has of it and of Helm is not downloaded. */
async function prepare({ tools }: Context, chart: ChartSource, directory: string | undefined): Promise<string> {
  const bundled = async (path: string): Promise<string | undefined> => {
    // Whoever starts a run names the directory, and must not thereby choose what a standing worker runs.
    if (existsSync(path)) await tools.allowed(path);
    return verifiedFile(path);
  };
  if (directory) await installHelm(() => bundled(helmIn(directory)));
  return chart.path ?? ((directory && (await bundled(chartIn(directory, chart)))) || cachedChart(chart));
}

/** Keeps null, by which Helm drops one of the chart's own defaults. */
function overlay(base: unknown, over: unknown): unknown {
  if (!isMapping(base) || !isMapping(over)) return over;
  return { ...base, ...Object.fromEntries(Object.entries(over).map(([key, each]) => [key, overlay(base[key], each)])) };
}

async function valuesOf({ valuesFrom, values }: ChartRequest): Promise<unknown> {
  const layers: unknown[] = [];
  for (const text of valuesFrom) for await (const layer of documentsIn(text)) layers.push(layer);
  if (!layers.every(isMapping)) throw new SlipwayError('a file under valuesFrom is not a mapping');
  return [...layers, values].reduce<unknown>(overlay, {});
}

/** A chart that is ready to be rendered, as often as need be. */
export interface OpenChart {
  source: ChartRequest & Source;
  copy: ChartCopy;
  /** As JSON. */
  values: string;
  /** Of Kubernetes. */
  version: string;
  /** Its values hold a reference. */
  sensitive: boolean;
}

export async function withChart<T>(
  context: Context,
  { source, sensitive }: Pick<OpenChart, 'source' | 'sensitive'>,
  { version, artifacts }: Cluster['kubernetes'],
  use: (chart: OpenChart) => Promise<T>,
): Promise<T> {
  if (source.chart.path) await context.tools.allowed(source.chart.path);
  const path = await prepare(context, source.chart, artifacts?.directory);
  const values = JSON.stringify(await valuesOf(source));
  return withChartCopy(path, (copy) => use({ source, copy, values, version, sensitive }));
}
