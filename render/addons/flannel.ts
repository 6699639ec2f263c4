import type { Container } from 'kubernetes-types/core/v1.js';
import { flannel as schema } from '../../schemas/cluster/addons/network.js';
import { rangesIn } from '../../schemas/cluster/ip.js';
import { isIPv6 } from '../addresses.js';
import { CNI_PLUGINS } from '../paths.js';
import type { Module } from './addon.js';
import { fieldVariable, mounts, podArguments } from './container.js';
import { IMAGES } from './images.js';
import { allow, appOf, hostVolumes, mayRead, workload } from './workload.js';

const CONFIG = '/etc/kube-flannel';
const XTABLES_LOCK = '/run/xtables.lock';
const NODE_PATHS = { state: '/run/flannel', plugins: CNI_PLUGINS, networks: '/etc/cni/net.d' };

const CNI = {
  cniVersion: '0.4.0',
  name: 'flannel',
  plugins: [
    { type: 'flannel', delegate: { isDefaultGateway: true, hairpinMode: true } },
    { type: 'portmap', capabilities: { portMappings: true } },
  ],
};

export const flannel: Module = (view) => {
  const { plugin, podCidr, flannel: settings = schema.parse({}) } = view.cluster.network;
  if (plugin !== 'flannel') return [];
  const { image = IMAGES.flannel, cniImage = IMAGES.flannelCni, backend, extraArgs } = settings;
  const [v4, v6] = [false, true].map((wanted) => rangesIn(podCidr).find((each) => isIPv6(each) === wanted));
  const range = { ...(v4 ? { Network: v4 } : { EnableIPv4: false }), ...(v6 && { EnableIPv6: true, IPv6Network: v6 }) };
  const install = (name: string, from: string, source: string, target: string): Container => ({
    name,
    image: from,
    command: ['cp', '-f', source, target],
    volumeMounts: mounts({ config: CONFIG, plugins: NODE_PATHS.plugins, networks: NODE_PATHS.networks }),
  });
  const daemon: Container = {
    name: 'flannel',
    image,
    command: ['/opt/bin/flanneld'],
    args: podArguments({ 'kube-subnet-mgr': true, 'ip-masq': true }, extraArgs),
    env: [
      fieldVariable('POD_NAME', 'metadata.name'),
      fieldVariable('POD_NAMESPACE', 'metadata.namespace'),
      // The node address may not be on the default route's interface. --iface would be tried before these.
      // Given one address in a dual-stack cluster, flannel would not look for the other.
      ...((v4 && v6) || 'iface-regex' in extraArgs || 'iface-can-reach' in extraArgs
        ? []
        : [fieldVariable('FLANNELD_IFACE', 'status.hostIP')]),
    ],
    resources: { requests: { cpu: '50m', memory: '64Mi' } },
    securityContext: { capabilities: { add: ['NET_ADMIN', 'NET_RAW'] } },
    volumeMounts: mounts({ config: CONFIG, state: NODE_PATHS.state, lock: XTABLES_LOCK }),
  };
  return workload(view, appOf('flannel', settings.namespace), {
    kind: 'DaemonSet',
    rules: [mayRead('', 'nodes'), allow(['get'], '', 'pods'), allow(['patch'], '', 'nodes/status')],
    config: {
      'net-conf.json': JSON.stringify({ ...range, Backend: { Type: backend } }),
      'cni.json': JSON.stringify(CNI),
    },
    pod: {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      tolerations: [{ operator: 'Exists' }],
      initContainers: [
        install('plugin', cniImage, '/flannel', `${NODE_PATHS.plugins}/flannel`),
        install('network', image, `${CONFIG}/cni.json`, `${NODE_PATHS.networks}/10-flannel.conflist`),
      ],
      containers: [daemon],
      volumes: [...hostVolumes(NODE_PATHS), { name: 'lock', hostPath: { path: XTABLES_LOCK, type: 'FileOrCreate' } }],
    },
  });
};
