// How the hosts of a cluster that kubeadm built differ from those of any other.
import type { KeyBundle } from '../schemas/stored/keys.js';
import { httpsUrl } from './addresses.js';
import { MANIFESTS, PORTS, unitPath } from './paths.js';
import { file, lines, type Resource } from './resource.js';
import type { HostView } from './view.js';

export const KUBEADM_PKI = '/etc/kubernetes/pki';
export const KUBEADM_PODS = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
export type KubeadmPod = (typeof KUBEADM_PODS)[number];

export const kubeadmManifest = (name: string): string => `${MANIFESTS}/${name}.yaml`;

const DROP_IN = `${unitPath('kubelet')}.d/10-kubeadm.conf`;
/** The first hides the others. */
export const KUBEADM_DROP_INS = ['/etc', '/usr/lib', '/lib'].map((root) => DROP_IN.replace('/etc', root));

/** It can still be given back, so each of Slipway's daemons must work beside any of kubeadm's, and write nothing that they cannot read. */
export const isHeld = ({ adoption }: KeyBundle): boolean => adoption?.stage === 'held';

export const PLAIN = { identity: {} };

/** The encryption providers in their order, given Slipway's own. */
export function providersWith({ adoption }: KeyBundle, own: object): object[] {
  const theirs = adoption?.providers ?? [];
  if (adoption?.stage === 'held') return theirs;
  const all = adoption?.stage === 'readable' ? [...(adoption.providers ?? [PLAIN]), own] : [own, ...theirs];
  return all.some((provider) => 'identity' in provider) ? all : [...all, PLAIN];
}

/** Goes before the unit that takes the pod's place. */
export function kubeadmPod({ keys, cluster, host }: HostView, name: string): Resource[] {
  const urls: Record<string, string> = {
    etcd: `http://127.0.0.1:${PORTS.etcdHealth}/health`,
    'kube-apiserver': `${httpsUrl(host.nodeAddress, cluster.controlPlane.apiServer.port)}/readyz`,
    'kube-controller-manager': `${httpsUrl('127.0.0.1', PORTS.controllerManager)}/healthz`,
    'kube-scheduler': `${httpsUrl('127.0.0.1', PORTS.scheduler)}/healthz`,
  };
  return keys.adoption ? [{ kind: 'kubeadm-pod', name, path: kubeadmManifest(name), url: urls[name] ?? '' }] : [];
}

/** Its package stays, since removing that may stop the kubelet and take the CNI plugins along. */
export function kubeadmDropIn({ facts }: HostView): Resource[] {
  const why = "# Hides the drop-in of kubeadm's package, which would start another kubelet than Slipway's.";
  return facts.kubeadmDropIn ? [file(DROP_IN, lines(why))] : [];
}
