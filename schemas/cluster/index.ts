import { checkAcrossFields } from './rules.js';
import { clusterFields } from './spec.js';

export { clusterFields };
export type { ClusterSpec, ExtraArgs, HostSpec, Machine, SshSettings, Taint } from './spec.js';

/** Every rule for a cluster. The rules that span fields run even when some fields are wrong, so one pass finds all. */
export const clusterSpec = clusterFields.superRefine(checkAcrossFields, { when: () => true });
