import { merge, toYaml } from '../documents.js';
import { whenEnabled } from './addon.js';
import { asSwitch, CONFINED, mounts, podArguments, readyAt } from './container.js';
import { IMAGES } from './images.js';
import { appOf, service, workload } from './workload.js';

const SILENT = { route: { receiver: 'nobody', group_by: ['alertname', 'job'] }, receivers: [{ name: 'nobody' }] };

export const alertmanager = whenEnabled('alertmanager', (settings, view) => {
  const { port } = settings;
  const app = appOf('alertmanager', settings.namespace);
  const flags = {
    'config.file': '/etc/alertmanager/alertmanager.yml',
    'storage.path': '/data',
    'web.listen-address': `:${port}`,
    // A lone instance has no peers, and would not start on a pod address that is not a private one.
    'cluster.listen-address': '',
  };
  const container = {
    name: 'alertmanager',
    image: settings.image ?? IMAGES.alertmanager,
    args: podArguments(flags, settings.extraArgs).map(asSwitch),
    resources: settings.resources,
    readinessProbe: readyAt(port, '/-/ready'),
    securityContext: CONFINED,
    volumeMounts: mounts({ secrets: '/etc/alertmanager', data: '/data' }),
  };
  return [
    service(app, [{ name: 'http', port }]),
    ...workload(view, app, {
      replicas: 1,
      secrets: { 'alertmanager.yml': toYaml(merge(SILENT, settings.config)) },
      data: settings,
      metricsPort: port,
      pod: { containers: [container] },
    }),
  ];
});
