import { clusterRole, clusterRoleBinding, roleBinding, type KubeObject } from '../object.js';
import { whenEnabled } from './addon.js';
import { CONFINED, mounts, podArguments, readyAt } from './container.js';
import { ownImage } from './images.js';
import { accountOf, allow, appOf, mayRead, metadataOf, service, workload } from './workload.js';

const PORT = 10250;
const GROUP = 'metrics.k8s.io';

/** Whoever may view pods may view their metrics. */
function readerRole(): KubeObject {
  const role = clusterRole('slipway:metrics-reader', [mayRead(GROUP, 'pods', 'nodes')]);
  return { ...role, metadata: { ...role.metadata, labels: { 'rbac.authorization.k8s.io/aggregate-to-view': 'true' } } };
}

export const metricsServer = whenEnabled('metricsServer', (settings, view) => {
  const app = appOf('metrics-server', settings.namespace);
  const flags = { 'secure-port': PORT, 'cert-dir': '/data', 'kubelet-preferred-address-types': 'InternalIP' };
  const container = {
    name: 'metrics-server',
    image: settings.image ?? ownImage(view.cluster, 'metricsServer'),
    args: podArguments(flags, { 'metric-resolution': '15s' }, settings.extraArgs),
    resources: settings.resources ?? { requests: { cpu: '50m', memory: '128Mi' } },
    readinessProbe: readyAt(PORT, '/readyz', 'HTTPS'),
    securityContext: CONFINED,
    volumeMounts: mounts({ data: '/data' }),
  };
  const authentication = { name: 'slipway:metrics-server', namespace: 'kube-system' };
  return [
    readerRole(),
    clusterRoleBinding('slipway:metrics-server-delegation', 'system:auth-delegator', accountOf(app)),
    roleBinding(authentication, 'extension-apiserver-authentication-reader', accountOf(app)),
    service(app, [{ name: 'https', port: 443, targetPort: PORT }]),
    ...workload(view, app, {
      replicas: 1,
      rules: [mayRead('', 'pods', 'nodes'), allow(['get'], '', 'nodes/metrics')],
      data: {},
      pod: { priorityClassName: 'system-cluster-critical', containers: [container] },
    }),
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1beta1.${GROUP}` },
      spec: {
        group: GROUP,
        version: 'v1beta1',
        service: metadataOf(app),
        // It makes its own certificate at each start.
        insecureSkipTLSVerify: true,
        groupPriorityMinimum: 100,
        versionPriority: 100,
      },
    },
  ];
});
