import type { ClusterSpec } from '../index.js';
import type { Problem } from '../../issues.js';

const RETIRED = [
  ['heapster', 'Heapster is retired', 'Use its successor, addons.metricsServer.'],
  ['dashboard', 'the dashboard is archived', 'Install its successor, Headlamp, under addons.charts.'],
  ['tiller', 'Helm 2 is retired', 'Its successor, Helm 3, needs no Tiller: use that, or addons.charts.'],
  ['virtlet', 'Virtlet is retired, and no current kubelet speaks its CRI version', 'Use KubeVirt in its place.'],
  ['netchecker', 'netchecker is retired, and has no successor', 'Watch the pod network with addons.prometheus.'],
] as const;

const DRIVERS = new Map([
  ['aws-ebs', 'the EBS CSI driver'],
  ['rbd', 'the ceph-csi driver'],
]);

export function addonWarnings({ addons, network }: ClusterSpec): Problem[] {
  const warnings: Problem[] = RETIRED.filter(([key]) => addons[key]?.enabled).map(([key, message, fix]) => ({
    path: ['addons', key],
    message,
    fix,
  }));
  if (network.plugin === 'opencontrail') {
    warnings.push({
      path: ['network', 'plugin'],
      message: 'OpenContrail is retired, and Slipway installs its controller but not the vRouter or the CNI plugin',
      fix: 'Put those on the hosts first, or install its successor, OpenSDN, with "plugin: none".',
    });
  }
  for (const [index, { provisioner }] of (addons.storage?.classes ?? []).entries()) {
    if (!DRIVERS.has(provisioner)) continue;
    warnings.push({
      path: ['addons', 'storage', 'classes', index, 'provisioner'],
      message: `${provisioner} has left Kubernetes, so this class is for ${DRIVERS.get(provisioner)}`,
      fix: 'Install the driver too, for example under addons.charts.',
    });
  }
  return warnings;
}
