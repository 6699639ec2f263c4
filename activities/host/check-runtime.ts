// Whether a host's containerd suits the cluster.
import { containerdSettings, dataRootIn, parseSettings } from '../../render/containerd-config.js';
import { CONTAINERD_CONFIG } from '../../render/paths.js';
import { containerdVersionOn, ownRuntime } from '../../render/runtime-programs.js';
import type { HostView } from '../../render/view.js';
import { compareVersions, minorNumber, minorOf } from '../../schemas/cluster/versions.js';
import type { Problem } from '../../schemas/protocol/scope.js';
import type { Observation } from './observe.js';

/** From each Kubernetes minor on, newest first: the containerd that its kubelet needs, and the one that its makers advise. */
const CONTAINERD_FOR = [
  { minor: 38, needed: '2.0.0', advised: '2.2.0' },
  { minor: 36, needed: '1.7.0', advised: '2.2.0' },
  { minor: 35, needed: '1.7.0', advised: '1.7.28' },
  { minor: 0, needed: '1.6.0', advised: '1.6.0' },
];

type Finding = Pick<Problem, 'message' | 'isDoubtful'>;

/** A node that runs this Kubernetes already is only warned about, so that it can still be mended. */
function oldContainerd(view: HostView, isMember: boolean, toVersion?: string): Finding[] {
  const kubernetes = toVersion ?? view.cluster.kubernetes.version;
  const has = containerdVersionOn(view);
  const wanted = CONTAINERD_FOR.find(({ minor }) => minorNumber(kubernetes) >= minor);
  if (!has || !wanted || compareVersions(has, wanted.advised) >= 0) return [];
  const isTooOld = compareVersions(has, wanted.needed) < 0;
  const fix = ownRuntime(view)
    ? 'Raise containerd.version.'
    : `Upgrade its package${isMember ? ', as with slipway maintain --command' : ', or remove it so that Slipway installs one'}.`;
  const demand = isTooOld ? `needs ${wanted.needed}` : `is tested with ${wanted.advised}`;
  const message = `it has containerd ${has}, and Kubernetes ${minorOf(kubernetes)} ${demand} or later. ${fix}`;
  const stays = isMember && minorOf(kubernetes) === minorOf(view.cluster.kubernetes.version);
  return [{ message, ...((!isTooOld || stays) && { isDoubtful: true }) }];
}

/** containerd would forget its containers and images, and the containers would run on unseen. */
function movingRoot(view: HostView, seen: Observation): Finding[] {
  const present = seen.output.text(CONTAINERD_CONFIG);
  if (present === undefined || !seen.unit('containerd').active) return [];
  let from: string;
  try {
    from = dataRootIn(parseSettings(present));
  } catch {
    // The run is about to replace a file that somebody has broken.
    return [];
  }
  const to = dataRootIn(containerdSettings(view));
  const message =
    `containerd keeps its data in ${from}, and would lose sight of its containers in ${to}. ` +
    `Set root to ${from} in containerd.config, or remove the host and add it again.`;
  return from === to ? [] : [{ message }];
}

/** `toVersion` is the Kubernetes that an upgrade ends on. */
export function checkRuntime(view: HostView, seen: Observation, toVersion?: string): Problem[] {
  const isMember = seen.inventory.services.includes('kubelet');
  return [...oldContainerd(view, isMember, toVersion), ...(isMember ? movingRoot(view, seen) : [])].map((finding) => ({
    host: view.host.name,
    check: 'runtime',
    ...finding,
  }));
}
