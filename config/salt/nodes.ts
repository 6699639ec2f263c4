// The formula's kubelet and kube-proxy.
import type { Context } from './context.js';
import { flagsOfMapping, importFlags, setFlags, sortFlags, type Flag } from './flags.js';
import { draftedHosts, type Host } from './hosts.js';
import type { Key, Value } from './key.js';

interface Kubelet {
  flags: Flag[];
  config: Record<string, Value | undefined>;
}

function kubeletOf(context: Context, role: Key): Kubelet {
  const kubelet = role.at('kubelet');
  const privileged = kubelet.at('allow_privileged');
  if (privileged.flag() === false) {
    privileged.warn('the kubelet no longer decides this. Use controlPlane.apiServer.allowPrivileged, or PodSecurity.');
  }
  const source = role.at('verbosity');
  const verbosity = source.value();
  const flags = [
    ...(verbosity === undefined ? [] : [{ name: 'v', value: verbosity, source }]),
    ...flagsOfMapping(kubelet.at('daemon_opts')),
  ];
  return {
    flags: sortFlags(context, 'kubelet', flags),
    config: {
      fileCheckFrequency: kubelet.at('frequency').value(),
      failSwapOn: kubelet.at('fail_on_swap').flag() === false ? false : undefined,
    },
  };
}

function setKubelet(context: Context, field: string, { flags, config }: Kubelet): void {
  for (const [name, value] of Object.entries(config)) context.draft.set(`${field}.config.${name}`, value);
  setFlags(context, field, flags);
}

/** Where the machines' kubelets differ, each kind becomes a group. */
export function importKubelets(context: Context, hosts: Host[], fallback: Key): void {
  const kinds = new Map<string, { kubelet: Kubelet; hosts: Host[] }>();
  for (const host of hosts) {
    const { master, pool } = host.minion ?? {};
    const role = pool ?? master;
    if (!role) continue;
    const kubelet = kubeletOf(context, role);
    const id = JSON.stringify([kubelet.config, kubelet.flags.map(({ name, value }) => [name, value])]);
    const kind = kinds.get(id) ?? { kubelet, hosts: [] };
    kind.hosts.push(host);
    kinds.set(id, kind);
  }
  const all = [...kinds.values()];
  if (all.length < 2) return setKubelet(context, 'kubelet', all[0]?.kubelet ?? kubeletOf(context, fallback));

  const nameOf = (index: number): string => `kubelet-${index + 1}`;
  for (const [index, { kubelet }] of all.entries()) {
    context.draft.set(`groups.${nameOf(index)}`, {});
    setKubelet(context, `groups.${nameOf(index)}.kubelet`, kubelet);
  }
  const byName = new Map<unknown, number>(
    all.flatMap((kind, index) => kind.hosts.map(({ name }) => [name, index] as const)),
  );
  for (const host of draftedHosts(context)) {
    // A host that no pillar is for is like the first that has its role.
    const index =
      byName.get(host.name) ?? byName.get(hosts.find(({ role, minion }) => minion && role === host.role)?.name);
    if (index !== undefined) host.group ??= nameOf(index);
  }
}

export function importKubeProxy(context: Context, pool: Key): void {
  context.draft.copy('kubeProxy.extraArgs', pool, { v: 'verbosity' });
  importFlags(context, 'kube-proxy', 'kubeProxy', flagsOfMapping(pool.at('proxy.daemon_opts')));
  pool.at('container').skip('kube-proxy runs as a service');
  pool.at('token').skip('nodes log in with certificates');
}
