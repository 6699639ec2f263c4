import { once } from 'node:events';
import { readKubeconfigs, revoke, withKubeconfig, type ListedLogin } from '../client/kubeconfig.js';
import { describeTime } from '../policy/wording.js';
import type { Action } from './command.js';
import { table } from './output.js';

function rightsOf({ role, namespace, groups }: Pick<ListedLogin, 'role' | 'namespace' | 'groups'>): string {
  return [
    ...(role ? [namespace ? `${role} in ${namespace}` : role] : []),
    ...groups.map((group) => `group ${group}`),
  ].join(', ');
}

function rowOf(login: ListedLogin): string[] {
  const { id, user, by, expiresAt, state, revoked } = login;
  return [id, user, rightsOf(login), by, describeTime(expiresAt), revoked ? `revoked by ${revoked.by}` : state];
}

const list: Action = async ({ spec }, _, out) => {
  const kubeconfigs = await readKubeconfigs(spec);
  const heading = ['ID', 'USER', 'RIGHTS', 'ISSUED BY', 'EXPIRES', 'STATE'];
  out.tell(
    undefined,
    ...(kubeconfigs.length > 0 ? table([heading, ...kubeconfigs.map(rowOf)]) : ['No kubeconfig has been issued.']),
  );
  out.result({ kubeconfigs });
};

const withdraw: Action = async ({ spec }, flags, out) => {
  const { revoked, left } = await revoke(spec, flags.revoke ?? [], flags.by);
  out.tell(undefined, ...revoked.map((each) => `Revoked ${each.id}, of ${each.user} (${rightsOf(each)}).`));
  if (revoked.length === 0) out.say('None of those kubeconfigs is still valid.');
  if (left.length > 0) out.fail(left.join('\n'));
  out.result({ revoked, left });
  return left.length > 0 ? 1 : 0;
};

const issue: Action = async ({ spec }, flags, out) => {
  const warn = (why: string): void => out.warn([why]);
  await withKubeconfig(spec, flags, warn, async (login, tunnel) => {
    const stopped = tunnel && Promise.race(['SIGINT', 'SIGTERM'].map((signal) => once(process, signal)));
    if (!flags.json) process.stdout.write(login.kubeconfig);
    out.result(login);
    console.error(`For ${login.user} (${rightsOf(login)}), valid until ${login.expiresAt}. Its ID is ${login.id}.`);
    if (tunnel) console.error(`The tunnel is open at ${tunnel} until Ctrl-C.`);
    await stopped;
  });
};

export const kubeconfig: Action = async (file, flags, out) =>
  (await (flags.list ? list : flags.revoke ? withdraw : issue)(file, flags, out)) ?? 0;
