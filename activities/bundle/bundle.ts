// Fills an artifacts directory with all that a cluster file would download.
import { copyFile, rm, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { namesRuntime, withChoices } from '../../schemas/cluster/choices.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { cachedChart, chartIn } from '../addons/chart.js';
import { helmIn, pinnedHelm } from '../addons/helm.js';
import { createAtomically, hashFile, ifPresent, savedChecksum, saveChecksum } from '../artifacts/files.js';
import { holdsImage, pullImage } from '../artifacts/image-archive.js';
import { parseImageName, type ImageName } from '../artifacts/image-name.js';
import { Artifacts } from '../artifacts/index.js';
import { layout, type Arch } from '../artifacts/layout.js';
import type { Repository } from '../artifacts/registry.js';
import { OFFICIAL_URLS, releasedBinary, type ReleaseUrls } from '../artifacts/releases.js';
import type { Context } from '../context.js';
import { sha256 } from '../remote/commit.js';
import { registryLogins, repositoriesOf } from './image-sources.js';
import { chartsOf, needsOf } from './needs.js';

const AT_ONCE = 4;
const ATTEMPTS = 3;
/** Layers wait here until the bundle is whole. */
const BLOBS = '.blobs';

export interface BundleRequest {
  spec: ClusterSpec;
  directory: string;
  architectures: Arch[];
  /** Releases of Kubernetes besides the file's, for an upgrade to go through. */
  via: string[];
  /** Besides those that the file leads to. */
  images: string[];
  urls: Partial<ReleaseUrls>;
  /** Hears of each file once it is in place. */
  onFile(file: BundledFile): void;
}

export interface BundledFile {
  /** Within the directory. */
  path: string;
  sha256: string;
  bytes: number;
  /** It was there already, and whole. */
  kept: boolean;
  image?: string | undefined;
}

interface Item {
  path: string;
  image?: ImageName;
  fetch(): Promise<unknown>;
}

const copied = (path: string, source: () => Promise<string>): Item => ({
  path,
  fetch: () => createAtomically(path, async (scratch) => copyFile(await source(), scratch)),
});

/** Readable, and yet different for each name. */
function archiveName({ full, repository, reference }: ImageName): string {
  const words = `${repository.split('/').at(-1)}-${reference.replace(/^sha256:(.{12}).*/, '$1')}`.slice(0, 100);
  return `${words}-${sha256(full).slice(0, 8)}.tar`;
}

/** Pulls from the first of the repositories that gives the image. */
async function pullFromAny(repositories: Repository[], wanted: Parameters<typeof pullImage>[1]): Promise<void> {
  const errors: SlipwayError[] = [];
  for (const repository of repositories) {
    try {
      return await pullImage(repository, wanted);
    } catch (error) {
      if (!(error instanceof SlipwayError)) throw error;
      errors.push(error);
    }
  }
  const transient = errors.some((error) => error.transient);
  throw new SlipwayError(errors.map(({ message }) => message).join('\n  '), { transient });
}

async function ensure(request: BundleRequest, { path, image, fetch }: Item, known?: string): Promise<BundledFile> {
  const kept = known !== undefined;
  if (!kept) await withRetries(fetch);
  const sha256 = known ?? (await hashFile(path));
  if (!kept) await saveChecksum(path, sha256);
  const { size: bytes } = await stat(path);
  const file = { path: relative(request.directory, path), sha256, bytes, kept, image: image?.full };
  request.onFile(file);
  return file;
}

/** One failure does not stop the rest, so that a second run has only that left to do. */
async function gather(request: BundleRequest, items: Item[]): Promise<BundledFile[]> {
  const unique = [...new Map(items.map((item) => [item.path, item])).values()];
  const limit = pLimit(AT_ONCE);
  // All are checked before any is fetched, since one download brings all of etcd's programs.
  const sums = await limit.map(unique, checkedOrRemoved);
  const files = unique.map((item, index) => limit(() => ensure(request, item, sums[index])));
  const failures = (await Promise.allSettled(files)).filter((result) => result.status === 'rejected');
  if (failures.length === 0) return Promise.all(files);
  const heading = 'The bundle is not whole. Run the command again to fetch what is missing:';
  throw new SlipwayError([heading, ...new Set(failures.map(({ reason }) => (reason as Error).message))].join('\n  '));
}

/** The SHA-256 of a file that is there and right. */
async function checkedOrRemoved({ path, image }: Item): Promise<string | undefined> {
  const found = await ifPresent(hashFile(path));
  if (found && found === (await savedChecksum(path)) && (!image || (await holdsImage(path, image)))) return found;
  await Promise.all([path, `${path}.sha256`].map((each) => rm(each, { force: true })));
  return undefined;
}

async function withRetries(work: () => Promise<unknown>, attempt = 1): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (attempt === ATTEMPTS || !(error instanceof SlipwayError && error.transient)) throw error;
    await sleep(500 * attempt);
    await withRetries(work, attempt + 1);
  }
}

/** A bundle cannot ask the cluster what it has chosen. */
function unpinned(spec: ClusterSpec): string[] {
  return namesRuntime(spec)
    ? []
    : ["The bundle has no containerd, so new hosts need their distribution's. Set containerd.version to include one."];
}

/** Keeps each file that is there and has its checksum, so it also resumes a bundle, adds to one, and checks one. */
export async function makeBundle(
  context: Context,
  request: BundleRequest,
): Promise<{ files: BundledFile[]; warnings: string[] }> {
  const { directory, architectures } = request;
  const spec = withChoices(request.spec, await new Artifacts({ directory }).firstChoices(request.spec));
  const urls = { ...OFFICIAL_URLS, ...request.urls };
  const extras = request.images.map(parseImageName);
  const logins = await registryLogins(context, spec);
  const blobs = join(directory, BLOBS);
  const pulled = (image: ImageName, arch: Arch, path = join(directory, 'images', arch, archiveName(image))): Item => ({
    path,
    image,
    fetch: () => pullFromAny(repositoriesOf(image, spec, logins), { image, arch, blobs, path }),
  });

  // Charts come first, since they name images.
  const charts = chartsOf(spec);
  const files = await gather(request, [
    ...(charts.length > 0 ? [copied(helmIn(directory), pinnedHelm)] : []),
    ...charts.filter(({ path }) => !path).map((chart) => copied(chartIn(directory, chart), () => cachedChart(chart))),
  ]);

  const items = architectures.flatMap((arch) => extras.map((image) => pulled(image, arch)));
  const warnings = new Set(unpinned(spec));
  for (const version of [...request.via, spec.kubernetes.version]) {
    const needs = await needsOf(context, {
      ...spec,
      kubernetes: { ...spec.kubernetes, version, artifacts: { directory } },
    });
    for (const warning of needs.warnings) warnings.add(warning);
    for (const arch of architectures) {
      for (const ref of needs.binaries.map((binary) => ({ ...binary, arch }))) {
        const fetch = async (): Promise<string> => (await releasedBinary(ref, directory, urls)).fetch();
        items.push({ path: layout(directory, ref), fetch });
      }
      for (const { image, component } of needs.images) {
        const path = component && layout(directory, { project: 'kubernetes', version, arch, name: `${component}.tar` });
        items.push(pulled(image, arch, path));
      }
    }
  }
  files.push(...(await gather(request, items)));
  await rm(blobs, { recursive: true, force: true });
  return { files: files.sort((a, b) => a.path.localeCompare(b.path)), warnings: [...warnings] };
}
