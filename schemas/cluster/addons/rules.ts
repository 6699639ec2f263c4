// Rules that span the fields of add-ons.
import type { FieldPath, Problem } from '../../issues.js';
import { addressIn, contains, isDualStack, parseCidr, parseIp, rangesIn, splitHostPort } from '../ip.js';
import { repeats, type Passed, type Rule } from '../rule.js';
import type { ClusterSpec } from '../spec.js';
import { NETWORK_ADDONS, WITHOUT_POLICIES } from './network.js';

const missing = (path: FieldPath, fix: string): Problem => ({ path, message: 'is missing', fix });

function* networkSettings({ network }: ClusterSpec): Iterable<Problem> {
  for (const name of (['bridge', ...NETWORK_ADDONS] as const).filter(
    (each) => network[each] && each !== network.plugin,
  )) {
    const fix = `Set "plugin: ${name}", or remove this section.`;
    yield { path: ['network', name], message: `is set, but the plugin is ${network.plugin}`, fix };
  }
  if (network.plugin === 'opencontrail' && !network.opencontrail) {
    yield missing(['network', 'opencontrail'], 'Add it, with apiHost.');
  }
  if (network.plugin === 'opencontrail' && isDualStack(network)) {
    const fix = 'Keep one range in podCidr and in serviceCidr, or choose another plugin.';
    yield { path: ['network', 'plugin'], message: 'opencontrail has no dual stack', fix };
  }
  if (network.calico?.encapsulation === 'ipip' && network.podCidr.includes(':')) {
    yield { path: ['network', 'calico', 'encapsulation'], message: 'ipip cannot carry IPv6', fix: 'Write vxlan.' };
  }
}

function* fitsPlugin({ network: { plugin }, addons, kubeProxy }: ClusterSpec): Iterable<Problem> {
  if (addons.networkPolicies?.enabled && ![...WITHOUT_POLICIES, 'none'].includes(plugin)) {
    const message = `is not needed, since ${plugin} enforces policies itself`;
    yield { path: ['addons', 'networkPolicies'], message, fix: 'Remove it.' };
  }
  if (!kubeProxy.enabled && !['cilium', 'none'].includes(plugin)) {
    const message = `is false, and with the plugin ${plugin} no Service would work`;
    yield { path: ['kubeProxy', 'enabled'], message, fix: 'Remove it, or use the plugin cilium.' };
  }
}

function* dnsServers({ addons: { coredns, kubeDns, dnsAutoscaler }, network }: ClusterSpec): Iterable<Problem> {
  if (coredns.enabled && kubeDns?.enabled) {
    const fix = 'Set addons.coredns.enabled to false, and kube-dns takes its place.';
    yield { path: ['addons', 'kubeDns'], message: 'is enabled along with CoreDNS', fix };
  }
  if (dnsAutoscaler?.enabled && !coredns.enabled && !kubeDns?.enabled) {
    yield { path: ['addons', 'dnsAutoscaler'], message: 'has no DNS server to scale', fix: 'Enable one.' };
  }
  const [serviceRange] = rangesIn(network.serviceCidr);
  const [address, range] = [parseIp(coredns.etcd?.address ?? ''), parseCidr(serviceRange)];
  if (address && range && !contains(range, address)) {
    const message = `is outside network.serviceCidr ${serviceRange}`;
    yield { path: ['addons', 'coredns', 'etcd', 'address'], message, fix: 'Choose a free address inside it.' };
  }
  // Cluster names would still resolve, so nothing would show until a pod asked for another.
  const own = rangesIn(network.serviceCidr).flatMap((each) => (parseCidr(each) ? addressIn(each, 10n) : []));
  for (const [index, upstream] of (coredns.upstreams ?? []).entries()) {
    if (!own.includes(parseIp(splitHostPort(upstream)?.host ?? upstream)?.toString() ?? '')) continue;
    const fix = 'Name a resolver outside the cluster.';
    yield { path: ['addons', 'coredns', 'upstreams', index], message: 'is cluster DNS itself', fix };
  }
}

function* dnsProvider({ addons: { externalDns, coredns } }: ClusterSpec): Iterable<Problem> {
  if (!externalDns?.enabled) return;
  const path = ['addons', 'externalDns'];
  const { provider, domains, google, environment, credentials } = externalDns;
  if (domains.length === 0) yield missing([...path, 'domains'], 'List the zones that ExternalDNS may change.');
  if (provider === 'google' && !google) yield missing([...path, 'google'], 'Add it, with project.');
  if (provider === 'designate' && !('OS_AUTH_URL' in { ...environment, ...credentials })) {
    yield missing([...path, 'environment', 'OS_AUTH_URL'], "Add Keystone's URL.");
  }
  if (provider === 'coredns' && !coredns.enabled) {
    yield { path: [...path, 'provider'], message: 'is coredns, which is disabled', fix: 'Enable addons.coredns.' };
  }
}

function* loadBalancer({ addons: { metallb } }: ClusterSpec): Iterable<Problem> {
  if (!metallb?.enabled) return;
  const path = ['addons', 'metallb'];
  const { addresses, protocol, peers } = metallb;
  if (addresses.length === 0) yield missing([...path, 'addresses'], 'List at least one range.');
  if (protocol === 'bgp' && peers.length === 0) yield missing([...path, 'peers'], 'List at least one router.');
  if (protocol !== 'bgp' && peers.length > 0) {
    yield { path: [...path, 'peers'], message: 'has no use on layer2', fix: 'Set "protocol: bgp", or remove it.' };
  }
}

