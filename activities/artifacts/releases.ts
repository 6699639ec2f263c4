import { mkdir, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { SlipwayError } from '../../schemas/failure.js';
import { PROGRAMS, type Project } from '../../schemas/programs.js';
import { download, downloadChecksum } from './download.js';
import { hashFile, ifPresent, saveChecksum, savedChecksum, shared, withScratch } from './files.js';
import { type Artifact, type BinaryRef, layout, tag } from './layout.js';

export type ReleaseUrls = Record<Project, string>;

export const OFFICIAL_URLS: ReleaseUrls = {
  kubernetes: 'https://dl.k8s.io/release',
  etcd: 'https://github.com/etcd-io/etcd/releases/download',
  containerd: 'https://github.com/containerd/containerd/releases/download',
  runc: 'https://github.com/opencontainers/runc/releases/download',
  cni: 'https://github.com/containernetworking/plugins/releases/download',
};

/** A file of a release, and the one that has its checksum. */
interface Asset {
  name: string;
  checksums: string;
}

/** `folder` is where it has the programs. */
type Archive = Asset & { folder: string };

const besideIt = (name: string, ending: string): Asset => ({ name, checksums: `${name}.${ending}` });

const ASSETS: Record<Project, (ref: BinaryRef) => Asset | Archive> = {
  kubernetes: ({ arch, name }) => besideIt(`bin/linux/${arch}/${name}`, 'sha256'),
  etcd({ version, arch }) {
    const folder = `etcd-${tag(version)}-linux-${arch}`;
    return { name: `${folder}.tar.gz`, checksums: 'SHA256SUMS', folder };
  },
  // The static build, since the usual one needs a newer glibc than RedHat 9 has.
  containerd: ({ version, arch }) => ({
    ...besideIt(`containerd-static-${tag(version).slice(1)}-linux-${arch}.tar.gz`, 'sha256sum'),
    folder: 'bin',
  }),
  runc: ({ arch }) => ({ name: `runc.${arch}`, checksums: 'runc.sha256sum' }),
  cni: ({ version, arch }) => ({ ...besideIt(`cni-plugins-linux-${arch}-${tag(version)}.tgz`, 'sha256'), folder: '.' }),
};

const ADVICE = 'Check the version and the connection, or supply the files in kubernetes.artifacts.directory.';

/** A binary from its makers' release, by way of the cache. */
export async function releasedBinary(ref: BinaryRef, cache: string, urls: ReleaseUrls): Promise<Artifact> {
  const path = layout(cache, ref);
  const release = `${urls[ref.project]}/${tag(ref.version)}`;
  const asset = ASSETS[ref.project](ref);
  const source = 'folder' in asset ? archiveSource(release, asset, ref, path) : fileSource(release, asset, path);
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

function fileSource(release: string, { name, checksums }: Asset, path: string): Source {
  const url = `${release}/${name}`;
  return {
    async checksum() {
      const sha256 = await downloadChecksum(
        `${release}/${checksums}`,
        checksums.startsWith(name) ? undefined : name,
        ADVICE,
      );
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

/** Only the archive's digest is published, so learning a program's takes the download. */
function archiveSource(release: string, archive: Archive, ref: BinaryRef, path: string): Source {
  const unpack = (): Promise<void> => shared(dirname(path), () => unpackArchive(release, archive, ref, dirname(path)));
  return {
    download: unpack,
    async checksum() {
      await unpack();
      const sha256 = await savedChecksum(path);
      if (!sha256) throw new SlipwayError(`${ref.project} ${tag(ref.version)} has no ${ref.name}. ${ADVICE}`);
      return sha256;
    },
  };
}

function unpackArchive(release: string, archive: Archive, ref: BinaryRef, directory: string): Promise<void> {
  return withScratch(directory, async (scratch) => {
    const { name, checksums, folder } = archive;
    const file = join(scratch, name);
    await download(`${release}/${name}`, await downloadChecksum(`${release}/${checksums}`, name, ADVICE), file, ADVICE);
    const { extract } = await import('tar');
    await extract({ file, cwd: scratch, strict: true, preserveOwner: false });
    await mkdir(directory, { recursive: true });
    for (const program of PROGRAMS[ref.project]) {
      const sha256 = await ifPresent(hashFile(join(scratch, folder, program)));
      if (!sha256) continue;
      await rename(join(scratch, folder, program), join(directory, program));
      await saveChecksum(join(directory, program), sha256);
    }
  });
}
