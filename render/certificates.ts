import type { Authority, CertificateSpec } from '../schemas/stored/keys.js';
import { apiServiceAddress, nodeAddressesOf } from './addresses.js';
import { CA_CHAIN, caPath, SERVICE_ACCOUNT, SERVING_PEM, SIGNING_CA, SSL, USER_SERVING } from './paths.js';
import { file, SECRET_MODE, type Resource } from './resource.js';
import { signingCaPath, trustedCas, trustedTokenKeys } from './trust.js';
import { isControlPlane, runsEtcd, type HostView } from './view.js';

export const KUBELET_CLIENT_USER = 'kube-apiserver-kubelet-client';
export const FRONT_PROXY_USER = 'front-proxy-client';
const LOOPBACK = ['localhost', '127.0.0.1'];

/** Every name by which the cluster's own parts, and its users, reach this host's API server. */
function apiServerNames({ cluster, host }: HostView): string[] {
  const { endpoint, virtualIp, apiServer } = cluster.controlPlane;
  const service = ['kubernetes', 'kubernetes.default', 'kubernetes.default.svc'];
  return [
    ...[host.name, ...nodeAddressesOf(host), ...LOOPBACK, apiServiceAddress(cluster.network.serviceCidr)],
    ...[...service, `kubernetes.default.svc.${cluster.network.dnsDomain}`],
    ...(endpoint ? [new URL(`https://${endpoint}`).hostname.replace(/[[\]]/g, '')] : []),
    ...(virtualIp ? [virtualIp] : []),
    ...apiServer.extraSANs,
  ];
}

/** The user's serving certificate stands in for ours when it would pass every check that ours does. */
export function servesUserCertificateAlone(view: HostView): boolean {
  const { serving, host, cluster } = view;
  const needed = [host.nodeAddress, '127.0.0.1', apiServiceAddress(cluster.network.serviceCidr)];
  if (cluster.controlPlane.virtualIp) needed.push(cluster.controlPlane.virtualIp);
  return serving !== undefined && serving.signedByCluster && needed.every((name) => serving.names.includes(name));
}

interface Row {
  on: (view: HostView) => boolean;
  signer: Authority;
  /** The common name, then the organizations. */
  subject: (view: HostView) => [string, ...string[]];
  usages: CertificateSpec['usages'];
  names?: (view: HostView) => string[];
}

const everyHost = (): boolean => true;
const controlPlane = ({ host }: HostView): boolean => isControlPlane(host);
const hostNames = ({ host }: HostView): string[] => [host.name, ...nodeAddressesOf(host)];

function client(on: Row['on'], signer: Authority, ...subject: [string, ...string[]]): Row {
  return { on, signer, subject: () => subject, usages: ['client'] };
}

/** It also serves its health and metrics, for which it would otherwise make RSA keys at each start. */
function controller(user: string): Row {
  return { ...client(controlPlane, 'cluster', user), usages: ['server', 'client'], names: () => LOOPBACK };
}

const etcdMember: Row = {
  on: runsEtcd,
  signer: 'etcd',
  subject: ({ host }) => [host.name],
  usages: ['server', 'client'],
  names: (view) => [...hostNames(view), ...LOOPBACK],
};

/** Every certificate that Slipway issues, by file name. Each host has its own key for each. */
const CERTIFICATES = {
  'kubernetes-server': {
    on: (view) => controlPlane(view) && !servesUserCertificateAlone(view),
    signer: 'cluster',
    subject: () => ['kube-apiserver'],
    usages: ['server'],
    names: apiServerNames,
  },
  'apiserver-kubelet-client': client(controlPlane, 'cluster', KUBELET_CLIENT_USER),
  'apiserver-etcd-client': client(runsEtcd, 'etcd', 'kube-apiserver-etcd-client'),
  'front-proxy-client': client(controlPlane, 'front-proxy', FRONT_PROXY_USER),
  'controller-manager': controller('system:kube-controller-manager'),
  scheduler: controller('system:kube-scheduler'),
  admin: client(controlPlane, 'cluster', 'slipway', 'system:masters'),
  'etcd-server': etcdMember,
  'etcd-peer': etcdMember,
  kubelet: {
    on: everyHost,
    signer: 'cluster',
    subject: ({ host }) => [`system:node:${host.name}`, 'system:nodes'],
    usages: ['client'],
  },
  'kubelet-server': {
    on: everyHost,
    signer: 'cluster',
    subject: ({ host }) => [host.name],
    usages: ['server'],
    names: hostNames,
  },
  'kube-proxy': client(everyHost, 'cluster', 'system:kube-proxy'),
} satisfies Record<string, Row>;

export type CertificateName = keyof typeof CERTIFICATES;

/** The certificate's path, then its key's. */
export function pairOf(name: CertificateName): [string, string] {
  return [`${SSL}/${name}.crt`, `${SSL}/${name}.key`];
}

/** What comes from the bundle or from the user, as it is. */
function givenFiles({ cluster, keys }: HostView): Resource[] {
  const { external } = cluster.etcd;
  const [etcdCert, etcdKey] = pairOf('apiserver-etcd-client');
  const given: [path: string, text: string | undefined, mode?: number][] = [
    [SIGNING_CA, signingCaPath(keys) === SIGNING_CA ? keys.authorities.cluster.cert : undefined],
    [caPath('cluster', 'key'), keys.authorities.cluster.key, SECRET_MODE],
    [caPath('front-proxy'), trustedCas(keys, 'front-proxy')],
    [caPath('etcd'), external ? external.ca : trustedCas(keys, 'etcd')],
    [etcdCert, external?.cert],
    [etcdKey, external?.key, SECRET_MODE],
    [`${SERVICE_ACCOUNT}.key`, keys.serviceAccount.key, SECRET_MODE],
    [`${SERVICE_ACCOUNT}.pub`, trustedTokenKeys(keys)],
  ];
  return given.flatMap(([path, text, mode]) => (text === undefined ? [] : [file(path, text, mode)]));
}

function userServingFiles({ cluster, serving }: HostView): Resource[] {
  if (!serving) return [];
  const group = cluster.pki.server?.group;
  const secret = (path: string, text: string): Resource => ({
    ...file(path, text, group ? 0o640 : SECRET_MODE),
    group,
  });
  return [
    file(`${USER_SERVING}.crt`, serving.cert),
    secret(`${USER_SERVING}.key`, serving.key),
    ...(group ? [secret(SERVING_PEM, serving.cert + serving.key)] : []),
  ];
}

export function certificates(view: HostView): Resource[] {
  const issued = Object.entries<Row>(CERTIFICATES)
    .filter(([, row]) => row.on(view))
    .map(([name, { signer, usages, subject, names }]): Resource => {
      const [commonName, ...organizations] = subject(view);
      const spec = { signer, usages, commonName, organizations, names: [...new Set(names?.(view))] };
      return { kind: 'certificate', path: `${SSL}/${name}`, spec };
    });
  return [
    file(caPath('cluster'), trustedCas(view.keys, 'cluster')),
    file(CA_CHAIN, trustedCas(view.keys, 'cluster', 'chain')),
    ...(controlPlane(view) ? [...givenFiles(view), ...userServingFiles(view)] : []),
    ...issued,
  ];
}
