// A host's part in the pod network: its CNI configuration, and the service that keeps its routes and rules in place.
import { rangesIn } from '../schemas/cluster/ip.js';
import { shortDigest } from '../schemas/digest.js';
import { PROGRAMS } from '../schemas/programs.js';
import type { Member } from '../schemas/stored/record.js';
import { familiesOf, isIPv6 } from './addresses.js';
import { firewalldPolicies, iptablesRules, nftablesRules, type Rules } from './firewall.js';
import { openingsOf } from './openings.js';
import { unconfined } from './os.js';
import { CNI_PLUGINS, POD_NETWORK } from './paths.js';
import { file, type FileResource, type Resource } from './resource.js';
import { podMtu, routing, USUAL_MTU } from './routes.js';
import { SYSCTL_FILE } from './runtime.js';
import { cniDirectoryOn } from './runtime-programs.js';
import { KEEP_RUNNING, unit } from './unit.js';
import type { HostView } from './view.js';

const KEEPER = `${POD_NETWORK}/keep-network.sh`;

function cniConfig(view: HostView, own: Member): string {
  const podRanges = familiesOf(own).map(({ podRange }) => podRange);
  const mtu = podMtu(view, own);
  const ipam = {
    type: 'host-local',
    ranges: podRanges.map((subnet) => [{ subnet }]),
    routes: podRanges.map((range) => ({ dst: isIPv6(range) ? '::/0' : '0.0.0.0/0' })),
    // Under /run, since no pod outlives a reboot and its address should not either.
    dataDir: '/run/slipway/pod-addresses',
  };
  const plugins = [
    { type: 'bridge', bridge: 'cni0', isGateway: true, hairpinMode: true, ...(mtu !== USUAL_MTU && { mtu }), ipam },
    { type: 'portmap', capabilities: { portMappings: true } },
  ];
  return `${JSON.stringify({ cniVersion: '0.4.0', name: 'slipway', plugins }, null, 2)}\n`;
}

function cni(view: HostView, own: Member): Resource[] {
  const { plugin } = view.cluster.network;
  if (plugin === 'bridge') return [file('/etc/cni/net.d/10-slipway.conflist', cniConfig(view, own))];
  // flannel brings one plugin, and calls on these.
  return (plugin === 'flannel' ? PROGRAMS.cni : []).map((name) => ({
    kind: 'link',
    path: `${CNI_PLUGINS}/${name}`,
    target: `${cniDirectoryOn(view)}/${name}`,
    ifAbsent: true,
  }));
}

/** What keep-network.sh reads. A file stays when it is empty, since a run removes files only after its restarts. */
function routesAndRules(view: HostView, own: Member): FileResource[] {
  const { cluster, members, facts } = view;
  const { plugin, podCidr, firewall } = cluster.network;
  const ranges = rangesIn(podCidr);
  const isBridge = plugin === 'bridge';
  const rules: Rules = {
    ...openingsOf(cluster, own, members),
    forwarded: firewall.open ? ranges : [],
    masqueraded: isBridge ? familiesOf(own).map(({ podRange }, family) => [podRange, ranges[family] ?? '']) : [],
  };
  // A plugin that Slipway does not know may enforce policies in this table, which an ACCEPT would get around.
  const forwarded = isBridge ? ranges : ['none', 'opencontrail'].includes(plugin) ? [] : rules.forwarded;
  return [
    ...ranges.flatMap((range, index) => {
      const family = isIPv6(range) ? 6 : 4;
      const stem = `${POD_NETWORK}/ipv${family}`;
      return [
        ...Object.entries(routing(view, own, index)).map(([ending, batch]) => file(`${stem}.${ending}`, batch)),
        file(`${stem}.rules`, iptablesRules('SLIPWAY', family, { ...rules, forwarded })),
      ];
    }),
    file(`${POD_NETWORK}/nftables.rules`, nftablesRules(rules)),
    ...(facts.firewalld ? firewalldPolicies(rules) : []),
  ];
}

export function network(view: HostView): Resource[] {
  const { cluster, host, members, facts, keeper = '<the script that keeps these files in force>\n' } = view;
  const own = members.find(({ name }) => name === host.name);
  if (!own) return [];
  const files = routesAndRules(view, own);
  const paths = files.map(({ path }) => path);
  const keep = `${unconfined(facts)}/bin/sh ${KEEPER}`;
  return [
    ...cni(view, own),
    ...files,
    file(KEEPER, keeper),
    ...unit({
      name: 'pod-network',
      description: "Routes and firewall rules for Kubernetes' nodes and pods",
      inputs: [KEEPER, ...paths],
      // Both ends of a tunnel must change together, and a new member harms nobody. So these take no turns.
      harmless: paths,
      unit: ['After=firewalld.service nftables.service ufw.service', 'Before=kubelet.service'],
      service: [
        `# A change to these settings does take turns: ${shortDigest([cluster.network.firewall, cluster.network.bridge?.mtu])}`,
        // Again here, because a later file in sysctl.d may have turned forwarding off.
        `ExecStartPre=-/lib/systemd/systemd-sysctl ${SYSCTL_FILE}`,
        `ExecStartPre=${keep} start`,
        `ExecStart=${keep} watch`,
        ...KEEP_RUNNING,
      ],
    }),
  ];
}
