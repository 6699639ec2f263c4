// The cluster's record of the kubeconfigs that Slipway has issued, and the granting and withdrawing of their rights.
import { LOGIN_LABEL, loginRecord, loginRights } from '../../render/login.js';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import { login as storedLogin, type Login } from '../../schemas/stored/login.js';
import { parseStored } from '../../schemas/stored/parse.js';
import type { Context } from '../context.js';
import type { Remote } from '../ssh/index.js';
import { readStored } from '../store/state.js';
import { ask, get, isSuccess, mergePatch, pathTo, post, type Request } from './api.js';
import { listAll } from './list.js';
import { onAnyControlPlane } from './objects.js';
import type { Status } from './refusal.js';

/** How long a login is listed after it has expired. */
const LISTED_MS = 90 * 86_400_000;

function pathOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject, isOne = true): string {
  return pathTo(
    { apiVersion, kind, plural: `${kind.toLowerCase()}s`, namespaced: !!namespace },
    namespace,
    isOne ? name : undefined,
  );
}

const deleting = (object: KubeObject): Request => ({ ...get(pathOf(object)), method: 'DELETE' });

export const isValid = ({ revoked, expiresAt }: Login): boolean => !revoked && Date.parse(expiresAt) > Date.now();

/** Oldest first. */
export async function readLogins(context: Context, remote: Remote): Promise<Login[]> {
  const path = `/api/v1/namespaces/kube-system/configmaps?labelSelector=${encodeURIComponent(LOGIN_LABEL)}`;
  const records = await listAll<KubeObject & { data?: Record<string, string> }>(context, remote, path);
  return records
    .map(({ metadata, data }) => parseStored(storedLogin, `the ConfigMap ${metadata.name}`, data?.['login.json'] ?? ''))
    .sort((a, b) => a.issuedAt.localeCompare(b.issuedAt));
}

/** `passable` is the status of a request that finds its work done. */
async function send(
  context: Context,
  remote: Remote,
  what: string,
  requests: Request[],
  passable: number,
): Promise<void> {
  const refused = (await ask(context, remote, requests)).find((each) => !isSuccess(each) && each.status !== passable);
  if (!refused) return;
  const { status, body } = refused;
  throw new SlipwayError(`the API server refuses to ${what} (HTTP ${status})`, {
    transient: status >= 500,
    withheld: (body as Status).message,
  });
}

/** A namespace's own role comes before the cluster's of that name. */
async function kindOfRole(context: Context, remote: Remote, { role = '', namespace }: Login): Promise<string> {
  const rbac = 'rbac.authorization.k8s.io/v1';
  const [inCluster, inNamespace, place] = await ask(context, remote, [
    get(pathOf({ apiVersion: rbac, kind: 'ClusterRole', metadata: { name: role } })),
    ...(namespace
      ? [
          get(pathOf({ apiVersion: rbac, kind: 'Role', metadata: { name: role, namespace } })),
          get(pathOf({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } })),
        ]
      : []),
  ]);
  if (place?.status === 404) throw new SlipwayError(`there is no namespace ${namespace}.`);
  if (inNamespace && isSuccess(inNamespace)) return 'Role';
  if (inCluster?.status !== 404) return 'ClusterRole';
  throw new SlipwayError(`there is no role ${role}. Kubernetes' own are view, edit, admin and cluster-admin.`);
}

/** The record comes first, so that no rights are ever unlisted. It also clears away what has expired. */
export async function grant(context: Context, remote: Remote, login: Login): Promise<void> {
  const [kind, earlier] = await Promise.all([
    login.role && kindOfRole(context, remote, login),
    readLogins(context, remote),
  ]);
  const creating = (object: KubeObject): Request => post(pathOf(object, false), object);
  await send(context, remote, 'record the kubeconfig', [creating(loginRecord(login))], 409);
  await send(context, remote, 'bind the kubeconfig', loginRights(login, kind).map(creating), 409);
  const lastSweep = Date.parse(earlier.at(-1)?.issuedAt ?? '');
  const spent = earlier.flatMap((each) => {
    const ended = Date.parse(each.expiresAt);
    if (ended + LISTED_MS < Date.now()) return [...loginRights(each), loginRecord(each)];
    return ended >= lastSweep && ended < Date.now() ? loginRights(each) : [];
  });
  await ask(context, remote, spent.map(deleting));
}

/** The rights go first, so that nothing is ever listed as revoked and still works. */
export async function withdraw(context: Context, remote: Remote, logins: Login[], by: string): Promise<Login[]> {
  await send(context, remote, 'delete a binding', logins.flatMap((each) => loginRights(each)).map(deleting), 404);
  const revoked = logins.map((each) => ({ ...each, revoked: each.revoked ?? { by, at: new Date().toISOString() } }));
  const notes = revoked.map(loginRecord).map((record) => mergePatch(pathOf(record), { data: record.data }));
  await send(context, remote, 'record the revocation', notes, 404);
  return revoked;
}

/** Saved data has the bindings of its day. The control planes' own disks know what has been revoked since. */
export async function revokeAgain(context: Context, { scope }: InputOf<'revokeAgain'>): Promise<void> {
  const { copies } = await readStored(context, scope.settings, scope.controlPlanes);
  const ids = new Set(copies.flatMap(({ revoked }) => revoked));
  await onAnyControlPlane(context, scope, async (remote) => {
    const logins = (await readLogins(context, remote)).filter(({ id, revoked }) => ids.has(id) && !revoked);
    await withdraw(context, remote, logins, 'a restore');
  });
}
