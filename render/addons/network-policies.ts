// A NetworkPolicy is enforced by kube-network-policies, or else refused by the API server.
import { lacksEnforcer } from '../../schemas/cluster/addons/network.js';
import type { KubeObject } from '../object.js';
import type { Cluster } from '../view.js';
import { whenEnabled } from './addon.js';
import { fieldVariable, podArguments } from './container.js';
import { ownImage } from './images.js';
import { appOf, mayRead, workload } from './workload.js';

export const ENFORCER = appOf('kube-network-policies', 'kube-system');

export const networkPolicies = whenEnabled('networkPolicies', ({ image, resources, extraArgs }, view) => {
  const flags = { 'metrics-bind-address': '127.0.0.1:9080' };
  const container = {
    name: 'enforcer',
    image: image ?? ownImage(view.cluster, 'networkPolicies'),
    command: ['/bin/netpol'],
    args: ['--hostname-override=$(NODE_NAME)', ...podArguments(flags, extraArgs)],
    env: [fieldVariable('NODE_NAME', 'spec.nodeName')],
    resources: resources ?? { requests: { cpu: '50m', memory: '64Mi' } },
    securityContext: { privileged: true },
    // From containerd it hears of a pod's address before the pod starts, and so before the API server does.
    volumeMounts: [
      { name: 'nri', mountPath: '/var/run/nri' },
      { name: 'namespaces', mountPath: '/var/run/netns', mountPropagation: 'HostToContainer' },
    ],
  };
  const onHost = (name: string, path: string): { name: string; hostPath: { path: string; type: string } } => ({
    name,
    hostPath: { path, type: 'DirectoryOrCreate' },
  });
  return workload(view, ENFORCER, {
    kind: 'DaemonSet',
    rules: [mayRead('', 'namespaces', 'pods'), mayRead('networking.k8s.io', 'networkpolicies')],
    pod: {
      hostNetwork: true,
      priorityClassName: 'system-node-critical',
      tolerations: [{ operator: 'Exists' }],
      containers: [container],
      volumes: [onHost('nri', '/run/nri'), onHost('namespaces', '/run/netns')],
    },
  });
});

const REFUSAL =
  'nothing in this cluster would enforce a NetworkPolicy. In its Slipway file, add addons.networkPolicies to enforce ' +
  'them, or set network.unenforcedPolicies to accept.';

export const refusesPolicies = (cluster: Cluster): boolean =>
  lacksEnforcer(cluster) && cluster.network.unenforcedPolicies === 'refuse';

/** A policy that is there already can still be labelled or deleted. */
export function policyGuard(cluster: Cluster): KubeObject[] {
  if (!refusesPolicies(cluster)) return [];
  const name = 'slipway-unenforced-policies';
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const rule = {
    apiGroups: ['networking.k8s.io'],
    apiVersions: ['*'],
    resources: ['networkpolicies'],
    operations: ['CREATE', 'UPDATE'],
  };
  const validation = { expression: 'oldObject != null && oldObject.spec == object.spec', message: REFUSAL };
  return [
    {
      ...head,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints: { resourceRules: [rule] }, validations: [{ ...validation, reason: 'Forbidden' }] },
    },
    { ...head, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: name, validationActions: ['Deny'] } },
  ];
}
