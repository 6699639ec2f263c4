// The files and volumes of a static pod: kubeadm's own, for which Slipway has others, and the operator's, which come along.
import { posix } from 'node:path';
import { KUBEADM_PKI, type KubeadmPod } from '../../render/adoption.js';
import { kubeconfigPath, KUBERNETES } from '../../render/paths.js';
import { RESERVED } from '../../schemas/cluster/control-plane-rules.js';
import type { Reference } from '../../schemas/cluster/reference.js';
import { refuse, type KubeadmHost, type StaticPod } from '../kubeadm/host.js';
import type { Draft } from './draft.js';

const pairs = (directory: string, ...names: string[]): string[] =>
  names.flatMap((name) => [`${directory}/${name}.crt`, `${directory}/${name}.key`]);

const SCHEDULER_CONF = `${KUBERNETES}/scheduler.conf`;
export const KUBEADM_KUBECONFIGS = ['admin', 'super-admin', 'controller-manager', 'scheduler', 'kubelet'].map(
  (name) => `${KUBERNETES}/${name}.conf`,
);
export const KUBEADM_KEYS = [
  ...pairs(KUBEADM_PKI, 'ca', 'apiserver', 'apiserver-kubelet-client', 'apiserver-etcd-client'),
  ...pairs(KUBEADM_PKI, 'front-proxy-ca', 'front-proxy-client'),
  ...['key', 'pub'].map((ending) => `${KUBEADM_PKI}/sa.${ending}`),
];
export const KUBEADM_ETCD_KEYS = pairs(`${KUBEADM_PKI}/etcd`, 'ca', 'server', 'peer', 'healthcheck-client');
export const KUBEADM_FILES = [...KUBEADM_KUBECONFIGS, ...KUBEADM_KEYS, ...KUBEADM_ETCD_KEYS];

const KUBECONFIG_FLAGS = ['kubeconfig', 'authentication-kubeconfig', 'authorization-kubeconfig'];

/** The flags for which Slipway has files of its own, which it must be able to renew and to replace. */
const CREDENTIALS: Record<KubeadmPod, string[]> = {
  etcd: ['', 'peer-'].flatMap((side) => ['cert-file', 'key-file', 'trusted-ca-file'].map((flag) => side + flag)),
  'kube-apiserver': [
    ...['client-ca-file', 'tls-cert-file', 'tls-private-key-file', 'etcd-cafile', 'etcd-certfile', 'etcd-keyfile'],
    ...['kubelet-certificate-authority', 'kubelet-client-certificate', 'kubelet-client-key'],
    ...['requestheader-client-ca-file', 'proxy-client-cert-file', 'proxy-client-key-file'],
    'service-account-signing-key-file',
  ],
  'kube-controller-manager': [
    ...KUBECONFIG_FLAGS,
    ...['client-ca-file', 'requestheader-client-ca-file', 'root-ca-file', 'service-account-private-key-file'],
    ...['cluster-signing-cert-file', 'cluster-signing-key-file'],
  ],
  'kube-scheduler': KUBECONFIG_FLAGS,
};

/** The system's own, which a service sees as they are. */
const OF_SYSTEM = /^\/(etc\/(ssl|pki|ca-certificates)|usr)(\/|$)/;
const MOST_FILES = 50;

/** Takes out the flags that name kubeadm's credentials, and refuses what a service could not have. */
export function dropStock({ name, manifest, flags, pod }: StaticPod): void {
  for (const flag of CREDENTIALS[name]) {
    const path = flags.take(flag);
    if (path !== undefined && !KUBEADM_FILES.includes(path))
      refuse(`${manifest} has --${flag}=${path}, which is not kubeadm's file. Put kubeadm's back.`);
  }
  const { containers: [own, ...others] = [], initContainers = [], hostAliases } = pod.spec ?? {};
  const [variable] = own?.env ?? [];
  const [container] = [...others, ...initContainers];
  if (container) refuse(`${manifest} has the container ${container.name} too. Give it a static pod of its own.`);
  if (variable) refuse(`${manifest} sets the variable ${variable.name}, which the service would lack. Take it out.`);
  if (hostAliases) refuse(`${manifest} has hostAliases. Move them to the host's /etc/hosts.`);
}

/** The paths that a file of settings may name, in full or from its own directory. */
function pathsIn(path: string, text: string): string[] {
  const words = text.startsWith('-----BEGIN') ? [] : (text.match(/[\w./+@-]*[./][\w./+@-]+/g) ?? []);
  return words.map((word) => posix.resolve(posix.dirname(path), word));
}

interface Carried {
  extraFiles: { path: string; content: Reference }[];
  extraVolumes: { hostPath: string; mountPath: string; readOnly: false }[];
}

/** Each file that the remaining flags name, and each that those name in turn, so that a new control plane gets them too. */
export async function carryFiles(draft: Draft, host: KubeadmHost, pod: StaticPod): Promise<Carried> {
  const named = pod.flags.entries.flatMap(([, values]) => values.flatMap((value) => value.split(/[,:]/)));
  const found = new Map<string, string>();
  for (let paths = named; paths.length > 0;) {
    const places = new Map(
      paths.flatMap((path) => {
        const onHost = path.startsWith('/') && !found.has(path) && !OF_SYSTEM.test(path) && pod.onHost(path);
        return onHost ? [[onHost, path] as const] : [];
      }),
    );
    const texts = [...(await host.files([...places.keys()]))].map(
      ([at, text]) => [places.get(at) ?? at, text] as const,
    );
    for (const [path, text] of texts) found.set(path, text);
    if (found.size > MOST_FILES) refuse(`${pod.manifest} leads to more than ${MOST_FILES} files.`);
    paths = texts.flatMap(([path, text]) => pathsIn(path, text)).filter((path) => path !== SCHEDULER_CONF);
  }

  const extraFiles = [...found].map(([path, given]) => {
    if (KUBEADM_FILES.includes(path))
      refuse(`a setting of ${pod.name} uses ${path}, which will go with kubeadm. Point it at a copy.`);
    const text = given.replaceAll(SCHEDULER_CONF, kubeconfigPath('scheduler'));
    const content = draft.attach(posix.basename(path), text);
    if (text === given && !RESERVED.test(path)) return { path, content };
    if (!named.includes(path)) refuse(`${pod.name} reads ${path}, which Slipway needs for itself. Move it.`);
    const moved = `${KUBERNETES}/extra/${posix.basename(path)}`;
    for (const [flag, values] of pod.flags.entries)
      pod.flags.set(
        flag,
        values.map((value) => value.replace(path, moved)),
      );
    return { path: moved, content };
  });
  // A service sees the host's paths as they are, so only a volume that is mounted elsewhere need be named.
  const isNeeded = ({ hostPath, mountPath }: StaticPod['mounts'][number]): boolean =>
    hostPath !== mountPath && ![...found.keys()].some((path) => path.startsWith(mountPath));
  return { extraFiles, extraVolumes: pod.mounts.filter(isNeeded).map((mount) => ({ ...mount, readOnly: false })) };
}
