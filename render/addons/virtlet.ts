import type { Container } from 'kubernetes-types/core/v1.js';
import { whenEnabled } from './addon.js';
import { fieldVariable } from './container.js';
import { IMAGES } from './images.js';
import { allow, appOf, hostVolumes, mayRead, workload } from './workload.js';

/** Each is at the same path in the containers. */
const NODE_PATHS = {
  boot: '/boot',
  cgroups: '/sys/fs/cgroup',
  devices: '/dev',
  libvirt: '/var/lib/libvirt',
  'libvirt-logs': '/var/log/libvirt',
  'libvirt-sockets': '/var/run/libvirt',
  modules: '/lib/modules',
  'pod-logs': '/var/log/pods',
  pods: '/var/lib/kubelet/pods',
  run: '/run',
  state: '/var/lib/virtlet',
  'vm-logs': '/var/log/vms',
  'volume-plugins': '/usr/libexec/kubernetes/kubelet-plugins/volume/exec',
};
/** Virtlet mounts volumes and network namespaces in these, for the node and the other containers to see. */
const SHARED = ['pods', 'run', 'state'];

export const virtlet = whenEnabled('virtlet', (settings, view) => {
  const { image = IMAGES.virtlet, hosts, appArmor } = settings;
  const volumeMounts = Object.entries(NODE_PATHS).map(([name, mountPath]) => ({
    name,
    mountPath,
    mountPropagation: SHARED.includes(name) ? 'Bidirectional' : undefined,
  }));
  const container = (name: string, script: string, profile?: string): Container => ({
    name,
    image,
    command: [script],
    env: [fieldVariable('KUBE_NODE_NAME', 'spec.nodeName')],
    securityContext: {
      privileged: true,
      appArmorProfile: appArmor && profile ? { type: 'Localhost', localhostProfile: profile } : undefined,
    },
    volumeMounts,
  });
  const prepare: Container = {
    ...container('prepare', '/prepare-node.sh'),
    volumeMounts: [
      ...volumeMounts,
      { name: 'logs', mountPath: '/hostlog' },
      { name: 'data-root', mountPath: '/host-var-lib' },
      { name: 'plugins-target', mountPath: '/kubelet-volume-plugins' },
    ],
  };
  const prepared = { logs: '/var/log', 'data-root': '/var/lib', 'plugins-target': NODE_PATHS['volume-plugins'] };
  const [key, values] = hosts.length > 0 ? ['kubernetes.io/hostname', hosts] : ['extraRuntime', ['virtlet']];
  const nodeSelectorTerms = [{ matchExpressions: [{ key, operator: 'In', values }] }];
  return workload(view, appOf('virtlet', settings.namespace), {
    kind: 'DaemonSet',
    rules: [
      // A machine's cloud-init data may be in either of the last two, in any namespace.
      allow(['get'], '', 'nodes', 'configmaps', 'secrets'),
      allow(['create'], 'apiextensions.k8s.io', 'customresourcedefinitions'),
      mayRead('virtlet.k8s', 'virtletimagemappings', 'virtletconfigmappings'),
    ],
    pod: {
      hostNetwork: true,
      hostPID: true,
      dnsPolicy: 'ClusterFirstWithHostNet',
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
      initContainers: [prepare],
      containers: [
        container('libvirt', '/libvirt.sh', 'libvirtd'),
        container('virtlet', '/start.sh', 'virtlet'),
        container('vms', '/vms.sh', 'vms'),
      ],
      volumes: hostVolumes({ ...NODE_PATHS, ...prepared }),
    },
  });
});
