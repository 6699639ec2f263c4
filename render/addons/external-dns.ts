import type { Container } from 'kubernetes-types/core/v1.js';
import { toYaml } from '../documents.js';
import type { Flags } from '../flags.js';
import type { Cluster } from '../view.js';
import { whenEnabled } from './addon.js';
import { asSwitch, mounts, podArguments, readyAt, UNPRIVILEGED } from './container.js';
import { etcdBackend } from './coredns-etcd.js';
import { IMAGES, ownImage } from './images.js';
import { appOf, mayRead, workload } from './workload.js';

type Settings = NonNullable<Cluster['addons']['externalDns']>;
type Variables = Record<string, string>;

interface Provider {
  flags: Flags;
  variables: Variables;
  files?: Record<string, string>;
  sidecars?: Container[];
}

const METRICS_PORT = 7979;
const GOOGLE_KEY = '/etc/external-dns/google.json';
/** In clouds.yaml these stand beside `auth`, and the rest inside it. */
const CLOUD_KEYS = ['region_name', 'interface', 'endpoint_type', 'auth_type', 'identity_api_version'];

/** ExternalDNS no longer speaks to Designate itself, and the webhook that does reads no OS_ variables. */
function designate({ webhookImage }: Settings, given: Variables): Provider {
  const isOpenStack = ([name]: [string, string]): boolean => name.startsWith('OS_');
  const entries = Object.entries(given)
    .filter(isOpenStack)
    .map(([name, value]) => [name.slice('OS_'.length).toLowerCase().replace('tenant_', 'project_'), value] as const);
  const part = (beside: boolean): Variables =>
    Object.fromEntries(entries.filter(([key]) => CLOUD_KEYS.includes(key) === beside));
  const webhook: Container = {
    name: 'designate',
    image: webhookImage ?? IMAGES.designateWebhook,
    env: [{ name: 'OS_CLOUD', value: 'openstack' }],
    securityContext: UNPRIVILEGED,
    volumeMounts: mounts({ secrets: '/etc/openstack' }),
  };
  return {
    flags: { provider: 'webhook' },
    variables: Object.fromEntries(Object.entries(given).filter((entry) => !isOpenStack(entry))),
    files: { 'clouds.yaml': toYaml({ clouds: { openstack: { ...part(true), auth: part(false) } } }) },
    sidecars: [webhook],
  };
}

function providerOf(cluster: Cluster, settings: Settings): Provider {
  const { provider, google } = settings;
  const variables = { ...settings.environment, ...settings.credentials };
  switch (provider) {
    case 'designate':
      return designate(settings, variables);
    case 'aws':
      return { flags: { provider }, variables };
    case 'coredns':
      return { flags: { provider }, variables: { ETCD_URLS: etcdBackend(cluster)?.url ?? '', ...variables } };
    case 'google': {
      const flags = { provider, 'google-project': google?.project };
      if (google?.key === undefined) return { flags, variables };
      const files = { 'google.json': google.key };
      return { flags, files, variables: { GOOGLE_APPLICATION_CREDENTIALS: GOOGLE_KEY, ...variables } };
    }
  }
}

export const externalDns = whenEnabled('externalDns', (settings, view) => {
  const app = appOf('external-dns', settings.namespace);
  const { flags, variables, files, sidecars = [] } = providerOf(view.cluster, settings);
  const usual = {
    source: ['service', 'ingress'],
    'publish-internal-services': true,
    'domain-filter': settings.domains,
    policy: settings.policy,
    'txt-owner-id': settings.ownerId ?? view.cluster.name,
  };
  const container: Container = {
    name: 'external-dns',
    image: settings.image ?? ownImage(view.cluster, 'externalDns'),
    args: podArguments(usual, flags, settings.extraArgs).map(asSwitch),
    env: Object.keys(variables).map((key) => ({ name: key, valueFrom: { secretKeyRef: { name: app.name, key } } })),
    resources: settings.resources,
    readinessProbe: readyAt(METRICS_PORT, '/healthz'),
    securityContext: UNPRIVILEGED,
    volumeMounts: mounts({ secrets: '/etc/external-dns' }),
  };
  return workload(view, app, {
    replicas: 1,
    rules: [
      mayRead('', 'services', 'endpoints', 'pods', 'nodes'),
      mayRead('discovery.k8s.io', 'endpointslices'),
      mayRead('networking.k8s.io', 'ingresses'),
    ],
    secrets: { ...variables, ...files },
    metricsPort: METRICS_PORT,
    pod: { containers: [container, ...sidecars] },
  });
});
