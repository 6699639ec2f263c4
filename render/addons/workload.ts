// The builders of the objects that add-ons share.
import { createHmac } from 'node:crypto';
import type { PodSpec, ServicePort, ServiceSpec, Volume } from 'kubernetes-types/core/v1.js';
import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { clusterRole, clusterRoleBinding, type KubeObject } from '../object.js';
import type { AddonView } from './addon.js';
import { NOBODY } from './container.js';

type Files = Record<string, string>;

export interface App {
  name: string;
  namespace: string;
  /** What its pods are selected by. */
  labels: Record<string, string>;
}

export function appOf(name: string, namespace: string): App {
  return { name, namespace, labels: { 'app.kubernetes.io/name': name } };
}

export const metadataOf = ({ name, namespace }: App): { name: string; namespace: string } => ({ name, namespace });
export const accountOf = (app: App): { kind: 'ServiceAccount'; name: string; namespace: string } => ({
  kind: 'ServiceAccount',
  ...metadataOf(app),
});

export interface Workload {
  kind?: 'Deployment' | 'DaemonSet';
  /** Left to others when unset. */
  replicas?: number | undefined;
  /** What its service account may do in the whole cluster. */
  rules?: PolicyRule[];
  /** Become the volumes `config` and `secrets`. The pods are replaced when either changes. */
  config?: Files;
  secrets?: Files;
  /** Adds the volume `data`: on the node if there is a directory, and otherwise the pod's own. */
  data?: { dataDirectory?: string | undefined };
  /** For Prometheus to scrape. */
  metricsPort?: number;
  pod: PodSpec;
}

export const TOLERATE_CONTROL_PLANE = ['control-plane', 'master'].map((role) => ({
  key: `node-role.kubernetes.io/${role}`,
  operator: 'Exists',
  effect: 'NoSchedule',
}));

export function secret(metadata: KubeObject['metadata'], files: Files): KubeObject {
  const entries = Object.entries(files).map(([key, text]) => [key, Buffer.from(text).toString('base64')]);
  return { apiVersion: 'v1', kind: 'Secret', metadata, data: Object.fromEntries(entries) };
}

function podOf({ cluster }: AddonView, app: App, { config, secrets, data, pod }: Workload): PodSpec {
  const path = data?.dataDirectory;
  const volumes = [
    ...(config ? [{ name: 'config', configMap: { name: app.name } }] : []),
    ...(secrets ? [{ name: 'secrets', secret: { secretName: app.name } }] : []),
    ...(data
      ? [{ name: 'data', ...(path ? { hostPath: { path, type: 'DirectoryOrCreate' } } : { emptyDir: {} }) }]
      : []),
    ...(pod.volumes ?? []),
  ];
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: app.labels } };
  return {
    serviceAccountName: app.name,
    tolerations: TOLERATE_CONTROL_PLANE,
    imagePullSecrets: cluster.addons.imagePullSecrets?.map((name) => ({ name })),
    // The kubelet makes a node's directory for root alone.
    ...(data ? { securityContext: { runAsUser: path ? 0 : NOBODY } } : {}),
    ...(path ? { affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } } } : {}),
    ...pod,
    volumes: volumes.length > 0 ? volumes : undefined,
  };
}

/** A Deployment or a DaemonSet, after its service account, permissions and configuration. */
export function workload(view: AddonView, app: App, of: Workload): KubeObject[] {
  const { kind = 'Deployment', replicas, rules, config, secrets, data, metricsPort } = of;
  const { labels } = app;
  const metadata = metadataOf(app);
  const role = `slipway:${app.name}`;
  const inputs = createHmac('sha256', view.digestKey ?? '').update(JSON.stringify([config, secrets]));
  const annotations = {
    ...((config ?? secrets) ? { 'slipway/inputs': inputs.digest('hex').slice(0, 16) } : {}),
    ...(metricsPort ? { 'prometheus.io/scrape': 'true', 'prometheus.io/port': String(metricsPort) } : {}),
  };
  // An old pod must let go of the node's directory first. Recreate would do, but server-side apply cannot change to it.
  const strategy = data?.dataDirectory ? { rollingUpdate: { maxSurge: 0, maxUnavailable: 1 } } : undefined;
  const template = { metadata: { labels, annotations }, spec: podOf(view, app, of) };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    ...(rules ? [clusterRole(role, rules), clusterRoleBinding(role, role, accountOf(app))] : []),
    ...(config ? [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: config }] : []),
    ...(secrets ? [secret(metadata, secrets)] : []),
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { ...metadata, labels },
      spec: { replicas, strategy, selector: { matchLabels: labels }, template },
    },
  ];
}

export function service(app: App, ports: ServicePort[], spec: ServiceSpec = {}): KubeObject {
  const { labels } = app;
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: { ...metadataOf(app), labels },
    spec: { ...spec, selector: labels, ports: ports.map((port) => ({ protocol: 'TCP', ...port })) },
  };
}

export const exposedAt = (address: string | undefined): ServiceSpec => (address ? { externalIPs: [address] } : {});

/** Resolves only in pods that use cluster DNS. */
export const serviceHost = ({ name, namespace }: App): string => `${name}.${namespace}.svc`;

export function allow(verbs: string[], group: string, ...resources: string[]): PolicyRule {
  return { apiGroups: [group], resources, verbs };
}

export const mayRead = (group: string, ...resources: string[]): PolicyRule =>
  allow(['get', 'list', 'watch'], group, ...resources);

/** From volume name to path on the node. */
export function hostVolumes(paths: Record<string, string>): Volume[] {
  return Object.entries(paths).map(([name, path]) => ({ name, hostPath: { path } }));
}
