import { PORTS } from '../paths.js';
import { whenEnabled } from './addon.js';
import { podArguments, UNPRIVILEGED } from './container.js';
import { ownImage } from './images.js';
import { INFLUXDB_PORT } from './influxdb.js';
import { allow, appOf, exposedAt, mayRead, service, serviceHost, workload } from './workload.js';

const KUBELETS = `kubernetes.summary_api:https://kubernetes.default?kubeletHttps=true&kubeletPort=${PORTS.kubelet}`;

export const heapster = whenEnabled('heapster', (settings, view) => {
  const { influxdb } = view.cluster.addons;
  const app = appOf('heapster', settings.namespace);
  const sink = influxdb?.enabled
    ? `influxdb:http://${serviceHost(appOf('influxdb', influxdb.namespace))}:${INFLUXDB_PORT}`
    : undefined;
  const container = {
    name: 'heapster',
    image: settings.image ?? ownImage(view.cluster, 'heapster'),
    command: ['/heapster'],
    args: podArguments({ source: KUBELETS, sink }),
    securityContext: UNPRIVILEGED,
  };
  return [
    service(app, [{ name: 'http', port: 80, targetPort: 8082 }], exposedAt(settings.publicAddress)),
    ...workload(view, app, {
      replicas: 1,
      rules: [mayRead('', 'namespaces', 'nodes', 'pods'), allow(['get'], '', 'nodes/stats')],
      pod: { containers: [container] },
    }),
  ];
});
