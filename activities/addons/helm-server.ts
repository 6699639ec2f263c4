// What Helm takes for the API server. Helm gets no credential and no route to the cluster: it can only ask to read.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { rootOf, type ServedKind } from '../kube/api.js';
import { assumedKind } from './apis.js';
import { QUESTIONS } from './rewrite.js';

/** A question travels in a URL, and may hold a whole template. */
const LONGEST_REQUEST = 8 << 20;
const REQUEST = /^\/(?:api|apis\/([^/]+))\/([^/]+)(?:\/namespaces\/([^/]+)(?=\/))?(?:\/([^/]+))?(?:\/([^/]+))?$/;

/** With no name, for all of the kind. */
export interface Lookup {
  of: ServedKind;
  namespace: string | undefined;
  name: string | undefined;
}

export interface Answers {
  version: string;
  kinds(): ServedKind[];
  lookUp(lookup: Lookup): Promise<object | undefined>;
  answer(question: unknown): string;
}

function groupsOf(kinds: ServedKind[]): object[] {
  const versions = [...new Set(kinds.map(({ apiVersion }) => apiVersion))].filter((each) => each.includes('/'));
  return [...new Set(versions.map((each) => each.split('/')[0]))].map((name) => ({
    name,
    versions: versions
      .filter((each) => each.startsWith(`${name}/`))
      .map((groupVersion) => ({ groupVersion, version: groupVersion.split('/')[1] })),
  }));
}

async function respond(answers: Answers, path: string): Promise<object | undefined> {
  const [major, minor] = answers.version.split('.');
  if (path === '/version') return { major, minor, gitVersion: `v${answers.version}` };
  if (path === '/api') return { kind: 'APIVersions', versions: ['v1'] };
  if (path === '/apis') return { apiVersion: 'v1', kind: 'APIGroupList', groups: groupsOf(answers.kinds()) };

  const [, group, version, namespace, plural, name] =
    REQUEST.exec(path)?.map((part) => part && decodeURIComponent(part)) ?? [];
  const groupVersion = [group, version].filter(Boolean).join('/');
  const kinds = [...answers.kinds(), assumedKind(QUESTIONS.apiVersion, QUESTIONS.kind, false)].filter(
    ({ apiVersion }) => apiVersion === groupVersion,
  );
  if (kinds.length > 0 && path === rootOf(groupVersion)) {
    const resources = kinds.map(({ kind, plural, namespaced }) => ({ name: plural, kind, namespaced, verbs: ['get'] }));
    return { apiVersion: 'v1', kind: 'APIResourceList', groupVersion, resources };
  }
  const of = kinds.find((each) => each.plural === plural);
  if (of?.apiVersion !== QUESTIONS.apiVersion) return of && answers.lookUp({ of, namespace, name });
  return { ...QUESTIONS, answer: answers.answer(JSON.parse(Buffer.from(name ?? '', 'base64').toString())) };
}

/** Lends its URL, whose path is a password that keeps the machine's other users out. */
export async function withHelmServer<T>(answers: Answers, use: (url: string) => Promise<T>): Promise<T> {
  const password = `/${randomUUID()}`;
  let failure: Error | undefined;
  const server = createServer({ maxHeaderSize: LONGEST_REQUEST, noDelay: true }, ({ method, url = '' }, response) => {
    const send = (status: number, body = {}): void =>
      void response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (method !== 'GET' || !url.startsWith(`${password}/`)) return send(403);
    respond(answers, url.slice(password.length).replace(/\?.*/, '')).then(
      (body) => send(body ? 200 : 404, body),
      (error: Error) => {
        failure ??= error;
        send(400);
      },
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await use(`http://127.0.0.1:${(server.address() as AddressInfo).port}${password}`);
  } catch (error) {
    // A host that did not answer is no fault of the chart.
    throw failure ?? error;
  } finally {
    server.close().closeAllConnections();
  }
}
