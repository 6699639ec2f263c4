// The flat keys and the grains of Kubernetes' own states, cluster/saltbase.
import { importSaltbaseCloud } from './cloud.js';
import type { Context } from './context.js';
import { API, CONTROLLERS, flagsOfLine, importFlags, importGates, importPlugins } from './flags.js';
import { checkDnsServer } from './network.js';
import { importSaltbaseUsers } from './saltbase-users.js';

/** Each field, and its key. */
const VALUES = {
  'network.podCidr': 'cluster_cidr',
  'network.serviceCidr': 'service_cluster_ip_range',
  'network.dnsDomain': 'dns_domain',
  'addons.coredns.replicas': 'dns_replicas',
  [`${CONTROLLERS}.clusterName`]: 'instance_prefix',
  [`${CONTROLLERS}.terminatedPodGcThreshold`]: 'terminated_pod_gc_threshold',
};

const SWITCHES = {
  [`${API}.allowPrivileged`]: 'allow_privileged',
  [`${CONTROLLERS}.allocateNodeCidrs`]: 'allocate_node_cidrs',
  [`${CONTROLLERS}.garbageCollector`]: 'enable_garbage_collector',
  [`${CONTROLLERS}.hostpathProvisioner`]: 'enable_hostpath_provisioner',
  'addons.coredns.enabled': 'enable_cluster_dns',
};

const DAEMONS = [
  ['kube-apiserver', API, 'api_server_test_log_level', 'apiserver_test_args'],
  ['kube-controller-manager', CONTROLLERS, 'controller_manager_test_log_level', 'controller_manager_test_args'],
  ['kube-scheduler', 'controlPlane.scheduler', 'scheduler_test_log_level', 'scheduler_test_args'],
  ['kubelet', 'kubelet', 'kubelet_test_log_level', 'kubelet_test_args'],
  ['kube-proxy', 'kubeProxy', 'kubeproxy_test_log_level', 'kubeproxy_test_args'],
] as const;

/** Any of these marks a pillar as saltbase's. */
export const SALTBASE_KEYS: string[] = [
  ...Object.values({ ...VALUES, ...SWITCHES }),
  ...DAEMONS.flatMap(([, , ...keys]) => keys),
  ...['log_level', 'admission_control', 'network_provider', 'dns_server', 'kube_docker_registry'],
];

function importPodNetwork({ draft, pillar }: Context): void {
  const source = pillar.at('network_provider');
  const provider = source.text()?.toLowerCase() ?? 'none';
  if (provider === 'kubenet') draft.set(`${CONTROLLERS}.allocateNodeCidrs`, true, source);
  if (provider === 'flannel' || provider === 'calico') {
    draft.set('network.plugin', provider, source);
  } else if (provider !== 'kubenet' && provider !== 'none') {
    draft.set('network.plugin', 'none', source);
    source.warn('becomes none: install that pod network yourself.');
  } else if (source.exists) {
    source.warn("becomes bridge, which routes each node's range to it, so the nodes must share a network.");
  }
}

function importAddons({ draft, pillar }: Context): void {
  const sections = { enable_cluster_ui: 'dashboard', enable_dns_horizontal_autoscaler: 'dnsAutoscaler' };
  for (const [name, section] of Object.entries(sections)) {
    if (pillar.at(name).flag()) draft.set(`addons.${section}`, {}, pillar.at(name));
  }
  const monitoring = pillar.at('enable_cluster_monitoring');
  const kind = monitoring.text()?.toLowerCase() ?? 'none';
  if (['none', 'false'].includes(kind)) return;
  draft.set('addons.heapster', {}, monitoring);
  if (/influxdb|true/.test(kind)) draft.set('addons.influxdb', {}, monitoring);
  if (/google|stackdriver/.test(kind)) monitoring.warn("Heapster no longer writes to Google's monitoring.");
}

function importDaemons(context: Context): void {
  const { draft, pillar } = context;
  const level = flagsOfLine(pillar.at('log_level'));
  const verbosity = level.find(({ name }) => name === 'v');
  draft.set('controlPlane.verbosity', verbosity?.value, verbosity?.source);
  for (const [daemon, field, ownLevel, args] of DAEMONS) {
    const shared = field.startsWith('controlPlane') ? level.filter((flag) => flag !== verbosity) : level;
    const own = flagsOfLine(pillar.at(ownLevel));
    const all = [...(own.length > 0 ? own : shared), ...flagsOfLine(pillar.at(args))];
    // The later of two flags won, without a word.
    importFlags(context, daemon, field, [...new Map(all.map((flag) => [flag.name, flag])).values()]);
  }
}

export async function importSaltbase(context: Context): Promise<void> {
  const { draft, pillar, grains, options } = context;
  if (options.keepEtcd)
    pillar.refuse(
      "saltbase's pillar names no etcd",
      'Leave out --keep-etcd, and set etcd.external in the --hosts file.',
    );
  draft.set('controlPlane.mode', 'static-pods');
  draft.set('controlPlane.legacyMasterRole', true);
  draft.set(`${API}.port`, 443);
  draft.set(`${CONTROLLERS}.livenessProbe`, { initialDelaySeconds: 15, timeoutSeconds: 15 });
  draft.copy([], pillar, VALUES);
  for (const [field, name] of Object.entries(SWITCHES)) draft.set(field, pillar.at(name).flag(), pillar.at(name));
  importPodNetwork(context);
  importAddons(context);
  importSaltbaseCloud(context);

  const gates = grains.at('feature_gates');
  importGates(context, { name: 'feature-gates', value: gates.text() ?? '', source: gates });
  const plugins = pillar.at('admission_control');
  if (plugins.text())
    importPlugins(context, { name: 'admission-control', value: plugins.text() ?? '', source: plugins });
  const registry = pillar.at('kube_docker_registry');
  if (/^(k8s\.gcr\.io|gcr\.io\/google[_-]containers)$/.test(registry.text() ?? '')) {
    registry.warn('has no current images, so registry.k8s.io is used.');
  } else {
    draft.set('kubernetes.imageRegistry', registry.text(), registry);
  }
  importDaemons(context);

  const args = pillar.at('apiserver_test_args');
  const mode = flagsOfLine(args).findLast(({ name }) => name === 'authorization-mode');
  await importSaltbaseUsers(context, mode && String(mode.value).split(','), mode ? args : pillar);
  checkDnsServer(context, pillar.at('dns_server'));
}
