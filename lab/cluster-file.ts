import { join } from 'node:path';
import { stringify } from 'yaml';
import type { z } from 'zod';
import type { clusterSpec } from '../schemas/cluster/index.js';
import { COREDNS_IMAGE } from './artifacts.js';
import { labDirectory, type LabState, privateKeyFile } from './state.js';

// Hosts see the machine's disk. By the default percentages, a well-filled one would evict every pod and delete
// images that cannot be pulled again.
export const KUBELET_CONFIG = {
  evictionHard: { 'memory.available': '100Mi', 'nodefs.available': '100Mi', 'imagefs.available': '100Mi' },
  imageGCHighThresholdPercent: 100,
};

export const RANGES = { podCidr: '198.19.0.0/17', serviceCidr: '198.19.128.0/20' };

export function renderClusterFile({ name, artifacts, hosts, vm }: LabState, kubernetes: string): string {
  return stringify({
    apiVersion: 'slipway/v1',
    kind: 'Cluster',
    name,
    kubernetes: { version: kubernetes, artifacts: { directory: artifacts } },
    ssh: {
      user: 'ops',
      privateKey: { file: privateKeyFile(name) },
      knownHosts: join(labDirectory(name), 'known_hosts'),
      hostKeyPolicy: 'accept-new',
      config: '/dev/null',
    },
    hosts: hosts.map((host) => ({ name: host.name, address: host.address, role: host.role })),
    network: RANGES,
    kubelet: { config: KUBELET_CONFIG },
    addons: { coredns: { image: COREDNS_IMAGE } },
    // An emulated machine's clock goes by its instructions, and so falls behind whenever it is busy.
    ...(vm && { run: { waive: ['clock'] } }),
  } satisfies z.input<typeof clusterSpec>);
}
