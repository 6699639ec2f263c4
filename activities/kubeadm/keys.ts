// kubeadm's keys, as the bundle in which Slipway keeps a cluster's.
import { createPrivateKey, createPublicKey, hkdfSync, randomBytes } from 'node:crypto';
import { KUBEADM_PKI } from '../../render/adoption.js';
import type { Adoption, KeyBundle } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { createAuthority, fingerprintsIn, readAuthority } from '../pki/index.js';
import type { Remote } from '../ssh/index.js';
import { parseYaml, readKubeadm, refuse, type KubeadmHost, type StaticPod } from './host.js';

type Providers = NonNullable<Adoption['providers']>;
type Keyed = { keys?: { name: string; secret: string }[] } | null;

const LOCAL_PROVIDERS = ['identity', 'aescbc', 'aesgcm', 'secretbox'];

/** Undefined where Slipway's own configuration could not take its place: it has a KMS, or covers more than Secrets. */
export async function providersOf(host: KubeadmHost, api: StaticPod): Promise<Providers | undefined> {
  const path = api.flags.get('encryption-provider-config');
  if (path === undefined) return undefined;
  type Configuration = { resources?: { resources: string[]; providers: Providers }[] };
  const { resources: [only, ...others] = [] } = parseYaml<Configuration>(path, await host.fileOf(api, path));
  const isLocal = only?.providers.flatMap(Object.keys).every((kind) => LOCAL_PROVIDERS.includes(kind));
  return isLocal && others.length === 0 && only?.resources.join() === 'secrets' ? only.providers : undefined;
}

const keysIn = (providers: Providers = []): NonNullable<NonNullable<Keyed>['keys']> =>
  providers.flatMap((provider) => Object.values(provider).flatMap((each) => (each as Keyed)?.keys ?? []));

function authority(files: Map<string, string>, stem: string): KeyBundle['authorities']['cluster'] {
  const [cert, key] = ['crt', 'key'].map((ending) => files.get(`${stem}.${ending}`));
  if (!cert) refuse(`${stem}.crt is missing, so this is not kubeadm's layout.`);
  if (!key) refuse(`${stem}.key is missing, and Slipway must sign with that CA. Put its key there.`);
  const read = readAuthority({ cert, key });
  if (fingerprintsIn(cert).length > fingerprintsIn(read.chain).length)
    refuse(`${stem}.crt has more than one CA, as in the middle of a rotation. Finish that first.`);
  return read;
}

/** A file of them may hold private keys and certificates too. */
function publicKeysIn(texts: string[]): string {
  const blocks = texts.flatMap(
    (text) => text.match(/-----BEGIN [^-]*(KEY|CERTIFICATE)-----[^]*?-----END [^-]+-----/g) ?? [],
  );
  return [...new Set(blocks.map((pem) => createPublicKey(pem).export({ type: 'spki', format: 'pem' })))].join('');
}

/** All but the keys that Slipway has yet to use are the same each time, so that a plan's digest holds still. */
export async function keysOn(context: Context, host: KubeadmHost): Promise<KeyBundle> {
  const api = host.pod('kube-apiserver') ?? refuse("it has no API server of kubeadm's.");
  const [ca = '', proxy = '', etcd = '', tokens = ''] = ['ca', 'front-proxy-ca', 'etcd/ca', 'sa.key'].map(
    (name) => `${KUBEADM_PKI}/${name}`,
  );
  const files = await host.files([tokens, ...[ca, proxy, etcd].flatMap((stem) => [`${stem}.crt`, `${stem}.key`])]);
  const cluster = authority(files, ca);
  const signer = files.get(tokens) ?? refuse(`${tokens} is missing, so this is not kubeadm's layout.`);
  const key = createPrivateKey(signer).export({ type: 'pkcs8', format: 'pem' }).toString();
  const verifiers = await Promise.all(api.flags.all('service-account-key-file').map((path) => host.fileOf(api, path)));
  const derived = (use: string, bytes: number): Buffer =>
    Buffer.from(hkdfSync('sha256', key, cluster.cert, use, bytes));

  const providers = await providersOf(host, api);
  for (const { secret } of keysIn(providers)) context.tools.redactor.add(secret);
  // Each value in etcd names its key, so Slipway's must have names of their own.
  const numbers = keysIn(providers).map(({ name }) => Number(/^key(\d{1,6})$/.exec(name)?.[1] ?? 0));
  const generation = Math.max(0, ...numbers) + 1;
  return {
    version: 2,
    uid: derived('uid', 16)
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-'),
    authorities: {
      cluster,
      etcd: host.pod('etcd') ? authority(files, etcd) : await createAuthority('unused-etcd-ca'),
      'front-proxy': authority(files, proxy),
    },
    serviceAccount: { key, publicKey: publicKeysIn([key, ...verifiers]) },
    encryptionKey: randomBytes(32).toString('base64'),
    encryptionGeneration: generation,
    lastGeneration: generation,
    digestKey: derived('digests', 32).toString('base64'),
    adoption: { stage: 'held', ...(providers && { providers }) },
  };
}

export const importKeys = async (context: Context, remote: Remote): Promise<KeyBundle> =>
  keysOn(context, await readKubeadm(context, remote));
