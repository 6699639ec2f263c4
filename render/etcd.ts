import { basename } from 'node:path';
import { minorOf } from '../schemas/cluster/versions.js';
import type { FirstStart, Target } from '../schemas/protocol/scope.js';
import { versionsOf } from '../schemas/stored/record.js';
import { httpsUrl } from './addresses.js';
import { kubeadmPod } from './adoption.js';
import { pairOf } from './certificates.js';
import { toArguments, type Flags } from './flags.js';
import { binaryPath, caPath, ETCD_DATA, PORTS } from './paths.js';
import { lines, type Resource } from './resource.js';
import { daemonUnit } from './unit.js';
import { runsEtcd, type HostView } from './view.js';

/**
 * How a member with no data begins. It is there only while a run starts one, so a member that has lost its data never
 * founds a second cluster by itself.
 */
const FIRST_START = '/run/slipway/etcd-first-start';

const USER = 'etcd';
/** The keys in /etc are root's alone, so etcd gets copies of its own as it starts. */
const COPIES = '/run/etcd';
const copyOf = (path: string): string => `${COPIES}/${basename(path)}`;

export const peerUrlOf = ({ nodeAddress }: Pick<Target, 'nodeAddress'>): string =>
  httpsUrl(nodeAddress, PORTS.etcdPeer);

export function firstStartSettings(host: Target, uid: string, start: FirstStart): string {
  return lines(
    `ETCD_INITIAL_CLUSTER=${start.state === 'new' ? `${host.name}=${peerUrlOf(host)}` : start.peers.join(',')}`,
    `ETCD_INITIAL_CLUSTER_STATE=${start.state}`,
    `ETCD_INITIAL_CLUSTER_TOKEN=${uid}`,
  );
}

function versionFlags(version: string): Flags {
  return minorOf(version) === '3.5'
    ? { 'experimental-initial-corrupt-check': true, 'experimental-watch-progress-notify-interval': '5s' }
    : { 'feature-gates': 'InitialCorruptCheck=true', 'watch-progress-notify-interval': '5s' };
}

export function etcd(view: HostView): Resource[] {
  if (!runsEtcd(view)) return [];
  const { cluster, host } = view;
  const version = versionsOf(cluster).etcd;
  const [server, peer, client] = [pairOf('etcd-server'), pairOf('etcd-peer'), pairOf('apiserver-etcd-client')];
  const [clientUrl, peerUrl] = [httpsUrl(host.nodeAddress, PORTS.etcdClient), peerUrlOf(host)];
  const healthUrl = `http://127.0.0.1:${PORTS.etcdHealth}`;
  const flags: Flags = {
    name: host.name,
    'data-dir': ETCD_DATA,
    'listen-client-urls': `${httpsUrl('127.0.0.1', PORTS.etcdClient)},${clientUrl}`,
    'advertise-client-urls': clientUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'listen-metrics-urls': healthUrl,
    'client-cert-auth': true,
    'trusted-ca-file': copyOf(caPath('etcd')),
    'cert-file': copyOf(server[0]),
    'key-file': copyOf(server[1]),
    'peer-client-cert-auth': true,
    'peer-trusted-ca-file': copyOf(caPath('etcd')),
    'peer-cert-file': copyOf(peer[0]),
    'peer-key-file': copyOf(peer[1]),
    'snapshot-count': 10_000,
  };
  const daemon = {
    name: 'etcd',
    description: 'etcd, the store of Kubernetes',
    args: toArguments(flags, versionFlags(version), cluster.etcd.extraArgs),
    inputs: [caPath('etcd'), ...server, ...peer],
    healthUrl: `${healthUrl}/health`,
    // It reports health before it serves clients, even when it is about to fail at that.
    healthOptions: [
      'fail-early',
      `url = "${httpsUrl('127.0.0.1', PORTS.etcdClient)}/version"`,
      `cert = "${client[0]}"`,
      `key = "${client[1]}"`,
    ],
  };
  return [
    { kind: 'user', name: USER },
    ...kubeadmPod(view, 'etcd'),
    { kind: 'directory', path: ETCD_DATA, mode: 0o700 },
    { kind: 'data', path: ETCD_DATA },
    ...daemonUnit(daemon, binaryPath('etcd', version, 'etcd'), {
      unit: [`RequiresMountsFor=${ETCD_DATA}`],
      user: USER,
      service: [
        'Environment=ETCD_INITIAL_CLUSTER_STATE=existing',
        `EnvironmentFile=-${FIRST_START}`,
        `RuntimeDirectory=${basename(COPIES)}`,
        `ExecStartPre=+install -o ${USER} -m 400 -t ${COPIES} ${daemon.inputs.join(' ')}`,
        // Root writes there in a restore.
        `ExecStartPre=+chown -RH ${USER}:${USER} ${ETCD_DATA}`,
      ],
    }),
  ];
}
