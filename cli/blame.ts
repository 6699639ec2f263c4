import type { ClusterFile } from '../config/index.js';
import { flagsIn } from '../schemas/cluster/flags.js';
import type { Failure } from '../schemas/protocol/run.js';

/** Where the file sets the flags of each daemon. */
const FLAGS: Record<string, string[]> = {
  'kube-apiserver': ['controlPlane', 'apiServer', 'extraArgs'],
  'kube-controller-manager': ['controlPlane', 'controllerManager', 'extraArgs'],
  'kube-scheduler': ['controlPlane', 'scheduler', 'extraArgs'],
  etcd: ['etcd', 'extraArgs'],
  kubelet: ['kubelet', 'extraArgs'],
  'kube-proxy': ['kubeProxy', 'extraArgs'],
};

/** Points at the line of each flag that a failed daemon's own error names. */
export function blame(file: ClusterFile, { message }: Failure): string[] {
  const field = FLAGS[message.split(' ')[0] ?? ''] ?? [];
  // Not those of the command that shows withheld text.
  return flagsIn(message.replace(/slipway logs .*/, '')).flatMap((name) => {
    const place = field.length > 0 && file.locate([...field, name]);
    return place ? [`  set at ${place} (${field.join('.')})`] : [];
  });
}
