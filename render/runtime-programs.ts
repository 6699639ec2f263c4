// Where a host's containerd, runc and CNI plugins come from.
import { namesRuntime } from '../schemas/cluster/choices.js';
import { PINNED_RUNTIME, type RuntimeVersions } from '../schemas/cluster/versions.js';
import { PROGRAMS, type Project } from '../schemas/programs.js';
import { FAMILIES } from './os.js';
import { binaryPath } from './paths.js';
import type { Resource } from './resource.js';
import type { HostView } from './view.js';

/** A shim outlives an upgrade, and goes on calling runc by its path. So both are reached by links that stay. */
export const RUNTIME_LINKS = '/opt/slipway/bin';
const CNI_LINKS = '/opt/slipway/cni';

type View = Pick<HostView, 'cluster' | 'facts'>;

/** Undefined where the host has its distribution's packages. */
export function pinnedRuntime({ cluster, facts }: View): RuntimeVersions | undefined {
  const hasOtherSource = facts.containerd !== undefined || FAMILIES[facts.family].packagesRuntime;
  if (!namesRuntime(cluster) && hasOtherSource) return undefined;
  const {
    version = PINNED_RUNTIME.version,
    runcVersion = PINNED_RUNTIME.runcVersion,
    cniVersion = PINNED_RUNTIME.cniVersion,
  } = cluster.containerd;
  return { version, runcVersion, cniVersion };
}

/** The same, but a containerd that is there already stays, with its own runc. */
export const ownRuntime = (view: View): RuntimeVersions | undefined =>
  view.facts.containerd === undefined ? pinnedRuntime(view) : undefined;

/** Undefined while its package is yet to be installed. */
export const containerdVersionOn = (view: View): string | undefined =>
  ownRuntime(view)?.version ?? view.facts.containerd;

export const usesCniPlugins = ({ cluster }: View): boolean => ['bridge', 'flannel'].includes(cluster.network.plugin);

export const cniDirectoryOn = (view: View): string =>
  pinnedRuntime(view) ? CNI_LINKS : FAMILIES[view.facts.family].cniDirectory;

function linked(project: Project, version: string, directoryOf: (name: string) => string): Resource[] {
  return PROGRAMS[project].flatMap((name): Resource[] => {
    const path = binaryPath(project, version, name);
    return [
      { kind: 'binary', project, version, name, path },
      { kind: 'link', path: `${directoryOf(name)}/${name}`, target: path },
    ];
  });
}

export function runtimePrograms(view: View): Resource[] {
  const [pinned, own] = [pinnedRuntime(view), ownRuntime(view)];
  const directoryOf = (name: string): string => (name.includes('shim') ? RUNTIME_LINKS : '/usr/local/bin');
  return [
    // Before containerd itself, since the link to runc is what tells Slipway's containerd from the host's own.
    ...(own ? linked('runc', own.runcVersion, () => RUNTIME_LINKS) : []),
    ...(own ? linked('containerd', own.version, directoryOf) : []),
    ...(pinned && usesCniPlugins(view) ? linked('cni', pinned.cniVersion, () => CNI_LINKS) : []),
  ];
}
