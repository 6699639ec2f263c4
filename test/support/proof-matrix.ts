// What the harmful and the harmless changes share: their lab, the way to write one, and who can tell where it went.
import { stringify } from 'yaml';
import { TestCluster } from './cluster.js';
import { workloadOf } from './exercise.js';

/** The files whose change restarts each daemon. */
const SETTINGS = {
  etcd: '/etc/default/etcd',
  'kube-apiserver': '/etc/default/kube-apiserver',
  'kube-controller-manager': '/etc/default/kube-controller-manager',
  'kube-scheduler': '/etc/default/kube-scheduler',
  kubelet: '/etc/default/kubelet /etc/kubernetes/kubelet.yaml',
  'kube-proxy': '/etc/default/kube-proxy /etc/kubernetes/kube-proxy.yaml',
  containerd: '/etc/containerd/config.toml /etc/systemd/system/containerd.service.d/slipway.conf',
};

export type Daemon = keyof typeof SETTINGS;

export interface Change {
  /** Unset where no daemon's settings change. */
  daemon?: Daemon;
  edit(cluster: TestCluster): Record<string, unknown>;
}

export const change = (daemon: Daemon | undefined, fields: Record<string, unknown>): Change => ({
  daemon,
  edit: () => fields,
});

export const etcd = (extraArgs: object) => change('etcd', { etcd: { extraArgs } });
export const apiServer = (apiServer: object) => change('kube-apiserver', { controlPlane: { apiServer } });
export const controllers = (extraArgs: object) =>
  change('kube-controller-manager', { controlPlane: { controllerManager: { extraArgs } } });
export const scheduler = (scheduler: object) => change('kube-scheduler', { controlPlane: { scheduler } });
export const kubelet = (config: object) => change('kubelet', { kubelet: { config } });
export const kubeProxy = (config: object) => change('kube-proxy', { kubeProxy: { config } });
export const coredns = (coredns: object) => change(undefined, { addons: { coredns } });

export function schedulerProfile(profile: object): Change {
  const path = '/etc/scheduler/config.yaml';
  const content = stringify({
    apiVersion: 'kubescheduler.config.k8s.io/v1',
    kind: 'KubeSchedulerConfiguration',
    clientConnection: { kubeconfig: '/etc/kubernetes/scheduler.kubeconfig' },
    profiles: [profile],
  });
  return scheduler({ extraFiles: [{ path, content }], extraArgs: { config: path } });
}

export function addon(namespace: string, ...objects: object[]): Change {
  const text = objects.map((object) => stringify(object, { aliasDuplicateObjects: false })).join('---\n');
  return {
    edit: (cluster) => ({
      addons: { manifests: [{ name: 'extra', namespace, source: cluster.write('extra.yaml', text) }] },
    }),
  };
}

/** A webhook for new pods, whose Service does not exist. */
export function deadWebhook(more: object): object {
  const webhook = {
    name: 'dead.slipway.test',
    clientConfig: { service: { namespace: 'default', name: 'dead' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] }],
    ...{ sideEffects: 'None', admissionReviewVersions: ['v1'], ...more },
  };
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
  return { ...head, metadata: { name: 'dead' }, webhooks: [webhook] };
}

/** A cluster with one worker node, and a pod that lives on each node. */
export async function clusterInUse(name: string, controlPlanes = 3): Promise<TestCluster> {
  const cluster = await TestCluster.up({ name, hosts: controlPlanes + 1, controlPlanes });
  try {
    await cluster.apply();
    await cluster.kubectl('create -f -', JSON.stringify(workloadOf('DaemonSet', 'resident')));
    await cluster.kubectl('rollout status daemonset/resident --timeout 180s');
    return cluster;
  } catch (error) {
    await cluster.down();
    throw error;
  }
}

/** Gives a function that names the hosts where the daemon's settings have been written since, even if put back. */
export async function watchSettings(
  cluster: TestCluster,
  daemon: Daemon | undefined,
): Promise<() => Promise<string[]>> {
  const hosts = daemon ? cluster.lab.hosts.map(({ name }) => name) : [];
  const read = () => Promise.all(hosts.map((host) => cluster.sh(host, `stat -c %z ${SETTINGS[daemon!]} 2>&1 || true`)));
  const before = await read();
  return async () => {
    const after = await read();
    return hosts.filter((_, index) => after[index] !== before[index]);
  };
}
