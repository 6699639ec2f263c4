// The cluster that a file of the fault matrix works on, and the states that its cases start from.
import { type Command, TestCluster } from './cluster.js';
import { installPackages, Traps, wipeOntoSmallDisks } from './faults.js';

/** How far the hosts have come: untouched, somewhere in a bootstrap that failed cleanly, or a whole cluster. */
export type Stage = 'bare' | 'begun' | 'built';

/** Two hosts with traps and small disks. */
export class Rig {
  readonly traps: Traps;
  stage: Stage = 'bare';
  private generation = 0;
  private lastApply: Command | undefined;

  private constructor(readonly cluster: TestCluster) {
    this.traps = new Traps(cluster);
    cluster.edit({
      containerd: { mirrors: { 'r0.test': ['https://mirror.test'] } },
      namespaces: { 'team-0': 'present' },
      addons: { manifests: this.manifestsOf(0) },
      registrySecrets: [{ name: 'pull', dockerConfig: cluster.write('docker.json', '{"auths":{}}') }],
    });
  }

  /** It must be wiped before use. */
  static async up(name: string): Promise<Rig> {
    return new Rig(await TestCluster.up({ name, hosts: 2 }));
  }

  async down(): Promise<void> {
    // A command that was left running would start the engine again.
    this.lastApply?.child.kill('SIGKILL');
    await this.cluster.down();
  }

  async wipe(): Promise<void> {
    await wipeOntoSmallDisks(this.cluster);
    this.traps.install();
    this.stage = 'bare';
  }

  /** Packages are never removed, so a bootstrap that is to be undone whole must find them installed. */
  async begin(): Promise<void> {
    if (this.stage === 'begun') return;
    if (this.stage === 'built') await this.wipe();
    await installPackages(this.cluster);
    this.stage = 'begun';
  }

  /** With `everySetting`, a reconfiguration then replaces the settings that it would otherwise add. */
  async build(everySetting: boolean): Promise<void> {
    if (this.stage === 'built') return;
    if (everySetting) this.editFile(true);
    const { code, output } = await this.apply().ended;
    if (code !== 0) throw new Error(`The cluster could not be built:\n${output}`);
    this.stage = 'built';
  }

  apply(...args: string[]): Command {
    return (this.lastApply = this.cluster.start('apply', '--yes', ...args));
  }

  /**
   * Gives every step work to do, or every step but the control plane's or the API proxy's. What the file cannot reach is
   * edited on the hosts. Gives a function that puts the file back.
   */
  async reconfigure(withControlPlane = true, withProxy = true): Promise<() => void> {
    const back = this.editFile(withControlPlane);
    const edited = (file: string, unit: string): string =>
      `echo '# ${this.generation}' >>/etc/kubernetes/${file}; systemctl restart ${unit}`;
    const routes = edited('pod-network/ipv4.routes', 'pod-network');
    await Promise.all([
      this.cluster.sh('cp1', `rm -f /opt/slipway/*/etcdutl; ${routes}`),
      this.cluster.sh('w1', withProxy ? `${routes}; ${edited('api-proxy.cfg', 'kube-api-proxy')}` : routes),
    ]);
    return back;
  }

  private editFile(withControlPlane: boolean): () => void {
    const { cluster } = this;
    const n = ++this.generation;
    const dockerConfig = cluster.write(
      `docker-${n}.json`,
      JSON.stringify({ auths: { 'r.test': { auth: btoa(`u:${n}`) } } }),
    );
    const previous = cluster.spec as { namespaces: object; containerd: { mirrors: object } };
    const without = (names: object) => Object.fromEntries(Object.keys(names).map((name) => [name, null]));
    return cluster.edit({
      hosts: cluster.hosts({
        cp1: {},
        w1: { labels: { generation: `g${n}` }, taints: [{ key: `g${n}`, effect: 'PreferNoSchedule' }] },
      }),
      containerd: { mirrors: { ...without(previous.containerd.mirrors), [`r${n}.test`]: ['https://mirror.test'] } },
      ...(withControlPlane && {
        auth: { tokens: [{ user: `user-${n}`, token: cluster.write(`token-${n}`, `token-number-${n}`) }] },
        etcd: { extraArgs: { 'max-txn-ops': 128 + n } },
        controlPlane: { apiServer: { extraSANs: [`g${n}.test`] } },
      }),
      kubelet: { config: { maxPods: 50 + n } },
      kubeProxy: { config: { configSyncPeriod: `${900 + n}s` } },
      namespaces: { ...without(previous.namespaces), [`team-${n}`]: 'present' },
      registrySecrets: [{ name: 'pull', dockerConfig }],
      addons: { coredns: { upstreams: [`198.18.250.${n}`] }, manifests: this.manifestsOf(n) },
    });
  }

  private manifestsOf(n: number): object[] {
    const object = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'own', namespace: 'default' },
      data: { n: `${n}` },
    };
    return [{ name: 'own', source: this.cluster.write(`own-${n}.yaml`, JSON.stringify(object)) }];
  }
}
