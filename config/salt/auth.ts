// The formula's token file, password file and other ways to log in, with map.jinja's defaults for each.
import type { AddonAt } from './addon.js';
import type { Context } from './context.js';
import { flagsOfMapping } from './flags.js';
import type { Key } from './key.js';
import { importRoles } from './roles.js';
import { importAccess, type User } from './users.js';

function userOf(kind: User['kind'], source: Key, name: string | undefined, more: Partial<User> = {}): User[] {
  const secret = source.secret();
  return secret && name ? [{ kind, source, name, secret, groups: [], ...more }] : [];
}

function listedUsers(kind: User['kind'], users: Key): User[] {
  return users.entries().flatMap((user) =>
    userOf(kind, user.at(kind).required(`Add the user's ${kind}.`), user.at('name').text() ?? user.name, {
      uid: user.at('uid').text(),
      groups: user.at('groups').texts(),
    }),
  );
}

function tokenUsers(master: Key, addonAt: AddonAt): User[] {
  const [auth, tokens] = [master.at('auth.token'), master.at('token')];
  if (!auth.at('enabled').isOn(true)) {
    for (const key of [auth, tokens]) key.skip('token auth is disabled');
    return [];
  }
  const optional = ['logging', 'monitoring'].filter((name) => addonAt(name).exists);
  const users = [
    ...['admin', 'kubelet', 'kube_proxy'].flatMap((name) => userOf('token', tokens.at(name), name)),
    ...['scheduler', 'controller_manager', 'dns', ...optional].flatMap((name) =>
      userOf('token', tokens.at(name), `system:${name}`),
    ),
  ];
  tokens.skip('the formula made no user of it');
  return [...users, ...listedUsers('token', auth.at('user'))];
}

function passwordUsers(master: Key): User[] {
  const [auth, admin] = [master.at('auth.basic'), master.at('admin')];
  if (!auth.at('enabled').isOn(true)) {
    for (const key of [auth, admin]) key.skip('basic auth is disabled');
    return [];
  }
  return [
    ...userOf('password', admin.at('password'), admin.at('username').text() ?? 'admin', { uid: 'admin' }),
    ...listedUsers('password', auth.at('user')),
  ];
}

function importProxy({ draft }: Context, auth: Key): void {
  // map.jinja calls it http, and the templates proxy.
  const proxy = [auth.at('proxy'), auth.at('http')].find((key) => key.at('enabled').isOn());
  if (!proxy) return;
  const fields = { usernameHeaders: 'user', groupHeaders: 'group', extraHeaderPrefixes: 'extra' };
  for (const [field, name] of Object.entries(fields)) {
    const headers = proxy.at(`header.${name}`);
    if (headers.exists) draft.set(`auth.requestHeader.${field}`, headers.texts(), headers);
  }
  proxy.translate(
    "the proxy's users cannot log in until you set auth.requestHeader.ca and allowedNames. " +
      'Give it a CA of its own: with the old default, any client certificate could pose as any user.',
  );
}

export async function importAuth(context: Context, master: Key, addonAt: AddonAt): Promise<void> {
  const { draft, pillar } = context;
  const auth = master.at('auth');
  draft.set('auth.anonymous', auth.at('anonymous.enabled').flag(), auth.at('anonymous.enabled'));
  if (!auth.at('ssl.enabled').isOn(true)) {
    auth.at('ssl').translate("client certificates cannot be turned off, since the cluster's own parts use them.");
  }
  const clientCa = auth.at('ssl.ca_file');
  clientCa.translate('is on the old master. Its users lose their access until it is auth.clientCertificates.ca.');
  importProxy(context, auth);

  const flag = flagsOfMapping(master.at('apiserver.daemon_opts')).find(({ name }) => name === 'authorization-mode');
  const source = flag?.source ?? auth.at('mode');
  await importAccess(context, [...tokenUsers(master, addonAt), ...passwordUsers(master)], {
    modes: source.texts(),
    source,
    granted: importRoles(context, pillar.at('kubernetes.control.role')),
    admins: ['admin', ...(auth.at('basic.enabled').isOn(true) ? master.at('admin.username').texts() : [])],
  });
}
