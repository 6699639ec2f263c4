// Reads images by the registry HTTP API of the OCI distribution specification.
import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { z } from 'zod';
import { SlipwayError } from '../../schemas/failure.js';
import { download } from './download.js';
import { get, isLocal, type Answer } from './http.js';
import type { ImageName } from './image-name.js';
import type { Arch } from './layout.js';

const ADVICE = "Check the image's name and the connection. A private image needs docker login, or a registry secret.";
const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
const ACCEPT = [
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  OCI_MANIFEST,
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

/** A digest becomes a file's name, so nothing else may pass for one. */
const descriptor = z.object({ digest: z.string().regex(/^sha256:[0-9a-f]{64}$/) });
const platform = z.object({ os: z.string(), architecture: z.string() });
const index = z.object({ manifests: z.array(descriptor.extend({ platform: platform.optional() })) });
const manifest = z.object({
  mediaType: z.string().default(OCI_MANIFEST),
  config: descriptor,
  layers: z.array(descriptor),
});
const grant = z.object({ token: z.string().optional(), access_token: z.string().optional() });

/** The manifest of an image for one platform. */
interface Manifest {
  digest: string;
  mediaType: string;
  bytes: Buffer;
  /** The digests of its configuration and its layers. */
  blobs: string[];
}

const digestOf = (bytes: Buffer): string => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/** Undefined if the text is not that. */
export function parseJson<T>(schema: z.ZodType<T>, text: Buffer | string): T | undefined {
  try {
    return schema.parse(JSON.parse(text.toString()));
  } catch {
    return undefined;
  }
}

/** One image's repository on one server. */
export class Repository {
  private readonly url: string;
  private authorization: string | undefined;

  /** `login` is `user:password` in base64. */
  constructor(
    server: string,
    private readonly image: ImageName,
    private readonly login: string | undefined,
  ) {
    this.url = `${server.replace(/(\/v2)?\/*$/, '')}/v2/${image.repository}`;
  }

  async manifest(arch: Arch): Promise<Manifest> {
    const { full, reference } = this.image;
    const isOurs = (found: z.infer<typeof platform> | undefined): boolean =>
      found?.os === 'linux' && found.architecture === arch;
    const lacking = new SlipwayError(
      `${full} is not built for linux/${arch}. Leave that out of --arch, or name another.`,
    );

    let bytes = await this.read('manifests', reference);
    const listed = parseJson(index, bytes)?.manifests;
    if (listed) {
      const ours = listed.find((each) => isOurs(each.platform));
      if (!ours) throw lacking;
      bytes = await this.read('manifests', ours.digest);
    }
    const parsed = parseJson(manifest, bytes);
    if (!parsed) throw new SlipwayError(`${this.url} has no OCI or Docker version 2 manifest for ${reference}.`);
    const { mediaType, config, layers } = parsed;
    if (!listed && !isOurs(parseJson(platform, await this.read('blobs', config.digest)))) throw lacking;
    return { digest: digestOf(bytes), mediaType, bytes, blobs: [config, ...layers].map(({ digest }) => digest) };
  }

  saveBlob(digest: string, path: string): Promise<void> {
    return download(`${this.url}/blobs/${digest}`, digest.slice('sha256:'.length), path, ADVICE, (url) =>
      this.get(url),
    );
  }

  /** What was asked for by a tag is checked against the digest that the registry gives for it. */
  private async read(kind: 'manifests' | 'blobs', reference: string): Promise<Buffer> {
    const url = `${this.url}/${kind}/${reference}`;
    const answer = await this.get(url, { accept: ACCEPT });
    const bytes = await buffer(answer.body());
    const promised = reference.startsWith('sha256:') ? reference : answer.header('docker-content-digest');
    if (promised?.startsWith('sha256:') && promised !== digestOf(bytes))
      throw new SlipwayError(`${url} has the digest ${digestOf(bytes)}, not ${promised}. ${ADVICE}`);
    return bytes;
  }

  /** A token lasts for minutes, so any request may be challenged. A redirect to another origin drops the header. */
  private async get(url: string, headers: Record<string, string> = {}): Promise<Answer> {
    const ask = (): Promise<Answer> =>
      get(url, ADVICE, this.authorization ? { ...headers, authorization: this.authorization } : headers);
    const answer = await ask();
    if (answer.status !== 401) return answer;
    answer.discard();
    this.authorization = await this.meet(answer.header('www-authenticate') ?? '');
    return ask();
  }

  private async meet(challenge: string): Promise<string | undefined> {
    const basic = this.login && `Basic ${this.login}`;
    const field = (name: string): string | undefined => new RegExp(`\\b${name}="([^"]*)"`, 'i').exec(challenge)?.[1];
    const realm = field('realm') ?? '';
    if (!/^bearer /i.test(challenge) || !URL.canParse(realm)) return basic;
    const url = new URL(realm);
    if (this.url.startsWith('https:') && url.protocol !== 'https:' && !isLocal(realm))
      throw new SlipwayError(`${this.url} asks for a login at ${realm}, which is not HTTPS.`);
    const service = field('service');
    if (service) url.searchParams.set('service', service);
    url.searchParams.set('scope', field('scope') ?? `repository:${this.image.repository}:pull`);
    const answer = await get(url.href, ADVICE, basic ? { authorization: basic } : {});
    const granted = parseJson(grant, await buffer(answer.body()));
    return `Bearer ${granted?.token ?? granted?.access_token ?? ''}`;
  }
}
