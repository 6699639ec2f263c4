import type { Container } from 'kubernetes-types/core/v1.js';
import { whenEnabled } from './addon.js';
import { CONFINED, ETCD_PORT, etcdContainer, fieldVariable, podArguments, UNPRIVILEGED } from './container.js';
import { IMAGES, ownImage } from './images.js';
import { appOf, mayRead, service, workload } from './workload.js';

const PORT = 8081;

export const netchecker = whenEnabled('netchecker', (settings, view) => {
  const { namespace, port, intervalSeconds, probeUrls } = settings;
  const app = appOf('netchecker', namespace);
  const server: Container = {
    name: 'server',
    image: settings.serverImage ?? IMAGES.netcheckerServer,
    // Its other store is a CRD of a version that Kubernetes no longer serves.
    args: podArguments({
      logtostderr: true,
      endpoint: `:${PORT}`,
      kubeproxyinit: false,
      'etcd-endpoints': `http://127.0.0.1:${ETCD_PORT}`,
    }),
    readinessProbe: { tcpSocket: { port: PORT } },
    securityContext: CONFINED,
  };
  const etcd = etcdContainer(settings.etcdImage ?? ownImage(view.cluster, 'etcd'), '127.0.0.1', { 'enable-v2': true });
  const agent: Container = {
    name: 'agent',
    image: settings.agentImage ?? IMAGES.netcheckerAgent,
    args: podArguments({
      logtostderr: true,
      serverendpoint: `${app.name}:${port}`,
      reportinterval: intervalSeconds,
      probeurls: probeUrls.join(';') || undefined,
    }),
    env: [fieldVariable('MY_NODE_NAME', 'spec.nodeName'), fieldVariable('MY_POD_NAME', 'metadata.name')],
    securityContext: UNPRIVILEGED,
  };
  // The server finds its agents by this label.
  const agents = { name: 'netchecker-agent', namespace, labels: { app: 'netchecker-agent' } };
  return [
    service(app, [{ name: 'http', port, targetPort: PORT }]),
    ...workload(view, app, {
      replicas: 1,
      rules: [mayRead('', 'pods')],
      data: {},
      metricsPort: PORT,
      pod: { containers: [server, etcd] },
    }),
    ...workload(view, agents, { kind: 'DaemonSet', pod: { containers: [agent] } }),
  ];
});
