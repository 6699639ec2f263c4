import { z } from 'zod';

/** Steps that converge resources on hosts. */
export const HOST_STEPS = [
  'packages',
  'runtime',
  'binaries',
  'certificates',
  'files',
  'network',
  'etcd',
  'control-plane',
  'api-proxy',
  'kubelet',
  'kube-proxy',
  'addon-files',
  'cleanup',
] as const;

/** Those that install programs and images. */
export const UPLOADING_STEPS = ['runtime', 'binaries'] as const;

/** Add-ons come in three steps, since the nodes need the first and the other add-ons need the second. */
const ADDON_STEPS = ['pod-network', 'dns', 'addons'] as const;

/** Steps that converge objects through the API server. */
export const OBJECT_STEPS = ['access', 'nodes', 'namespaces', 'registry-secrets', ...ADDON_STEPS] as const;

/** Steps that do something which is no resource. Each checks whether it is done before it acts. */
export const ACTION_STEPS = ['etcd-members', 'snapshot', 'drain', 'command', 'reboot', 'defragment'] as const;

export const stepName = z.enum([...HOST_STEPS, ...OBJECT_STEPS, ...ACTION_STEPS]);

export type HostStep = (typeof HOST_STEPS)[number];
export type ObjectStep = (typeof OBJECT_STEPS)[number];
export type AddonStep = (typeof ADDON_STEPS)[number];
export type StepName = z.infer<typeof stepName>;

/** Preflight checks that `run.waive` can turn into warnings. The others guard data, or nothing works without them. */
export const WAIVABLE_CHECKS = [
  'os',
  'cgroups',
  // These two find nothing, and stay since files name them.
  'swap',
  'selinux',
  'runtime',
  'network',
  'ports',
  'reachability',
  'address',
  'clock',
  'disk',
  'foreign-files',
  'removed-apis',
  'drain',
  'proof',
] as const;

export type CheckName =
  | (typeof WAIVABLE_CHECKS)[number]
  | 'ssh'
  | 'sudo'
  | 'systemd'
  | 'architecture'
  | 'other-cluster'
  | 'adoption'
  | 'inputs'
  | 'safeguards';
