import { PROGRAMS } from '../schemas/programs.js';
import { versionsOf, type Versions } from '../schemas/stored/record.js';
import { binaryPath, logPath } from './paths.js';
import type { BinaryResource, Resource } from './resource.js';
import { isControlPlane, runsEtcd, runsStaticPods, type HostView } from './view.js';

export const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
/** All that a host may run. Each comes after those that it needs. */
export const DAEMONS = [
  'containerd',
  'pod-network',
  'etcd',
  ...COMPONENTS,
  'kube-api-proxy',
  'kube-virtual-ip',
  'kubelet',
  'kube-proxy',
];
export const LOGS = COMPONENTS.map(logPath);

/** Those that no unit runs. A daemon's link is made with its unit. */
const TOOLS = ['kubectl', 'etcdctl', 'etcdutl'];

export function kubernetesBinary({ cluster }: HostView, name: string): string {
  return binaryPath('kubernetes', cluster.kubernetes.version, name);
}

export function binaries(view: HostView): Resource[] {
  const { cluster, host } = view;
  const of = (project: keyof Versions, names: string[]): BinaryResource[] => {
    const version = versionsOf(cluster)[project];
    return names.map((name) => ({ kind: 'binary', project, version, name, path: binaryPath(project, version, name) }));
  };
  const components = isControlPlane(host) && !runsStaticPods(view) ? COMPONENTS : [];
  const all = [
    ...of('kubernetes', [
      'kubelet',
      ...(cluster.kubeProxy.enabled ? ['kube-proxy'] : []),
      ...(isControlPlane(host) ? ['kubectl'] : []),
      ...components,
    ]),
    ...of('etcd', runsEtcd(view) ? PROGRAMS.etcd : []),
  ];
  return [
    ...all,
    ...all
      .filter(({ name }) => TOOLS.includes(name))
      .map(({ name, path }): Resource => ({ kind: 'link', path: `/usr/local/bin/${name}`, target: path })),
    { kind: 'images', version: cluster.kubernetes.version, components: runsStaticPods(view) ? COMPONENTS : [] },
  ];
}
