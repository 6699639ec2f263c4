// The cluster file's hosts: how to reach them, and what each node looks like.
import { firstNodeAddress, mirrorUrl, nodeAddress, sshAddress } from './addresses.js';
import { absolutePath, choice, listOf, mapOf, port, section, whole } from './fields.js';
import { groupName, labelKey, labelValue, loginName, mirroredRegistry, nodeName } from './names.js';
import { extraArgs, freeForm } from './passthrough.js';
import { reference } from './reference.js';
import { PINNED_RUNTIME, releaseOf } from './versions.js';

const login = {
  user: loginName.optional().describe('The account to log in as.'),
  port: port.optional().describe('The port that sshd listens on.'),
  privateKey: reference.optional().describe('The key to log in with, in place of ssh-agent and the usual key files.'),
  passphrase: reference.optional().describe('The passphrase of an encrypted private key.'),
  certificate: reference.optional().describe("The user certificate that goes with the key. It needs the system's ssh."),
};

/** Nothing here has a default: what is unset comes from the host's ssh_config entry, then from OpenSSH's defaults. */
export const ssh = section({
  ...login,
  sudoPassword: reference.optional().describe('The password for sudo, where it asks for one.'),
  config: absolutePath.optional().describe('The ssh_config file that supplies aliases and unset values.'),
  knownHosts: absolutePath.optional().describe('The known_hosts file that host keys are checked against.'),
  hostKeyPolicy: choice(['accept-new', 'strict'])
    .optional()
    .describe('Whether an unknown host key is accepted or refused; a changed key is always refused.'),
  timeoutSeconds: whole(1, 3600)
    .optional()
    .describe('How long a host may take to accept a connection, or be silent on one; 10 if unset.'),
  bastion: section({ address: sshAddress.describe("The jump host's IP address, DNS name or ssh alias."), ...login })
    .nullable()
    .optional()
    .describe('The jump host to connect through, or null for none.'),
});

export const taint = section({
  key: labelKey.describe("The taint's key."),
  value: labelValue.optional().describe("The taint's value."),
  effect: choice(['NoSchedule', 'PreferNoSchedule', 'NoExecute']).describe(
    'What befalls pods that do not tolerate it.',
  ),
});

const marks = {
  labels: mapOf(labelKey, labelValue).default({}).describe('Labels to put on the Node.'),
  taints: listOf(taint).default([]).describe('Taints to put on the Node.'),
};

export const kubelet = section({
  config: freeForm.describe('Settings merged into the KubeletConfiguration.'),
  extraArgs,
});

const containerdOfHosts = {
  mirrors: mapOf(mirroredRegistry, listOf(mirrorUrl))
    .default({})
    .describe('For each registry, the URLs of the mirrors to try, in order.'),
  config: freeForm.describe("Settings merged into config.toml, over the host's own and Slipway's."),
};

export const containerd = section({
  version: releaseOf('containerd', '1.7.0', PINNED_RUNTIME.version)
    .optional()
    .describe('The containerd release for hosts that have none of their own. If unset, a cluster keeps what it has.'),
  runcVersion: releaseOf('runc', '1.1.0', PINNED_RUNTIME.runcVersion)
    .optional()
    .describe('The runc release that goes with it.'),
  cniVersion: releaseOf('the CNI plugins', '1.1.0', PINNED_RUNTIME.cniVersion)
    .optional()
    .describe('The release of the CNI plugins, for the bridge and flannel networks.'),
  ...containerdOfHosts,
});

export const group = section({
  ...marks,
  kubelet: kubelet.prefault({}).describe("Kubelet settings for the group's hosts."),
  containerd: section(containerdOfHosts).prefault({}).describe("containerd settings for the group's hosts."),
});

export const host = section({
  name: nodeName.describe("The Node's name."),
  address: sshAddress.describe('The IP address, DNS name or ssh alias to connect to.'),
  nodeAddress: firstNodeAddress
    .optional()
    .describe('The IP address that other nodes use, where it is not the SSH address.'),
  secondAddress: nodeAddress
    .optional()
    .describe("For dual stack, its address in the second family; by default the one on the node address's interface."),
  role: choice(['control-plane', 'worker']).describe('Whether the host runs the control plane or only workloads.'),
  group: groupName.optional().describe('The entry of groups whose settings the host takes.'),
  ...marks,
  ssh: ssh.optional().describe("SSH settings that override the cluster's for this host."),
});
