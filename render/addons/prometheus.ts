import type { PolicyRule } from 'kubernetes-types/rbac/v1.js';
import { merge, toYaml } from '../documents.js';
import { clusterRole, clusterRoleBinding } from '../object.js';
import { whenEnabled } from './addon.js';
import { asSwitch, CONFINED, mounts, podArguments, readyAt } from './container.js';
import { IMAGES } from './images.js';
import { alertRules, PROMETHEUS_CONFIG, prometheusConfig } from './prometheus-config.js';
import { allow, appOf, mayRead, service, workload } from './workload.js';

/** Not nodes/proxy, which would let it run commands in any pod. */
const SCRAPING: PolicyRule[] = [
  mayRead('', 'nodes', 'services', 'endpoints', 'pods'),
  mayRead('discovery.k8s.io', 'endpointslices'),
  mayRead('networking.k8s.io', 'ingresses'),
  allow(['get'], '', 'nodes/metrics'),
  { nonResourceURLs: ['/metrics'], verbs: ['get'] },
];

export const prometheus = whenEnabled('prometheus', (settings, view) => {
  const { port, replicas } = settings;
  const app = appOf('prometheus', settings.namespace);
  const flags = {
    'config.file': `${PROMETHEUS_CONFIG}/prometheus.yml`,
    'storage.tsdb.path': '/data',
    'storage.tsdb.retention.time': settings.retention,
    'web.listen-address': `:${port}`,
  };
  const container = {
    name: 'prometheus',
    image: settings.image ?? IMAGES.prometheus,
    args: podArguments(flags, settings.extraArgs).map(asSwitch),
    resources: settings.resources,
    readinessProbe: readyAt(port, '/-/ready'),
    securityContext: CONFINED,
    volumeMounts: mounts({ secrets: PROMETHEUS_CONFIG, data: '/data' }),
  };
  return [
    service(app, [{ name: 'http', port }]),
    ...workload(view, app, {
      replicas,
      rules: SCRAPING,
      secrets: {
        'prometheus.yml': toYaml(merge(prometheusConfig(view.cluster, settings), settings.config)),
        'alerts.yml': toYaml(alertRules(settings)),
      },
      data: settings,
      metricsPort: port,
      pod: { containers: [container] },
    }),
  ];
});

export const prometheusRoles = whenEnabled('prometheusRoles', (settings) => {
  const role = 'slipway:prometheus-users';
  const users = settings.users.map((name) => ({ kind: 'User' as const, name }));
  return [clusterRole(role, SCRAPING), clusterRoleBinding(role, role, ...users)];
});
