import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import envPaths from 'env-paths';
import { compareVersions, minorOf } from '../../schemas/cluster/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import { downloadText } from './download.js';
import { ifPresent } from './files.js';
import { type Arch, type Artifact, type BinaryRef, layout } from './layout.js';
import { localBinary, localImage, localImages } from './local.js';
import { OFFICIAL_URLS, type ReleaseUrls, releasedBinary } from './releases.js';

export type { Artifact, BinaryRef } from './layout.js';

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
        : ((await ifPresent(readdir(join(this.directory, 'kubernetes')))) ?? []);
    const releases = names.filter((name) => /^v\d+\.\d+\.\d+$/.test(name)).map((name) => name.slice(1));
    const ofMinor = releases.filter((release) => minorOf(release) === minor);
    const newest = ofMinor.sort(compareVersions).at(-1);
    if (newest) return newest;
    const source = this.directory ?? this.urls.kubernetes;
    throw new SlipwayError(`the upgrade goes through ${minor}, and ${source} has no release of it.`);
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
