import { roleAndBinding } from '../object.js';
import { whenEnabled } from './addon.js';
import { CONFINED, mounts, podArguments, readyAt } from './container.js';
import { IMAGES } from './images.js';
import { accountOf, allow, appOf, exposedAt, service, workload } from './workload.js';

const PORT = 8443;
/** It fills these itself, and may not create them. */
const SECRETS = ['kubernetes-dashboard-csrf', 'kubernetes-dashboard-key-holder'];
const SETTINGS = 'kubernetes-dashboard-settings';

/** It has no access of its own to the cluster: each visitor brings a token. */
export const dashboard = whenEnabled('dashboard', (settings, view) => {
  const { namespace, port, publicAddress } = settings;
  const app = appOf('kubernetes-dashboard', namespace);
  const container = {
    name: 'dashboard',
    image: settings.image ?? IMAGES.dashboard,
    args: podArguments({ namespace, 'auto-generate-certificates': true, 'metrics-provider': 'none' }),
    readinessProbe: readyAt(PORT, '/', 'HTTPS'),
    securityContext: CONFINED,
    volumeMounts: mounts({ data: '/tmp' }),
  };
  return [
    ...SECRETS.map((name) => ({ apiVersion: 'v1', kind: 'Secret', metadata: { name, namespace } })),
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: SETTINGS, namespace } },
    ...roleAndBinding(accountOf(app), [
      { ...allow(['get', 'update', 'delete'], '', 'secrets'), resourceNames: SECRETS },
      { ...allow(['get', 'update'], '', 'configmaps'), resourceNames: [SETTINGS] },
    ]),
    service(app, [{ name: 'https', port, targetPort: PORT }], exposedAt(publicAddress)),
    ...workload(view, app, { replicas: 1, data: {}, pod: { containers: [container] } }),
  ];
});
