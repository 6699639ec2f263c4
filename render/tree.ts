import type { ClusterSpec } from '../schemas/cluster/index.js';
import { isDualStack } from '../schemas/cluster/ip.js';
import { literalNodeAddress } from '../schemas/protocol/scope.js';
import { assignMembers } from './addresses.js';
import { toYaml } from './documents.js';
import { renderHost } from './host.js';
import { renderObjects } from './objects.js';
import { manifestPath } from './paths.js';
import { file, SECRET_MODE, type FileResource, type Resource } from './resource.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS, type Cluster } from './view.js';

function filesOf(resource: Resource): FileResource[] {
  switch (resource.kind) {
    case 'file':
      return [resource];
    case 'log':
      return [file(resource.path, '')];
    case 'pod':
      return [file(manifestPath(resource.name), resource.manifest('<digest of its inputs>'), resource.mode)];
    case 'certificate':
      return [
        file(`${resource.path}.crt`, toYaml({ certificate: resource.spec })),
        file(`${resource.path}.key`, '<private key>\n', SECRET_MODE),
      ];
    default:
      return [];
  }
}

/** The cluster as files, for people to read: a tree for each host, as for a common one, and the objects by step. */
export function* renderTree(cluster: Cluster, listed: ClusterSpec['hosts']): Generator<FileResource> {
  const hosts = listed.map((host) => ({
    ...host,
    nodeAddress: literalNodeAddress(host) ?? host.address,
    secondAddress:
      host.secondAddress ?? (isDualStack(cluster.network) ? `<second address of ${host.name}>` : undefined),
  }));
  const members = assignMembers(cluster.network.podCidr, hosts, []);
  // Host by host, since each has a route to every other: a large fleet's files would not fit in memory.
  for (const host of hosts) {
    const resources = renderHost({ cluster, host, members, facts: ASSUMED_FACTS, keys: PLACEHOLDER_KEYS });
    yield* [...resources.values()]
      .flat()
      .flatMap(filesOf)
      .map((each) => ({ ...each, path: `${host.name}${each.path}` }));
  }
  yield* Object.entries(renderObjects({ cluster, hosts, members, upstreams: 'host' })).flatMap(([step, resources]) => {
    const documents = resources.flatMap((each) => (each.kind === 'object' ? [toYaml(each.object)] : []));
    // No host can have a name that starts with an underscore.
    return documents.length > 0 ? [file(`_objects/${step}.yaml`, documents.join('---\n'))] : [];
  });
}
