import { clusterRoleBinding } from '../object.js';
import { whenEnabled } from './addon.js';
import { fieldVariable, readyAt } from './container.js';
import { IMAGES } from './images.js';
import { accountOf, workload } from './workload.js';

export const tiller = whenEnabled('tiller', (settings, view) => {
  // Helm 2 finds it by these labels.
  const app = { name: 'tiller-deploy', namespace: settings.namespace, labels: { app: 'helm', name: 'tiller' } };
  const container = {
    name: 'tiller',
    image: settings.image ?? IMAGES.tiller,
    // It asks nobody who they are, so other pods must not reach it. Helm comes through a forwarded port.
    command: ['/tiller', '--listen=127.0.0.1:44134'],
    env: [fieldVariable('TILLER_NAMESPACE', 'metadata.namespace')],
    readinessProbe: readyAt(44135, '/readiness'),
  };
  return [
    clusterRoleBinding('slipway:tiller', 'cluster-admin', accountOf(app)),
    ...workload(view, app, { replicas: 1, pod: { containers: [container] } }),
  ];
});
