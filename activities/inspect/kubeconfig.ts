import { randomBytes } from 'node:crypto';
import { httpsUrl } from '../../render/addresses.js';
import { kubeconfig } from '../../render/documents.js';
import { groupOfLogin, groupsActedAs, impersonates } from '../../render/login.js';
import type { KubeObject } from '../../render/object.js';
import { trustedCas } from '../../render/trust.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { splitHostPort } from '../../schemas/cluster/ip.js';
import { InputError, SlipwayError } from '../../schemas/failure.js';
import { targetsOf } from '../../schemas/protocol/scope.js';
import type { Login } from '../../schemas/stored/login.js';
import type { Context } from '../context.js';
import { listAll } from '../kube/list.js';
import { grant, isValid, readLogins, withdraw } from '../kube/logins.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { expiry, fingerprintsIn, issue, readServingPair } from '../pki/index.js';
import { base64 } from '../remote/commit.js';
import { read, script } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { builtState } from '../store/state.js';

const NOTE_REVOKED = script('note-revoked');

type Built = Awaited<ReturnType<typeof builtState>>;

export type LoginRequest = Pick<Login, 'user' | 'groups' | 'role' | 'namespace' | 'by'> & { lifetimeSeconds: number };

/** `lapsed` is of a CA that the cluster has dropped. */
export type ListedLogin = Login & { state: 'valid' | 'expired' | 'revoked' | 'lapsed' };

function throughApi<T>(
  context: Context,
  spec: ClusterSpec,
  { record, copies }: Built,
  work: (remote: Remote) => Promise<T>,
): Promise<T> {
  const addresses = Object.fromEntries(record.members.map(({ name, address }) => [name, address]));
  const controlPlanes = targetsOf(spec.hosts, { addresses, hostKeys: {} }).filter(({ name }) =>
    copies.some((copy) => copy.remote.name === name && copy.record),
  );
  return onAnyControlPlane(context, { settings: spec, controlPlanes }, work);
}

function listed(login: Login, { keys }: Built): ListedLogin {
  const isTrusted = !keys || fingerprintsIn(trustedCas(keys, 'cluster')).includes(login.ca);
  return { ...login, state: login.revoked ? 'revoked' : !isValid(login) ? 'expired' : isTrusted ? 'valid' : 'lapsed' };
}

export async function listKubeconfigs(context: Context, spec: ClusterSpec): Promise<ListedLogin[]> {
  const state = await builtState(context, spec);
  return (await throughApi(context, spec, state, (remote) => readLogins(context, remote))).map((each) =>
    listed(each, state),
  );
}

/** Somebody else's bindings for a user's name hold for any certificate with that name. */
async function bindingsFor(context: Context, remote: Remote, users: string[]): Promise<string[]> {
  type Binding = KubeObject & { subjects?: { kind: string; name: string }[] };
  const lists = ['clusterrolebindings', 'rolebindings'].map((plural) =>
    listAll<Binding>(context, remote, `/apis/rbac.authorization.k8s.io/v1/${plural}`),
  );
  return (await Promise.all(lists))
    .flat()
    .flatMap(({ metadata: { namespace, name }, subjects = [] }) =>
      subjects
        .filter((subject) => subject.kind === 'User' && users.includes(subject.name))
        .map(
          (subject) =>
            `${subject.name} still has what the ${namespace ? `RoleBinding ${namespace}/` : 'ClusterRoleBinding '}${name} gives that name. Take the user out of it.`,
        ),
    );
}

/** Each of `names` is a kubeconfig's ID, or a user, all of whose kubeconfigs go. `left` says what they can still do. */
export async function revokeKubeconfigs(
  context: Context,
  spec: ClusterSpec,
  names: string[],
  by: string,
): Promise<{ revoked: ListedLogin[]; left: string[] }> {
  const state = await builtState(context, spec);
  if (state.record.spec.auth.modes.includes('AlwaysAllow'))
    throw new SlipwayError('with AlwaysAllow in auth.modes, only a new CA takes access away. Run slipway rotate.');
  return throughApi(context, spec, state, async (remote) => {
    const all = await readLogins(context, remote);
    const unknown = names.find((name) => !all.some(({ id, user }) => name === id || name === user));
    if (unknown !== undefined)
      throw new InputError(`No kubeconfig has the ID or the user ${unknown}. --list shows them.`);
    const chosen = all.filter((each) => names.includes(each.id) || (names.includes(each.user) && isValid(each)));
    const revoked = await withdraw(context, remote, chosen, by);
    const args = chosen.map(({ id }) => id).filter((id) => /^[\da-f]+$/.test(id));
    if (args.length > 0)
      await Promise.allSettled(state.copies.map((copy) => read(context, copy.remote, NOTE_REVOKED, { args })));
    const users = all
      .filter((each) => !impersonates(each) && (chosen.includes(each) || names.includes(each.user)))
      .map(({ user }) => user);
    return { revoked: revoked.map((each) => listed(each, state)), left: await bindingsFor(context, remote, users) };
  });
}

/** A kubeconfig with a new client certificate. Its key is made here and is stored nowhere else. */
export async function issueKubeconfig(
  context: Context,
  spec: ClusterSpec,
  { lifetimeSeconds, ...asked }: LoginRequest,
  tunnelUrl?: string,
): Promise<Login & { kubeconfig: string; server: string }> {
  const state = await builtState(context, spec);
  const { record, keys, copies } = state;
  const member = record.members.find(({ name }) => copies.some(({ remote }) => remote.name === name));
  if (!keys || !member) throw new SlipwayError(`no control-plane host that answers has the keys of ${spec.name}.`);

  // What is running, not what the file may have come to say.
  const {
    controlPlane: { endpoint, virtualIp, apiServer },
    pki,
  } = record.spec;
  const { host = virtualIp ?? member.address, port = apiServer.port } = splitHostPort(endpoint ?? '') ?? {};
  const server = tunnelUrl ?? httpsUrl(host, port);
  const trusted = [trustedCas(keys, 'cluster', 'chain')];
  if (endpoint && !tunnelUrl && spec.pki.server && pki.server) {
    const [cert, key] = await Promise.all([
      context.tools.read(spec.pki.server.cert),
      context.tools.read(spec.pki.server.key),
    ]);
    const serving = readServingPair({ cert, key });
    trusted.push(serving.issuers || serving.cert);
  }
  const [ca = ''] = fingerprintsIn(keys.authorities.cluster.cert);
  const id = randomBytes(5).toString('hex');
  const draft: Login = { version: 1, id, ...asked, issuedAt: new Date().toISOString(), expiresAt: '', ca };
  const [group, actsAs] = [groupOfLogin(draft), impersonates(draft)];
  const { cert, key } = await issue(
    {
      signer: 'cluster',
      commonName: actsAs ? group : asked.user,
      organizations: [group],
      usages: ['client'],
      names: [],
    },
    keys,
    { lifetimeSeconds },
  );
  const login = { ...draft, expiresAt: expiry(cert).toISOString() };
  await throughApi(context, spec, state, (remote) => grant(context, remote, login));
  const text = kubeconfig(
    { cluster: spec.name, user: login.user, namespace: login.namespace },
    { server, 'certificate-authority-data': base64(trusted.join('')) },
    {
      ...{ 'client-certificate-data': base64(cert), 'client-key-data': base64(key) },
      ...(actsAs && { as: login.user, 'as-groups': groupsActedAs(login) }),
    },
  );
  return { ...login, kubeconfig: text, server };
}
