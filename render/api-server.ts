import { dirname } from 'node:path';
import { httpsUrl } from './addresses.js';
import { isHeld } from './adoption.js';
import { clientCaFile, keepsAuthentication, proxyCaFile, requestHeaderFlags } from './auth.js';
import { pairOf, servesUserCertificateAlone } from './certificates.js';
import { component, type Component } from './component.js';
import { encrypts, localApiUrl } from './files.js';
import { featureGates, type Flags } from './flags.js';
import {
  ABAC_POLICY,
  AUDIT_POLICY,
  AUTHENTICATION,
  CA_CHAIN,
  caPath,
  ENCRYPTION,
  PORTS,
  SERVICE_ACCOUNT,
  TOKENS,
  USER_SERVING,
} from './paths.js';
import { factsOfVersion } from './versions.js';
import { controlPlanes, type Cluster, type HostView } from './view.js';

const USER_PAIR = [`${USER_SERVING}.crt`, `${USER_SERVING}.key`];

/** The flags that name a file. Each is an input. */
function fileFlags(view: HostView): Record<string, string | undefined> {
  const { auth, controlPlane, etcd } = view.cluster;
  const { external } = etcd;
  const [servingCert, servingKey] = servesUserCertificateAlone(view) ? USER_PAIR : pairOf('kubernetes-server');
  const [etcdCert, etcdKey] = external && !external.cert ? [] : pairOf('apiserver-etcd-client');
  const [kubeletCert, kubeletKey] = pairOf('apiserver-kubelet-client');
  const [proxyCert, proxyKey] = pairOf('front-proxy-client');
  return {
    'tls-cert-file': servingCert,
    'tls-private-key-file': servingKey,
    'client-ca-file': clientCaFile(auth),
    'token-auth-file': auth.tokens.length > 0 ? TOKENS : undefined,
    'authentication-config': keepsAuthentication(view) ? undefined : AUTHENTICATION,
    'encryption-provider-config': encrypts(view) ? ENCRYPTION : undefined,
    'etcd-cafile': external && !external.ca ? undefined : caPath('etcd'),
    'etcd-certfile': etcdCert,
    'etcd-keyfile': etcdKey,
    // kubeadm's kubelets sign their own certificates.
    'kubelet-certificate-authority': isHeld(view.keys) ? undefined : CA_CHAIN,
    'kubelet-client-certificate': kubeletCert,
    'kubelet-client-key': kubeletKey,
    'requestheader-client-ca-file': proxyCaFile(auth),
    'proxy-client-cert-file': proxyCert,
    'proxy-client-key-file': proxyKey,
    'service-account-key-file': `${SERVICE_ACCOUNT}.pub`,
    'service-account-signing-key-file': `${SERVICE_ACCOUNT}.key`,
    'authorization-policy-file': auth.abacPolicy.length > 0 ? ABAC_POLICY : undefined,
    'audit-policy-file': controlPlane.apiServer.audit.enabled ? AUDIT_POLICY : undefined,
  };
}

type Settings = Cluster['controlPlane']['apiServer'];

function admissionFlags({ admissionPlugins: { enable, disable } }: Settings): Flags {
  const enabled = [...new Set(['NodeRestriction', ...enable])].filter((name) => !disable.includes(name));
  return {
    'enable-admission-plugins': enabled.join(',') || undefined,
    'disable-admission-plugins': disable.join(',') || undefined,
  };
}

function auditFlags({ audit }: Settings): Flags {
  if (!audit.enabled) return {};
  return {
    'audit-log-path': audit.path,
    'audit-log-maxsize': audit.maxSizeMiB,
    'audit-log-maxbackup': audit.keep,
    'audit-log-maxage': audit.maxAgeDays,
  };
}

export function apiServer(view: HostView): Component {
  const { cluster, host } = view;
  const settings = cluster.controlPlane.apiServer;
  const peers = controlPlanes(view);
  const etcdUrls = cluster.etcd.external?.endpoints ?? peers.map(({ address }) => httpsUrl(address, PORTS.etcdClient));
  const byName = view.serving && !servesUserCertificateAlone(view) ? USER_PAIR : [];
  const files = fileFlags(view);
  const flags: Flags = {
    'advertise-address': host.nodeAddress,
    'bind-address': settings.bindAddress === 'node' ? host.nodeAddress : settings.bindAddress,
    'secure-port': settings.port,
    'etcd-servers': etcdUrls.join(','),
    'service-cluster-ip-range': cluster.network.serviceCidr,
    'service-node-port-range': settings.nodePortRange,
    'service-account-issuer': `https://kubernetes.default.svc.${cluster.network.dnsDomain}`,
    'service-account-extend-token-expiration': settings.extendTokens,
    'enable-bootstrap-token-auth': isHeld(view.keys) || undefined,
    'authorization-mode': cluster.auth.modes.join(','),
    ...admissionFlags(settings),
    'allow-privileged': settings.allowPrivileged,
    'kubelet-preferred-address-types': 'InternalIP',
    ...requestHeaderFlags(cluster.auth),
    ...auditFlags(settings),
    'tls-sni-cert-key': byName.join(',') || undefined,
    // Without these two, open watches hold every restart up for a minute.
    'shutdown-send-retry-after': true,
    'shutdown-watch-termination-grace-period': '2s',
    // Long enough for the workers' proxies to turn to another server first.
    'shutdown-delay-duration': peers.length > 1 ? '3s' : undefined,
    'feature-gates': featureGates({
      ...factsOfVersion(cluster.kubernetes.version).apiServerGates,
      ...cluster.kubernetes.featureGates,
    }),
  };
  return component(view, settings, {
    name: 'kube-apiserver',
    description: 'Kubernetes API server',
    flags: { ...flags, ...files },
    inputs: [...Object.values(files).filter((path) => path !== undefined), ...byName],
    healthUrl: `${localApiUrl(view)}/readyz`,
    // It rotates the audit log itself, so it needs the whole directory.
    writes: settings.audit.enabled ? [dirname(settings.audit.path)] : [],
  });
}
