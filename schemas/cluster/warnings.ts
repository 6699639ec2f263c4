import type { FieldPath, Problem } from '../issues.js';
import { addonWarnings } from './addons/warnings.js';
import type { ClusterSpec } from './index.js';
import { batchSize } from './run.js';
import { minorNumber, NEWEST_TESTED_MINOR } from './versions.js';

/** The top-level settings of either daemon that are text, yet may be all digits. */
const NUMERIC_TEXT = ['reservedSystemCPUs', 'containerLogMaxSize', 'providerID'];

/** Each takes about 40 events of a run's history, and Temporal ends a workflow at 51,200. */
const MOST_BATCHES = 200;

/** The daemons convert nothing: `maxPods: "50"` stops the kubelet from starting. */
function quotedSettings({ kubelet, kubeProxy, groups }: ClusterSpec): Problem[] {
  const inConfig = (path: FieldPath, config: object): Problem[] =>
    Object.entries(config)
      .filter(([key]) => !NUMERIC_TEXT.includes(key))
      .filter(([, value]) => typeof value === 'string' && /^(-?\d+(\.\d+)?|true|false)$/i.test(value))
      .map(([key]) => ({
        path: [...path, 'config', key],
        message: 'is passed on as text, but looks like a number or a boolean',
        fix: 'Remove its quotes or leading zeros.',
      }));
  return [
    ...inConfig(['kubelet'], kubelet.config),
    ...inConfig(['kubeProxy'], kubeProxy.config),
    ...Object.entries(groups).flatMap(([name, group]) => inConfig(['groups', name, 'kubelet'], group.kubelet.config)),
  ];
}

/** What is allowed in a valid spec, but probably not what the user wants. */
export function clusterWarnings(spec: ClusterSpec): Problem[] {
  const warnings: Problem[] = [];
  if (minorNumber(spec.kubernetes.version) > NEWEST_TESTED_MINOR) {
    warnings.push({
      path: ['kubernetes', 'version'],
      message: `${spec.kubernetes.version} is newer than 1.${NEWEST_TESTED_MINOR}, the last release Slipway is tested on`,
      fix: 'Try it on a spare cluster first.',
    });
  }
  const controlPlanes = spec.hosts.filter(({ role }) => role === 'control-plane').length;
  if (controlPlanes % 2 === 0) {
    warnings.push({
      path: ['hosts'],
      message: `${controlPlanes} control planes survive no more failures than ${controlPlanes - 1}`,
      fix: 'Use an odd number.',
    });
  }
  const workers = spec.hosts.length - controlPlanes;
  const batches = Math.ceil(workers / batchSize(spec.run.maxUnavailable, workers));
  if (batches > MOST_BATCHES) {
    warnings.push({
      path: ['run', 'maxUnavailable'],
      message: `makes ${batches} batches of worker nodes, so a run's history may outgrow Temporal's limits`,
      fix: `Raise it to ${Math.ceil(workers / MOST_BATCHES)}, or use --limit.`,
    });
  }
  if (spec.auth.modes.includes('AlwaysAllow')) {
    warnings.push({
      path: ['auth', 'modes'],
      message: 'AlwaysAllow lets every user and service account do anything',
      fix: 'Prefer Node and RBAC alone.',
    });
  }
  if (spec.etcd.external && Object.keys(spec.etcd.extraArgs).length > 0) {
    warnings.push({ path: ['etcd', 'extraArgs'], message: 'has no effect on an external etcd', fix: 'Remove it.' });
  }
  return [...warnings, ...quotedSettings(spec), ...addonWarnings(spec)];
}
