import { dirname } from 'node:path';
import { CNI_PLUGINS, ETCD_DATA, ROOT_KUBECONFIG, unitPath } from '../../render/paths.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Settings, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import type { Change } from '../remote/change.js';
import type { Operation } from '../remote/commit.js';
import { STATE } from '../remote/script.js';
import { commitTo } from '../store/record.js';
import { inStoppingOrder, stopForGood } from './compare-services.js';
import { observe, originalOf, type Observation, type Question } from './observe.js';
import { findOrphans } from './originals.js';

/** What a network add-on's own pods write, and what would get in the way of the next cluster's network. */
const LEFT_BY_PODS: Record<string, string[]> = {
  flannel: ['/etc/cni/net.d/10-flannel.conflist'],
  calico: ['/etc/cni/net.d/10-calico.conflist', '/etc/cni/net.d/calico-kubeconfig'],
  cilium: ['/etc/cni/net.d/05-cilium.conflist'],
};

function change(action: Change['action'], subject: string, ...operations: Operation[]): Change {
  return { action, subject, operations, undo: [] };
}

/** Slipway links these only where nothing is there, and leaves whatever somebody puts in the link's place. */
const isOffered = (path: string): boolean => path === ROOT_KUBECONFIG || dirname(path) === CNI_PLUGINS;

/** Starts somebody's services whose names Slipway took. It never stopped containerd, and only configured it. */
function resumeServices({ inventory: { units } }: Observation): Change[] {
  return Object.entries(units)
    .filter(([name]) => name !== 'containerd')
    .map(([name, { active, enabled }]) => ({
      ...change(active ? 'start' : 'set', name, ['resume', name, String(enabled), String(active)]),
      why: 'as it was before Slipway',
    }));
}

/** What takes the inventory off a host. Each operation may be repeated, and the inventory itself goes last. */
export function resetChanges(seen: Observation, orphans: string[], plugin: string): Change[] {
  const { adopted, services, directories, sysctls, modes } = seen.inventory;
  const paths = seen.inventory.paths.filter((path) => !(isOffered(path) && seen.path(path).type === 'file'));
  const own = inStoppingOrder(services, String).filter((name) => paths.includes(unitPath(name)));
  // The kubelet first, or it would start again the pods that are killed.
  const stops = own.toSorted((a, b) => Number(b === 'kubelet') - Number(a === 'kubelet'));
  const theirs = [
    ...paths.filter((path) => adopted.includes(path)),
    ...orphans.filter((path) => seen.path(path).type === 'absent'),
  ];
  return [
    ...stops.map((name) => change('stop', name, ['disable', name], ...stopForGood(name))),
    ...(own.includes('kubelet')
      ? [
          change('remove', "every pod, and the kubelet's data", ['remove_pods'], ['empty_kubelet']),
          change('remove', 'the firewall chains of Kubernetes', ['remove_chains']),
        ]
      : []),
    ...(own.includes('etcd')
      ? [{ ...change('remove', `etcd's data in ${ETCD_DATA}`, ['empty', ETCD_DATA]), loss: true }]
      : []),
    ...(LEFT_BY_PODS[plugin] ?? []).map((path) => change('remove', path, ['remove', path])),
    ...theirs.map((path) => change('restore', path, ['put_back', path, originalOf(path)])),
    ...paths.filter((path) => !theirs.includes(path)).map((path) => change('remove', path, ['remove', path])),
    ...directories
      .toSorted((a, b) => dirname(b).length - dirname(a).length)
      .map((path) => change('remove', `${path}/`, ['remove_directory', path])),
    ...Object.entries(modes).map(([path, mode]) =>
      change('restore', `${path}/`, ['directory', path, mode.toString(8)]),
    ),
    ...Object.entries(sysctls).map(([name, value]) => change('set', `${name} = ${value}`, ['sysctl', name, value])),
    ...services
      .filter((name) => !own.includes(name))
      .map((name) => change('restart', name, ['reload'], ['restart_if_running', name])),
    ...resumeServices(seen),
    change('remove', `${STATE}/`, ['reload'], ['spare_copies'], ['release']),
  ];
}

export async function planHostReset(context: Context, settings: Settings, host: Target): Promise<Change[]> {
  const remote = await context.tools.connect(settings, host);
  const look = (paths: string[]): Promise<Observation> => {
    const questions = paths.map((path): Question => `presence\t${path}`);
    return observe(context, remote, questions, 'settled', { health: [], images: false });
  };
  const first = await look([]);
  const orphans = await findOrphans(context, remote, first);
  const doubtful = [...orphans, ...first.inventory.paths.filter(isOffered)];
  return resetChanges(doubtful.length > 0 ? await look(doubtful) : first, orphans, settings.network.plugin);
}

/** Says which mounts it had to leave, and where it has put others' files. */
export async function resetHost(context: Context, request: InputOf<'resetHost'>): Promise<string[]> {
  const { scope, host } = request;
  const changes = await planHostReset(context, scope.settings, host);
  const output = await commitTo(context, request, ...changes.flatMap(({ operations }) => operations));
  return [
    ...output.values('left').map((path) => `${host.name}: ${path} is in use, so it stays mounted, with its files.`),
    ...output.values('spared').map((path) => `${host.name}: files that Slipway had replaced are kept in ${path}.`),
  ];
}
