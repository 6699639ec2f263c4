import { apiServiceAddress, httpsUrl } from '../addresses.js';
import { lines } from '../resource.js';
import type { Module } from './addon.js';
import { mounts } from './container.js';
import { IMAGES } from './images.js';
import { allow, appOf, mayRead, workload } from './workload.js';

/** Its parser takes ; and # for the start of a comment, except between quotes. */
function section(name: string, settings: Record<string, string | number | undefined>): string[] {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return [`[${name}]`, ...given.map(([key, value]) => `${key} = ${JSON.stringify(value)}`)];
}

export const opencontrail: Module = (view) => {
  const { podCidr, serviceCidr, opencontrail: settings } = view.cluster.network;
  if (!settings) return [];
  const config = lines(
    ...section('DEFAULT', {
      master: httpsUrl(apiServiceAddress(serviceCidr), 443),
      'service-cluster-ip-range': serviceCidr,
    }),
    ...section('opencontrail', {
      'api-server': settings.apiHost,
      'api-port': settings.apiPort,
      'default-domain': settings.domain,
      default: settings.project,
      'public-network': settings.publicNetwork,
      'public-ip-range': settings.publicCidr,
      'private-ip-range': podCidr,
      'service-cluster-ip-range': serviceCidr,
      'cluster-service': settings.clusterService,
      'network-label': settings.networkLabel,
      'service-label': settings.serviceLabel,
    }),
  );
  const container = {
    name: 'controller',
    image: settings.image ?? IMAGES.opencontrail,
    args: ['--config-file', '/etc/contrail/contrail.conf', '--alsologtostderr'],
    volumeMounts: mounts({ config: '/etc/contrail' }),
  };
  return workload(view, appOf('contrail-network-controller', settings.namespace), {
    replicas: 1,
    rules: [mayRead('', 'namespaces', 'pods', 'services'), allow(['update', 'patch'], '', 'pods', 'services')],
    config: { 'contrail.conf': config },
    pod: {
      hostNetwork: true,
      priorityClassName: 'system-cluster-critical',
      // No node is Ready before it has run.
      tolerations: [{ operator: 'Exists', effect: 'NoSchedule' }],
      containers: [container],
    },
  });
};
