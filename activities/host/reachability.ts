// Tries each way that new hosts will need, with stand-ins listening for as long as it takes.
import pLimit from 'p-limit';
import { assignMembers, hostPort } from '../../render/addresses.js';
import { iptablesRules, nftablesRules, richRules } from '../../render/firewall.js';
import { openingsOf, waysOfNetwork } from '../../render/openings.js';
import { PORTS } from '../../render/paths.js';
import { isOnLink, tunnelAddress } from '../../render/routes.js';
import { isControlPlane, linkOf } from '../../render/view.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Problem, Settings, Target } from '../../schemas/protocol/scope.js';
import type { Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { base64 } from '../remote/commit.js';
import { KEEP_NETWORK, read, script, type Output } from '../remote/script.js';
import { remembered } from '../store/state.js';
import { linksIn } from './facts.js';

const PORTS_SCRIPT = script('ports');
/** A network treats all of a subnet's hosts alike, so a few of them are enough to see what it does with pods' addresses. */
const MOST_POD_TRIES = 16;

type Request = InputOf<'checkReachability'>;

class Ways {
  readonly #settings: Settings;
  readonly #everyone: Target[];
  readonly #newcomers: Set<string>;
  readonly #udp: string[];

  constructor(
    private readonly context: Context,
    private readonly request: Request,
    private readonly members: Member[],
  ) {
    const { scope, hosts } = request;
    this.#settings = scope.settings;
    this.#everyone = [...scope.controlPlanes, ...hosts.filter((host) => !isControlPlane(host))];
    this.#newcomers = new Set(hosts.map(({ name }) => name));
    this.#udp = waysOfNetwork(scope.settings).flatMap(({ protocol, port }) =>
      protocol === 'udp' ? `udp/${port}` : [],
    );
  }

  /** Where the real service has a port, its stand-in just fails to start. */
  async attempt(opensFirewalls: boolean): Promise<Problem[]> {
    const listeners = await this.#onEach('listen', (host) => this.#servedBy(host));
    if (opensFirewalls) await this.#onEach('open_firewall', (host) => (this.#mayOpen(host) ? [] : undefined));
    const podTries = this.#podTries(listeners);
    const callers = await this.#onEach('connect', (from) => [
      from.name,
      ...this.#peersOf(from).flatMap((to) => this.#portsBetween(from, to).flatMap((port) => [to.nodeAddress, port])),
      ...(podTries.get(from) ?? []).flatMap((to) => [to.nodeAddress, ...this.#podAddressOf(to)]),
    ]);
    const hearers = await this.#onEach('report', () => (this.#udp.length > 0 ? this.#udp : undefined));
    return [...callers].flatMap(([from, output]) => this.#problemsOf(from, output, hearers));
  }

  async stop(): Promise<void> {
    await this.#onEach('stop', (host) => this.#podAddressOf(host));
  }

  /** Leaves out the hosts for which there are no arguments. */
  async #onEach(verb: string, argsOf: (host: Target) => string[] | undefined): Promise<Map<Target, Output>> {
    const outputs = await pLimit(this.#settings.run.concurrency).map(this.#everyone, async (host) => {
      const args = argsOf(host);
      if (!args) return [];
      const remote = await this.context.tools.connect(this.#settings, host);
      const stdin = verb === 'open_firewall' ? this.#firewallFiles(host) : undefined;
      return [[host, await read(this.context, remote, PORTS_SCRIPT, { args: [verb, ...args], stdin })] as const];
    });
    return new Map(outputs.flat());
  }

  #tcpPortsOf(host: Target): string[] {
    const { controlPlane, etcd } = this.#settings;
    const ofControlPlane = [controlPlane.apiServer.port, ...(etcd.external ? [] : [PORTS.etcdClient, PORTS.etcdPeer])];
    return [...(isControlPlane(host) ? ofControlPlane : []), PORTS.kubelet].map(String);
  }

  #podAddressOf({ name }: Target): string[] {
    const { plugin, bridge } = this.#settings.network;
    const range = this.members.find((member) => member.name === name)?.podRange;
    const goesDirect = plugin === 'bridge' && bridge?.backend !== 'vxlan';
    return goesDirect && range && this.#newcomers.has(name) ? [`pod/${tunnelAddress(range)}`] : [];
  }

  #servedBy(host: Target): string[] {
    return [...this.#tcpPortsOf(host), ...this.#udp, ...this.#podAddressOf(host)];
  }

  #peersOf(from: Target): Target[] {
    return (isControlPlane(from) ? this.#everyone : this.request.scope.controlPlanes).filter(
      (to) => to.name !== from.name && (this.#newcomers.has(from.name) || this.#newcomers.has(to.name)),
    );
  }

  #portsBetween(from: Target, to: Target): string[] {
    return [...this.#tcpPortsOf(to).slice(0, isControlPlane(from) ? undefined : 1), ...this.#udp];
  }

  /** The newcomers to whose pods each host tries a direct route. Those on another subnet are reached by a tunnel. */
  #podTries(listeners: Map<Target, Output>): Map<Target, Target[]> {
    const tries = new Map<Target, Target[]>();
    for (const [to, output] of listeners) {
      const subnet = linkOf({ links: linksIn(output) }, to.nodeAddress)?.subnet;
      if (!subnet || this.#podAddressOf(to).length === 0) continue;
      const mustGoDirect = this.#settings.network.bridge?.backend === 'direct';
      const from = this.#everyone.find((each) => each !== to && (mustGoDirect || isOnLink([subnet], each.nodeAddress)));
      if (from) tries.set(from, [...(tries.get(from) ?? []), to].slice(0, MOST_POD_TRIES));
    }
    return tries;
  }

  #mayOpen({ name }: Target): boolean {
    return this.#settings.network.firewall.open && !this.request.outside?.includes(name);
  }

  #firewallFiles(host: Target): string {
    const rules = { ...openingsOf(this.#settings, host, this.members), forwarded: [], masqueraded: [] };
    const family = host.nodeAddress.includes(':') ? 6 : 4;
    const files = {
      'keep-network.sh': KEEP_NETWORK,
      [`ipv${family}.rules`]: iptablesRules('SLIPTRY', family, rules),
      'nftables.rules': nftablesRules(rules),
      'rich-rules': richRules(rules),
    };
    return Object.entries(files)
      .map(([name, text]) => `${name} ${base64(text)}\n`)
      .join('');
  }

  #problemsOf(from: Target, output: Output, hearers: Map<Target, Output>): Problem[] {
    const tcp = output.records('blocked').map(([address = '', port]) => hostPort(address, Number(port)));
    const udp = (output.records('tried').length > 0 ? this.#peersOf(from) : []).flatMap((to) =>
      (hearers.get(to)?.records('heard') ?? [])
        .filter(([, names = '']) => !names.split(' ').includes(from.name))
        .map(([port]) => hostPort(to.nodeAddress, Number(port))),
    );
    const dropped = output.values('dropped');
    const some = (places: string[]): string => places.sort().slice(0, 10).join(', ');
    const found: [string[], Pick<Problem, 'message' | 'needsTunnel'>][] = [
      [tcp, { message: `cannot connect to ${some(tcp)}. Open these TCP ports between the hosts.` }],
      [udp, { message: `what it sends to ${some(udp)} does not arrive. Open these UDP ports between the hosts.` }],
      [
        dropped,
        {
          message: `packets with a pod's address do not pass between it and ${some(dropped)}. Set network.bridge.backend to vxlan.`,
          needsTunnel: true,
        },
      ],
    ];
    return found.flatMap(([{ length }, problem]) =>
      length > 0 ? [{ host: from.name, check: 'reachability', ...problem }] : [],
    );
  }
}

export async function checkReachability(context: Context, request: Request): Promise<Problem[]> {
  const { scope, hosts } = request;
  const { record } = await remembered(context, scope);
  const known = record?.founded ? record.members : [];
  const members = assignMembers(scope.settings.network.podCidr, [...scope.controlPlanes, ...hosts], known);
  const ways = new Ways(context, request, members);
  try {
    // The hosts' own firewalls may be in the way, or another run's preflight may have stopped the stand-ins.
    return (await ways.attempt(false)).length > 0 ? await ways.attempt(true) : [];
  } finally {
    await ways.stop();
  }
}
