// The API server's REST interface, as curl on a control-plane host reaches it.
import { gunzipSync } from 'node:zlib';
import { SlipwayError } from '../../schemas/failure.js';
import type { Context } from '../context.js';
import { escaped, type Operation } from '../remote/commit.js';
import { read, script, type Output, type Shell } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';

const ASK_API = script('api', 'ask-api');
const ASK_KUBEADM = script('api', 'api-of-kubeadm', 'ask-api');
const DISCOVERY = 'application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList';

/** Asks for a list without the objects' contents. */
export const METADATA = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

export interface Request {
  method: 'GET' | 'POST' | 'PATCH' | 'DELETE' | 'AWAIT';
  path: string;
  header: string;
  body?: unknown;
}

/** The status is 0 where the server did not answer. */
export interface Response {
  status: number;
  body: unknown;
}

export const isSuccess = ({ status }: Response): boolean => status >= 200 && status < 300;

export const get = (path: string, accept = 'application/json'): Request => ({
  method: 'GET',
  path,
  header: `Accept: ${accept}`,
});

export const post = (path: string, body: unknown): Request => ({
  method: 'POST',
  path,
  header: 'Content-Type: application/json',
  body,
});

export const mergePatch = (path: string, body: unknown): Request => ({
  method: 'PATCH',
  path,
  header: 'Content-Type: application/merge-patch+json',
  body,
});

/** Holds the requests after it back until a list, whose `path` has a selector, has an item. It gets no response. */
export const awaiting = (path: string, seconds: number): Request => ({
  ...get(`${path}&watch&timeoutSeconds=${seconds}`),
  method: 'AWAIT',
});

function parsed(status: string, text: string): Response {
  try {
    // A health check answers in a word.
    return { status: Number(status), body: text === 'ok' ? text : JSON.parse(text) };
  } catch {
    // A success whose body is cut short is no answer.
    return { status: status.startsWith('2') ? 0 : Number(status), body: { message: text } };
  }
}

/** The responses to each batch of requests that was sent. */
export function responsesIn(output: Output): Response[][] {
  return output.values('responses').map((record) => {
    const parts = gunzipSync(Buffer.from(record, 'base64'))
      .toString()
      .split(/\n\t(\d{3})\n/);
    return parts.flatMap((status, index) => (index % 2 === 1 ? [parsed(status, parts[index - 1] ?? '')] : []));
  });
}

const bodyOf = ({ body }: Request): string => (body === undefined ? '' : escaped(JSON.stringify(body)));

/** The operations of a commit that send one batch. */
export function sending(requests: Request[]): Operation[] {
  const each = requests.map((request): Operation => {
    return ['request', `${request.method} ${request.path}`, request.header, bodyOf(request)];
  });
  return [...each, ['send']];
}

export const silence = ({ name }: Server): SlipwayError =>
  new SlipwayError(`the API server on ${name} does not answer`, { transient: true });

/** With `kubeadmUrl`, the host has no credentials of Slipway's, and kubeadm's are used. */
export type Server = Shell & { kubeadmUrl?: string };

/** Sends requests that no journal need know of. Each is answered, if only by an error. */
export async function ask(context: Context, remote: Server, requests: Request[]): Promise<Response[]> {
  if (requests.length === 0) return [];
  const stdin = requests
    .map((request) => `${request.method}\t${request.path}\t${request.header}\t${bodyOf(request)}\n`)
    .join('');
  const { kubeadmUrl } = remote;
  const options = { stdin, args: kubeadmUrl ? [kubeadmUrl] : [] };
  const [responses = []] = responsesIn(await read(context, remote, kubeadmUrl ? ASK_KUBEADM : ASK_API, options));
  const { length } = requests.filter(({ method }) => method !== 'AWAIT');
  if (responses.length !== length || responses.some(({ status }) => status === 0)) throw silence(remote);
  return responses;
}

/** A kind of object, at one version that the server serves. */
export interface ServedKind {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

export type ApiResource = ServedKind & { verbs: string[] };

interface DiscoveryList {
  items?: {
    metadata: { name?: string };
    versions?: {
      version: string;
      resources?: { resource: string; scope: string; verbs?: string[]; responseKind?: { kind: string } }[];
    }[];
  }[];
}

/** A group's preferred version comes first. */
export async function discover(context: Context, remote: Remote): Promise<ApiResource[]> {
  const responses = await ask(context, remote, [get('/api', DISCOVERY), get('/apis', DISCOVERY)]);
  if (!responses.every(isSuccess)) throw silence(remote);
  const groups = responses.flatMap(({ body }) => (body as DiscoveryList).items ?? []);
  return groups.flatMap(({ metadata: { name }, versions = [] }) =>
    versions.flatMap(({ version, resources = [] }) =>
      resources.map(({ resource, scope, verbs = [], responseKind }) => ({
        apiVersion: name ? `${name}/${version}` : version,
        kind: responseKind?.kind ?? '',
        plural: resource,
        namespaced: scope === 'Namespaced',
        verbs,
      })),
    ),
  );
}

export const apiGroupOf = ({ apiVersion }: { apiVersion: string }): string => apiVersion.replace(/\/?[^/]*$/, '');

export const rootOf = (apiVersion: string): string =>
  `/${apiVersion.includes('/') ? 'apis' : 'api'}/${apiVersion.split('/').map(encodeURIComponent).join('/')}`;

/** The path of a collection, or with `name` that of one object. */
export function pathTo({ apiVersion, plural, namespaced }: ServedKind, namespace?: string, name?: string): string {
  const segments = [...(namespaced && namespace ? ['namespaces', namespace] : []), plural, ...(name ? [name] : [])];
  return [rootOf(apiVersion), ...segments.map(encodeURIComponent)].join('/');
}
