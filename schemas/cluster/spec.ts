import type { z } from 'zod';
import { fault, issueText } from '../issues.js';
import { addons } from './addons/index.js';
import { network } from './addons/network.js';
import { auth } from './auth.js';
import { controlPlane, etcd, pki } from './control-plane.js';
import { absolutePath, choice, listOf, mapOf, nonEmptyListOf, section, toggle } from './fields.js';
import { containerd, group, host, kubelet, ssh, type taint } from './hosts.js';
import { LIMITS } from './limits.js';
import { clusterName, featureGate, groupName, imageRegistry, namespaceName, secretName } from './names.js';
import { extraArgs, freeForm } from './passthrough.js';
import { proxy } from './proxy.js';
import { reference } from './reference.js';
import { run } from './run.js';
import { backup, schedule } from './upkeep.js';
import { kubernetesVersion } from './versions.js';

const state = choice(['present', 'absent']);

const kubernetes = section({
  version: kubernetesVersion.describe('The Kubernetes release, with its patch number.'),
  artifacts: section({
    directory: absolutePath.describe("The directory, on the Temporal worker's machine, that holds them."),
  })
    .optional()
    .describe('Where the binaries come from, in place of the official release URLs.'),
  imageRegistry: imageRegistry.default('registry.k8s.io').describe("The registry of Kubernetes' own images."),
  featureGates: mapOf(featureGate, toggle).default({}).describe('Feature gates to turn on or off.'),
});

const hosts = nonEmptyListOf(host).max(
  LIMITS.hosts,
  issueText(fault(`has more than ${LIMITS.hosts} hosts`, 'Split them into several clusters.')),
);

const registrySecret = section({
  name: secretName.describe("The Secret's name."),
  namespace: namespaceName.default('default').describe("The Secret's namespace."),
  state: state.default('present').describe('Whether the Secret should exist.'),
  dockerConfig: reference.optional().describe('The Docker config.json with the credentials; required when present.'),
});

/** A stored spec is read by this alone, so that no later rule can make a cluster's record unreadable. */
export const clusterFields = section({
  apiVersion: choice(['slipway/v1']).describe("The version of this file's format."),
  kind: choice(['Cluster']).describe('What this file describes.'),
  name: clusterName.describe("The cluster's name, which is also its workflow ID."),
  kubernetes: kubernetes.describe('Which Kubernetes to install, and from where.'),
  ssh: ssh.default({}).describe('How to log in to the hosts.'),
  hosts: hosts.describe('The machines of the cluster.'),
  groups: mapOf(groupName, group).default({}).describe('Named settings that several hosts share.'),
  controlPlane: controlPlane.prefault({}).describe('How the control plane runs.'),
  kubelet: kubelet.prefault({}).describe('Kubelet settings for every host.'),
  kubeProxy: section({
    enabled: toggle
      .default(true)
      .describe('Whether hosts run it. Turn it off only for a pod network that takes its place.'),
    config: freeForm.describe('Settings merged into the KubeProxyConfiguration.'),
    extraArgs,
  })
    .prefault({})
    .describe('kube-proxy settings for every host.'),
  containerd: containerd.prefault({}).describe('containerd settings for every host.'),
  proxy: proxy.optional().describe('The HTTP proxy through which hosts get images and packages.'),
  etcd: etcd.prefault({}).describe("The cluster's store."),
  pki: pki.default({}).describe('Certificates of your own; the rest are generated.'),
  network: network.prefault({}).describe('Address ranges, the DNS domain and the pod network.'),
  auth: auth.prefault({}).describe('Who may call the API servers.'),
  namespaces: mapOf(namespaceName, state)
    .default({})
    .describe('Namespaces to create or delete; one merely dropped from the file stays.'),
  registrySecrets: listOf(registrySecret)
    .default([])
    .describe('Image pull Secrets to create or delete; one dropped from the file is deleted.'),
  addons: addons.prefault({}).describe('What is installed into the cluster.'),
  run: run.prefault({}).describe('How changes are carried out.'),
  backup: backup.prefault({}).describe('Where backups go, and how they are kept.'),
  schedule: schedule.default({}).describe('The upkeep that runs by itself.'),
});

export type ClusterSpec = z.infer<typeof clusterFields>;

export type HostSpec = ClusterSpec['hosts'][number];
/** A host without what only its Node has. */
export type Machine = Omit<HostSpec, 'labels' | 'taints'>;
export type SshSettings = ClusterSpec['ssh'];
export type Taint = z.infer<typeof taint>;
export type ExtraArgs = z.infer<typeof extraArgs>;
