import type { Container } from 'kubernetes-types/core/v1.js';
import { stringify } from 'smol-toml';
import { merge } from '../documents.js';
import { whenEnabled } from './addon.js';
import { fieldVariable, mounts, UNPRIVILEGED } from './container.js';
import { IMAGES } from './images.js';
import { appOf, hostVolumes, workload } from './workload.js';

const METRICS_PORT = 9126;
const NODE_ROOT = '/node';
const INPUTS = ['cpu', 'diskio', 'kernel', 'mem', 'processes', 'swap', 'system'];

export const telegraf = whenEnabled('telegraf', (settings, view) => {
  const usual = {
    global_tags: settings.globalTags,
    agent: { hostname: '${NODE_NAME}' },
    inputs: {
      ...Object.fromEntries(INPUTS.map((name) => [name, [{}]])),
      disk: [{ ignore_fs: ['tmpfs', 'devtmpfs', 'overlay'] }],
    },
    outputs: { prometheus_client: [{ listen: `:${METRICS_PORT}` }] },
  };
  const container: Container = {
    name: 'telegraf',
    image: settings.image ?? IMAGES.telegraf,
    command: ['telegraf', '--config', '/etc/telegraf/telegraf.conf'],
    env: [
      fieldVariable('NODE_NAME', 'spec.nodeName'),
      { name: 'HOST_MOUNT_PREFIX', value: NODE_ROOT },
      { name: 'HOST_PROC', value: `${NODE_ROOT}/proc` },
      { name: 'HOST_SYS', value: `${NODE_ROOT}/sys` },
      { name: 'HOST_VAR', value: `${NODE_ROOT}/var` },
    ],
    resources: settings.resources,
    securityContext: UNPRIVILEGED,
    volumeMounts: [
      ...mounts({ secrets: '/etc/telegraf' }),
      { name: 'node', mountPath: NODE_ROOT, readOnly: true, mountPropagation: 'HostToContainer' },
    ],
  };
  return workload(view, appOf('telegraf', settings.namespace), {
    kind: 'DaemonSet',
    secrets: { 'telegraf.conf': stringify(merge(usual, { agent: settings.agent }, settings.config)) },
    metricsPort: METRICS_PORT,
    pod: { tolerations: [{ operator: 'Exists' }], containers: [container], volumes: hostVolumes({ node: '/' }) },
  });
});
