// The same openings, in the language of each firewall that a host may have. ufw's is that of iptables.
import { isIPv6 } from './addresses.js';
import type { Openings, Peers, Way } from './openings.js';
import { file, lines, type FileResource } from './resource.js';

export interface Rules extends Openings {
  /** The ranges whose packets are forwarded. */
  forwarded: string[];
  /** Each of the node's pod ranges that leaves the cluster by the node's address, with the range of all pods. */
  masqueraded: [podRange: string, podCidr: string][];
}

const PEERS: Peers[] = ['nodes', 'control-planes', 'pods', 'clients'];
const FAMILIES = [4, 6] as const;
const XML = '<?xml version="1.0" encoding="utf-8"?>';
const familyOf = (address: string): 'ipv4' | 'ipv6' => (isIPv6(address) ? 'ipv6' : 'ipv4');

/** For iptables-restore. Every chain is there even when empty, since that is what empties it. */
export function iptablesRules(prefix: string, family: 4 | 6, { ways, sources, forwarded, masqueraded }: Rules): string {
  const isOwn = (address: string): boolean => familyOf(address) === `ipv${family}`;
  const [input, pods] = [`${prefix}-INPUT`, `${prefix}-PODS`];
  const chainOf = (peers: Peers): string => `${prefix}-FROM-${peers.toUpperCase()}`;
  const used = PEERS.filter((peers) => ways.some(([, from]) => from === peers));
  const chains = lines(
    '*nat',
    `:${pods} - [0:0]`,
    // Pods keep their own address among themselves, which the bridge plugin's own masquerading would not allow.
    ...masqueraded.flatMap(([own, all]) => (isOwn(own) ? `-A ${pods} -s ${own} ! -d ${all} -j MASQUERADE` : [])),
    'COMMIT',
    '*filter',
    ...[input, pods, ...PEERS.map(chainOf)].map((chain) => `:${chain} - [0:0]`),
    ...ways.map(
      ([{ protocol, port }, from]) => `-A ${input} -p ${protocol}${port ? ` --dport ${port}` : ''} -j ${chainOf(from)}`,
    ),
  );
  const admitted = used.map((peers) => sources[peers](family, `-A ${chainOf(peers)} -s `, ' -j ACCEPT\n'));
  const passed = forwarded
    .filter(isOwn)
    .flatMap((range) => ['-s', '-d'].map((end) => `-A ${pods} ${end} ${range} -j ACCEPT`));
  return [chains, ...admitted, lines(...passed, 'COMMIT')].join('');
}

/** For the operator's own nftables chains. Each line has the hook, and then a rule. */
export function nftablesRules({ ways, sources, forwarded }: Rules): string {
  const ip = (address: string): string => (isIPv6(address) ? 'ip6' : 'ip');
  const matchOf = ({ protocol, port }: Way): string =>
    port ? `${protocol} dport ${port}` : `meta l4proto ${protocol}`;
  const input = ways.flatMap(([way, from]) =>
    FAMILIES.flatMap((family) => {
      const addresses = sources[from](family, '', ', ').slice(0, -', '.length);
      return addresses ? `input ${family === 6 ? 'ip6' : 'ip'} saddr { ${addresses} } ${matchOf(way)} accept` : [];
    }),
  );
  const forward = forwarded.flatMap((range) =>
    ['saddr', 'daddr'].map((end) => `forward ${ip(range)} ${end} ${range} accept`),
  );
  return lines(...input, ...forward);
}

const eachSource = ({ ways, sources }: Openings): [Way, string][] =>
  ways.flatMap(([way, from]) =>
    FAMILIES.flatMap((family) => sources[from](family, ' ', '').split(' ').slice(1)).map((source): [Way, string] => [
      way,
      source,
    ]),
  );

/** For firewall-cmd. */
export function richRules(openings: Openings): string {
  const rules = eachSource(openings).map(([{ protocol, port }, source]) => {
    const what = port ? `port port=${port} protocol=${protocol}` : `protocol value=${protocol}`;
    return `rule family=${familyOf(source)} source address=${source} ${what} accept`;
  });
  return lines(...rules);
}

/** Policies hold whichever zones the operator has. Every value in them is a number or an address. */
export function firewalldPolicies(rules: Rules): FileResource[] {
  const rule = (end: string, address: string, what = ''): string =>
    `  <rule family="${familyOf(address)}"><${end} address="${address}"/>${what}<accept/></rule>`;
  const policy = (name: string, egress: string, body: string[]): FileResource =>
    file(
      `/etc/firewalld/policies/${name}.xml`,
      lines(
        XML,
        '<policy target="CONTINUE" priority="-100">',
        '  <ingress-zone name="ANY"/>',
        `  <egress-zone name="${egress}"/>`,
        ...body,
        '</policy>',
      ),
    );
  const input = eachSource(rules).map(([{ protocol, port }, source]) =>
    rule('source', source, port ? `<port port="${port}" protocol="${protocol}"/>` : `<protocol value="${protocol}"/>`),
  );
  const forward = rules.forwarded.flatMap((range) => [rule('source', range), rule('destination', range)]);
  // A policy between zones is consulted only for a zone that something is bound to, and pods' interfaces come and go.
  const zone = lines(XML, '<zone>', ...rules.forwarded.map((range) => `  <source address="${range}"/>`), '</zone>');
  return [
    policy('slipway', 'HOST', input),
    policy('slipway-forward', 'ANY', forward),
    file('/etc/firewalld/zones/slipway-pods.xml', zone),
  ];
}
