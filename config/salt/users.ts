// Who could log in to the old cluster, and what each may do in the new one.
import { randomBytes } from 'node:crypto';
import { importAbacPolicy, type AbacRule } from './abac.js';
import type { Context } from './context.js';
import type { Key } from './key.js';

export interface User {
  name: string;
  uid?: string | undefined;
  groups: string[];
  kind: 'token' | 'password';
  secret: string;
  source: Key;
}

export interface Grant {
  users: string[];
  groups: string[];
}

const isComponent = ({ name }: User): boolean => /^(kubelet$|kube_proxy$|system:)/.test(name);
const namesOf = (users: User[]): string[] => [...new Set(users.map(({ name }) => name))];

/** As a bearer token has no user name beside it, each must be unique, and fit in a header. */
function importTokens({ draft }: Context, users: User[]): void {
  const owners = new Map<string, string>();
  for (const { name, uid, groups, kind, secret, source } of users) {
    const owner = owners.get(secret);

    const lead = kind === 'password' ? 'basic auth is gone, and ' : '';
    if (owner === name) {
      source.warn(`${lead}${name} has this as a token already.`);
      continue;
    }
    const flaw = owner
      ? `is also that of ${owner}`
      : !/^[!-~]+$/.test(secret) && 'has a space or a letter outside ASCII';
    const token = draft.file(`${kind}-${name}`, flaw ? randomBytes(24).toString('base64url') : secret);
    if (flaw) source.warn(`${lead}the ${kind} of ${name} ${flaw}, so that user has a new token, in ${token.file}.`);
    else if (lead) source.warn(`${lead}${name} now sends the password as a bearer token. Change it in ${token.file}.`);
    owners.set(secret, owner ?? name);
    const optional = { uid: uid === name ? undefined : uid, groups: groups.length > 0 ? groups : undefined };
    draft.push('auth.tokens', { user: name, ...optional, token }, source);
  }
}

function isGranted({ name, groups }: User, grants: Grant[]): boolean {
  const own = [...groups, 'system:authenticated', '*'];
  const byName = grants.some(({ users }) => users.includes(name) || users.includes('*'));
  const byGroup = grants.some((grant) => grant.groups.some((group) => own.includes(group)));
  return groups.includes('system:masters') || byName || byGroup;
}

const grantOf = ({ user, group }: AbacRule): Grant => ({ users: user ? [user] : [], groups: group ? [group] : [] });

/**
 * `modes` are the old authorizers, as `source` gave them. `granted` is who the pillar binds to a role, and `admins`
 * are the users who ran the cluster, which they could also do through the insecure port.
 */
export async function importAccess(
  context: Context,
  users: User[],
  { modes, source, granted, admins }: { modes: string[]; source: Key; granted: Grant[]; admins: string[] },
): Promise<void> {
  const { draft } = context;
  importTokens(context, users);
  const policy = modes.includes('ABAC') ? await importAbacPolicy(context, source) : [];
  for (const mode of modes.filter((each) => !['Node', 'RBAC', 'ABAC', 'AlwaysAllow'].includes(each))) {
    source.warn(`the authorizer ${mode} is left out, and whoever it let in loses that access.`);
  }

  const wasOpen = modes.length === 0 || modes.includes('AlwaysAllow');
  const grants = [...granted, ...policy.map(grantOf)];
  const people = users.filter((user) => !isComponent(user));
  const needsBinding = (user: User): boolean => wasOpen || (admins.includes(user.name) && !isGranted(user, grants));
  const promoted = namesOf(people.filter(needsBinding));
  if (promoted.length > 0) draft.push('auth.bindings', { clusterRole: 'cluster-admin', users: promoted }, source);
  const bound = promoted.length > 0 ? ` Bound to cluster-admin: ${promoted.join(', ')}.` : '';
  const without = namesOf(users.filter((user) => !promoted.includes(user.name) && !isGranted(user, grants)));
  if (wasOpen) {
    const losers = [...without, 'service accounts', 'users with a client certificate'].join(', ');
    source.warn(
      `the old cluster let everyone do anything, and the new one has RBAC.${bound} These lose their access until you bind them: ${losers}.`,
    );
    return;
  }
  if (bound) source.warn(`no rule in the pillar is for the admin, and the insecure port is gone.${bound}`);
  if (without.length > 0) {
    source.warn(
      `these have no role, and lose whatever access they were given outside the pillar: ${without.join(', ')}.`,
    );
  }
}
