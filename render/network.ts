import { rangesIn } from '../schemas/cluster/ip.js';
import { familiesOf, isIPv6 } from './addresses.js';
import { CNI_DIRECTORY } from './packages.js';
import { CNI_PLUGINS, KUBERNETES } from './paths.js';
import { file, lines, type FileResource, type Resource } from './resource.js';
import { SYSCTL_FILE } from './runtime.js';
import { unit } from './unit.js';
import type { HostView } from './view.js';

const CHAIN = 'SLIPWAY-PODS';
/** Marks our routes, so that they can be told from the operator's. */
const ROUTE_PROTOCOL = 171;

function cniConfig(podRanges: string[]): string {
  const ipam = {
    type: 'host-local',
    ranges: podRanges.map((subnet) => [{ subnet }]),
    routes: podRanges.map((range) => ({ dst: isIPv6(range) ? '::/0' : '0.0.0.0/0' })),
    // Under /run, since no pod outlives a reboot and its address should not either.
    dataDir: '/run/slipway/pod-addresses',
  };
  const plugins = [
    { type: 'bridge', bridge: 'cni0', isGateway: true, hairpinMode: true, ipam },
    { type: 'portmap', capabilities: { portMappings: true } },
  ];
  return `${JSON.stringify({ cniVersion: '0.4.0', name: 'slipway', plugins }, null, 2)}\n`;
}

/** Pods keep their own address among themselves, which the bridge plugin's own masquerading would not allow. */
function firewallRules(podCidr: string, podRange: string): string {
  return lines(
    ...['*nat', `:${CHAIN} - [0:0]`, `-A ${CHAIN} -s ${podRange} ! -d ${podCidr} -j MASQUERADE`, 'COMMIT'],
    ...[
      '*filter',
      `:${CHAIN} - [0:0]`,
      `-A ${CHAIN} -s ${podCidr} -j ACCEPT`,
      `-A ${CHAIN} -d ${podCidr} -j ACCEPT`,
      'COMMIT',
    ],
  );
}

/** flannel brings one plugin, and calls on these of the distribution's. */
function flannelPlugins({ family }: HostView['facts']): Resource[] {
  return ['bridge', 'host-local', 'loopback', 'portmap'].map((name) => ({
    kind: 'link',
    path: `${CNI_PLUGINS}/${name}`,
    target: `${CNI_DIRECTORY[family]}/${name}`,
    ifAbsent: true,
  }));
}

interface Routing {
  files: FileResource[];
  start: string[];
  stop: string[];
}

/** The routes and rules of the cluster's first family, or its second. */
function routing({ cluster, host, members }: HostView, podRange: string, family: number): Routing {
  const [ip, iptables] = isIPv6(podRange) ? ['ip -6', 'ip6tables'] : ['ip -4', 'iptables'];
  const stem = `${KUBERNETES}/pod-network${family > 0 ? '-second' : ''}`;
  const others = members.flatMap((member) => (member.name === host.name ? [] : (familiesOf(member)[family] ?? [])));
  const routes = file(
    `${stem}.routes`,
    lines(...others.map((each) => `route replace ${each.podRange} via ${each.address} proto ${ROUTE_PROTOCOL}`)),
  );
  const rules = file(`${stem}.rules`, firewallRules(rangesIn(cluster.network.podCidr)[family] ?? '', podRange));
  const hooks = (verb: string): string[] => [
    `${iptables} -w -t nat ${verb} POSTROUTING -j ${CHAIN}`,
    `${iptables} -w -t filter ${verb} FORWARD -j ${CHAIN}`,
  ];
  return {
    files: [routes, rules],
    start: [`${ip} -batch ${routes.path}`, `${iptables}-restore -w --noflush ${rules.path}`, ...hooks('-A')],
    stop: [`${ip} route flush proto ${ROUTE_PROTOCOL}`, ...hooks('-D')],
  };
}

/** The `bridge` pod network: a range per node and family, and a route to each of the other nodes' ranges. */
export function network(view: HostView): Resource[] {
  const { cluster, host, members, facts } = view;
  if (cluster.network.plugin === 'flannel') return flannelPlugins(facts);
  const own = members.find(({ name }) => name === host.name);
  if (cluster.network.plugin !== 'bridge' || !own) return [];
  const podRanges = familiesOf(own).map(({ podRange }) => podRange);
  const families = podRanges.map((podRange, family) => routing(view, podRange, family));
  const files = families.flatMap((each) => each.files);
  return [
    file('/etc/cni/net.d/10-slipway.conflist', cniConfig(podRanges)),
    ...files,
    ...unit({
      name: 'pod-network',
      description: 'Routes and masquerading for Kubernetes pods',
      inputs: files.map(({ path }) => path),
      // systemd-networkd drops routes that it did not make when it restarts.
      unit: ['PartOf=systemd-networkd.service', 'After=systemd-networkd.service', 'Before=kubelet.service'],
      service: [
        ...['Type=oneshot', 'RemainAfterExit=yes', 'Restart=on-failure', 'RestartSec=2'],
        // Again here, because a later file in sysctl.d may have turned forwarding off.
        `ExecStart=-/lib/systemd/systemd-sysctl ${SYSCTL_FILE}`,
        ...families.flatMap(({ start }) => start).map((command) => `ExecStart=${command}`),
        ...families.flatMap(({ stop }) => stop).map((command) => `ExecStopPost=-${command}`),
      ],
    }),
  ];
}
