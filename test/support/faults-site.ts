// The cluster on which the fault matrix does day-two work, and what is true of it, learnt without asking Slipway.
import { isDeepStrictEqual } from 'node:util';
import { Command, TestCluster } from './cluster.js';
import { installPackages, Traps } from './faults.js';
import { etcdMembers } from './workload.js';

export type Role = 'control-plane' | 'worker';
export type Facts = Record<string, string>;

const NODE_DAEMONS = ['kube-proxy', 'kubelet'];
const CONTROL_PLANE = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
export const NO_ANSWER = 'no answer';

/** What is kept and what runs on a host. A process names its release by where its program lies. */
const LOOK = `
  ls -d /etc/kubernetes /var/lib/etcd/member /var/lib/slipway 2>/dev/null
  readlink /proc/[0-9]*/exe 2>/dev/null | grep -E '^/opt/slipway/.*/(etcd|kube-.*|kubelet)( |$)' |
    sed 's|.*/etcd$|etcd|; s|.*/kubernetes-v||' | LC_ALL=C sort -u`;

interface Node {
  metadata: { name: string };
  spec: { unschedulable?: boolean };
  status: { conditions?: { type: string; status: string }[]; nodeInfo: { kubeletVersion: string } };
}

function describeNode({ metadata, status }: Node): string {
  const isReady = status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
  return `${metadata.name} ${isReady ? 'Ready' : 'NotReady'} ${/\d[\d.]+/.exec(status.nodeInfo.kubeletVersion)}`;
}

/** cp1 and w1, with traps. */
export class Site {
  readonly traps: Traps;
  private readonly commands: Command[] = [];

  private constructor(readonly cluster: TestCluster) {
    this.traps = new Traps(cluster);
    // The engine outlasts the test's looks between two runs.
    Object.assign(cluster.env, { PASSPHRASE: 'correct horse battery staple', SLIPWAY_IDLE_SECONDS: '600' });
    cluster.edit({
      run: { drain: { gracePeriodSeconds: 1 } },
      backup: { to: { directory: 'backups' }, passphrase: { env: 'PASSPHRASE' } },
    });
  }

  static async up(name: string): Promise<Site> {
    return new Site(await TestCluster.up({ name, hosts: 2, kubernetes: '1.33.4', upgrades: true }));
  }

  /** `spares` are further hosts, which the file does not list. */
  async prepare(...spares: string[]): Promise<void> {
    for (const name of spares) await this.cluster.lab.addHost(name);
    // Packages outlast a rollback and a reset, so they are part of how the hosts were.
    await installPackages(this.cluster);
    this.traps.install(['kubectl', 'etcdctl', 'dd', 'mktemp', 'nsenter']);
  }

  async down(): Promise<void> {
    // A command that was left running would start the engine again.
    for (const { child } of this.commands) child.kill('SIGKILL');
    await this.cluster.down();
  }

  /** Makes the edit, and applies the file unless the cluster is as it says already. */
  async reach(edit: Record<string, unknown> = {}): Promise<void> {
    const before = this.cluster.spec;
    this.cluster.edit(edit);
    if (!isDeepStrictEqual(before, this.cluster.spec) || !(await this.ask('get nodes'))) await this.cluster.apply();
  }

  get hosts(): string[] {
    return this.cluster.lab.hosts.map(({ name }) => name);
  }

  /** Starts `slipway WORDS`. */
  start(words: string[]): Command {
    this.commands.push(new Command(words, this.cluster.env));
    return this.commands.at(-1)!;
  }

  /** What kubectl prints, if the API server answers. */
  ask(args: string): Promise<string | undefined> {
    return this.cluster.kubectl(`--request-timeout 10s ${args}`).catch(() => undefined);
  }

  async facts(): Promise<Facts> {
    const [list, members, ...onHosts] = await Promise.all([
      this.ask('get nodes -o json'),
      etcdMembers(this.cluster).catch(() => [NO_ANSWER]),
      ...this.hosts.map(async (host) => [host, (await this.cluster.sh(host, LOOK)).replaceAll('\n', ' ')]),
    ]);
    const nodes: Node[] | undefined = list && JSON.parse(list).items;
    return {
      ...Object.fromEntries(onHosts),
      nodes: nodes?.map(describeNode).join() ?? NO_ANSWER,
      cordoned: nodes?.flatMap(({ metadata, spec }) => (spec.unschedulable ? metadata.name : [])).join() ?? '',
      etcd: members.join(),
    };
  }

  /** The facts of a cluster that is as the file now says. */
  factsOfFile(): Facts {
    const { hosts, kubernetes } = this.cluster.spec as {
      hosts: { name: string; role: Role }[];
      kubernetes: { version: string };
    };
    const members = hosts.toSorted((a, b) => a.name.localeCompare(b.name));
    const running = (names: string[]) => names.map((name) => `${kubernetes.version}/${name}`).join(' ');
    const on = {
      worker: `/etc/kubernetes /var/lib/slipway ${running(NODE_DAEMONS)}`,
      'control-plane': `/etc/kubernetes /var/lib/etcd/member /var/lib/slipway ${running([...CONTROL_PLANE, ...NODE_DAEMONS].sort())} etcd`,
    };
    return {
      ...this.factsOfNothing(),
      ...Object.fromEntries(members.map(({ name, role }) => [name, on[role]])),
      nodes: members.map(({ name }) => `${name} Ready ${kubernetes.version}`).join(),
      etcd: members.flatMap(({ name, role }) => (role === 'worker' ? [] : name)).join(),
    };
  }

  factsOfNothing(): Facts {
    const bare = Object.fromEntries(this.hosts.map((host) => [host, '']));
    return { ...bare, nodes: NO_ANSWER, cordoned: '', etcd: NO_ANSWER };
  }

  /** The objects that a proof has left. */
  async proofObjects(): Promise<string[]> {
    const names = await this.ask('get pods,services,jobs --all-namespaces --selector slipway/proof -o name');
    return names ? names.split('\n') : [];
  }
}
