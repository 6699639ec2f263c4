// What still depends on the generation of keys that does not sign, or in the phase `trust`, on the one that does.
import { listNames } from '../../policy/outcome.js';
import { describeTime } from '../../policy/wording.js';
import type { KubeObject } from '../../render/object.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Dependents } from '../../schemas/protocol/rotation.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { KeyGeneration } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { listAll } from '../kube/list.js';
import { isValid, readLogins } from '../kube/logins.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { fingerprintsIn, isIssuedBy } from '../pki/index.js';
import type { Remote } from '../ssh/index.js';
import { keysOf } from '../store/state.js';
import { dependentPods, isSignedBy, keyIdOf, nameOf, whyKept } from './pods.js';

const MOST_NAMED = 25;

/** The kinds of object that carry a CA by which the API server knows another server. */
const CA_HOLDERS = {
  ValidatingWebhookConfiguration: 'admissionregistration.k8s.io/v1/validatingwebhookconfigurations',
  MutatingWebhookConfiguration: 'admissionregistration.k8s.io/v1/mutatingwebhookconfigurations',
  APIService: 'apiregistration.k8s.io/v1/apiservices',
  CustomResourceDefinition: 'apiextensions.k8s.io/v1/customresourcedefinitions',
};

const decoded = (text = ''): string => Buffer.from(text, 'base64').toString();

async function holdersOf(context: Context, remote: Remote, fingerprint: string): Promise<string[]> {
  const found = Object.entries(CA_HOLDERS).map(async ([kind, path]) =>
    (await listAll(context, remote, `/apis/${path}`))
      .filter((object) =>
        [...JSON.stringify(object).matchAll(/"caBundle":"([^"]+)"/g)].some(([, bundle]) =>
          fingerprintsIn(decoded(bundle)).includes(fingerprint),
        ),
      )
      .map(({ metadata }) => `the ${kind} ${metadata.name}, whose caBundle has that CA`),
  );
  return (await Promise.all(found)).flat();
}

async function ofCa(context: Context, remote: Remote, { pki }: Settings, ca: string): Promise<string[]> {
  const [fingerprint = ''] = fingerprintsIn(ca);
  const logins = (await readLogins(context, remote)).filter((login) => isValid(login) && login.ca === fingerprint);
  const served = pki.server && isIssuedBy(await context.tools.read(pki.server.cert), ca);
  return [
    ...logins.map(
      ({ id, user, expiresAt }) => `the kubeconfig ${id} of ${user}, valid until ${describeTime(expiresAt)}`,
    ),
    ...(await holdersOf(context, remote, fingerprint)),
    ...(served ? ['the certificate in pki.server, which that CA signed'] : []),
  ];
}

/** Kubernetes never signs one of these again. */
async function legacyTokens(context: Context, remote: Remote, keys: KeyGeneration): Promise<string[]> {
  const path = '/api/v1/secrets?fieldSelector=type%3Dkubernetes.io%2Fservice-account-token';
  const secrets = await listAll<KubeObject & { data?: { token?: string } }>(context, remote, path);
  return secrets
    .filter(({ data }) => isSignedBy(decoded(data?.token), keyIdOf(keys)))
    .map((secret) => `the token in the Secret ${nameOf(secret)}; delete that and make it again`);
}

export async function findDependents(context: Context, { scope }: InputOf<'findDependents'>): Promise<Dependents> {
  const keys = await keysOf(context, scope);
  const { rotation, alsoTrusted: [other] = [] } = keys;
  if (!rotation || !other) return { restartable: { names: [], count: 0 }, others: [] };
  const isDrop = rotation.phase === 'use';
  return onAnyControlPlane(context, scope, async (remote) => {
    const pods = await dependentPods(context, remote, rotation);
    const reasons = [...new Set(pods.map((pod) => whyKept(pod, scope.settings)))];
    const keptFor = (why: string | undefined): string[] =>
      pods.filter((pod) => whyKept(pod, scope.settings) === why).map(nameOf);
    const others = [
      ...reasons.flatMap((why) =>
        why ? [`pods that are yours to restart, since ${why}: ${listNames(keptFor(why))}`] : [],
      ),
      ...(rotation.parts.includes('ca')
        ? await ofCa(context, remote, scope.settings, (isDrop ? other : keys).authorities.cluster.cert)
        : []),
      ...(rotation.parts.includes('service-account') && isDrop ? await legacyTokens(context, remote, other) : []),
    ];
    const more = others.length - 2 * MOST_NAMED;
    return {
      restartable: { names: keptFor(undefined).slice(0, MOST_NAMED), count: keptFor(undefined).length },
      others: more > 1 ? [...others.slice(0, 2 * MOST_NAMED), `and ${more} more`] : others,
    };
  });
}
