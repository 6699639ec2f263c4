// The formula has no list of machines, so this gathers one from the minions and from etcd's members.
import { parseIp } from '../../schemas/cluster/ip.js';
import { kubernetesName, type Context } from './context.js';
import type { Key } from './key.js';
import type { Minion } from './minions.js';

export interface Host {
  name: string;
  address: string;
  role: 'control-plane' | 'worker';
  source: Key;
  minion?: Minion;
}

/** Not what a daemon merely binds to. */
export function isReachable(address: string | undefined): address is string {
  if (address === undefined || address === 'localhost') return false;
  return !['unspecified', 'loopback'].includes(parseIp(address)?.range() ?? '');
}

function firstReachable(...keys: Key[]): string | undefined {
  return keys.find((key) => isReachable(key.text()))?.text();
}

function hostOf({ options }: Context, minion: Minion, section: Key, role: Host['role']): Host[] {
  const { pillar, id } = minion;
  const source = section.at('host.name').or(pillar.at('linux.system.name'));
  const name = kubernetesName(source, source.text() ?? id?.split('.')[0]);
  const own = section.at(role === 'worker' ? 'address' : 'apiserver.address');
  const address = firstReachable(own, section.at('kubelet.address'), pillar.at('_param.single_address'));
  if (name === undefined) {
    if (!options.hosts) source.refuse('is missing', 'Add it, or list the machines with --hosts FILE.');
    return [];
  }
  if (address) return [{ name, address, role, source, minion }];
  const domain = section.at('host.domain').text();
  const byName = domain ? `${name}.${domain}` : (id ?? name);
  if (!options.hosts) own.warn(`gives no address to connect to, so ${name} is reached as ${byName}.`);
  return [{ name, address: byName, role, source, minion }];
}

function hostsOfMinion(context: Context, minion: Minion): Host[] {
  const { master, pool } = minion;
  const masters = master ? hostOf(context, minion, master, 'control-plane') : [];
  if (!pool) return masters;
  // A master usually has the pool role too. Under another name, it is a worker's file that was merged in.
  const [own, other] = [masters[0]?.name, pool.at('host.name').text()?.toLowerCase().replaceAll('_', '-')];
  if (!master || (own && other && own !== other)) return [...masters, ...hostOf(context, minion, pool, 'worker')];
  for (const key of [pool.at('address'), pool.at('kubelet.address')]) key.skip("the master's address is taken");
  return masters;
}

/** etcd's members are the masters, if any master is among them. */
function impliedMasters(master: Key, known: Host[]): Host[] {
  const members = master
    .at('etcd.members')
    .items()
    .map((source) => ({ source, name: kubernetesName(source.at('name')), address: source.at('host').text() }));
  const matches = (member: (typeof members)[number], host: Host): boolean =>
    member.name === host.name || member.address === host.address;
  if (!known.some((host) => host.role === 'control-plane' && members.some((each) => matches(each, host)))) return [];
  return members
    .filter((member) => !known.some((host) => matches(member, host)))
    .flatMap(({ source, name, address }): Host[] => {
      if (!isReachable(address)) return [];
      const fallback = parseIp(address) ? `master-${address.replace(/\W+/g, '-')}` : address.toLowerCase();
      return [{ name: name ?? fallback, address, role: 'control-plane', source }];
    });
}

/** The machines that the pillars tell of, masters first. */
export function hostsOf(context: Context, minions: Minion[]): Host[] {
  const master = context.pillar.at('kubernetes.master');
  const known = minions.flatMap((minion) => hostsOfMinion(context, minion));
  const masters = [...known.filter(({ role }) => role === 'control-plane'), ...impliedMasters(master, known)];
  const count = master.at('apiserver.count');
  if (Number(count.value() ?? masters.length) !== masters.length && !context.options.hosts) {
    count.warn(`is ${count.value()}, but the pillars name ${masters.length}. List all masters with --hosts FILE.`);
  }
  return [...masters, ...known.filter(({ role }) => role === 'worker')];
}

/** The names and roles in the draft, which may have come from the user and are yet to be checked. */
export function draftedHosts({ draft }: Context): { name?: unknown; role?: unknown; group?: unknown }[] {
  const hosts = draft.get('hosts');
  return Array.isArray(hosts) && hosts.every((host) => typeof host === 'object' && host) ? (hosts as object[]) : [];
}

export function importLabels(context: Context, master: Key): void {
  const hosts = draftedHosts(context);
  for (const label of master.at('label').entries()) {
    const node = label.at('enabled').isOn() ? kubernetesName(label.at('node').required('Name the node.')) : undefined;
    const index = hosts.findIndex(({ name }) => name === node);
    const key = node && index >= 0 && label.at('key').required("Add the label's key.").text();
    if (key) context.draft.set(['hosts', index, 'labels', key], label.at('value').text() ?? '', label);
    else if (node) label.translate(`is left out, since ${node} is not among the hosts.`);
    else label.disabled();
  }
}
