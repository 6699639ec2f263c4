import { existsSync, mkdirSync, readFileSync, rmSync, statfsSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { createDisk, removeDisk } from '../../lab/disk.js';
import type { Lab } from '../../lab/index.js';
import { run, settleAll } from '../../lab/run.js';
import { hostDirectory, readState } from '../../lab/state.js';
import { type Command, eventually, type TestCluster } from './cluster.js';

const TRAP = readFileSync(new URL('./trap.sh', import.meta.url), 'utf8');
const PROGRAMS = ['systemd-run', 'cat', 'gzip', 'dd', 'df', 'flock', 'timeout'];

/** Points on lab hosts at which a run is held, or fails. A point is a step's name, or one of those in trap.sh. */
export class Traps {
  constructor(private readonly cluster: TestCluster) {}

  private path(host: string, ...parts: string[]) {
    return join(hostDirectory(this.cluster.lab.name, host), 'rootfs', ...parts);
  }

  /** `more` are the further programs to stand in for, each of which then starts a little more slowly. */
  install(more: string[] = []): void {
    for (const { name } of this.cluster.lab.hosts) {
      mkdirSync(this.path(name, 'traps'));
      writeFileSync(this.path(name, 'traps/trap.sh'), TRAP, { mode: 0o755 });
      for (const program of new Set([...PROGRAMS, ...more]))
        symlinkSync('/traps/trap.sh', this.path(name, 'usr/local/sbin', program));
    }
  }

  /** Holds the next commit of that point once, after `depth` thousandths of its operations. */
  arm(host: string, point: string, depth = 999): void {
    writeFileSync(this.path(host, 'traps', point), String(depth));
  }

  /** Fails every commit of that point. Gives the cure. */
  break(host: string, point: string, depth = 999): () => void {
    this.arm(host, point, depth);
    writeFileSync(this.path(host, 'traps', `${point}.fail`), '');
    return () => this.clear(host, point);
  }

  isHolding(host: string, point: string): boolean {
    return existsSync(this.path(host, 'traps', `${point}.held`));
  }

  hasFailed(host: string, point: string): boolean {
    return existsSync(this.path(host, 'traps', `${point}.failed`));
  }

  /** Waits until the run stands in the trap, and fails if the command ends first. */
  async sprung(host: string, point: string, command: Command): Promise<void> {
    while (!this.isHolding(host, point)) {
      if (!command.running) throw new Error(`It ended before ${point} on ${host}:\n${command.output}`);
      await sleep(25);
    }
  }

  clear(host: string, point: string): void {
    for (const ending of ['', '.held', '.fail', '.failed'])
      rmSync(this.path(host, 'traps', point + ending), { force: true });
  }
}

const CNI_CACHE = '/var/lib/cni/results';
const DISK_SIZE = '3g';
/** What the host may still write between the measuring of its disk and the shrinking. */
const SLACK_BYTES = 32 << 20;

/** Gives every host a bare root file system of 3 GiB of its own, which can be filled. Data directories lie outside it. */
export async function wipeOntoSmallDisks({ lab }: TestCluster): Promise<void> {
  const state = await readState(lab.name);
  await settleAll(
    lab.hosts.map(async ({ name }) => {
      const disk = join(hostDirectory(lab.name, name), 'disk');
      await lab.stop(name);
      await removeDisk(lab.name, name);
      for (const data of ['containerd', 'kubelet', 'etcd']) mkdirSync(join(disk, data), { recursive: true });
      await run('mount', ['-t', 'tmpfs', '-o', `size=${DISK_SIZE}`, 'tmpfs', disk]);
      try {
        await createDisk(state, lab.host(name));
        mkdirSync(join(disk, 'handle'));
        await run('mount', ['--bind', join(disk, 'handle'), diskHandle(lab, name)]);
      } finally {
        // The overlay keeps it, so it goes with the host.
        await run('umount', ['--lazy', disk]);
      }
      await lab.start(name);
    }),
  );
}

/** A mount of an empty directory of a small disk, by which it is resized. It is unmounted with the host's root. */
const diskHandle = (lab: Lab, host: string): string => join(hostDirectory(lab.name, host), 'rootfs/mnt');

const resizeDisk = (lab: Lab, host: string, size: string | number): Promise<unknown> =>
  run('mount', ['-o', `remount,size=${size}`, diskHandle(lab, host)]);

/** Leaves no free block on a small disk. It is shrunk first, which spares writing gigabytes. */
export async function fillDisk(cluster: TestCluster, host: string): Promise<void> {
  // containerd keeps this outside its data directory, and a file that it leaves empty here wedges that pod for good.
  await cluster.sh(host, `mkdir -p ${CNI_CACHE}; mountpoint -q ${CNI_CACHE} || mount -t tmpfs tmpfs ${CNI_CACHE}`);
  // Using up an upload must not free a block, or the writes would get through.
  await cluster.sh(host, '[ ! -d /var/lib/slipway/stage ] || cp -al /var/lib/slipway/stage /filler-uploads');
  // Uploads that go on meanwhile can outgrow the slack, and the kernel then refuses.
  await eventually('a smaller disk', async () => {
    const { blocks, bfree, bsize } = statfsSync(diskHandle(cluster.lab, host));
    await resizeDisk(cluster.lab, host, (blocks - bfree) * bsize + SLACK_BYTES);
    return true;
  });
  await cluster.sh(host, 'cat /dev/zero >/filler 2>/dev/null; df --output=avail / | grep -qw 0');
}

/** Undoes `fillDisk`. */
export async function freeDisk(cluster: TestCluster, host: string): Promise<void> {
  await resizeDisk(cluster.lab, host, DISK_SIZE);
  await cluster.sh(host, 'rm -rf /filler /filler-uploads');
}

/** Installs the packages that a run would, since no rollback or reset removes them. */
export async function installPackages(cluster: TestCluster): Promise<void> {
  const packages = 'containerd runc iptables conntrack socat curl openssl haproxy containernetworking-plugins';
  const script = `apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${packages}`;
  await Promise.all(cluster.lab.hosts.map(({ name }) => cluster.sh(name, script)));
}

const OWNED = [
  '/etc/kubernetes /etc/default /etc/systemd/system /etc/containerd /etc/cni /etc/sysctl.d /etc/modules-load.d',
  '/etc/logrotate.d /srv/kubernetes /opt/slipway /usr/local/bin /root/.kube',
].join(' ');
const UNITS =
  'containerd pod-network etcd kube-apiserver kube-controller-manager kube-scheduler kube-api-proxy kubelet kube-proxy';

/** Every path that Slipway may own, every unit's state, and the objects that it manages, a line for each. */
export async function snapshotOf(cluster: TestCluster, hosts = cluster.lab.hosts.map(({ name }) => name)) {
  // A daemon that lost its lease in an outage of the API server may exit just after the outage has ended.
  const script = `
    find ${OWNED} -path /root/.kube/cache -prune -o -printf '%p %y %m %U:%G %l\\n' 2>/dev/null | sort
    find ${OWNED} -path /root/.kube/cache -prune -o -type f -size -1000k -exec sha256sum {} + 2>/dev/null | sort -k2
    for _ in $(seq 100); do systemctl is-active kube-controller-manager kube-scheduler | grep -q activating || break; sleep 0.2; done
    for unit in ${UNITS}; do echo "$unit $(systemctl is-active $unit) $(systemctl is-enabled $unit 2>/dev/null)"; done
    ls -d /var/lib/etcd/member 2>/dev/null || true`;
  const onHosts = await Promise.all(
    hosts.map(async (host) => (await cluster.sh(host, script)).split('\n').map((line) => `${host}: ${line}`)),
  );
  if (!onHosts.flat().includes(`${cluster.controlPlane}: /var/lib/etcd/member`)) return onHosts.flat();

  const owned = 'namespaces,secrets,configmaps,services,deployments,clusterrolebindings -A -l slipway/step';
  const lists = await Promise.all(['nodes', owned].map((what) => cluster.kubectl(`get ${what} -o json`)));
  const objects = lists
    .flatMap((list) => JSON.parse(list).items)
    .map(({ kind, metadata: { name, namespace, labels }, spec, data }) => {
      // These come and go with a node's health.
      const taints = spec?.taints?.filter(({ key }: { key: string }) => !key.startsWith('node.kubernetes.io/')) ?? [];
      return JSON.stringify([kind, namespace, name, labels, { ...spec, taints }, data]);
    });
  return [...onHosts.flat(), ...objects];
}
