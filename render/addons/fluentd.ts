import { lines } from '../resource.js';
import { whenEnabled } from './addon.js';
import { mounts } from './container.js';
import { IMAGES } from './images.js';
import { appOf, service, workload } from './workload.js';

/** Between single quotes, Fluentd runs no Ruby and starts no comment. */
const quoted = (value: string | number): string => `'${String(value).replace(/['\\]/g, '\\$&')}'`;

function directive(name: string, argument: string, parameters: Record<string, string | number | undefined>): string[] {
  const body = Object.entries(parameters).flatMap(([key, value]) =>
    value === undefined ? [] : [`  ${key} ${quoted(value)}`],
  );
  return [`<${name}${argument}>`, ...body, `</${name}>`];
}

export const fluentd = whenEnabled('fluentd', (settings, view) => {
  const { port, nodePort, replicas, elasticsearch } = settings;
  const app = appOf('fluentd-aggregator', settings.namespace);
  const { options, ...server } = elasticsearch ?? {};
  const output = elasticsearch
    ? // Without the third, it does not start while Elasticsearch is down.
      {
        '@type': 'elasticsearch',
        logstash_format: 'true',
        verify_es_version_at_startup: 'false',
        ...server,
        ...options,
      }
    : { '@type': 'stdout' };
  const config = lines(
    ...directive('source', '', {
      '@type': 'forward',
      port,
      bind: view.cluster.network.podCidr.includes(':') ? '::' : undefined,
    }),
    ...directive('match', ' **', output),
  );
  const container = {
    name: 'fluentd',
    image: settings.image ?? IMAGES.fluentd,
    command: ['fluentd', '--config', '/etc/fluentd/fluent.conf', '--gemfile', '/fluentd/Gemfile'],
    resources: settings.resources,
    readinessProbe: { tcpSocket: { port }, periodSeconds: 5 },
    securityContext: { allowPrivilegeEscalation: false },
    volumeMounts: mounts({ secrets: '/etc/fluentd' }),
  };
  return [
    service(app, [{ name: 'forward', port, nodePort }], { type: nodePort ? 'NodePort' : 'ClusterIP' }),
    ...workload(view, app, { replicas, secrets: { 'fluent.conf': config }, pod: { containers: [container] } }),
  ];
});
