// Fresh lab hosts that already have the packages, programs and images, the same for Slipway and its peers.
import { chmod, copyFile, mkdir, readFile, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ETCD_PROGRAMS, glibc, KUBERNETES_PROGRAMS } from '../lab/artifacts.js';
import { cached, removeTree } from '../lab/cache.js';
import { ensureHostImage, unpackedPackages } from '../lab/debian.js';
import { writeImage } from '../lab/image.js';
import { ensureArtifacts, labDown, labUp, type Lab, type LabOptions } from '../lab/index.js';
import { architecture } from '../lab/machine.js';
import { fetchKubernetes } from '../lab/programs.js';
import { run } from '../lab/run.js';
import { hostDirectory } from '../lab/state.js';
import { COMPONENTS } from '../render/binaries.js';
import { binaryPath } from '../render/paths.js';

export const [OLD, NEW, ETCD] = ['1.33.4', '1.34.3', '3.5.16'];
const SETUP = new URL('./host-layer.sh', import.meta.url);
const PYTHON: [string, ...string[]] = ['python3.11-minimal', 'libpython3.11-minimal', 'libpython3.11-stdlib'];

export const kubeadmPath = (version: string): string => `/opt/kubeadm/v${version}/kubeadm`;

const BINARIES = [
  ...[OLD, NEW].flatMap((version) => KUBERNETES_PROGRAMS.map((name) => ['kubernetes', version, name] as const)),
  ...ETCD_PROGRAMS.map((name) => ['etcd', ETCD, name] as const),
].map(([project, version, name]) => ({
  onHost: binaryPath(project, version, name),
  artifact: join(project, `v${version}`, architecture(), name),
}));

export async function withLab<T>(options: LabOptions & { name: string }, work: (lab: Lab) => Promise<T>): Promise<T> {
  await labDown(options.name);
  const lab = await labUp(options);
  return work(lab).finally(() => lab.down());
}

async function place(source: string, path: string, how = copyFile): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await how(source, path);
}

async function fillLayer(directory: string, artifacts: string): Promise<void> {
  const layer = join(directory, 'layer');
  await withLab({ name: 'bench-layer', hosts: 1 }, async (lab) => {
    const host = hostDirectory(lab.name, 'cp1');
    await run('cp', ['-a', join(await unpackedPackages(PYTHON), 'usr'), join(host, 'rootfs')]);
    await lab.sh('cp1', await readFile(SETUP, 'utf8'));
    await lab.stop('cp1');
    await run('cp', ['-a', join(host, 'disk/upper'), layer]);
    await removeTree(join(layer, 'var/log/journal'));
  });
  for (const { onHost, artifact } of BINARIES) {
    await place(join(artifacts, artifact), join(layer, onHost));
    await chmod(join(layer, onHost), 0o755);
    // Without the image archives, since the hosts have those images.
    for (const file of [artifact, `${artifact}.sha256`])
      await place(join(artifacts, file), join(directory, 'artifacts', file), (from, to) => symlink(from, to));
  }
  for (const version of [OLD, NEW]) {
    const download = join(directory, 'download');
    const bin = await fetchKubernetes(download, version, ['kubeadm']);
    await place(join(bin, 'kubeadm'), join(layer, kubeadmPath(version)));
    await removeTree(download);
    for (const name of COMPONENTS) {
      const archive = join(artifacts, 'kubernetes', `v${version}`, architecture(), `${name}.tar`);
      await place(archive, join(layer, 'opt/images', version, `${name}.tar`));
    }
  }
  for (const name of ['pause.tar', 'probe.tar'])
    await place(join(artifacts, 'images', architecture(), name), join(layer, 'opt/images', name));
  await writeImage(join(layer, 'opt/images/etcd.tar'), {
    tags: [`registry.k8s.io/etcd:${ETCD}-0`],
    programs: { ...(await glibc()), '/usr/local/bin/etcd': join(layer, binaryPath('etcd', ETCD, 'etcd')) },
  });
}

export interface Hosts {
  lab: Lab;
  /** For `kubernetes.artifacts.directory`. */
  artifacts: string;
}

interface HostOptions extends Pick<LabOptions, 'hosts' | 'controlPlanes'> {
  /** The versions whose control-plane images are needed. With none, only the images for pods are loaded. */
  images?: string[];
}

/** Its `layer` has the files of a host that has everything, and its `artifacts` the programs among them. */
export async function benchDirectory(): Promise<string> {
  const [artifacts, { repository }] = [await ensureArtifacts([OLD, NEW]), await ensureHostImage(console.error)];
  const recipe = [SETUP, repository, ...BINARIES.map(({ artifact }) => artifact)];
  return cached('bench', recipe, (staging) => fillLayer(staging, artifacts));
}

/** Does the work on hosts that are booted for it alone. */
export async function withHosts<T>({ images, ...size }: HostOptions, work: (hosts: Hosts) => Promise<T>): Promise<T> {
  const directory = await benchDirectory();
  return withLab({ name: 'bench', ...size, layer: join(directory, 'layer') }, async (lab) => {
    const load = ({ name, role }: Lab['hosts'][number]): Promise<string> => {
      const own = role === 'worker' ? [] : (images ?? []).flatMap((version) => [`${version}/*.tar`, 'etcd.tar']);
      const archives = [...new Set(['pause.tar', 'probe.tar', ...own])].join(' ');
      const script = `for archive in ${archives}; do ctr -n k8s.io images import "$archive" || exit; done`;
      return lab.sh(name, `systemctl start containerd && cd /opt/images && ${script}`);
    };
    if (images) await Promise.all(lab.hosts.map(load));
    // Or writing these back would slow whichever side needed more of them.
    await run('sync', []);
    return work({ lab, artifacts: join(directory, 'artifacts') });
  });
}
