// What becomes of kubeadm's objects as an adoption is finished.
import { setTimeout as sleep } from 'node:timers/promises';
import type { DaemonSet } from 'kubernetes-types/apps/v1.js';
import type { Pod } from 'kubernetes-types/core/v1.js';
import { listNames } from '../../policy/outcome.js';
import { merge } from '../../render/documents.js';
import type { KubeObject, ManagedFields } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, mergePatch, type Request, type Server } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { MANAGER, ORIGIN, OWNER_LABEL, stepOf } from '../kube/ownership.js';
import type { Status } from '../kube/refusal.js';
import { DNS_OBJECTS, getEach, PROXY_PODS, SYSTEM } from './addons.js';
import { listNodes } from './health.js';

export const RBAC = '/apis/rbac.authorization.k8s.io/v1';
/** On the Nodes that kubeadm's kube-proxy has left. */
const MOVED = 'slipway/own-kube-proxy';

export const removal = (path: string): Request => ({ ...get(path), method: 'DELETE' });

/** What is gone already is no fault. */
export async function send(context: Context, server: Server, requests: Request[]): Promise<void> {
  const responses = await ask(context, server, requests);
  const index = responses.findIndex((response) => !isSuccess(response) && response.status !== 404);
  const { status = 0, body } = responses[index] ?? {};
  if (index < 0) return;
  throw new SlipwayError(`the API server refuses to ${requests[index]?.method} ${requests[index]?.path}`, {
    transient: status === 409 || status >= 500,
    withheld: (body as Status).message,
  });
}

const marking = (name: string, isMoved: boolean): Request =>
  mergePatch(`/api/v1/nodes/${name}`, { metadata: { labels: { [MOVED]: isMoved ? '' : null } } });

/** It is told first to replace no pod by itself, or this would restart every one. */
function keepingOffMoved({ spec }: DaemonSet): Request[] {
  const { nodeSelectorTerms: terms = [{}] } =
    spec?.template.spec?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution ?? {};
  const nodeSelectorTerms = terms.map(({ matchExpressions = [], ...term }) => ({
    ...term,
    matchExpressions: [
      ...matchExpressions.filter(({ key }) => key !== MOVED),
      { key: MOVED, operator: 'DoesNotExist' },
    ],
  }));
  const affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } };
  return [
    mergePatch(PROXY_PODS, {
      spec: { updateStrategy: { type: 'OnDelete', rollingUpdate: null }, template: { spec: { affinity } } },
    }),
  ];
}

export function moveProxyPods(context: Context, { scope, names, leave }: InputOf<'moveProxyPods'>): Promise<void> {
  return onAnyControlPlane(context, scope, async (remote) => {
    const [pods] = await getEach<[DaemonSet]>(context, remote, [PROXY_PODS]);
    if (!pods) return;
    await send(context, remote, [...keepingOffMoved(pods), ...names.map((name) => marking(name, leave))]);
    for (const deadline = Date.now() + scope.settings.run.readyTimeoutSeconds * 1000; leave;) {
      const running = await listAll<Pod>(context, remote, `${SYSTEM}/pods?labelSelector=k8s-app%3Dkube-proxy`);
      const left = names.filter((name) => running.some(({ spec }) => spec?.nodeName === name));
      if (left.length === 0) return;
      if (Date.now() > deadline) throw new SlipwayError(`the pod of kube-proxy has not left ${listNames(left)}`);
      await sleep(500, undefined, { signal: context.signal });
    }
  });
}

/**
 * Makes what kubeadm has set Slipway's own, as if it had applied that. The next apply then drops what it does not
 * want, which it could not do with another manager's. What people have edited stays theirs.
 */
function inheriting(
  path: string,
  { apiVersion, metadata: { managedFields = [], resourceVersion, ...metadata } }: KubeObject,
): Request {
  const isKubeadms = ({ manager, subresource }: ManagedFields): boolean => manager === 'kubeadm' && !subresource;
  const fieldsV1 = merge(
    { 'f:metadata': { 'f:labels': { [`f:${OWNER_LABEL}`]: {} } } },
    ...managedFields.filter(isKubeadms).map((each) => each.fieldsV1),
  );
  const own = { manager: MANAGER, operation: 'Apply', apiVersion, fieldsType: 'FieldsV1', fieldsV1 };
  return mergePatch(`${path}?fieldManager=${MANAGER}`, {
    metadata: {
      resourceVersion,
      labels: { ...metadata.labels, [OWNER_LABEL]: 'dns' },
      annotations: { ...metadata.annotations, [ORIGIN]: 'created' },
      managedFields: [own, ...managedFields.filter((each) => !isKubeadms(each))],
    },
  });
}

export function inheritDns(context: Context, { scope }: InputOf<'inheritDns'>): Promise<void> {
  return onAnyControlPlane(context, scope, async (remote) => {
    const objects = await getEach<KubeObject[]>(context, remote, DNS_OBJECTS);
    const requests = DNS_OBJECTS.flatMap((path, index) => {
      const live = objects[index];
      return live && stepOf(live) === undefined ? [inheriting(path, live)] : [];
    });
    await send(context, remote, requests);
  });
}

const withRole = (scope: string, name: string): string[] =>
  scope
    ? ['roles', 'rolebindings'].map((kind) => `${RBAC}/namespaces/${scope}/${kind}/${name}`)
    : ['clusterroles', 'clusterrolebindings'].map((kind) => `${RBAC}/${kind}/${name}`);

/** The binding kubeadm:cluster-admins stays, for the copies of admin.conf that people have. */
const OF_KUBEADM = [
  PROXY_PODS,
  `${SYSTEM}/serviceaccounts/kube-proxy`,
  ...['kubeadm-config', 'kubelet-config', 'kube-proxy'].map((name) => `${SYSTEM}/configmaps/${name}`),
  '/api/v1/namespaces/kube-public/configmaps/cluster-info',
  `${SYSTEM}/secrets?fieldSelector=type%3Dbootstrap.kubernetes.io%2Ftoken`,
  `${SYSTEM}/secrets/kubeadm-certs`,
  ...['kube-proxy', 'kubeadm:kubelet-config', 'kubeadm:nodes-kubeadm-config', 'kubeadm:kubeadm-certs'].flatMap((name) =>
    withRole('kube-system', name),
  ),
  ...withRole('kube-public', 'kubeadm:bootstrap-signer-clusterinfo'),
  ...withRole('', 'kubeadm:get-nodes'),
  ...[
    'kubelet-bootstrap',
    'node-autoapprove-bootstrap',
    'node-autoapprove-certificate-rotation',
    'node-proxier',
    'apiserver-kubelet-client',
  ].map((name) => `${RBAC}/clusterrolebindings/kubeadm:${name}`),
];

export function removeKubeadmObjects(context: Context, { scope }: InputOf<'removeKubeadmObjects'>): Promise<void> {
  return onAnyControlPlane(context, scope, async (remote) => {
    const paths = [...OF_KUBEADM, ...(scope.settings.addons.coredns.enabled ? withRole('', 'system:coredns') : [])];
    await send(context, remote, paths.map(removal));
    const marked = (await listNodes(context, remote)).filter(({ metadata }) => MOVED in (metadata?.labels ?? {}));
    await send(
      context,
      remote,
      marked.map(({ metadata }) => marking(metadata?.name ?? '', false)),
    );
  });
}
