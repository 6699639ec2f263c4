// The formula's kube-addons.sls.
import { importImage, type AddonAt, type Translation } from './addon.js';
import type { Context } from './context.js';
import type { Key } from './key.js';
import { alertmanager, fluentd, prometheus, telegraf } from './monitoring.js';
import { importStorage } from './storage.js';

const copying =
  (pairs: Record<string, string>): Translation =>
  ({ draft }, addon, field) =>
    draft.copy(field, addon, { namespace: 'namespace', ...pairs });

const metallb: Translation = (context, addon, field) => {
  const { draft } = context;
  draft.copy(field, addon, { namespace: 'namespace', protocol: 'protocol' });
  draft.set(`${field}.addresses`, addon.at('addresses').texts(), addon.at('addresses'));
  for (const peer of addon.at('peers').items()) {
    const pairs = { address: 'peer-address', asNumber: 'peer-asn', localAsNumber: 'my-asn' };
    draft.copy(draft.push(`${field}.peers`, {}, peer), peer, pairs);
  }
  for (const part of ['controller', 'speaker'])
    importImage(context, `${field}.${part}Image`, addon.at(`${part}_image`), '0.14');
};

/** The old states kept every option in a Secret. Only those known to be harmless are written in the open. */
const OPEN_OPTIONS =
  /^(OS_(AUTH_URL|REGION_NAME|IDENTITY_API_VERSION|(PROJECT|TENANT|\w*DOMAIN)_(NAME|ID))|AWS_(DEFAULT_)?REGION)$/;

const externalDns: Translation = (context, addon, field) => {
  const { draft, pillar } = context;
  draft.copy(field, addon, { namespace: 'namespace', provider: 'provider' });
  draft.set(`${field}.domains`, addon.at('domain').texts(), addon.at('domain'));
  importImage(context, `${field}.image`, addon.at('image'), '0.17');
  const provider = addon.at('provider').text() ?? 'coredns';
  if (provider === 'coredns') {
    const etcd = pillar.at('kubernetes.common.addons.coredns.etcd');
    draft.copy('addons.coredns.etcd', etcd, { address: 'client_address' });
  } else if (provider === 'google') {
    const key = addon.at('google_options.key');
    draft.copy(`${field}.google`, addon, { project: 'google_options.project' });
    if (key.secret()) draft.set(`${field}.google.key`, draft.file('externaldns-google.json', key.secret()), key);
  } else {
    for (const option of addon.at(provider === 'aws' ? 'aws_options' : 'designate_os_options').entries()) {
      const [text, isOpen] = [option.secret(), OPEN_OPTIONS.test(option.name)];
      const value = text && (isOpen ? text : draft.file(`externaldns-${option.name}`, text));
      draft.set([...field.split('.'), isOpen ? 'environment' : 'credentials', option.name], value, option);
    }
  }
};

const dashboard: Translation = (context, addon, field) => {
  copying({ publicAddress: 'public_ip', port: 'target_port' })(context, addon, field);
  importImage(context, `${field}.image`, addon.at('image'), '2.0');
};

const heapster: Translation = (context, addon, field) => {
  copying({ publicAddress: 'public_ip' })(context, addon, field);
  context.draft.set('addons.influxdb', {}, addon);
};

const netchecker: Translation = (context, addon, field) => {
  const pairs = { port: 'port', intervalSeconds: 'interval', serverImage: 'server_image', agentImage: 'agent_image' };
  copying(pairs)(context, addon, field);
  const urls = addon.at('agent_probeurls');
  const probeUrls = urls.texts().flatMap((url) => url.split(';'));
  if (urls.exists) context.draft.set(`${field}.probeUrls`, probeUrls, urls);
};

const virtlet: Translation = (context, addon, field) => {
  copying({ image: 'image', appArmor: 'use_apparmor' })(context, addon, field);
  if (addon.at('hosts').exists) context.draft.set(`${field}.hosts`, addon.at('hosts').texts(), addon.at('hosts'));
};

const metricsServer: Translation = (context, addon, field) =>
  importImage(context, `${field}.image`, addon.at('image'), '0.6');

/** Each add-on's key in the pillar, and its section under `addons`. */
const ADDONS: [key: string, section: string, translate: Translation][] = [
  ['metallb', 'metallb', metallb],
  ['externaldns', 'externalDns', externalDns],
  ['prometheus', 'prometheus', prometheus],
  ['alertmanager', 'alertmanager', alertmanager],
  ['telegraf', 'telegraf', telegraf],
  ['fluentd', 'fluentd', fluentd],
  ['metrics-server', 'metricsServer', metricsServer],
  ['heapster_influxdb', 'heapster', heapster],
  ['dashboard', 'dashboard', dashboard],
  ['netchecker', 'netchecker', netchecker],
  ['virtlet', 'virtlet', virtlet],
  ['helm', 'tiller', copying({ image: 'tiller_image' })],
];

const WITHOUT_HEIR: Record<string, string> = {
  'ingress-nginx': 'is retired, and is left out. Install an ingress or Gateway controller under addons.charts.',
  registry: 'is left out. Install a registry under addons.charts.',
  calico_policy: 'is part of Calico now.',
};

export function importAddons(context: Context, addonAt: AddonAt): void {
  const { draft, pillar } = context;
  const ifEnabled = (addon: Key, work: () => void): void => (addon.at('enabled').isOn() ? work() : addon.disabled());
  for (const [name, section, translate] of ADDONS) {
    const addon = addonAt(name);
    ifEnabled(addon, () => {
      draft.set(`addons.${section}`, {}, addon);
      translate(context, addon, `addons.${section}`);
    });
  }
  for (const [name, text] of Object.entries(WITHOUT_HEIR))
    ifEnabled(addonAt(name), () => addonAt(name).translate(text));
  const federation = pillar.at('kubernetes.master.federation');
  ifEnabled(federation, () => federation.translate('Federation is archived, and is left out.'));

  const backend = pillar.at('kubernetes.common.monitoring.backend');
  if (backend.text() === 'prometheus') draft.set('addons.prometheusRoles', {}, backend);
  else backend.translate('is left out: only prometheus has roles.');
  importStorage(context, addonAt('storageclass'), pillar.at('kubernetes.master.storage'));
}
