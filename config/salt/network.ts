// Address ranges, cluster DNS and the pod network.
import { DEFAULT_SERVICE_CIDR } from '../../schemas/cluster/addons/network.js';
import { addressIn, parseCidr, parseIp, rangesIn } from '../../schemas/cluster/ip.js';
import { importImage, type AddonAt } from './addon.js';
import type { Context } from './context.js';
import { flagsOfMapping } from './flags.js';
import type { Key } from './key.js';

const PLUGINS = ['calico', 'flannel', 'opencontrail'] as const;

/** A setting of the plugin, wherever its era put it. */
type Setting = (dotted: string) => Key;

function importCalico({ draft }: Context, setting: Setting): void {
  for (const [field, name] of Object.entries({ mtu: 'mtu', asNumber: 'as' })) {
    draft.set(`network.calico.${field}`, setting(name).value(), setting(name));
  }
  if (setting('prometheus.enabled').isOn()) {
    draft.set('network.calico.metricsPort', setting('prometheus.port').value() ?? 9091, setting('prometheus'));
  }
  setting('etcd').translate('Calico now keeps its data in the API server, and needs no etcd of its own.');
  for (const name of ['image', 'calicoctl_image', 'cni_image', 'kube_controllers_image', 'calicoctl', 'cni']) {
    setting(name).translate("is left out: Calico's operator picks the images. See network.calico.imageRegistry.");
  }
  setting('policy').skip('Calico always enforces network policies');
}

function importFlannel(context: Context, setting: Setting, addonAt: AddonAt): void {
  importImage(context, 'network.flannel.image', setting('image').or(addonAt('flannel').at('image')), '0.22');
  for (const { name, value, source } of flagsOfMapping(setting('flanneld_options'))) {
    context.draft.set(['network', 'flannel', 'extraArgs', name], value, source);
  }
}

const CONTRAIL_FIELDS = {
  apiPort: 'port',
  publicCidr: 'public_ip_range',
  domain: 'default_domain',
  project: 'default_project',
  publicNetwork: 'public_network',
  clusterService: 'cluster_service',
  networkLabel: 'network_label',
  serviceLabel: 'service_label',
};

function importContrail({ draft }: Context, setting: Setting, addonAt: AddonAt): void {
  const version = setting('version');
  if (parseFloat(version.text() ?? '3') >= 4) {
    draft.set('network.plugin', 'none');
    version.warn('OpenContrail 4 ran outside these states, so network.plugin is none. Install OpenSDN, its successor.');
    return;
  }
  const host = setting('config.api.host').or(setting('host'));
  draft.set('network.opencontrail.apiHost', host.required("Add the host of OpenContrail's API.").text(), host);
  for (const [field, name] of Object.entries(CONTRAIL_FIELDS)) {
    draft.set(`network.opencontrail.${field}`, setting(name).value(), setting(name));
  }
  const controller = addonAt('contrail_network_controller');
  draft.copy('network.opencontrail', controller, { namespace: 'namespace', image: 'image' });
}

/** `networks` are the master's and a pool's, in that order. */
export function importPodNetwork(context: Context, networks: [Key, Key], addonAt: AddonAt): void {
  const { draft } = context;
  const switches = networks.flatMap((network) =>
    PLUGINS.flatMap((plugin) => {
      const [enabled, engine] = [network.at(`${plugin}.enabled`), network.at('engine')];
      if (enabled.isOn()) return [{ plugin, source: enabled }];
      return engine.text() === plugin ? [{ plugin, source: engine }] : [];
    }),
  );
  const [chosen] = switches;
  if (!chosen) return networks[0].warn('enables no pod network that Slipway has, so the cluster gets its own, bridge.');
  const { plugin, source } = chosen;
  for (const other of switches.filter((each) => each.plugin !== plugin)) {
    other.source.warn(`${other.plugin} is left out: a cluster has one pod network, here ${plugin}.`);
  }
  // With `engine`, settings lie beside it, and win over the plugin's own section.
  const sections = networks.flatMap((network) =>
    network.at('engine').text() === plugin ? [network, network.at(plugin)] : [network.at(plugin)],
  );
  const setting: Setting = (dotted) =>
    sections.map((section) => section.at(dotted)).reduce((first, next) => first.or(next));
  draft.set('network.plugin', plugin, source);
  draft.set('network.podCidr', setting('private_ip_range').text(), setting('private_ip_range'));
  ({ calico: importCalico, flannel: importFlannel, opencontrail: importContrail })[plugin](context, setting, addonAt);
}

/** Call it once the Service range is final. */
export function checkDnsServer({ draft }: Context, server: Key): void {
  const [range] = rangesIn(String(draft.get('network.serviceCidr') ?? DEFAULT_SERVICE_CIDR));
  const address = server.text();
  if (!address || !parseCidr(range) || parseIp(address)?.toString() === addressIn(range, 10n)) return;
  server.warn('is not kept: cluster DNS has the tenth address of the Service range.');
}

/** The states ignore `enabled` and choose the server by version, which for any current one is CoreDNS. */
export function importDns(context: Context, addonAt: AddonAt, domains: Key[]): void {
  const { draft } = context;
  const [dns, coredns] = [addonAt('dns'), addonAt('coredns')];
  const [source, ...others] = [dns.at('domain'), coredns.at('domain'), ...domains].filter((key) => key.text());
  const domain = source?.text();
  draft.set('network.dnsDomain', domain?.replaceAll('_', '-'), source);
  for (const other of others.filter((key) => key.text() !== domain)) {
    other.warn(`is not kept: the kubelets had ${domain} as the cluster's domain.`);
  }
  if (![dns, coredns].map((key) => key.at('enabled').isOn(!dns.exists && !coredns.exists)).includes(true)) {
    dns.or(coredns).warn('the states installed cluster DNS whether or not it was enabled, so CoreDNS is installed.');
  }
  draft.copy('addons.coredns', dns, { replicas: 'replicas' });
  importImage(context, 'addons.coredns.image', coredns.at('image'), '1.8');
  for (const name of ['dnsmasq', 'kubedns_image', 'dnsmasq_image', 'sidecar_image']) {
    dns.at(name).translate('is for kube-dns, which CoreDNS replaces. addons.kubeDns still has it.');
  }
  const autoscaler = dns.at('autoscaler');
  if (!autoscaler.at('enabled').isOn()) return autoscaler.disabled();
  draft.set('addons.dnsAutoscaler', { minReplicas: dns.at('replicas').value() ?? 1 }, autoscaler);
  draft.copy('addons.dnsAutoscaler', autoscaler, { pollSeconds: 'poll-period-seconds' });
  importImage(context, 'addons.dnsAutoscaler.image', autoscaler.at('image'), '1.8');
}
