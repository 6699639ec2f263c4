import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import {
  type Addresses,
  addressesOf,
  FAR_SIDE,
  GATEWAY,
  gatewayOf,
  isFar,
  MACHINE,
  positionOf,
  withPrefixes,
} from './addresses.js';
import { attempt, run } from './run.js';
import { type LabHost, type LabState, qualifiedName } from './state.js';

export const NAMESPACES = '/run/netns';

async function ip(namespace: string | undefined, commands: string[]): Promise<void> {
  await run('ip', [...(namespace ? ['-netns', namespace] : []), '-batch', '-'], `${commands.join('\n')}\n`);
}

/** A new namespace inherits the machine's IPv4 forwarding, which must be off for the gateway to be a dead end. */
async function addNamespace(name: string): Promise<void> {
  await run('ip', ['netns', 'add', name]);
  await run('ip', ['netns', 'exec', name, 'tee', '/proc/sys/net/ipv4/ip_forward'], '0');
  await ip(name, ['link set lo up']);
}

function bringUp(state: LabState, device: string, addresses: Addresses): string[] {
  const [v4, v6] = withPrefixes(state, addresses);
  return [`address add ${v4} dev ${device}`, `address add ${v6} dev ${device} nodad`, `link set ${device} up`];
}

/** Fixed, so that neighbours' caches stay right when a host reboots or a bridge port goes. */
export function macOf(address: string): string {
  return ['02', '00', ...address.split('.').map((octet) => Number(octet).toString(16).padStart(2, '0'))].join(':');
}

export const portOf = (host: LabHost): string => `port${positionOf(host)}`;

const bridgeOf = (state: LabState, host: LabHost): string => (isFar(state, positionOf(host)) ? 'far' : 'lan');

export async function machineRoutes(): Promise<string[]> {
  const routes = z.array(z.object({ dst: z.string() })).parse(JSON.parse(await run('ip', ['-json', '-4', 'route'])));
  return routes.map((route) => route.dst);
}

function addBridge(state: LabState, name: string, position: number): string[] {
  const gateway = addressesOf(state, position);
  return [
    `link add ${name} address ${macOf(gateway.address)} type bridge mcast_snooping 0`,
    ...bringUp(state, name, gateway),
  ];
}

/** The gateway forwards between the two subnets, and has no route to anywhere else. */
async function addFarSide(state: LabState, link: string): Promise<void> {
  const namespace = qualifiedName(state.name);
  const switches = ['ipv4/ip_forward', 'ipv6/conf/all/forwarding'].map((name) => `/proc/sys/net/${name}`);
  await ip(namespace, addBridge(state, 'far', FAR_SIDE + GATEWAY));
  await run('ip', ['netns', 'exec', namespace, 'tee', ...switches], '1');
  const [far] = withPrefixes(state, addressesOf(state, FAR_SIDE));
  await ip(undefined, [`route add ${far} via ${addressesOf(state, GATEWAY).address} dev ${link}`]);
}

async function dropForeignSources(state: LabState): Promise<void> {
  const [v4, v6] = withPrefixes(state, addressesOf(state, 0));
  const rules = `table bridge lab { chain forward {
    type filter hook forward priority 0
    ip saddr != ${v4} drop
    ip6 saddr != { ${v6}, fe80::/10, :: } drop
  }; }`;
  await run('ip', ['netns', 'exec', qualifiedName(state.name), 'nft', '--file', '-'], `${rules}\n`);
}

/** A bridge in a namespace of its own, which holds the gateway's addresses, and one link to it from the machine. */
export async function createNetwork(state: LabState): Promise<void> {
  const namespace = qualifiedName(state.name);
  const link = `slipway${state.subnet}`;
  const machine = addressesOf(state, MACHINE);
  await addNamespace(namespace);
  await ip(undefined, [
    `link add ${link} address ${macOf(machine.address)} type veth peer name machine netns ${namespace}`,
    ...bringUp(state, link, machine),
  ]);
  await ip(namespace, [
    ...addBridge(state, 'lan', GATEWAY),
    'link set machine master lan up',
    // What listens on the gateway answers hosts only.
    `rule add iif lo to ${machine.address} blackhole`,
  ]);
  if (state.network === 'routed') await addFarSide(state, link);
  if (state.network === 'filtered') await dropForeignSources(state);
}

/** Gives a container a network namespace of its own, with its addresses and routes. */
export async function plugIn(state: LabState, host: LabHost): Promise<void> {
  const namespace = qualifiedName(state.name, host.name);
  const gateway = gatewayOf(state, host);
  await addNamespace(namespace);
  await ip(qualifiedName(state.name), [
    `link add ${portOf(host)} type veth peer name eth0 address ${macOf(host.address)} netns ${namespace}`,
    `link set ${portOf(host)} master ${bridgeOf(state, host)} up`,
  ]);
  await ip(namespace, [
    ...bringUp(state, 'eth0', host),
    `route add default via ${gateway.address}`,
    `route add default via ${gateway.address6}`,
  ]);
}

/** A port for a virtual machine, which sets its addresses itself. */
export function addTap(state: LabState, host: LabHost): Promise<void> {
  const port = portOf(host);
  return ip(qualifiedName(state.name), [
    `tuntap add ${port} mode tap`,
    `link set ${port} master ${bridgeOf(state, host)} up`,
  ]);
}

/** The kernel destroys a namespace's links some time after the namespace, so a link whose name is needed goes first. */
async function removeLink(namespace: string, link: string): Promise<void> {
  await attempt('ip', ['-netns', namespace, 'link', 'delete', link]);
}

export async function removeNamespace(name: string): Promise<void> {
  if (existsSync(join(NAMESPACES, name))) await run('ip', ['netns', 'delete', name]);
}

export async function unplug(lab: string, host: LabHost): Promise<void> {
  await removeLink(qualifiedName(lab), portOf(host));
  await removeNamespace(qualifiedName(lab, host.name));
}

/** Also ends what runs on the gateway, such as registries. */
export async function removeNetwork(lab: string): Promise<void> {
  const namespace = qualifiedName(lab);
  const pids = (await attempt('ip', ['netns', 'pids', namespace])).stdout.split('\n').filter(Boolean);
  if (pids.length > 0) await attempt('sh', ['-c', 'kill -KILL "$@"', 'kill', ...pids]);
  await removeLink(namespace, 'machine');
  await removeNamespace(namespace);
}
