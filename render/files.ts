import { COMPONENT_FIELDS } from '../schemas/cluster/components.js';
import { httpsUrl } from './addresses.js';
import { isHeld, providersWith } from './adoption.js';
import { authFiles } from './auth.js';
import { LOGS } from './binaries.js';
import { pairOf } from './certificates.js';
import { kubeconfig, toYaml } from './documents.js';
import {
  AUDIT_POLICY,
  CA_CHAIN,
  CLOUD_CONFIG,
  ENCRYPTION,
  kubeconfigPath,
  MANIFESTS,
  PORTS,
  ROOT_KUBECONFIG,
} from './paths.js';
import { file, lines, PRIVATE_MODE, SECRET_MODE, type Resource } from './resource.js';
import { encryptionKeys } from './trust.js';
import { isControlPlane, writesLogFiles, type HostView } from './view.js';

type ApiClient = 'kubelet' | 'kube-proxy' | 'controller-manager' | 'scheduler' | 'admin';

/** A control-plane host uses its own API server; a worker, its loopback proxy to all of them. */
export function localApiUrl({ cluster, host, keys }: HostView): string {
  if (!isControlPlane(host)) return httpsUrl('127.0.0.1', PORTS.apiProxy);
  const { bindAddress, port } = cluster.controlPlane.apiServer;
  // The certificate of kubeadm's API server has no loopback address.
  return httpsUrl(bindAddress === 'node' || isHeld(keys) ? host.nodeAddress : '127.0.0.1', port);
}

/** The files that a client of the API server reads to connect. */
export function credentialsOf(user: ApiClient): string[] {
  return [kubeconfigPath(user), CA_CHAIN, ...pairOf(user)];
}

function kubeconfigOf(view: HostView, user: ApiClient): Resource {
  const [cert, key] = pairOf(user);
  const serverName = isHeld(view.keys) && !isControlPlane(view.host) ? 'kubernetes' : undefined;
  const text = kubeconfig(
    { cluster: view.cluster.name, user },
    { server: localApiUrl(view), 'certificate-authority': CA_CHAIN, 'tls-server-name': serverName },
    { 'client-certificate': cert, 'client-key': key },
  );
  return file(kubeconfigPath(user), text, PRIVATE_MODE);
}

export const encrypts = ({ keys }: HostView): boolean => !isHeld(keys) || !!keys.adoption?.providers;

function encryption({ keys }: HostView): Resource {
  const providers = providersWith(keys, { secretbox: { keys: encryptionKeys(keys) } });
  const configuration = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'EncryptionConfiguration',
    resources: [{ resources: ['secrets'], providers }],
  };
  return file(ENCRYPTION, toYaml(configuration), SECRET_MODE);
}

/** Who did what to which object, and never a body, which may hold a secret. Heartbeats would crowd all else out. */
const AUDIT_RULES = [
  { level: 'None', nonResourceURLs: ['/healthz*', '/livez*', '/readyz*'] },
  ...[
    { userGroups: ['system:nodes'] },
    { users: ['apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) => `system:${name}`) },
  ].map((who) => ({
    level: 'None',
    ...who,
    verbs: ['get', 'update'],
    resources: [{ group: 'coordination.k8s.io', resources: ['leases'] }],
  })),
  { level: 'Metadata', omitStages: ['RequestReceived'] },
];

function auditPolicy({ cluster }: HostView): Resource[] {
  const { audit } = cluster.controlPlane.apiServer;
  if (!audit.enabled) return [];
  const rules = audit.rules.length > 0 ? audit.rules : AUDIT_RULES;
  const policy = toYaml({ apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules });
  return [file(AUDIT_POLICY, audit.policy === undefined ? policy : lines(audit.policy))];
}

function userFiles({ cluster: { controlPlane } }: HostView): Resource[] {
  const listed = COMPONENT_FIELDS.flatMap(([field]) => controlPlane[field].extraFiles);
  const cloud = controlPlane.cloudProvider?.config;
  return [
    // Components may share a file.
    ...new Map(listed.map(({ path, content }) => [path, file(path, content)])).values(),
    ...(cloud === undefined ? [] : [file(CLOUD_CONFIG, lines(cloud), SECRET_MODE)]),
  ];
}

/** The files are copied and truncated, since the components never open theirs again. */
function logFiles({ cluster }: HostView): Resource[] {
  const { rotate, maxSizeMiB, keep } = cluster.controlPlane.logs;
  const rules = [rotate, `maxsize ${maxSizeMiB}M`, `rotate ${keep}`, 'compress', 'missingok', 'copytruncate'];
  return [
    ...LOGS.map((path): Resource => ({ kind: 'log', path })),
    file('/etc/logrotate.d/kubernetes', lines(`${LOGS.join(' ')} {`, ...rules.map((rule) => `  ${rule}`), '}')),
  ];
}

export function files(view: HostView): Resource[] {
  const everywhere: Resource[] = [
    { kind: 'directory', path: MANIFESTS, mode: 0o755 },
    kubeconfigOf(view, 'kubelet'),
    kubeconfigOf(view, 'kube-proxy'),
  ];
  if (!isControlPlane(view.host)) return everywhere;
  return [
    ...everywhere,
    ...(['controller-manager', 'scheduler', 'admin'] as const).map((user) => kubeconfigOf(view, user)),
    { kind: 'link', path: ROOT_KUBECONFIG, target: kubeconfigPath('admin'), ifAbsent: true },
    ...authFiles(view),
    ...(encrypts(view) ? [encryption(view)] : []),
    ...auditPolicy(view),
    ...userFiles(view),
    ...(writesLogFiles(view) ? logFiles(view) : []),
  ];
}
