import { X509Certificate } from 'node:crypto';
import { trustedCas } from '../../render/trust.js';
import type { Cluster } from '../../render/view.js';
import { COMPONENT_FIELDS } from '../../schemas/cluster/components.js';
import { refusedKeys } from '../../schemas/cluster/daemon-config.js';
import { checkPlain } from '../../schemas/cluster/fields.js';
import { checkProxyUrl } from '../../schemas/cluster/proxy.js';
import { SlipwayError } from '../../schemas/failure.js';
import { describeProblem, type Fault, type FieldPath } from '../../schemas/issues.js';
import type { Problem, Settings } from '../../schemas/protocol/scope.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import { addonProblems } from '../addons/expand.js';
import type { Context } from '../context.js';
import { readAuthority, readServingPair } from '../pki/index.js';
import { referencesIn, resolveCluster } from '../secrets/resolve.js';

function tokenProblems({ auth }: Cluster): string[] {
  return auth.tokens.flatMap(({ user, token }, index) => {
    const twin = auth.tokens.slice(0, index).find((other) => other.token === token);
    if (twin) return [`auth.tokens: ${twin.user} and ${user} have the same token. Give each its own.`];
    return /^[!-~]+$/.test(token) ? [] : [`auth.tokens: the token of ${user} must be printable ASCII with no spaces.`];
  });
}

const described = (path: FieldPath, found: Fault | undefined): string[] =>
  found ? [describeProblem({ path, ...found })] : [];

/** A flag's value is held to the same rule whether it is in the file or behind a reference. */
function flagProblems({ controlPlane, etcd, kubelet, kubeProxy, groups }: Cluster): string[] {
  type Owner = [path: FieldPath, settings: Pick<Cluster['kubelet'], 'extraArgs'>];
  const owners: Owner[] = [
    ...COMPONENT_FIELDS.map(([field]): Owner => [['controlPlane', field], controlPlane[field]]),
    ...Object.entries({ etcd, kubelet, kubeProxy }).map(([field, settings]): Owner => [[field], settings]),
    ...Object.entries(groups).map(([name, group]): Owner => [['groups', name, 'kubelet'], group.kubelet]),
  ];
  return owners.flatMap(([path, { extraArgs }]) =>
    Object.entries(extraArgs).flatMap(([flag, value]) =>
      [value].flat().flatMap((item) => described([...path, 'extraArgs', flag], checkPlain(String(item)))),
    ),
  );
}

function proxyProblems({ proxy }: Cluster): string[] {
  return (['http', 'https'] as const).flatMap((field) => {
    const url = proxy?.[field];
    return url === undefined ? [] : described(['proxy', field], checkProxyUrl(url));
  });
}

function isDockerConfig(text: string): boolean {
  try {
    return typeof (JSON.parse(text) as { auths?: unknown }).auths === 'object';
  } catch {
    return false;
  }
}

function registryProblems({ registrySecrets }: Cluster): string[] {
  return registrySecrets
    .filter(({ dockerConfig }) => dockerConfig !== undefined && !isDockerConfig(dockerConfig))
    .map(
      ({ name }) =>
        `registrySecrets: the dockerConfig of ${name} must be JSON with an "auths" object, as docker login writes it.`,
    );
}

function pkiProblems(cluster: Cluster, keys: KeyBundle | undefined): string[] {
  const attempt = (field: string, check: () => string | false | undefined): string[] => {
    try {
      const problem = check();
      return problem ? [`${field}: ${problem}`] : [];
    } catch (error) {
      if (error instanceof SlipwayError) return [`${field}: ${error.message}`];
      throw error;
    }
  };
  const { ca, server } = cluster.pki;
  const fingerprint = (pem: string): string => new X509Certificate(pem).fingerprint256;
  return [
    ...attempt('pki.ca', () => {
      const given = ca && readAuthority(ca).cert;
      return (
        given &&
        keys &&
        !fingerprints(trustedCas(keys, 'cluster'))?.includes(fingerprint(given)) &&
        'the cluster has another CA. To replace that with this one, run slipway rotate.'
      );
    }),
    ...attempt(
      'pki.server',
      () => server && readServingPair(server).names.length === 0 && 'the certificate has no subject alternative name.',
    ),
  ];
}

/** The fingerprint of each certificate in a PEM text, or undefined if it is not one. */
function fingerprints(pem: string): string[] | undefined {
  try {
    const blocks = pem.match(/^-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/gm);
    return blocks?.map((block) => new X509Certificate(block).fingerprint256);
  } catch {
    return undefined;
  }
}

function trustProblems({ auth, pki }: Cluster, keys: KeyBundle | undefined): string[] {
  const unreadable = (['clientCertificates', 'requestHeader', 'oidc'] as const).filter((field) => {
    const ca = auth[field]?.ca;
    return ca !== undefined && !fingerprints(ca);
  });
  const ofUsers = [auth.clientCertificates?.ca, pki.ca?.cert, keys && trustedCas(keys, 'cluster')].flatMap(
    (pem = '') => fingerprints(pem) ?? [],
  );
  const shared = fingerprints(auth.requestHeader?.ca ?? '')?.some((each) => ofUsers.includes(each));
  return [
    ...unreadable.map((field) => `auth.${field}.ca: must be one or more certificates in PEM.`),
    ...(shared ? ["auth.requestHeader.ca: also signs users' certificates. Give the proxy a CA of its own."] : []),
  ];
}

/** For a spec that came by no file, as from the `temporal` CLI. `version` is the one that the run ends on. */
export function keyProblems(settings: Settings, version: string): Problem[] {
  return refusedKeys(settings, version).map((problem) => ({ check: 'inputs', message: describeProblem(problem) }));
}

/** Everything that is wrong with the values behind the file's references. */
export async function inputProblems(
  context: Context,
  settings: Settings,
  keys: KeyBundle | undefined,
  mayChangeCa = false,
): Promise<Problem[]> {
  const { read } = context.tools;
  const reads = await Promise.allSettled(referencesIn(settings).map(read));
  let messages = reads.flatMap((result) => (result.status === 'rejected' ? [(result.reason as Error).message] : []));
  if (messages.length === 0) {
    const cluster = await resolveCluster(settings, read);
    messages = [
      ...tokenProblems(cluster),
      ...flagProblems(cluster),
      ...proxyProblems(cluster),
      ...registryProblems(cluster),
      ...pkiProblems(cluster, mayChangeCa ? undefined : keys),
      ...trustProblems(cluster, keys),
      ...(await addonProblems(context, settings, cluster)),
    ];
  }
  return messages.map((message) => ({ check: 'inputs', message }));
}
