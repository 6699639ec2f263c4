// The cluster file's sections on the control plane, its store and its keys.
import { endpoint, etcdUrl, nodeAddress } from './addresses.js';
import { apiServer, controllerManager, scheduler, verbosity } from './components.js';
import { choice, matching, nonEmptyListOf, section, toggle, whole } from './fields.js';
import { extraArgs } from './passthrough.js';
import { reference } from './reference.js';
import { etcdVersion } from './versions.js';

const logs = section({
  toFiles: toggle
    .default(false)
    .describe(
      'Whether services log to /var/log/COMPONENT.log, as static pods always do, in place of the journal. Needs systemd 240.',
    ),
  rotate: choice(['daily', 'weekly', 'monthly']).default('daily').describe('How often the files are rotated.'),
  maxSizeMiB: whole(1, 100_000).default(100).describe('The size beyond which a file is rotated sooner.'),
  keep: whole(0, 10_000).default(5).describe('How many rotated files are kept.'),
});

const cloudProvider = section({
  name: matching(
    /^external$/,
    'a provider that Kubernetes still has',
    "Write external, and install your cloud's controller manager as an add-on.",
  ).describe('Always external: the providers that were built in are gone.'),
  config: reference.optional().describe("The cloud's settings and credentials, for its controller manager."),
});

export const controlPlane = section({
  mode: choice(['systemd', 'static-pods'])
    .default('systemd')
    .describe('Whether the components run as systemd services or as static pods.'),
  endpoint: endpoint
    .optional()
    .describe('The host[:port] at which clients reach the API servers. IPv6 goes in brackets.'),
  virtualIp: nodeAddress
    .optional()
    .describe("A free address on the control planes' subnet, which moves to one whose API server is ready."),
  schedulable: toggle
    .optional()
    .describe('Whether ordinary pods run on control-plane hosts; by default only when there is no worker node.'),
  legacyMasterRole: toggle
    .default(false)
    .describe('Whether control-plane Nodes also get the labels and the taint that were named master.'),
  verbosity: verbosity.optional().describe('The log level of all three components.'),
  logs: logs.prefault({}).describe("The components' log files."),
  cloudProvider: cloudProvider.optional().describe('Leaves Nodes and load balancers to a cloud controller manager.'),
  apiServer: apiServer.prefault({}).describe('Settings for kube-apiserver.'),
  controllerManager: controllerManager.prefault({}).describe('Settings for kube-controller-manager.'),
  scheduler: scheduler.prefault({}).describe('Settings for kube-scheduler.'),
});

export const etcd = section({
  version: etcdVersion
    .optional()
    .describe(
      'The etcd release: 3.5.11 or a later 3.5, or any 3.6 or 3.7. If unset, a cluster keeps the one that it has.',
    ),
  extraArgs,
  external: section({
    endpoints: nonEmptyListOf(etcdUrl).describe("The members' client URLs."),
    ca: reference.optional().describe("The CA that signed the members' certificates, in PEM."),
    cert: reference.optional().describe('The client certificate for the API servers, in PEM; needs key.'),
    key: reference.optional().describe("The client certificate's private key, in PEM; needs cert."),
  })
    .optional()
    .describe('An existing etcd to use, in place of a member on each control-plane host.'),
});

const keyPair = {
  cert: reference.describe('The certificate, in PEM.'),
  key: reference.describe("The certificate's private key, in PEM."),
};

export const pki = section({
  ca: section(keyPair).optional().describe("The cluster's CA, in place of a generated one."),
  server: section({
    ...keyPair,
    group: matching(/^[A-Za-z_][\w.-]{0,31}$/, 'the name of a Unix group', 'Write the name alone, such as haproxy.')
      .optional()
      .describe('An existing Unix group that may read the pair, for a load balancer that serves it too.'),
  })
    .optional()
    .describe("The API servers' serving certificate, in place of a generated one."),
});
