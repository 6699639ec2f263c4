import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { firstChoices, type Choices } from '../../schemas/cluster/choices.js';
import type { ClusterSpec } from '../../schemas/cluster/spec.js';
import { compareVersions, FIRST_ETCD, minorOf } from '../../schemas/cluster/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Project } from '../../schemas/programs.js';
import { downloadText } from './download.js';
import { ifPresent } from './files.js';
import { type Arch, type Artifact, type BinaryRef, layout } from './layout.js';
import { localBinary, localImage, localImages } from './local.js';
import { OFFICIAL_URLS, type ReleaseUrls, releasedBinary } from './releases.js';

export type { Artifact, BinaryRef } from './layout.js';

const foldersOf = async (directory: string, project: Project): Promise<string[]> =>
  (await ifPresent(readdir(join(directory, project)))) ?? [];

/** Oldest first. */
const releasesAmong = (names: string[]): string[] =>
  names.flatMap((name) => /^v(\d+\.\d+\.\d+)$/.exec(name)?.[1] ?? []).sort(compareVersions);

/** Finds binaries and image archives: in the user's directory if there is one, otherwise in the makers' releases. */
export class Artifacts {
  private readonly directory: string | undefined;
  private readonly cache: string;
  private readonly urls: ReleaseUrls;

  constructor(options: { directory?: string; cache?: string; urls?: Partial<ReleaseUrls> } = {}) {
    this.directory = options.directory;
    this.cache = options.cache ?? join(envPaths('slipway', { suffix: '' }).cache, 'artifacts');
    this.urls = { ...OFFICIAL_URLS, ...options.urls };
  }

  binary(ref: BinaryRef): Promise<Artifact> {
    return this.directory === undefined
      ? releasedBinary(ref, this.cache, this.urls)
      : localBinary(layout(this.directory, ref));
  }

  /** The newest release of a minor, such as 1.33, that can be had. */
  async newestKubernetes(minor: string): Promise<string> {
    const advice = 'Name the release to go through with --via.';
    const names =
      this.directory === undefined
        ? [(await downloadText(`${this.urls.kubernetes}/stable-${minor}.txt`, advice)).trim()]
        : await foldersOf(this.directory, 'kubernetes');
    const newest = releasesAmong(names).findLast((release) => minorOf(release) === minor);
    if (newest) return newest;
    const source = this.directory ?? this.urls.kubernetes;
    throw new SlipwayError(`the upgrade goes through ${minor}, and ${source} has no release of it.`);
  }

  /** What a new cluster gets where its file names nothing. From a directory, that is the newest which it has. */
  async firstChoices(spec: Pick<ClusterSpec, 'kubernetes'>): Promise<Choices> {
    const { directory } = this;
    if (directory === undefined) return firstChoices(spec);
    const [etcd = FIRST_ETCD, version, runcVersion, cniVersion] = await Promise.all(
      (['etcd', 'containerd', 'runc', 'cni'] as const).map(async (project) =>
        releasesAmong(await foldersOf(directory, project)).at(-1),
      ),
    );
    return { ...firstChoices(spec), etcd, runtime: version ? { version, runcVersion, cniVersion } : undefined };
  }

  /** Undefined when hosts must pull the image themselves. */
  async componentImage(ref: Omit<BinaryRef, 'project'>): Promise<Artifact | undefined> {
    if (this.directory === undefined) return undefined;
    return localImage(`${layout(this.directory, { ...ref, project: 'kubernetes' })}.tar`);
  }

  /** The archives that every host of this architecture loads, sorted by name. */
  async images(arch: Arch): Promise<Artifact[]> {
    return this.directory === undefined ? [] : localImages(join(this.directory, 'images', arch));
  }
}
