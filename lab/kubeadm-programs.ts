// What a cluster of kubeadm's needs beside the lab's artifacts: kubeadm itself, and images of etcd and kube-proxy.
import { copyFile, link, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { compareVersions } from '../schemas/cluster/versions.js';
import { ensureArtifacts, glibc } from './artifacts.js';
import { cached, removeTree } from './cache.js';
import { writeImage } from './image.js';
import type { Lab } from './lab.js';
import { architecture } from './machine.js';
import { fetchKubernetes } from './programs.js';
import { run } from './run.js';
import { hostDirectory } from './state.js';

const TOOLS = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
/** Without these names, a kube-proxy that starts again takes its entries in nftables for stale ones, and deletes them. */
const PROTOCOLS = '/etc/protocols';

export const rootOf = (lab: Lab, host: string): string => join(hostDirectory(lab.name, host), 'rootfs');

export async function newestEtcd({ artifacts }: Lab): Promise<string> {
  const versions = (await readdir(join(artifacts, 'etcd'))).flatMap((name) => /^v(.*)/.exec(name)?.[1] ?? []);
  return versions.sort(compareVersions).at(-1) ?? '';
}

/** The host's own iptables and nft with their libraries, by their paths in the image. */
async function firewallTools(lab: Lab, host: string): Promise<Record<string, string>> {
  const programs = `${[...TOOLS, 'nft', 'conntrack'].map((name) => `/usr/sbin/${name}`).join(' ')} /usr/lib/*/xtables/*`;
  const paths = `{ ls ${programs} ${PROTOCOLS}; ldd ${programs} | grep -o '[[:space:]]/[^ ]*'; } | tr -d ' \t' | sort -u`;
  const listed = await lab.sh(host, `${paths} | while read -r path; do echo "$path $(readlink -f "$path")"; done`);
  const pairs = listed.split('\n').map((line) => line.split(' '));
  return Object.fromEntries(pairs.map(([path = '', real = '']) => [path, join(rootOf(lab, host), real)]));
}

/** Puts a release's programs in /usr/bin and its images in containerd. The host must have containerd and iptables. */
export async function installRelease(lab: Lab, host: string, version: string): Promise<void> {
  const [artifacts, etcd] = [await ensureArtifacts([version]), await newestEtcd(lab)];
  const folder = (path: string): string => join(artifacts, path, architecture());
  const release = folder(`kubernetes/v${version}`);
  const own = await cached('kubeadm', [version, etcd, PROTOCOLS], async (staging) => {
    const download = join(staging, 'download');
    await link(join(await fetchKubernetes(download, version, ['kubeadm']), 'kubeadm'), join(staging, 'kubeadm'));
    await removeTree(download);
    await writeImage(join(staging, 'etcd.tar'), {
      tags: [`registry.k8s.io/etcd:${etcd}-0`],
      programs: { ...(await glibc()), '/usr/local/bin/etcd': join(folder(`etcd/v${etcd}`), 'etcd') },
    });
    await writeImage(join(staging, 'kube-proxy.tar'), {
      tags: [`registry.k8s.io/kube-proxy:v${version}`],
      programs: {
        ...(await glibc()),
        ...(await firewallTools(lab, host)),
        '/usr/local/bin/kube-proxy': join(release, 'kube-proxy'),
      },
    });
  });
  const bin = join(rootOf(lab, host), 'usr/bin');
  // A program that runs cannot be written to, so each takes the place of the last.
  await run('cp', [
    '--remove-destination',
    join(own, 'kubeadm'),
    join(release, 'kubelet'),
    join(release, 'kubectl'),
    bin,
  ]);
  const ofControlPlane = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
  const archives = [
    ...['pause', 'probe', 'coredns'].map((name) => join(folder('images'), `${name}.tar`)),
    join(own, 'kube-proxy.tar'),
    ...(lab.host(host).role === 'worker'
      ? []
      : [join(own, 'etcd.tar'), ...ofControlPlane.map((name) => join(release, `${name}.tar`))]),
  ];
  for (const archive of archives) {
    await copyFile(archive, join(rootOf(lab, host), 'root/image.tar'));
    await lab.sh(host, 'ctr -n k8s.io images import /root/image.tar && rm /root/image.tar');
  }
}
