// kubeadm over SSH, spared all that it can be: preflight when building, both add-ons, etcd's upgrade and RSA keys.
import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { quote } from 'shell-quote';
import { stringify } from 'yaml';
import { KUBELET_CONFIG } from '../../lab/cluster-file.js';
import type { Lab } from '../../lab/index.js';
import { binaryPath } from '../../render/paths.js';
import { ETCD, kubeadmPath } from '../hosts.js';
import { ssh } from '../ssh.js';

const PREPARE = new URL('./kubeadm-host.sh', import.meta.url);
const API = 'kubeadm.k8s.io/v1beta4';

const KUBELET = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  cgroupDriver: 'cgroupfs',
  failCgroupV1: false,
  oomScoreAdj: 0,
  maxOpenFiles: 16_384,
  ...KUBELET_CONFIG,
};

export class Kubeadm {
  private readonly token = `${randomBytes(3).toString('hex')}.${randomBytes(8).toString('hex')}`;
  private readonly certificateKey = randomBytes(32).toString('hex');
  private readonly endpoint: string;

  private constructor(
    private readonly lab: Lab,
    private readonly version: string,
  ) {
    this.endpoint = `${lab.host('cp1').address}:6443`;
  }

  /** Configures containerd, the kubelet's unit and the pod network. Slipway does these within its own time. */
  static async prepare(lab: Lab, version: string): Promise<Kubeadm> {
    const script = await readFile(PREPARE, 'utf8');
    const programs = ['kubelet', 'kubectl'].map((name) => binaryPath('kubernetes', version, name));
    const scriptFor = (index: number): string => `set -- ${quote([...programs, `198.19.${index}.0/24`])}\n${script}`;
    await Promise.all(lab.hosts.map(({ name }, index) => lab.sh(name, scriptFor(index))));
    return new Kubeadm(lab, version);
  }

  /** The first host, and then all the others at once. */
  async build(): Promise<void> {
    const others = this.lab.hosts.slice(1);
    const { token, certificateKey, endpoint } = this;
    const skipPhases = ['preflight', 'addon'];
    await this.configured('cp1', `init ${others.length > 0 ? '--upload-certs' : ''}`, [
      { apiVersion: API, kind: 'InitConfiguration', bootstrapTokens: [{ token }], certificateKey, skipPhases },
      {
        apiVersion: API,
        kind: 'ClusterConfiguration',
        kubernetesVersion: `v${this.version}`,
        controlPlaneEndpoint: endpoint,
        encryptionAlgorithm: 'ECDSA-P256',
        etcd: { local: { imageTag: `${ETCD}-0` } },
        networking: { podSubnet: '198.19.0.0/17', serviceSubnet: '198.19.128.0/20' },
        dns: { disabled: true },
        proxy: { disabled: true },
      },
      KUBELET,
    ]);
    const discovery = { bootstrapToken: { token, apiServerEndpoint: endpoint, unsafeSkipCAVerification: true } };
    await Promise.all(
      others.map(({ name, role }) => {
        const controlPlane = role === 'worker' ? undefined : { certificateKey };
        return this.configured(name, 'join', [
          { apiVersion: API, kind: 'JoinConfiguration', discovery, controlPlane, skipPhases: ['preflight'] },
        ]);
      }),
    );
  }

  /** The steps of kubeadm's upgrade guide, one host at a time as Slipway takes them by default. */
  async upgrade(to: string): Promise<void> {
    const { lab } = this;
    const options = '--etcd-upgrade=false --certificate-renewal=false --ignore-preflight-errors=all';
    for (const { name } of lab.hosts) {
      await ssh(lab, name, `${kubeadmPath(to)} upgrade ${name === 'cp1' ? `apply v${to} --yes` : 'node'} ${options}`);
    }
    for (const { name } of lab.hosts) {
      await this.kubectl(`drain ${name} --ignore-daemonsets`);
      const kubelet = binaryPath('kubernetes', to, 'kubelet');
      await ssh(lab, name, `ln -sf ${kubelet} /usr/local/bin/kubelet; systemctl restart kubelet`);
      const conditions = [`jsonpath={.status.nodeInfo.kubeletVersion}=v${to}`, 'condition=Ready'];
      const waits = conditions.map((condition) => `wait --for '${condition}' --timeout 180s node/${name}`);
      await this.kubectl(...waits, `uncordon ${name}`);
    }
  }

  /** Tries each command again if it fails, since the one API server that kubectl knows may be restarting. */
  private kubectl(...commands: string[]): Promise<string> {
    const tried = commands.map((command) =>
      quote(['timeout', '300', 'sh', '-c', `until kubectl ${command}; do sleep 1; done`]),
    );
    return ssh(this.lab, 'cp1', tried.join('\n'));
  }

  private configured(host: string, command: string, documents: object[]): Promise<string> {
    const script = `cat >/root/kubeadm.yaml; ${kubeadmPath(this.version)} ${command} --config /root/kubeadm.yaml`;
    return ssh(this.lab, host, script, documents.map((document) => stringify(document)).join('---\n'));
  }
}
