// The real command against stand-in servers on loopback. test/long/offline.test.ts builds a cluster from a bundle.
import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { parseImageName } from '../../activities/artifacts/image-name.js';
import { Artifacts } from '../../activities/artifacts/index.js';
import type { BundledFile } from '../../activities/bundle/bundle.js';
import { Command } from '../support/cluster.js';
import { indexOf, manifestOf, Origin, sha256 } from '../support/origin.js';
import { hostsOf } from '../support/spec.js';

const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const AUTH = Buffer.from('puller:registry-password').toString('base64');
const BASE_LAYER = 'a layer that all share';

let root: string;
let origin: Origin;
/** Where the registry redirects to for its blobs. */
let store: Origin;

const inBundle = (path: string) => join(root, 'bundle', path);
const layerOf = (name: string, arch: string) => `${name} for ${arch}`;

/** Gives the digest of the index. With one architecture there is none, as for an image that was built on a laptop. */
function publishImage(name: string, architectures = ['amd64', 'arm64']): string {
  const [repository, tag] = name.split(':');
  const put = (content: string, reference = `sha256:${sha256(content)}`) =>
    origin.routes.set(`/v2/${repository}/manifests/${reference}`, (_, response) =>
      response.writeHead(200, { 'docker-content-digest': `sha256:${sha256(content)}` }).end(content),
    );
  const manifests = architectures.map((architecture) => {
    const [config, ...layers] = [
      JSON.stringify({ os: 'linux', architecture }),
      BASE_LAYER,
      layerOf(name, architecture),
    ];
    for (const blob of [config, ...layers]) {
      store.routes.set(`/${sha256(blob)}`, blob);
      origin.routes.set(`/v2/${repository}/blobs/sha256:${sha256(blob)}`, (_, response) =>
        response.writeHead(307, { location: `http://${store.address}/${sha256(blob)}` }).end(),
      );
    }
    return [architecture, manifestOf(config, layers)] as const;
  });
  const top = manifests.length > 1 ? indexOf(Object.fromEntries(manifests)) : manifests[0]![1];
  for (const content of [top, ...manifests.map(([, manifest]) => manifest)]) put(content);
  put(top, tag);
  return `sha256:${sha256(top)}`;
}

function publishRelease(version: string): void {
  const contents = (names: string[], arch: string) =>
    Object.fromEntries(names.map((name) => [name, `${name} ${arch}`]));
  for (const arch of ['amd64', 'arm64']) {
    origin.publishKubernetes(version, arch, contents(['kubelet', 'kube-proxy', 'kubectl', ...COMPONENTS], arch));
    if (!origin.routes.has(`/etcd/v3.5.16/etcd-v3.5.16-linux-${arch}.tar.gz`))
      origin.publishEtcd('3.5.16', arch, contents(['etcd', 'etcdctl', 'etcdutl'], arch));
  }
  for (const name of COMPONENTS) publishImage(`k8s/${name}:v${version}`);
}

async function bundle(fields: object = {}, args: string[] = [], env: NodeJS.ProcessEnv = {}) {
  const kubernetes = { version: '1.34.3', imageRegistry: `${origin.address}/k8s`, artifacts: { directory: 'bundle' } };
  const head = { apiVersion: 'slipway/v1', kind: 'Cluster', name: 'far', hosts: hostsOf(1, 1) };
  const file = join(root, 'cluster.yaml');
  writeFileSync(file, JSON.stringify({ ...head, kubernetes, etcd: { version: '3.5.16' }, ...fields }));
  origin.requests = [];
  store.requests = [];
  const all = ['bundle', file, '--json', ...origin.flags(), ...args];
  const { code, stdout, output } = await new Command(all, { PATH: process.env.PATH, HOME: root, ...env }).ended;
  const result: { files: BundledFile[]; warnings: string[]; error?: string } = JSON.parse(stdout);
  return { code, output, ...result };
}

const untar = (path: string, member: string) => execFileSync('tar', ['-xOf', inBundle(path), member]).toString();

beforeEach(async () => {
  root = mkdtempSync(join(tmpdir(), 'slipway bundle '));
  [origin, store] = [await new Origin().start(), await new Origin().start()];
  publishRelease('1.34.3');
  publishImage('k8s/pause:3.10.1');
  publishImage('k8s/coredns/coredns:v1.12.1');
});
afterEach(() => {
  for (const each of [origin, store]) each.stop();
  rmSync(root, { recursive: true });
});

