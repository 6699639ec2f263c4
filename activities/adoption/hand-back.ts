// The end of giving a cluster back, once every host runs kubeadm's daemons again.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Lease } from 'kubernetes-types/coordination/v1.js';
import type { KubeObject } from '../../render/object.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import type { Server } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { idOf } from '../kube/objects.js';
import { entriesIn, INVENTORY } from '../kube/owned.js';
import { getEach, SYSTEM } from './addons.js';
import { ailmentsOf, kubeadmServer } from './health.js';
import { NewPods } from './new-pods.js';
import { RBAC, removal, send } from './objects.js';

const INVENTORY_PATH = `${SYSTEM}/configmaps/${INVENTORY.metadata.name}`;
/** All that Slipway makes while it holds a cluster. */
const COLLECTIONS: Record<string, string> = {
  ClusterRoleBinding: `${RBAC}/clusterrolebindings`,
  Secret: `${SYSTEM}/secrets`,
};

async function removeOwnObjects(context: Context, server: Server): Promise<void> {
  const [inventory] = await getEach<[KubeObject]>(context, server, [INVENTORY_PATH]);
  const made = inventory
    ? entriesIn(new Map([[idOf(INVENTORY), inventory]])).filter(({ takenOver }) => !takenOver)
    : [];
  const paths = made.map(({ kind, metadata }) => `${COLLECTIONS[kind]}/${encodeURIComponent(metadata.name)}`);
  await send(context, server, [...paths, INVENTORY_PATH].map(removal));
}

/** Each Node's lease, and those of the controller manager and the scheduler, by whose it is. */
async function renewals(context: Context, server: Server): Promise<Map<string, string | undefined>> {
  const leases = await listAll<Lease>(context, server, '/apis/coordination.k8s.io/v1/leases');
  const isWatched = ({ metadata: { name = '', namespace } = {} }: Lease): boolean =>
    namespace === 'kube-node-lease' ||
    (namespace === 'kube-system' && /^kube-(controller-manager|scheduler)$/.test(name));
  return new Map(leases.filter(isWatched).map(({ metadata, spec }) => [metadata?.name ?? '', spec?.renewTime]));
}

/** A condition may be from before the daemons were changed, so each lease must also be renewed from now on. */
export async function handBack(context: Context, { scope, hosts }: InputOf<'handBack'>): Promise<string[]> {
  const { settings } = scope;
  const servers = await Promise.all(
    scope.controlPlanes.map(async (host) =>
      kubeadmServer(
        await context.tools.connect(settings, host),
        host.name,
        host.nodeAddress,
        settings.controlPlane.apiServer.port,
      ),
    ),
  );
  const [server] = servers as [Server];
  await removeOwnObjects(context, server);
  const before = await renewals(context, server);
  const pods = new NewPods(context, scope, server, hosts);
  for (const deadline = Date.now() + settings.run.readyTimeoutSeconds * 1000; ;) {
    await sleep(1000, undefined, { signal: context.signal });
    const silent = [...(await renewals(context, server))].filter(([name, time]) => time === before.get(name));
    const symptoms = [
      ...(await ailmentsOf(context, servers, !settings.etcd.external)).map(
        ({ host, message }) => `${host}: ${message}`,
      ),
      ...silent.map(([name]) => `${name} has not renewed its lease`),
      ...(await pods.look()),
    ];
    if (symptoms.length === 0 || Date.now() > deadline) {
      await pods.remove();
      return symptoms;
    }
    context.note(`waiting for kubeadm's daemons: ${symptoms[0]}`);
  }
}
