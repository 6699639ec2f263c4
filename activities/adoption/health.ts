// Whether a cluster of kubeadm's works, by kubeadm's own credentials.
import type { Node } from 'kubernetes-types/core/v1.js';
import { httpsUrl } from '../../render/addresses.js';
import { KUBEADM_PODS } from '../../render/adoption.js';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Problem } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask, get, isSuccess, type Server } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { isReady } from '../kube/objects.js';
import type { Remote } from '../ssh/index.js';
import { SYSTEM } from './addons.js';

export const NODES = '/api/v1/nodes';

export const kubeadmServer = (remote: Remote, name: string, address: string, port: number): Server => ({
  name,
  run: (...args) => remote.run(...args),
  kubeadmUrl: httpsUrl(address, port),
});

export const listNodes = (context: Context, server: Server): Promise<Node[]> => listAll<Node>(context, server, NODES);

async function whyUnready(context: Context, server: Server): Promise<string | undefined> {
  try {
    const [response] = await ask(context, server, [get('/readyz')]);
    if (response && isSuccess(response)) return undefined;
    return response?.status === 401
      ? 'its API server refuses /etc/kubernetes/admin.conf'
      : 'its API server is not ready';
  } catch (error) {
    if (!(error instanceof SlipwayError)) throw error;
    return 'its API server does not answer';
  }
}

/** `servers` are named as their Nodes are. */
export async function ailmentsOf(
  context: Context,
  servers: Server[],
  hasEtcd: boolean,
): Promise<Omit<Problem, 'check'>[]> {
  const unready = await Promise.all(servers.map((server) => whyUnready(context, server)));
  const ofServers = servers.flatMap(({ name: host }, index) =>
    unready[index] ? [{ host, message: unready[index] }] : [],
  );
  const [server] = servers;
  if (!server || ofServers.length > 0) return ofServers;
  const nodes = await listAll<KubeObject>(context, server, NODES);
  const pods = await listAll<KubeObject>(context, server, `${SYSTEM}/pods?labelSelector=tier%3Dcontrol-plane`);
  const works = (name: string): boolean => pods.some((pod) => pod.metadata.name === name && isReady(pod));
  return [
    ...nodes
      .filter((node) => !isReady(node))
      .map((node) => ({ host: node.metadata.name, message: 'its Node is not Ready' })),
    ...servers.flatMap(({ name: host }) =>
      KUBEADM_PODS.filter((name) => (hasEtcd || name !== 'etcd') && !works(`${name}-${host}`)).map((name) => ({
        host,
        message: `the pod of its ${name} is not ready`,
      })),
    ),
  ];
}
