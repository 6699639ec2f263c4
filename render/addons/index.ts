import { SYSTEM_NAMESPACES } from '../../schemas/cluster/rules.js';
import { upstreamsOf } from '../../schemas/protocol/scope.js';
import type { AddonStep } from '../../schemas/steps.js';
import { toYamlDocuments } from '../documents.js';
import { isSensitive, type KubeObject } from '../object.js';
import { ADDONS } from '../paths.js';
import { file, SECRET_MODE, type Resource } from '../resource.js';
import { isControlPlane, type Cluster, type Expansion, type HostView } from '../view.js';
import type { AddonView, Module, Source } from './addon.js';
import { alertmanager } from './alertmanager.js';
import { calico, calicoChart } from './calico.js';
import { ciliumChart } from './cilium.js';
import { coredns } from './coredns.js';
import { corednsEtcd } from './coredns-etcd.js';
import { dashboard } from './dashboard.js';
import { dnsAutoscaler } from './dns-autoscaler.js';
import { externalDns } from './external-dns.js';
import { flannel } from './flannel.js';
import { fluentd } from './fluentd.js';
import { heapster } from './heapster.js';
import { influxdb } from './influxdb.js';
import { kubeDns } from './kube-dns.js';
import { metallb, metallbChart } from './metallb.js';
import { metricsServer } from './metrics-server.js';
import { netchecker } from './netchecker.js';
import { networkPolicies } from './network-policies.js';
import { opencontrail } from './opencontrail.js';
import { prometheus, prometheusRoles } from './prometheus.js';
import { storage } from './storage.js';
import { telegraf } from './telegraf.js';
import { tiller } from './tiller.js';
import { virtlet } from './virtlet.js';

const MODULES: Record<AddonStep, Record<string, Module>> = {
  'pod-network': { flannel, calico, cilium: () => [], opencontrail, 'network-policies': networkPolicies },
  dns: { coredns, 'kube-dns': kubeDns },
  addons: {
    'coredns-etcd': corednsEtcd,
    'dns-autoscaler': dnsAutoscaler,
    'external-dns': externalDns,
    metallb,
    storage,
    'metrics-server': metricsServer,
    prometheus,
    'prometheus-roles': prometheusRoles,
    alertmanager,
    telegraf,
    fluentd,
    influxdb,
    heapster,
    dashboard,
    netchecker,
    virtlet,
    tiller,
  },
};

export interface Addon {
  name: string;
  step: AddonStep;
  /** Slipway's own objects, after the namespaces that all of its objects need. */
  own: KubeObject[];
  source?: Source | undefined;
  expansion?: Expansion | undefined;
}

/** The charts and manifests that the cluster's add-ons come from. */
export function sourcesOf(cluster: Cluster): Source[] {
  const { manifests = [], charts = [] } = cluster.addons;
  return [
    ...calicoChart(cluster),
    ...ciliumChart(cluster),
    ...metallbChart(cluster),
    ...manifests.flatMap(({ name, enabled, namespace, source: text }, index): Source[] =>
      enabled
        ? [{ kind: 'manifest', addon: `manifest-${name}`, field: `addons.manifests[${index}]`, namespace, text }]
        : [],
    ),
    ...charts.flatMap(({ name, enabled, ...rest }, index): Source[] =>
      enabled
        ? [{ kind: 'chart', addon: `chart-${name}`, field: `addons.charts[${index}]`, release: name, ...rest }]
        : [],
    ),
  ];
}

function namespacesFor(objects: KubeObject[], source: Source | undefined, theirs: KubeObject[]): KubeObject[] {
  const names = new Set([source?.namespace, ...objects.map(({ metadata }) => metadata.namespace)]);
  const made = [
    ...SYSTEM_NAMESPACES,
    ...theirs.filter(({ kind }) => kind === 'Namespace').map((each) => each.metadata.name),
  ];
  return [...names].flatMap((name) =>
    name === undefined || made.includes(name) ? [] : [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name } }],
  );
}

/** The enabled add-ons. */
export function renderAddons(view: AddonView): Addon[] {
  const sources = new Map(sourcesOf(view.cluster).map((source) => [source.addon, source]));
  const builtIn = (Object.keys(MODULES) as AddonStep[]).flatMap((step) =>
    Object.entries(MODULES[step]).map(([name, render]) => ({ name, step, objects: render(view) })),
  );
  const theirs = [...sources.keys()]
    .filter((name) => !builtIn.some((each) => each.name === name))
    .map((name) => ({ name, step: 'addons' as const, objects: [] }));
  return [...builtIn, ...theirs]
    .filter(({ name, objects }) => objects.length > 0 || sources.has(name))
    .map(({ name, step, objects }) => {
      const [source, expansion] = [sources.get(name), view.expansions?.get(name)];
      const own = [...namespacesFor(objects, source, expansion?.objects ?? []), ...objects];
      return { name, step, own, source, expansion };
    });
}

export const objectsIn = ({ own, expansion }: Addon): KubeObject[] => [...own, ...(expansion?.objects ?? [])];

/** A step's objects. Several add-ons may need one namespace, and one that says more of it than its name wins. */
export function addonObjects(addons: Addon[], step: AddonStep): KubeObject[] {
  const objects = addons.filter((addon) => addon.step === step).flatMap(objectsIn);
  const namespaces = objects
    .filter(({ kind }) => kind === 'Namespace')
    .toSorted((a, b) => Object.keys(a.metadata).length - Object.keys(b.metadata).length);
  const byName = new Map(namespaces.map((each) => [each.metadata.name, each]));
  return [...byName.values(), ...objects.filter(({ kind }) => kind !== 'Namespace')];
}

/** A file for each add-on, for people to read. */
export function addonFiles({ cluster, host, members, facts, keys, expansions }: HostView): Resource[] {
  if (!isControlPlane(host)) return [];
  const upstreams = facts.resolvers.file ? 'host' : upstreamsOf([facts.resolvers.servers]);
  return renderAddons({ cluster, members, upstreams, digestKey: keys.digestKey, expansions }).map((addon) => {
    const { name, own, source, expansion } = addon;
    const theirs = expansion?.yaml ?? (source && `# The objects of ${source.field} go here when it is applied.\n`);
    const text = [toYamlDocuments(own), theirs].filter(Boolean).join('---\n');
    return file(`${ADDONS}/${name}.yaml`, text, objectsIn(addon).some(isSensitive) ? SECRET_MODE : undefined);
  });
}
