import { stringify } from 'smol-toml';
import { whenEnabled } from './addon.js';
import { CONFINED, mounts, readyAt } from './container.js';
import { IMAGES } from './images.js';
import { appOf, service, workload } from './workload.js';

export const INFLUXDB_PORT = 8086;

const CONFIG = stringify({
  meta: { dir: '/data/meta' },
  data: { dir: '/data/data', 'wal-dir': '/data/wal' },
  http: { 'bind-address': `:${INFLUXDB_PORT}`, 'log-enabled': false },
});

export const influxdb = whenEnabled('influxdb', (settings, view) => {
  const app = appOf('influxdb', settings.namespace);
  const container = {
    name: 'influxdb',
    image: settings.image ?? IMAGES.influxdb,
    command: ['influxd', '-config', '/etc/influxdb/influxdb.conf'],
    env: [{ name: 'INFLUXDB_REPORTING_DISABLED', value: 'true' }],
    resources: settings.resources,
    readinessProbe: readyAt(INFLUXDB_PORT, '/ping'),
    securityContext: CONFINED,
    volumeMounts: mounts({ config: '/etc/influxdb', data: '/data' }),
  };
  return [
    service(app, [{ name: 'http', port: INFLUXDB_PORT }]),
    ...workload(view, app, {
      replicas: 1,
      config: { 'influxdb.conf': CONFIG },
      data: settings,
      // The Service's own variables start with INFLUXDB_, as the server's settings do.
      pod: { enableServiceLinks: false, containers: [container] },
    }),
  ];
});
