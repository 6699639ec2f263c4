// What a cluster file would lose of the cluster as it runs. A file may add to that, and its plan shows what it adds.
import { isDeepStrictEqual } from 'node:util';
import { listNames } from '../../policy/outcome.js';
import { merge } from '../../render/documents.js';
import { groupOf, type Cluster } from '../../render/view.js';
import type { ClusterSpec, HostSpec } from '../../schemas/cluster/index.js';
import { literalNodeAddress, type Problem } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { resolveCluster } from '../secrets/resolve.js';
import type { Description } from './describe.js';
import { leavesOf, valueAt } from './tables.js';

const ADVICE = 'Write the file again with --describe. Once the hosts are moved, it can be changed.';

/** A reference's text comes without the line break at its end. */
const trimmed = (value: unknown): unknown =>
  JSON.parse(JSON.stringify(value ?? null, (_, each: unknown) => (typeof each === 'string' ? each.trim() : each)));

function keeps(file: unknown, live: unknown): boolean {
  if (!Array.isArray(file) || !Array.isArray(live)) return isDeepStrictEqual(trimmed(file), trimmed(live));
  return live.every((item) => file.some((each) => isDeepStrictEqual(trimmed(each), trimmed(item))));
}

const lostIn = (paths: string[][], file: unknown, live: unknown): string[] =>
  paths.filter((path) => !keeps(valueAt(file, path), valueAt(live, path))).map((path) => path.join('.'));

function ownSettings(cluster: Cluster, host: HostSpec): Record<string, unknown> {
  const group = groupOf({ cluster, host });
  const own = merge(
    { kubelet: cluster.kubelet, containerd: { config: cluster.containerd.config } },
    { kubelet: group?.kubelet ?? {}, containerd: { config: group?.containerd.config ?? {} } },
  );
  return { ...own, role: host.role, nodeAddress: literalNodeAddress(host) };
}

/** No message has a value, which may be secret. */
export async function lossesOf(
  context: Context,
  spec: ClusterSpec,
  { shared, draft, ...described }: Description,
): Promise<Problem[]> {
  const [file, live] = [
    await resolveCluster(spec, context.tools.read),
    await resolveCluster(described.spec, draft.read),
  ];
  const problem = (fields: string[], host?: string): Problem[] =>
    fields.length > 0
      ? [{ host, check: 'adoption', message: `the file is not as the cluster runs in ${listNames(fields)}. ${ADVICE}` }]
      : [];
  const pathsOf = (table: unknown): string[][] => leavesOf(table).map(([path]) => path);
  // A static pod could not take the place of one with its name.
  const fixed = [
    ['controlPlane', 'mode'],
    ['etcd', 'external', 'endpoints'],
  ];
  return [
    ...problem([...new Set(lostIn([...pathsOf(shared), ...fixed], file, live))]),
    ...spec.hosts.flatMap((host, index) => {
      const twin = described.spec.hosts[index] ?? host;
      const [has, needs] = [
        { ...ownSettings(file, host), name: host.name },
        { ...ownSettings(live, twin), name: twin.name },
      ];
      return problem(lostIn(pathsOf(needs), has, needs), host.name);
    }),
  ];
}
