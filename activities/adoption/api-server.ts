// The fields of a cluster file that come from the API server's flags. Each flag that has a field is taken out.
import { X509Certificate } from 'node:crypto';
import { apiServiceAddress } from '../../render/addresses.js';
import { KUBEADM_PKI } from '../../render/adoption.js';
import type { Table } from '../../render/containerd-layout.js';
import type { Reference } from '../../schemas/cluster/reference.js';
import { refuse, type KubeadmHost, type StaticPod } from '../kubeadm/host.js';
import { providersOf } from '../kubeadm/keys.js';
import { alternativeNames } from '../pki/index.js';
import type { Draft } from './draft.js';

type Attach = (flag: string, name: string) => Promise<Reference | undefined>;

async function oidcOf({ flags }: StaticPod, attach: Attach): Promise<Table | undefined> {
  const issuerUrl = flags.take('oidc-issuer-url');
  const prefix = flags.take('oidc-username-prefix');
  // The configuration file that takes the flags' place accepts every algorithm.
  flags.take('oidc-signing-algs');
  const claims = flags.takeList('oidc-required-claim').map((pair) => pair.split(/=(.*)/).slice(0, 2));
  const settings = {
    issuerUrl,
    clientId: flags.take('oidc-client-id'),
    ca: await attach('oidc-ca-file', 'oidc-ca.crt'),
    usernameClaim: flags.take('oidc-username-claim'),
    usernamePrefix: prefix === '-' ? '' : prefix || undefined,
    groupsClaim: flags.take('oidc-groups-claim'),
    groupsPrefix: flags.take('oidc-groups-prefix'),
    requiredClaims: Object.fromEntries(claims) as Table,
  };
  return issuerUrl ? settings : undefined;
}

/** A log on standard output, or a webhook, stays in the flags. */
async function auditOf(pod: StaticPod, attach: Attach): Promise<Table> {
  const { flags } = pod;
  const policy = await attach('audit-policy-file', 'audit-policy.yaml');
  const inPod = flags.get('audit-log-path') ?? '-';
  if (inPod === '-') return { policy };
  flags.take('audit-log-path');
  // With 0 it keeps all for ever, for which the fields have no word.
  const bounded = (flag: string): number | undefined =>
    Number(flags.get(flag)) > 0 ? flags.takeNumber(flag) : undefined;
  return {
    policy,
    path: pod.onHost(inPod) ?? inPod,
    maxSizeMiB: bounded('audit-log-maxsize'),
    keep: bounded('audit-log-maxbackup'),
    maxAgeDays: bounded('audit-log-maxage'),
  };
}

async function noteEncryption({ notes }: Draft, host: KubeadmHost, pod: StaticPod): Promise<void> {
  if (await providersOf(host, pod)) {
    for (const flag of ['encryption-provider-config', 'encryption-provider-config-automatic-reload'])
      pod.flags.take(flag);
    notes.add("Your encryption keys stay in use until --finish rewrites every Secret with a key of Slipway's.");
  } else if (pod.flags.get('encryption-provider-config')) {
    notes.add('Your EncryptionConfiguration has a KMS or covers more than Secrets, so it stays yours to rotate.');
  } else notes.add('Secrets stay unencrypted in etcd until --finish.');
}

export async function apiServerFields(draft: Draft, host: KubeadmHost, pod: StaticPod): Promise<Table> {
  const { flags, manifest } = pod;
  const attach: Attach = async (flag, name) => {
    const path = flags.take(flag);
    return path ? draft.attach(name, await host.fileOf(pod, path)) : undefined;
  };
  await noteEncryption(draft, host, pod);
  const address = flags.take('advertise-address');
  const bound = flags.take('bind-address');
  if (bound && ![address, '0.0.0.0', '::'].includes(bound))
    refuse(`${manifest} binds to ${bound}, and advertises ${address}. Make them the same.`);
  const endpoints = flags.takeList('etcd-servers');
  const external = host.pod('etcd')
    ? undefined
    : {
        endpoints,
        ca: await attach('etcd-cafile', 'etcd-ca.crt'),
        cert: await attach('etcd-certfile', 'etcd-client.crt'),
        key: await attach('etcd-keyfile', 'etcd-client.key'),
      };
  const hasOtherClients = flags.get('client-ca-file') !== `${KUBEADM_PKI}/ca.crt`;
  // These keys come along with the CAs, and bootstrap tokens work until the adoption is finished.
  for (const flag of ['service-account-key-file', 'enable-bootstrap-token-auth']) flags.take(flag);
  flags.dropIf('kubelet-preferred-address-types', 'InternalIP,ExternalIP,Hostname');
  const apiServer = {
    port: flags.takeNumber('secure-port') ?? 6443,
    bindAddress: bound === address ? 'node' : bound,
    nodePortRange: flags.take('service-node-port-range'),
    allowPrivileged: flags.takeSwitch('allow-privileged') ?? false,
    extendTokens: flags.takeSwitch('service-account-extend-token-expiration'),
    admissionPlugins: {
      enable: flags.takeList('enable-admission-plugins').filter((name) => name !== 'NodeRestriction'),
      disable: flags.takeList('disable-admission-plugins'),
    },
    audit: await auditOf(pod, attach),
    // Slipway's flag would conflict with the operator's file.
    extraArgs: flags.get('authorization-config') ? { 'authorization-mode': null } : undefined,
  };
  const isOurs = flags.get('authentication-config') === undefined;
  return {
    controlPlane: { apiServer },
    etcd: { external },
    network: { serviceCidr: flags.take('service-cluster-ip-range') },
    auth: {
      // Load balancers in front of kubeadm's clusters ask /healthz with no login.
      anonymous: isOurs ? (flags.takeSwitch('anonymous-auth') ?? true) : undefined,
      oidc: isOurs ? await oidcOf(pod, attach) : undefined,
      clientCertificates: { ca: hasOtherClients ? await attach('client-ca-file', 'client-cas.crt') : undefined },
    },
  };
}

/** The names in a host's serving certificate, less those that Slipway's has of itself. */
export function extraNames({ output }: KubeadmHost, own: string[], serviceCidr: string, dnsDomain: string): string[] {
  const pem = output.text(`${KUBEADM_PKI}/apiserver.crt`) ?? refuse(`${KUBEADM_PKI}/apiserver.crt is missing.`);
  const service = ['', '.default', '.default.svc', `.default.svc.${dnsDomain}`].map((rest) => `kubernetes${rest}`);
  const usual = [...own, ...service, apiServiceAddress(serviceCidr), 'localhost', '127.0.0.1'];
  return alternativeNames(new X509Certificate(pem)).filter((name) => !usual.includes(name));
}
