import { resolve } from 'node:path';
import { makeBundle, type BundleRequest } from '../activities/bundle/bundle.js';
import { directly } from '../activities/direct.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { imageName } from '../schemas/cluster/names.js';
import { kubernetesVersion } from '../schemas/cluster/versions.js';
import { InputError } from '../schemas/failure.js';
import { PROGRAMS, type Project } from '../schemas/programs.js';

export interface BundleOptions extends Partial<Record<`${Project}Url`, string>> {
  out?: string;
  arch?: BundleRequest['architectures'];
  via?: string[];
  image?: string[];
}

type Bundle = Pick<BundleRequest, 'directory' | 'architectures'> & Awaited<ReturnType<typeof makeBundle>>;

export async function writeBundle(
  spec: ClusterSpec,
  options: BundleOptions,
  onFile: BundleRequest['onFile'],
): Promise<Bundle> {
  const directory = options.out === undefined ? spec.kubernetes.artifacts?.directory : resolve(options.out);
  if (!directory) throw new InputError('Say where the bundle goes: pass --out, or set kubernetes.artifacts.directory.');
  const { arch: architectures = ['amd64'], image: images = [] } = options;
  const misnamed = images.find((image) => !imageName.safeParse(image).success);
  if (misnamed !== undefined) throw new InputError(`--image takes [registry/]name[:tag][@digest], not "${misnamed}".`);
  const via = (options.via ?? []).map((release) => {
    const { data } = kubernetesVersion.safeParse(release);
    if (!data) throw new InputError(`--via takes releases such as 1.33.4, not "${release}".`);
    return data;
  });
  const mirrored = (Object.keys(PROGRAMS) as Project[]).filter((project) => options[`${project}Url`]);
  const urls = Object.fromEntries(mirrored.map((project) => [project, options[`${project}Url`]]));
  const request = { spec, directory, architectures, via, images, urls, onFile };
  return { directory, architectures, ...(await directly((context) => makeBundle(context, request))) };
}
