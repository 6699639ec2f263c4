import { mkdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SlipwayError } from '../../schemas/failure.js';
import { download, downloadChecksum } from './download.js';
import { hashFile, ifPresent, saveChecksum, savedChecksum, shared, withScratch } from './files.js';
import { type Artifact, type BinaryRef, layout, tag } from './layout.js';

export type ReleaseUrls = Record<BinaryRef['project'], string>;

export const OFFICIAL_URLS: ReleaseUrls = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
};

const ETCD_BINARIES = ['etcd', 'etcdctl', 'etcdutl'];
const ADVICE = 'Check the version and the connection, or supply the files in kubernetes.artifacts.directory.';

/** A binary from its makers' release, by way of the cache. */
export async function releasedBinary(ref: BinaryRef, cache: string, urls: ReleaseUrls): Promise<Artifact> {
  const path = layout(cache, ref);
  const release = `${urls[ref.project]}/${tag(ref.version)}`;
  const source = ref.project === 'etcd' ? etcdSource(release, ref, path) : kubernetesSource(release, ref, path);
  const sha256 = await shared(`${path}.sha256`, async () => (await savedChecksum(path)) ?? source.checksum());
  const fetch = (): Promise<string> =>
    shared(path, async () => {
      if (!(await ifPresent(stat(path)))) await source.download(sha256);
      return path;
    });
  return { name: ref.name, sha256, size: (await ifPresent(stat(path)))?.size, fetch };
}

interface Source {
  checksum(): Promise<string>;
  download(sha256: string): Promise<void>;
}

function kubernetesSource(release: string, ref: BinaryRef, path: string): Source {
  const url = `${release}/bin/linux/${ref.arch}/${ref.name}`;
  return {
    async checksum() {
      const sha256 = await downloadChecksum(`${url}.sha256`, undefined, ADVICE);
      await saveChecksum(path, sha256);
      return sha256;
    },
    async download(sha256) {
      try {
        await download(url, sha256, path, ADVICE);
        await saveChecksum(path, sha256);
      } catch (error) {
        // The checksum may be the one at fault, and kept, it would fail every later run as well.
        if (error instanceof SlipwayError && !error.transient) await rm(`${path}.sha256`, { force: true });
        throw error;
      }
    },
  };
}

/** etcd publishes only its archive's digest, so learning a binary's takes the download. */
function etcdSource(release: string, ref: BinaryRef, path: string): Source {
  const unpack = (): Promise<void> => shared(dirname(path), () => unpackEtcd(release, ref, dirname(path)));
  return {
    download: unpack,
    async checksum() {
      await unpack();
      const sha256 = await savedChecksum(path);
      if (!sha256) throw new SlipwayError(`etcd ${tag(ref.version)} has no ${ref.name}. ${ADVICE}`);
      return sha256;
    },
  };
}

function unpackEtcd(release: string, ref: BinaryRef, directory: string): Promise<void> {
  return withScratch(directory, async (scratch) => {
    const name = `etcd-${tag(ref.version)}-linux-${ref.arch}.tar.gz`;
    const file = join(scratch, name);
    await download(`${release}/${name}`, await downloadChecksum(`${release}/SHA256SUMS`, name, ADVICE), file, ADVICE);
    const { extract } = await import('tar');
    await extract({ file, cwd: scratch, strip: 1, strict: true, preserveOwner: false });
    await mkdir(directory, { recursive: true });
    for (const binary of ETCD_BINARIES) {
      const sha256 = await ifPresent(hashFile(join(scratch, binary)));
      if (!sha256) continue;
      await rename(join(scratch, binary), join(directory, binary));
      await saveChecksum(join(directory, binary), sha256);
    }
  });
}
