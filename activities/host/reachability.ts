import pLimit from 'p-limit';
import { hostPort } from '../../render/addresses.js';
import { PORTS } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Problem, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { read, script, type Output } from '../remote/script.js';

const PORTS_SCRIPT = script('ports');

/** Tries each way that the new hosts will need, with stand-ins listening on them for as long as it takes. */
export async function checkReachability(context: Context, request: InputOf<'checkReachability'>): Promise<Problem[]> {
  const { scope, hosts } = request;
  const { settings, controlPlanes } = scope;
  const limit = pLimit(settings.run.concurrency);
  const run = async (host: Target, ...args: (string | number)[]): Promise<Output> =>
    read(context, await context.tools.connect(settings, host), PORTS_SCRIPT, { args: args.map(String) });
  const api = settings.controlPlane.apiServer.port;
  const servedBy = (host: Target): number[] =>
    isControlPlane(host)
      ? [api, PORTS.kubelet, ...(settings.etcd.external ? [] : [PORTS.etcdClient, PORTS.etcdPeer])]
      : [PORTS.kubelet];

  const everyone = [...controlPlanes, ...hosts.filter((host) => !isControlPlane(host))];
  const names = new Set(hosts.map(({ name }) => name));
  const waysFrom = (from: Target): (string | number)[] =>
    (isControlPlane(from) ? everyone : controlPlanes)
      .filter((to) => to.name !== from.name && (names.has(from.name) || names.has(to.name)))
      .flatMap((to) => (isControlPlane(from) ? servedBy(to) : [api]).flatMap((port) => [to.nodeAddress, port]));

  const attempt = async (): Promise<Problem[]> => {
    // Where the real service has the port, its stand-in just fails to start.
    await limit.map(everyone, (host) => run(host, 'listen', ...servedBy(host)));
    const found = await limit.map(everyone, async (from): Promise<Problem[]> => {
      const blocked = (await run(from, 'connect', ...waysFrom(from))).records('blocked');
      const ways = blocked.map(([address = '', port]) => hostPort(address, Number(port))).sort();
      const message = `cannot connect to ${ways.slice(0, 10).join(', ')}. Open these TCP ports between the hosts.`;
      return ways.length > 0 ? [{ host: from.name, check: 'reachability', message }] : [];
    });
    return found.flat();
  };
  try {
    // Another run's preflight may have stopped the stand-ins, so a way is blocked only if it fails twice.
    return (await attempt()).length > 0 ? await attempt() : [];
  } finally {
    await limit.map(everyone, (host) => run(host, 'stop'));
  }
}
