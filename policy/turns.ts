// The order in which hosts take a change, on the way forward and on the way back.
import { batchSize } from '../schemas/cluster/run.js';
import type { Settings, Target } from '../schemas/protocol/scope.js';

export function chunks<T>(items: T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

type Cluster = Pick<Settings, 'run'> & { hosts: Pick<Target, 'role'>[] };

/**
 * Those where nothing working is interrupted go first and together, which is also how a cluster that is down comes
 * back. Then control planes go singly, and worker nodes by `maxUnavailable`.
 */
export function turns<Host extends Target>(
  cluster: Cluster,
  hosts: Host[],
  isDisruptive: (host: Host) => boolean = () => true,
): Host[][] {
  const isWorker = ({ role }: Pick<Target, 'role'>): boolean => role === 'worker';
  const disruptive = hosts.filter(isDisruptive);
  return [
    hosts.filter((host) => !isDisruptive(host)),
    ...disruptive.filter((host) => !isWorker(host)).map((host) => [host]),
    ...chunks(
      disruptive.filter(isWorker),
      batchSize(cluster.run.maxUnavailable, cluster.hosts.filter(isWorker).length),
    ),
  ].filter(({ length }) => length > 0);
}

/** The same, but a worker node goes alone if no host of its group has gone before it. So a bad change stops at one. */
export function turnsWithScouts(
  cluster: Cluster,
  hosts: Target[],
  isDisruptive: (host: Target) => boolean,
): Target[][] {
  const disruptive = hosts.filter(isDisruptive);
  const firsts = new Map<string | undefined, Target>();
  for (const host of [...disruptive.filter(({ role }) => role !== 'worker'), ...disruptive])
    if (!firsts.has(host.group)) firsts.set(host.group, host);
  const isEarly = (host: Target): boolean => !isDisruptive(host) || host.role !== 'worker';
  const scouts = [...firsts.values()].filter((host) => !isEarly(host));
  const rest = disruptive.filter((host) => !isEarly(host) && !scouts.includes(host));
  return [
    ...turns(cluster, hosts.filter(isEarly), isDisruptive),
    ...scouts.map((host) => [host]),
    ...turns(cluster, rest),
  ];
}

/** As `turns`, but the first worker node, or with none the first host, has a turn of its own. */
export function turnsWithCanary(cluster: Cluster, hosts: Target[]): { batches: Target[][]; canary?: Target } {
  const canary = hosts.find(({ role }) => role === 'worker') ?? hosts[0];
  if (!canary) return { batches: [] };
  const earlier = hosts.filter(({ role }) => role !== canary.role);
  const later = hosts.filter((host) => host !== canary && host.role === canary.role);
  const batches = [...turns(cluster, earlier), [canary], ...turns(cluster, later)];
  return later.length > 0 ? { batches, canary } : { batches };
}
