import { HOST_STEPS, type HostStep } from '../schemas/steps.js';
import { addonFiles } from './addons/index.js';
import { apiProxy } from './api-proxy.js';
import { binaries } from './binaries.js';
import { certificates } from './certificates.js';
import { controlPlane } from './control-plane.js';
import { etcd } from './etcd.js';
import { files } from './files.js';
import { kubeProxy } from './kube-proxy.js';
import { kubelet } from './kubelet.js';
import { network } from './network.js';
import { packages } from './packages.js';
import { SECRET_MODE, type Resource } from './resource.js';
import { runtime } from './runtime.js';
import { virtualIp } from './virtual-ip.js';
import type { Cluster, HostView } from './view.js';

const STEPS: Record<HostStep, (view: HostView) => Resource[]> = {
  packages,
  runtime,
  binaries,
  certificates,
  files,
  network,
  etcd,
  'control-plane': controlPlane,
  'api-proxy': (view) => [...apiProxy(view), ...virtualIp(view)],
  kubelet,
  'kube-proxy': kubeProxy,
  'addon-files': addonFiles,
  // Removes whatever the host's inventory lists and no other step wants.
  cleanup: () => [],
};

export type HostResources = Map<HostStep, Resource[]>;

function textOf(resource: Resource | undefined): string | undefined {
  if (resource?.kind === 'file') return resource.content;
  return resource?.kind === 'pod' ? resource.manifest('') : undefined;
}

/**
 * Everything that should exist on a host, by step.
 * `masked` is the same cluster with placeholders for its references: a file that comes out differently holds a
 * secret, wherever the user put one, and is kept for root alone.
 */
export function renderHost(view: HostView, masked?: Cluster): HostResources {
  return new Map(
    HOST_STEPS.map((step) => {
      if (!masked) return [step, STEPS[step](view)];
      const twins = STEPS[step]({ ...view, cluster: masked });
      const resources = STEPS[step](view).map((resource, index) =>
        textOf(resource) === textOf(twins[index]) ? resource : { ...resource, mode: SECRET_MODE },
      );
      return [step, resources];
    }),
  );
}
