// How the API server knows its callers and what it lets them do: its flags, and the files that they name.
import { stringify } from 'csv-stringify/sync';
import { isHeld } from './adoption.js';
import { FRONT_PROXY_USER } from './certificates.js';
import { toYaml } from './documents.js';
import type { Flags } from './flags.js';
import { ABAC_POLICY, AUTHENTICATION, caPath, CLIENT_CAS, PROXY_CAS, TOKENS } from './paths.js';
import { file, lines, SECRET_MODE, type Resource } from './resource.js';
import { trustedCas } from './trust.js';
import { factsOfVersion } from './versions.js';
import type { Cluster, HostView } from './view.js';

type Auth = Cluster['auth'];

function jwtAuthenticator(oidc: NonNullable<Auth['oidc']>): object {
  // As the API server's own oidc flags do, so that a provider cannot name one of the cluster's users by accident.
  const prefix = oidc.usernamePrefix ?? (oidc.usernameClaim === 'email' ? '' : `${oidc.issuerUrl}#`);
  return {
    issuer: { url: oidc.issuerUrl, audiences: [oidc.clientId], certificateAuthority: oidc.ca },
    claimMappings: {
      username: { claim: oidc.usernameClaim, prefix },
      groups: oidc.groupsClaim && { claim: oidc.groupsClaim, prefix: oidc.groupsPrefix },
    },
    claimValidationRules: Object.entries(oidc.requiredClaims).map(([claim, requiredValue]) => ({
      claim,
      requiredValue,
    })),
  };
}

function authentication({ auth, kubernetes }: Cluster): string {
  // Probes and load balancers have no credentials, so the two health paths stay open.
  const conditions = auth.anonymous ? undefined : [{ path: '/livez' }, { path: '/readyz' }];
  return toYaml({
    apiVersion: `apiserver.config.k8s.io/${factsOfVersion(kubernetes.version).authentication}`,
    kind: 'AuthenticationConfiguration',
    anonymous: { enabled: true, conditions },
    jwt: auth.oidc && [jwtAuthenticator(auth.oidc)],
  });
}

/** The operator's own file may lie where Slipway's would, and kubeadm's API server reloads it as it changes. */
export const keepsAuthentication = ({ cluster, keys }: HostView): boolean =>
  isHeld(keys) && 'authentication-config' in cluster.controlPlane.apiServer.extraArgs;

export function authFiles(view: HostView): Resource[] {
  const { cluster, keys } = view;
  const { tokens, abacPolicy, clientCertificates, requestHeader } = cluster.auth;
  const rows = tokens.map(({ token, user, uid, groups }) => [
    ...[token, user, uid ?? user],
    ...(groups.length > 0 ? [groups.join(',')] : []),
  ]);
  const policy = abacPolicy.map((spec) =>
    JSON.stringify({ apiVersion: 'abac.authorization.kubernetes.io/v1beta1', kind: 'Policy', spec }),
  );
  return [
    file(TOKENS, stringify(rows), SECRET_MODE),
    ...(keepsAuthentication(view) ? [] : [file(AUTHENTICATION, authentication(cluster))]),
    ...(policy.length > 0 ? [file(ABAC_POLICY, lines(...policy), SECRET_MODE)] : []),
    ...(clientCertificates ? [file(CLIENT_CAS, lines(trustedCas(keys, 'cluster') + clientCertificates.ca))] : []),
    ...(requestHeader?.ca ? [file(PROXY_CAS, lines(trustedCas(keys, 'front-proxy') + requestHeader.ca))] : []),
  ];
}

export const clientCaFile = (auth: Auth): string => (auth.clientCertificates ? CLIENT_CAS : caPath('cluster'));
export const proxyCaFile = (auth: Auth): string => (auth.requestHeader?.ca ? PROXY_CAS : caPath('front-proxy'));

/** Our own name and headers stay, since the API server is itself such a proxy to aggregated APIs. */
export function requestHeaderFlags({ requestHeader }: Auth): Flags {
  const beside = (ours: string, theirs: string[] = []): string => [...new Set([ours, ...theirs])].join(',');
  return {
    'requestheader-allowed-names': beside(FRONT_PROXY_USER, requestHeader?.allowedNames),
    'requestheader-username-headers': beside('X-Remote-User', requestHeader?.usernameHeaders),
    'requestheader-group-headers': beside('X-Remote-Group', requestHeader?.groupHeaders),
    'requestheader-extra-headers-prefix': beside('X-Remote-Extra-', requestHeader?.extraHeaderPrefixes),
  };
}
