import type { Project } from '../schemas/programs.js';
import type { Authority } from '../schemas/stored/keys.js';

export const KUBERNETES = '/etc/kubernetes';
export const SSL = `${KUBERNETES}/ssl`;
export const MANIFESTS = `${KUBERNETES}/manifests`;
export const ADDONS = `${KUBERNETES}/addons`;
/** Where pod networks other than `bridge` put their plugins. */
export const CNI_PLUGINS = '/opt/cni/bin';
export const ETCD_DATA = '/var/lib/etcd';
/** Data that undo has no room to move stays in `ETCD_DATA`, under this name and the run's number. */
export const UNDONE_DATA = '.slipway-undone-run-';
export const TOKENS = '/srv/kubernetes/known_tokens.csv';
export const ABAC_POLICY = '/srv/kubernetes/abac-authz-policy.jsonl';
export const AUDIT_POLICY = `${KUBERNETES}/audit-policy.yaml`;
export const CLOUD_CONFIG = `${KUBERNETES}/cloud-config.conf`;
export const AUTHENTICATION = `${KUBERNETES}/authentication.yaml`;
export const ENCRYPTION = `${KUBERNETES}/encryption.yaml`;
export const SERVICE_ACCOUNT = `${SSL}/service-account`;
export const USER_SERVING = `${SSL}/user-server`;
/** The user's serving certificate and key in one file, as HAProxy reads them. */
export const SERVING_PEM = `${SSL}/kubernetes-server.pem`;
/** Each holds one of our CAs and the user's for the same purpose. */
export const CLIENT_CAS = `${SSL}/ca-clients.crt`;
export const PROXY_CAS = `${SSL}/ca-proxies.crt`;
/** The cluster's CA with its issuers: what clients trust. Servers trust the CA alone, never its issuers' other clients. */
export const CA_CHAIN = `${SSL}/ca-kubernetes-chain.crt`;
/** The cluster's CA that signs, while several are trusted. */
export const SIGNING_CA = `${SSL}/ca-kubernetes-signer.crt`;
export const ROOT_KUBECONFIG = '/root/.kube/config';
export const PROXY_SETTINGS = '/etc/default/slipway-proxy';
export const CONTAINERD_SOCKET = '/run/containerd/containerd.sock';
export const CONTAINERD_CONFIG = '/etc/containerd/config.toml';
/** What that file said before Slipway came. It is the first layer of what it says now. */
export const HOSTS_CONTAINERD_CONFIG = '/etc/containerd/before-slipway.toml';
export const POD_NETWORK = `${KUBERNETES}/pod-network`;

export const PORTS = {
  etcdClient: 2379,
  etcdPeer: 2380,
  etcdHealth: 2381,
  apiProxy: 6445,
  vxlan: 8472,
  kubeletHealth: 10248,
  kubeProxyMetrics: 10249,
  kubelet: 10250,
  kubeProxyHealth: 10256,
  controllerManager: 10257,
  scheduler: 10259,
  /** Open only while a host passes programs to another. */
  transfer: 10261,
} as const;

export function caPath(authority: Authority, extension: 'crt' | 'key' = 'crt'): string {
  return `${SSL}/ca-${authority === 'cluster' ? 'kubernetes' : authority}.${extension}`;
}

export function binaryPath(project: Project, version: string, name: string): string {
  return `/opt/slipway/${project}-v${version}/${name}`;
}

export const isBinaryPath = (path: string): boolean => /^\/opt\/slipway\/[^/]+-v\d[^/]*\/[^/]+$/.test(path);

export const kubeconfigPath = (user: string): string => `${KUBERNETES}/${user}.kubeconfig`;
export const manifestPath = (name: string): string => `${MANIFESTS}/${name}.manifest`;
export const logPath = (name: string): string => `/var/log/${name}.log`;
export const unitPath = (name: string): string => `/etc/systemd/system/${name}.service`;
export const defaultsPath = (name: string): string => `/etc/default/${name}`;
export const healthPath = (name: string): string => `${KUBERNETES}/health/${name}.curl`;
