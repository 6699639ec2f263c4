// What a cluster would download, found by rendering it.
import { objectsIn, renderAddons, sourcesOf } from '../../render/addons/index.js';
import { binaries } from '../../render/binaries.js';
import { isMapping } from '../../render/documents.js';
import { runtimePrograms } from '../../render/runtime-programs.js';
import { pauseImage } from '../../render/versions.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS, type Cluster } from '../../render/view.js';
import type { ChartSource } from '../../schemas/cluster/addons/sources.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import { expandAddons } from '../addons/expand.js';
import { parseImageName, type ImageName } from '../artifacts/image-name.js';
import type { BinaryRef } from '../artifacts/layout.js';
import type { Context } from '../context.js';
import { nameOf } from '../secrets/references.js';
import { masked, resolveCluster } from '../secrets/resolve.js';

export interface Needs {
  binaries: Omit<BinaryRef, 'arch'>[];
  /** `component` is set for those that only a control-plane host loads. */
  images: { image: ImageName; component?: string }[];
  warnings: string[];
}

interface Container {
  image: string;
  imagePullPolicy?: unknown;
}

/** At any depth, so that a CronJob's are found, and a custom resource's. */
function containersIn(value: unknown): Container[] {
  if (Array.isArray(value)) return value.flatMap(containersIn);
  if (!isMapping(value)) return [];
  const own = [value.initContainers, value.containers]
    .flat()
    .filter((each): each is Container => isMapping(each) && typeof each.image === 'string');
  return [...own, ...Object.values(value).flatMap(containersIn)];
}

export const chartsOf = (settings: Settings): ChartSource[] =>
  sourcesOf(masked(settings)).flatMap((source) => (source.kind === 'chart' ? [source.chart] : []));

/** Reads only the references that manifests and charts are made from, so the machine needs no other secret. */
function withSources(context: Context, settings: Settings): Promise<Cluster> {
  const sources = JSON.stringify(sourcesOf(masked(settings)));
  return resolveCluster(settings, async (reference) => {
    const placeholder = `<${nameOf(reference)}>`;
    return sources.includes(JSON.stringify(placeholder)) ? context.tools.read(reference) : placeholder;
  });
}

export async function needsOf(context: Context, { hosts, ...settings }: ClusterSpec): Promise<Needs> {
  const cluster = await withSources(context, settings);
  const { version, imageRegistry } = cluster.kubernetes;
  const view = { cluster, members: [], facts: ASSUMED_FACTS, keys: PLACEHOLDER_KEYS };
  const resources = [...new Map(hosts.map((host) => [host.role, host])).values()].flatMap((host) => [
    ...binaries({ ...view, host: { ...host, nodeAddress: host.address } }),
    ...runtimePrograms(view),
  ]);
  const expansions = await expandAddons(context, settings, cluster);
  const addons = renderAddons({ cluster, members: [], upstreams: 'host', expansions });
  const containers = containersIn(addons.map((addon) => [objectsIn(addon), addon.expansion?.hooks]));
  const alwaysPulled = containers.filter(({ image, imagePullPolicy }) =>
    imagePullPolicy ? imagePullPolicy === 'Always' : parseImageName(image).reference === 'latest',
  );
  const everywhere = [pauseImage(cluster), ...containers.map(({ image }) => image)];
  return {
    binaries: resources.filter((each) => each.kind === 'binary'),
    images: [
      ...resources
        .flatMap((each) => (each.kind === 'images' ? each.components : []))
        .map((component) => ({ component, image: parseImageName(`${imageRegistry}/${component}:v${version}`) })),
      ...everywhere.map((name) => ({ image: parseImageName(name) })),
    ],
    warnings: [
      ...alwaysPulled.map(
        ({ image }) =>
          `A kubelet asks the registry for ${image} at each start. Give it a fixed tag and imagePullPolicy: IfNotPresent.`,
      ),
      ...(cluster.network.plugin === 'calico'
        ? ["Calico's operator chooses its other images as it runs. Name each of them with --image."]
        : []),
    ],
  };
}
