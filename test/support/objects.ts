import { asStream } from '../../activities/kube/objects.js';
import { PROBE_IMAGE } from '../../lab/index.js';
import type { KubeObject } from '../../render/object.js';
import type { Command, TestCluster } from './cluster.js';

export const object = (apiVersion: string, kind: string, name: string, rest: object = {}): KubeObject => ({
  apiVersion,
  kind,
  ...rest,
  metadata: { name, ...(rest as Partial<KubeObject>).metadata },
});

export const configMap = (name: string, data: object, rest = {}) => object('v1', 'ConfigMap', name, { data, ...rest });
export const secret = (name: string, stringData: object, rest = {}) =>
  object('v1', 'Secret', name, { stringData, ...rest });

export function podOf(container: object = {}, pod: object = {}) {
  const main = { name: 'main', image: PROBE_IMAGE, imagePullPolicy: 'Never', command: ['sleep', '9999'], ...container };
  return { terminationGracePeriodSeconds: 0, containers: [main], ...pod };
}

export function workload(kind: string, name: string, spec: object = {}, container: object = {}): KubeObject {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: podOf(container) };
  return object('apps/v1', kind, name, { spec: { selector: { matchLabels: labels }, template, ...spec } });
}

/** Makes these the cluster file's one manifest. */
export function declare(cluster: TestCluster, ...objects: KubeObject[]): void {
  const source = cluster.write('objects.yaml', objects.map((each) => JSON.stringify(each)).join('\n---\n'));
  cluster.edit({ addons: { manifests: objects.length > 0 ? [{ name: 'objects', source }] : null } });
}

export function kubectlWith(cluster: TestCluster, args: string, ...objects: KubeObject[]): Promise<string> {
  return cluster.kubectl(`${args} -f -`, asStream(objects));
}

/** An object with the owners of its fields, less what Kubernetes itself keeps changing. */
export function steady({ status, metadata, ...rest }: KubeObject) {
  const { uid, resourceVersion, generation, creationTimestamp, managedFields, annotations, ...kept } =
    metadata as never;
  const { 'deployment.kubernetes.io/revision': _revision, ...others } = (annotations ?? {}) as Record<string, string>;
  const owners = ((managedFields ?? []) as Record<string, string>[])
    .filter(({ subresource }) => subresource !== 'status')
    .map(({ manager, operation, subresource = '', fieldsV1 }) => [`${manager} ${operation} ${subresource}`, fieldsV1]);
  return { ...rest, metadata: { ...(kept as object), annotations: others }, owners: Object.fromEntries(owners) };
}

export async function read(cluster: TestCluster, what: string) {
  const text = await cluster.kubectl(`get ${what} --ignore-not-found --show-managed-fields -o json`);
  return text ? JSON.parse(text) : undefined;
}

/** Waits for a command's gate number `nth`, answers it, and gives what the gate said. */
export async function answer(cluster: TestCluster, command: Command, verdict: 'approve' | 'reject', nth = 1) {
  const gate = String.raw`(Waiting for approval[^]*?)Go on with: .* --gate (\S+)\n`;
  const [, text = '', id = ''] = await command.says(new RegExp(`(?:[^]*?${gate}){${nth}}`));
  await cluster.json(verdict, '--gate', id);
  return text;
}