describe('a bundle', () => {
  test("has each architecture's binaries and images where apply looks, and needs no secret but its manifests", async () => {
    const pinned = `${origin.address}/app:1@${publishImage('app:1')}`;
    publishImage('setup:latest');
    const pod = { initContainers: [{ image: `${origin.address}/setup` }], containers: [{ image: pinned }] };
    const job = { apiVersion: 'batch/v1', kind: 'Job', metadata: { name: 'j' }, spec: { template: { spec: pod } } };
    const { files, warnings, error } = await bundle(
      {
        controlPlane: { mode: 'static-pods' },
        auth: { tokens: [{ user: 'ci', token: { env: 'NOT_SET' } }] },
        addons: { manifests: [{ name: 'job', source: { env: 'JOB' } }] },
      },
      ['--arch', 'amd64,arm64'],
      { JOB: JSON.stringify(job) },
    );
    expect(error).toBeUndefined();
    expect(files).toHaveLength(2 * (6 + 3 + 4));
    expect(warnings).toEqual([
      expect.stringContaining('has no containerd'),
      expect.stringContaining(`${origin.address}/setup at each start`),
    ]);

    const artifacts = new Artifacts({ directory: inBundle('') });
    for (const arch of ['amd64', 'arm64'] as const) {
      const etcdctl = await artifacts.binary({ project: 'etcd', version: '3.5.16', arch, name: 'etcdctl' });
      expect(etcdctl.sha256).toBe(sha256(`etcdctl ${arch}`));
      expect(await artifacts.componentImage({ version: '1.34.3', arch, name: 'kube-scheduler' })).toBeDefined();
      expect(await artifacts.images(arch)).toHaveLength(4);
    }
    const { path } = files.find((file) => file.path.startsWith('images/arm64/app-'))!;
    expect(JSON.parse(untar(path, 'index.json')).manifests).toMatchObject([
      { annotations: { 'io.containerd.image.name': pinned.replace(':1@', '@') } },
    ]);
    expect(untar(path, `blobs/sha256/${sha256(layerOf('app:1', 'arm64'))}`)).toBe(layerOf('app:1', 'arm64'));
    const check = 'find . -name "*.sha256" -execdir sha256sum --check {} +';
    expect(
      execFileSync('sh', ['-c', check], { cwd: inBundle(''), env: { PATH: '/usr/bin:/bin' } })
        .toString()
        .match(/: OK/g),
    ).toHaveLength(files.length);
  });

  test('refuses a layer that is not its digest, and then fetches only what is missing or damaged', async () => {
    const layer = layerOf('k8s/pause:3.10.1', 'amd64');
    store.routes.set(`/${sha256(layer)}`, 'something else');
    const first = await bundle();
    expect(first).toMatchObject({ code: 1, error: expect.stringContaining(`not the published ${sha256(layer)}`) });

    store.routes.set(`/${sha256(layer)}`, layer);
    writeFileSync(inBundle('kubernetes/v1.34.3/amd64/kubelet'), 'damaged');
    const second = await bundle();
    const fetched = second.files.filter(({ kept }) => !kept).map(({ path }) => path);
    expect(fetched).toEqual([
      expect.stringMatching(/^images\/amd64\/pause-3.10.1-/),
      'kubernetes/v1.34.3/amd64/kubelet',
    ]);
    expect(store.requests).toEqual([`/${sha256(layer)}`]);
    expect(existsSync(inBundle('.blobs'))).toBe(false);

    expect(await bundle()).toMatchObject({ code: 0 });
    expect(origin.requests).toEqual([]);

    rmSync(inBundle(''), { recursive: true });
    const digests = ({ files }: typeof second) => files.map((file) => file.sha256);
    expect(digests(await bundle())).toEqual(digests(second));
  });

  test('says what is wrong with each image at once, and tries again after a passing fault', async () => {
    publishImage('one-arch:1', ['arm64']);
    publishImage('other-arches:1', ['arm64', 's390x']);
    const digest = publishImage('swapped:1');
    origin.routes.set(`/v2/swapped/manifests/${digest}`, indexOf({}));
    origin.routes.set('/v2/escape/manifests/1', manifestOf('{}', []).replace(/sha256:\w+/, 'sha256:../../x'));
    let faults = 1;
    origin.intercept = ({ url }, response) =>
      url!.endsWith('/kubelet') && faults-- > 0 && response.writeHead(503).end();
    const names = ['one-arch:1', 'other-arches:1', `swapped@${digest}`, 'escape:1', 'absent:1'];
    const { error } = await bundle(
      {},
      names.flatMap((name) => ['--image', `${origin.address}/${name}`]),
    );
    expect(error!.split('\n').slice(1)).toEqual(
      [
        'one-arch:1 is not built for linux/amd64',
        'other-arches:1 is not built for linux/amd64',
        `not ${digest}`,
        'escape has no OCI or Docker version 2 manifest',
        'absent/manifests/1 answered HTTP 404',
      ].map((words) => expect.stringContaining(words)),
    );
  });

  test("logs in with a registry secret, and keeps the token from the blobs' host", async () => {
    const seenByStore = new Set<string | undefined>();
    store.intercept = ({ headers }) => void seenByStore.add(headers.authorization);
    origin.routes.set('/token', ({ url, headers }, response) => {
      const token = new URL(url!, 'http://origin').searchParams.get('scope');
      response.writeHead(headers.authorization === `Basic ${AUTH}` ? 200 : 401).end(JSON.stringify({ token }));
    });
    origin.intercept = ({ url, headers }, response) => {
      const scope = `repository:${/^\/v2\/(.+)\/(manifests|blobs)\//.exec(url!)?.[1]}:pull`;
      if (!url!.startsWith('/v2/') || headers.authorization === `Bearer ${scope}`) return false;
      const challenge = `Bearer realm="http://${origin.address}/token",service="origin",scope="${scope}"`;
      return response.writeHead(401, { 'www-authenticate': challenge }).end();
    };
    const fields = { registrySecrets: [{ name: 'pull', namespace: 'default', dockerConfig: { env: 'LOGIN' } }] };
    expect((await bundle(fields)).error).toMatch(/HTTP 401.*docker login/);
    const LOGIN = JSON.stringify({ auths: { [origin.address]: { auth: AUTH } } });
    expect(await bundle(fields, [], { LOGIN })).toMatchObject({ code: 0 });
    expect([...seenByStore]).toEqual([undefined]);
  });

  test("takes images from a mirror under their own registry's name, and has an upgrade's releases", async () => {
    publishRelease('1.33.4');
    publishImage('k8s/pause:3.10');
    publishImage('k8s/coredns/coredns:v1.12.0');
    const controlPlane = { mode: 'static-pods' };
    await bundle({ controlPlane });
    const { files } = await bundle(
      {
        controlPlane,
        kubernetes: { version: '1.34.3', imageRegistry: `${store.address}/k8s` },
        containerd: { mirrors: { [store.address]: [`http://${origin.address}`] } },
      },
      ['--out', inBundle(''), '--via', '1.33.4'],
    );
    for (const version of ['v1.33.4', 'v1.34.3']) {
      const path = `kubernetes/${version}/amd64/kube-apiserver.tar`;
      expect(untar(path, 'index.json')).toContain(`"${store.address}/k8s/kube-apiserver:${version}"`);
    }
    expect(files.filter(({ path }) => path.startsWith('images/'))).toHaveLength(4);
  });

  test('goes through HTTPS_PROXY, but for the hosts in NO_PROXY', async () => {
    // Only 127.0.0.1 counts as this machine.
    const host = '127.0.0.2';
    const [key, cert] = [join(root, 'tls.key'), join(root, 'tls.crt')];
    const request = 'req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=origin -addext'.split(' ');
    execFileSync('openssl', [...request, `subjectAltName=IP:${host}`, '-keyout', key, '-out', cert], { stdio: 'pipe' });
    const secure = createTlsServer({ key: readFileSync(key), cert: readFileSync(cert) }, origin.serve).listen(0, host);
    const tunnels = new Set<string | undefined>();
    const proxy = createServer().listen(0, '127.0.0.1');
    await Promise.all([secure, proxy].map((server) => once(server, 'listening')));
    const [port, proxyPort] = [secure, proxy].map((server) => (server.address() as AddressInfo).port);
    proxy.on('connect', ({ url }, socket) => {
      tunnels.add(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port!, host), socket, () => undefined);
    });
    const through = async (more: NodeJS.ProcessEnv) => {
      tunnels.clear();
      rmSync(inBundle(''), { recursive: true, force: true });
      const env = { NODE_EXTRA_CA_CERTS: cert, HTTPS_PROXY: `http://127.0.0.1:${proxyPort}`, ...more };
      const kubernetes = {
        version: '1.34.3',
        imageRegistry: `${host}:${port}/k8s`,
        artifacts: { directory: 'bundle' },
      };
      const { error } = await bundle({ kubernetes }, origin.flags(`https://${host}:${port}`), env);
      return { error, tunnels: [...tunnels] };
    };
    try {
      expect(await through({})).toEqual({ tunnels: [`${host}:${port}`] });
      expect(await through({ NO_PROXY: `example.test,${host}` })).toEqual({ tunnels: [] });
    } finally {
      for (const server of [secure, proxy]) server.close().closeAllConnections();
    }
  });
});

test.each([
  ['nginx', 'docker.io/library/nginx:latest'],
  ['grafana/agent:v1', 'docker.io/grafana/agent:v1'],
  ['index.docker.io/nginx:1.27', 'docker.io/library/nginx:1.27'],
  ['localhost/app', 'localhost/app:latest'],
  ['registry.test:5000/a/b', 'registry.test:5000/a/b:latest'],
  [`registry.test/a:1@sha256:${sha256('')}`, `registry.test/a@sha256:${sha256('')}`],
])('containerd knows the image %s as %s', (text, full) => expect(parseImageName(text).full).toBe(full));
