import { roleAndBinding } from '../object.js';
import { whenEnabled } from './addon.js';
import { podArguments, UNPRIVILEGED } from './container.js';
import { ownImage } from './images.js';
import { accountOf, allow, appOf, mayRead, workload } from './workload.js';

const app = appOf('dns-autoscaler', 'kube-system');

export const dnsAutoscaler = whenEnabled('dnsAutoscaler', (settings, view) => {
  const { nodesPerReplica, coresPerReplica, minReplicas: min, pollSeconds } = settings;
  const server = view.cluster.addons.coredns.enabled ? 'coredns' : 'kube-dns';
  const container = {
    name: 'autoscaler',
    image: settings.image ?? ownImage(view.cluster, 'dnsAutoscaler'),
    command: ['/cluster-proportional-autoscaler'],
    args: podArguments({
      namespace: app.namespace,
      configmap: app.name,
      target: `Deployment/${server}`,
      'poll-period-seconds': pollSeconds,
    }),
    resources: { requests: { cpu: '10m', memory: '16Mi' } },
    securityContext: UNPRIVILEGED,
  };
  return [
    ...roleAndBinding(accountOf(app), [
      { ...allow(['get'], '', 'configmaps'), resourceNames: [app.name] },
      { ...allow(['get', 'update'], 'apps', 'deployments/scale'), resourceNames: [server] },
    ]),
    ...workload(view, app, {
      replicas: 1,
      rules: [mayRead('', 'nodes')],
      // It reads these through the API server. --default-params would take effect only once.
      config: { linear: JSON.stringify({ nodesPerReplica, coresPerReplica, min, includeUnschedulableNodes: true }) },
      pod: { priorityClassName: 'system-cluster-critical', containers: [container] },
    }),
  ];
});