function* monitors({ addons: { prometheus, fluentd }, hosts }: ClusterSpec): Iterable<Problem> {
  const path = ['addons', 'prometheus'];
  if (prometheus?.enabled && prometheus.dataDirectory && prometheus.replicas > hosts.length) {
    const fix = 'Each pod needs a dataDirectory to itself: lower the number.';
    yield { path: [...path, 'replicas'], message: 'is more than there are hosts', fix };
  }
  if (prometheus && prometheus.alertThresholds.minorPercent > prometheus.alertThresholds.majorPercent) {
    yield { path: [...path, 'alertThresholds'], message: 'has minorPercent above majorPercent', fix: 'Swap them.' };
  }
  if (fluentd?.elasticsearch?.password && fluentd.elasticsearch.user === undefined) {
    yield missing(['addons', 'fluentd', 'elasticsearch', 'user'], 'Name the user whose password is given.');
  }
}

function* storageClasses({ addons: { storage } }: ClusterSpec): Iterable<Problem> {
  const classes = storage?.classes ?? [];
  const firstDefault = classes.findIndex((each) => each.default);
  for (const [index, { name, provisioner, rbd, default: isDefault }] of classes.entries()) {
    const path = ['addons', 'storage', 'classes', index];
    if (provisioner === 'rbd' && !rbd) yield missing([...path, 'rbd'], 'Add it, with pool, user and key.');
    if (provisioner !== 'rbd' && rbd) {
      yield { path: [...path, 'rbd'], message: 'is for the provisioner rbd alone', fix: 'Remove it.' };
    }
    if (rbd && rbd.clusterId === undefined && (rbd.monitors.length === 0 || name.length > 36)) {
      yield missing([...path, 'rbd', 'clusterId'], 'Add it, or give monitors and a name of up to 36 characters.');
    }
    if (provisioner === 'nfs') {
      const fix = 'List each export under addons.storage.volumes, or name a CSI driver such as nfs.csi.k8s.io.';
      yield { path: [...path, 'provisioner'], message: 'nfs provisions nothing', fix };
    }
    if (isDefault && index > firstDefault) {
      yield { path: [...path, 'default'], message: `is also set on classes[${firstDefault}]`, fix: 'Keep one.' };
    }
  }
}

function* distinctNames({ addons: { storage, manifests, charts } }: ClusterSpec): Iterable<Problem> {
  const lists: [FieldPath, { name: string }[] | undefined][] = [
    [['storage', 'classes'], storage?.classes],
    [['storage', 'volumes'], storage?.volumes],
    [['manifests'], manifests],
    [['charts'], charts],
  ];
  for (const [path, items = []] of lists) {
    for (const [[index, { name }], [first]] of repeats([...items.entries()], ([, item]) => item.name)) {
      const message = `${name} is also the name of ${path.at(-1)}[${first}]`;
      yield { path: ['addons', ...path, index, 'name'], message, fix: 'Give each its own name.' };
    }
  }
}

function* chartSources({ addons, network }: ClusterSpec): Iterable<Problem> {
  const own = (addons.charts ?? []).map(({ chart }, index) => ({ path: ['addons', 'charts', index, 'chart'], chart }));
  const pinned = [
    { path: ['addons', 'metallb', 'chart'], chart: addons.metallb?.chart },
    { path: ['network', 'calico', 'chart'], chart: network.calico?.chart },
    { path: ['network', 'cilium', 'chart'], chart: network.cilium?.chart },
  ];
  const fix = 'Give either path, or repository, name and version.';
  for (const { path, chart } of [...own, ...pinned]) {
    const remote = chart?.repository ?? chart?.name ?? chart?.version;
    if (chart?.path && remote) yield { path, message: 'is both local and remote', fix };
  }
  for (const { path, chart } of own) {
    if (!chart.path && !(chart.repository && chart.name && chart.version))
      yield { path, message: 'is incomplete', fix };
  }
}

function* namespacesStay({ addons, network, namespaces }: ClusterSpec): Iterable<Problem> {
  const { manifests = [], charts = [], ...builtIn } = addons;
  const sections: [FieldPath, unknown][] = [
    ...Object.entries(builtIn).map(([key, each]): [FieldPath, unknown] => [['addons', key], each]),
    ...NETWORK_ADDONS.map((key): [FieldPath, unknown] => [['network', key], network[key]]),
    ...manifests.map((each, index): [FieldPath, unknown] => [['addons', 'manifests', index], each]),
    ...charts.map((each, index): [FieldPath, unknown] => [['addons', 'charts', index], each]),
  ];
  for (const [path, each = {}] of sections) {
    const { enabled = true, namespace = '' } = each as { enabled?: boolean; namespace?: string };
    if (!enabled || namespaces[namespace] !== 'absent') continue;
    const fix = 'Disable the add-on, or keep the namespace.';
    yield { path: [...path, 'namespace'], message: `${namespace} is marked absent`, fix };
  }
}

function isSound(passed: Passed, path: FieldPath, value: unknown): boolean {
  if (!passed(...path)) return false;
  if (typeof value !== 'object' || value === null) return true;
  return Object.entries(value).every(([key, item]) => isSound(passed, [...path, key], item));
}

const RULES = [
  networkSettings,
  fitsPlugin,
  dnsServers,
  dnsProvider,
  loadBalancer,
  monitors,
  storageClasses,
  distinctNames,
  chartSources,
  namespacesStay,
];

/** These wait until each field of the add-ons is right in itself, so that they can trust its type. */
export const addonRules: Rule = (spec, passed) => {
  if (!passed('hosts') || !passed('namespaces') || !passed('kubeProxy', 'enabled')) return [];
  if (!isSound(passed, ['addons'], spec.addons) || !isSound(passed, ['network'], spec.network)) return [];
  return RULES.flatMap((rule) => [...rule(spec)]);
};
