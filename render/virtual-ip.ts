// One address for the API, which keepalived keeps on a control plane whose API server is ready.
import ipaddr from 'ipaddr.js';
import { httpsUrl } from './addresses.js';
import { localApiUrl } from './files.js';
import { unconfined } from './os.js';
import { KUBERNETES } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import { healthCheck, KEEP_RUNNING, unit } from './unit.js';
import { controlPlanes, isControlPlane, linkOf, type HostView } from './view.js';

const NAME = 'kube-virtual-ip';
const CONFIG = `${KUBERNETES}/virtual-ip.conf`;

export const holdsVirtualIp = ({ cluster, host }: HostView): boolean =>
  isControlPlane(host) && cluster.controlPlane.virtualIp !== undefined;

/** A dead host is missed after three adverts, and a dead or silent API server after three checks. */
function keepalivedConfig(view: HostView, address: string, device: string): string {
  const peers = controlPlanes(view).filter(({ name }) => name !== view.host.name);
  const unicast = [
    `  unicast_src_ip ${view.host.nodeAddress}`,
    ...['  unicast_peer {', ...peers.map((peer) => `    ${peer.address}`), '  }'],
  ];
  const check = (name: string, excluded: string[], { seconds, fall, rise }: Record<string, number>): string[] => [
    `vrrp_script ${name} {`,
    `  script "/usr/bin/curl --disable --silent --fail --insecure --globoff --output /dev/null --get ${excluded.map((each) => `--data exclude=${each} `).join('')}${localApiUrl(view)}/readyz"`,
    ...[`  interval ${seconds}`, `  timeout ${seconds}`, `  fall ${fall}`, `  rise ${rise}`, '  init_fail', '}'],
  ];
  return lines(
    ...['global_defs {', '  vrrp_version 3', '  script_user root', '  max_auto_priority -1', '}'],
    // While etcd chooses a new leader no API server is ready, and none would take the address from the host that died.
    ...check('api_server', ['etcd', 'etcd-readiness'], { seconds: 1, fall: 3, rise: 2 }),
    ...check('storage', [], { seconds: 3, fall: 4, rise: 1 }),
    'vrrp_instance api {',
    `  interface ${device}`,
    // From the address, so that two clusters on one subnet differ.
    `  virtual_router_id ${ipaddr.parse(address).toByteArray().at(-1) || 255}`,
    // The address stays where it is when a host comes back, so that clients are cut off only once.
    ...['  state BACKUP', '  nopreempt', '  advert_int 0.5'],
    ...(peers.length > 0 ? unicast : []),
    ...['  virtual_ipaddress {', `    ${address}`, '  }'],
    ...['  track_script {', '    api_server', '    storage', '  }'],
    '}',
  );
}

export function virtualIp(view: HostView): Resource[] {
  const { cluster, host, facts } = view;
  const { virtualIp: address, apiServer } = cluster.controlPlane;
  if (!address || !isControlPlane(host)) return [];
  const device = linkOf(facts, host.nodeAddress)?.device ?? '<the interface of the node address>';
  const pids = `--pid /run/${NAME}/main.pid --vrrp_pid /run/${NAME}/vrrp.pid`;
  return [
    file(CONFIG, keepalivedConfig(view, address, device)),
    healthCheck(NAME, `${httpsUrl(address, apiServer.port)}/readyz`),
    ...unit({
      name: NAME,
      description: "The virtual IP address of Kubernetes' API",
      inputs: [CONFIG],
      service: [
        `RuntimeDirectory=${NAME}`,
        `ExecStart=${unconfined(facts)}keepalived --dont-fork --log-console --no-syslog --vrrp --use-file ${CONFIG} ${pids}`,
        // A keepalived that was killed leaves it, and two hosts would answer.
        `ExecStopPost=-/bin/sh -c 'ip address flush to ${address}'`,
        ...KEEP_RUNNING,
      ],
    }),
  ];
}
