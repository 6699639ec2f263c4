import { copyFile, readdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { compareVersions } from '../schemas/cluster/versions.js';
import { InputError } from '../schemas/failure.js';
import { PROGRAMS } from '../schemas/programs.js';
import { buildOnce, CACHE, type Recipe, removeTree, sha256OfFile } from './cache.js';
import { releaseIn, unpackedPackages } from './debian.js';
import { writeImage } from './image.js';
import { architecture, prepareMachine } from './machine.js';
import { fetchCoreDns, fetchKubernetes } from './programs.js';
import { type Log, run, settleAll } from './run.js';

const ARTIFACTS = join(CACHE, 'artifacts');
export const DEFAULT_KUBERNETES = '1.34.3';
const TESTED_KUBERNETES = ['1.31.4', '1.32.3', '1.33.4', DEFAULT_KUBERNETES];
const COREDNS_VERSION = '1.8.4';

export const PROBE_IMAGE = 'slipway.test/probe:1';
export const COREDNS_IMAGE = `registry.k8s.io/coredns/coredns:v${COREDNS_VERSION}`;
const PAUSE_IMAGES = ['registry.k8s.io/pause:3.10', 'registry.k8s.io/pause:3.10.1'];

const CONTROL_PLANE = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
export const { kubernetes: KUBERNETES_PROGRAMS, etcd: ETCD_PROGRAMS } = PROGRAMS;

/** Raise it when the code changes what an artifact holds, so that caches are rebuilt. */
const REVISION = '1';

export function checkVersion(version: string): void {
  if (!/^1\.\d+\.\d+$/.test(version)) {
    throw new InputError(`"${version}" is not a Kubernetes version. Give one such as ${DEFAULT_KUBERNETES}.`);
  }
}

/** The tested versions that a cluster at `version` can be upgraded to. */
export function newerVersions(version: string): string[] {
  return TESTED_KUBERNETES.filter((tested) => compareVersions(tested, version) > 0);
}

export function probeArchive(): string {
  return join(ARTIFACTS, 'images', architecture(), 'probe.tar');
}

/** Builds one folder of artifacts, with a digest beside each file. */
async function ensureFolder(path: string, recipe: Recipe, build: (folder: string) => Promise<void>): Promise<void> {
  await buildOnce(join(ARTIFACTS, path, architecture()), [REVISION, ...recipe], async (folder) => {
    await build(folder);
    for (const name of await readdir(folder)) {
      await writeFile(join(folder, `${name}.sha256`), await sha256OfFile(join(folder, name)));
    }
  });
}

/** conda-forge's builds ask for glibc's loader, even those that need no library. */
export async function glibc(): Promise<Record<string, string>> {
  const [triplet, loaderDirectory, loader] =
    architecture() === 'amd64'
      ? ['x86_64-linux-gnu', '/lib64', 'ld-linux-x86-64.so.2']
      : ['aarch64-linux-gnu', '/lib', 'ld-linux-aarch64.so.1'];
  const source = join(await unpackedPackages(['libc6']), 'lib', triplet);
  const libraries = ['libc.so.6', 'libdl.so.2', 'libpthread.so.0', 'libresolv.so.2'];
  return {
    [join(loaderDirectory, loader)]: join(source, loader),
    ...Object.fromEntries(libraries.map((name) => [join('/lib', triplet, name), join(source, name)])),
  };
}

function ensureKubernetes(version: string, log: Log): Promise<void> {
  return ensureFolder(`kubernetes/v${version}`, KUBERNETES_PROGRAMS, async (folder) => {
    log(`Fetching Kubernetes ${version}`);
    const prefix = join(folder, 'download');
    const bin = await fetchKubernetes(prefix, version, [...KUBERNETES_PROGRAMS, 'kube-log-runner']);
    for (const name of KUBERNETES_PROGRAMS) await copyFile(join(bin, name), join(folder, name));
    const base = { ...(await glibc()), '/go-runner': join(bin, 'kube-log-runner') };
    for (const name of CONTROL_PLANE) {
      await writeImage(join(folder, `${name}.tar`), {
        tags: [`registry.k8s.io/${name}:v${version}`],
        entrypoint: ['/go-runner'],
        programs: { ...base, [`/usr/local/bin/${name}`]: join(bin, name) },
      });
    }
    await removeTree(prefix);
  });
}

interface Packaged {
  project: string;
  suite: string;
  packages: [string, ...string[]];
  /** Where the packages have the programs. */
  directory: string;
  programs: string[];
}

const ETCD: Omit<Packaged, 'suite'> = {
  project: 'etcd',
  packages: ['etcd-server', 'etcd-client'],
  directory: 'usr/bin',
  programs: ETCD_PROGRAMS,
};

/** Debian's builds stand in for the makers'. Each must run on Debian 12, which forky's runc does not. */
const PACKAGED: Packaged[] = [
  { ...ETCD, suite: 'forky' },
  // An older one, to upgrade from.
  { ...ETCD, suite: 'trixie' },
  {
    project: 'containerd',
    suite: 'forky',
    packages: ['containerd'],
    directory: 'usr/bin',
    programs: PROGRAMS.containerd,
  },
  { project: 'runc', suite: 'bookworm', packages: ['runc'], directory: 'usr/sbin', programs: ['runc'] },
  {
    project: 'cni',
    suite: 'forky',
    packages: ['containernetworking-plugins'],
    directory: 'usr/lib/cni',
    programs: PROGRAMS.cni,
  },
];

async function ensurePackaged({ project, suite, packages, directory, programs }: Packaged, log: Log): Promise<void> {
  const unpacked = await unpackedPackages(packages, suite);
  const release = await releaseIn(unpacked, packages[0]);
  await ensureFolder(`${project}/v${release}`, programs, async (folder) => {
    log(`Fetching ${project} ${release}`);
    for (const name of programs) await copyFile(join(unpacked, directory, name), join(folder, name));
  });
}

function ensureImages(log: Log): Promise<void> {
  return ensureFolder('images', [...PAUSE_IMAGES, COREDNS_IMAGE, PROBE_IMAGE], async (folder) => {
    log('Building the pause, CoreDNS and probe images');
    const tools = await unpackedPackages(['busybox-static', 'catatonit']);
    // With -P, catatonit does what pause does: it reaps orphans until a signal ends it.
    await writeImage(join(folder, 'pause.tar'), {
      tags: PAUSE_IMAGES,
      entrypoint: ['/pause', '-P'],
      user: '65535:65535',
      programs: { '/pause': join(tools, 'usr/bin/catatonit') },
    });

    const busybox = join(tools, 'bin/busybox');
    const applets = (await run(busybox, ['--list'])).split('\n').filter((name) => name && name !== 'busybox');
    await writeImage(join(folder, 'probe.tar'), {
      tags: [PROBE_IMAGE],
      command: ['sh'],
      programs: { '/bin/busybox': busybox },
      links: Object.fromEntries(applets.map((name) => [`/bin/${name}`, 'busybox'])),
    });

    const prefix = join(folder, 'download');
    await writeImage(join(folder, 'coredns.tar'), {
      tags: [COREDNS_IMAGE],
      entrypoint: ['/coredns'],
      programs: { '/coredns': await fetchCoreDns(prefix, COREDNS_VERSION) },
    });
    await removeTree(prefix);
  });
}

/** Makes the shared artifacts directory hold these Kubernetes versions, etcd, the runtime and the images. Returns its path. */
export async function ensureArtifacts(versions: string[], log: Log = () => undefined): Promise<string> {
  versions.forEach(checkVersion);
  await prepareMachine(log);
  // One after another, since micromamba's runs would queue for its package cache anyway.
  const downloads = async (): Promise<void> => {
    await ensureImages(log);
    for (const version of versions) await ensureKubernetes(version, log);
  };
  await settleAll([...PACKAGED.map((each) => ensurePackaged(each, log)), downloads()]);
  return ARTIFACTS;
}
