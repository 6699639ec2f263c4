import { hostPort, httpsUrl } from './addresses.js';
import { unconfined } from './os.js';
import { KUBERNETES, PORTS } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import { healthCheck, KEEP_RUNNING, unit } from './unit.js';
import { controlPlanes, isControlPlane, type HostView } from './view.js';

const NAME = 'kube-api-proxy';
const CONFIG = `${KUBERNETES}/api-proxy.cfg`;

function haproxyConfig(view: HostView): string {
  const { port } = view.cluster.controlPlane.apiServer;
  return lines(
    'global',
    '  maxconn 2000',
    '  uid 65534',
    '  gid 65534',
    '  log stdout format raw daemon notice',
    '',
    'listen kube-apiserver',
    `  bind 127.0.0.1:${PORTS.apiProxy}`,
    '  mode tcp',
    '  log global',
    '  balance roundrobin',
    '  option httpchk GET /readyz',
    '  option redispatch 1',
    '  timeout connect 3s',
    '  timeout check 3s',
    '  timeout client 4h',
    '  timeout server 4h',
    // Only the check goes unverified. Traffic passes through, and its client verifies the server.
    '  default-server check check-ssl verify none inter 1s fall 2 rise 1',
    ...controlPlanes(view).map(({ name, address }) => `  server ${name} ${hostPort(address, port)}`),
  );
}

/** What takes kube-proxy's place needs one address for the API that works on every host. */
export function runsApiProxy({
  cluster,
  host,
}: {
  cluster: { kubeProxy: { enabled: boolean } };
  host: { role: string };
}): boolean {
  return !isControlPlane(host) || !cluster.kubeProxy.enabled;
}

/** A worker's way to whichever API servers are ready, so that no outside load balancer is needed. */
export function apiProxy(view: HostView): Resource[] {
  if (!runsApiProxy(view)) return [];
  return [
    file(CONFIG, haproxyConfig(view)),
    healthCheck(NAME, `${httpsUrl('127.0.0.1', PORTS.apiProxy)}/readyz`),
    ...unit({
      name: NAME,
      description: 'Loopback proxy to the Kubernetes API servers',
      inputs: [CONFIG],
      unit: ['Before=kubelet.service kube-proxy.service'],
      service: [
        `ExecStart=${unconfined(view.facts)}haproxy -db -f ${CONFIG}`,
        'SuccessExitStatus=143',
        ...KEEP_RUNNING,
      ],
    }),
  ];
}
