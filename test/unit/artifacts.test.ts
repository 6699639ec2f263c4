import { execFileSync, execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { createServer, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { Artifacts, type BinaryRef } from '../../activities/artifacts/index.js';

const kubelet: BinaryRef = { project: 'kubernetes', version: '1.34.3', arch: 'amd64', name: 'kubelet' };
const etcd: BinaryRef = { project: 'etcd', version: 'v3.5.16', arch: 'arm64', name: 'etcd' };
const sha = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');

let routes: Record<string, string | Buffer | ((response: ServerResponse) => void)>;
let requests: string[];
const server = createServer(({ url = '' }, response) => {
  requests.push(url);
  const route = routes[url];
  if (typeof route === 'function') route(response);
  else response.writeHead(route === undefined ? 404 : 200).end(route);
}).listen(0, '127.0.0.1');
await once(server, 'listening');
const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
const urls = {
  kubernetes: `${base}/k8s`,
  etcd: `${base}/etcd`,
  containerd: `${base}/containerd`,
  runc: `${base}/runc`,
  cni: `${base}/cni`,
};

let root: string;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'slipway artifacts '));
  routes = {};
  requests = [];
});
afterEach(() => rmSync(root, { recursive: true }));
afterAll(() => server.close().closeAllConnections());

function put(relative: string, content: string): string {
  const path = join(root, relative);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

describe('from a directory', () => {
  const local = (): Artifacts => new Artifacts({ directory: root, urls });
  const file = 'kubernetes/v1.34.3/amd64/kubelet';

  test.each([sha('k'), `${sha('k')}  kubelet\n`, `${sha('k').toUpperCase()} *bin/kubelet\r\n`])(
    'trusts the checksum %j',
    async (text) => {
      const path = put(file, 'not hashed');
      put(`${file}.sha256`, text);
      const artifact = await local().binary(kubelet);
      expect(artifact).toMatchObject({ name: 'kubelet', sha256: sha('k'), size: 10 });
      expect(await artifact.fetch()).toBe(path);
    },
  );

  test('names a missing binary, and does not fall back to a download', async () => {
    await expect(local().binary(kubelet)).rejects.toMatchObject({
      check: 'inputs',
      message: expect.stringContaining(`${join(root, file)} is missing`),
    });
    expect(requests).toEqual([]);
  });

  test.each([undefined, 'junk'])('gives a command that cures the checksum file %j', async (text) => {
    put(file, 'k');
    if (text) put(`${file}.sha256`, text);
    const error = (await local()
      .binary(kubelet)
      .catch((caught: unknown) => caught)) as Error;
    expect(error).toMatchObject({ check: 'inputs', transient: false });
    execSync(error.message.split('Make it with: ')[1]!);
    expect((await local().binary(kubelet)).sha256).toBe(sha('k'));
  });

  test('gives a new cluster the newest etcd and runtime that it has', async () => {
    const chosen = () => local().firstChoices({ kubernetes: { version: '1.37.3' } });
    expect(await chosen()).toMatchObject({ etcd: '3.5.16', runtime: undefined });
    for (const folder of ['etcd/v3.5.9', 'etcd/v3.5.30', 'containerd/v2.1.9', 'runc/v1.3.0'])
      put(`${folder}/amd64/x`, '');
    expect(await chosen()).toMatchObject({ etcd: '3.5.30', runtime: { version: '2.1.9', runcVersion: '1.3.0' } });
  });

  test('finds image archives', async () => {
    expect(await local().componentImage(kubelet)).toBeUndefined();
    put(`${file}.tar`, 'image');
    expect(await local().componentImage(kubelet)).toMatchObject({ name: 'kubelet.tar', sha256: sha('image') });
    for (const name of ['b.tar', 'a.tar', '._a.tar', 'notes.txt']) put(`images/amd64/${name}`, name);
    put('images/amd64/b.tar.sha256', sha('declared'));
    expect(await local().images('amd64')).toMatchObject([
      { name: 'a.tar', sha256: sha('a.tar') },
      { name: 'b.tar', sha256: sha('declared') },
    ]);
    expect(await local().images('arm64')).toEqual([]);
  });

  test('hashes an archive again only when its size or time changes', async () => {
    const digestAfter = async (content: string, time: number): Promise<string> => {
      utimesSync(put('images/amd64/a.tar', content), time, time);
      return (await local().images('amd64'))[0]!.sha256;
    };
    expect(await digestAfter('one', 1)).toBe(sha('one'));
    expect(await digestAfter('two', 1)).toBe(sha('one'));
    expect(await digestAfter('two', 2)).toBe(sha('two'));
    expect(await digestAfter('three', 2)).toBe(sha('three'));
  });
});

describe('from the releases', () => {
  const remote = (): Artifacts => new Artifacts({ cache: join(root, 'cache'), urls });
  const url = '/k8s/v1.34.3/bin/linux/amd64/kubelet';
  const fetchKubelet = async (): Promise<string> => (await remote().binary(kubelet)).fetch();
  beforeEach(() => {
    routes = { [url]: 'binary', [`${url}.sha256`]: sha('binary') };
  });

  test('a lookup reads only the checksum, and there are no images', async () => {
    expect(await remote().binary(kubelet)).toMatchObject({ sha256: sha('binary'), size: undefined });
    expect(await remote().componentImage(kubelet)).toBeUndefined();
    expect(await remote().images('amd64')).toEqual([]);
    expect(requests).toEqual([`${url}.sha256`]);
  });

  test('downloads once, through a redirect, into a cache that works as a directory', async () => {
    routes[url] = (response) => response.writeHead(302, { location: '/cdn' }).end();
    routes['/cdn'] = 'binary';
    const paths = await Promise.all(Array.from({ length: 8 }, fetchKubelet));
    expect(new Set([...paths, await fetchKubelet()]).size).toBe(1);
    expect(readFileSync(paths[0]!, 'utf8')).toBe('binary');
    expect(requests).toEqual([`${url}.sha256`, url, '/cdn']);
    const copy = new Artifacts({ directory: join(root, 'cache'), urls });
    expect(await copy.binary(kubelet)).toMatchObject({ sha256: sha('binary'), size: 6 });
  });

  test.each<[string, boolean, (typeof routes)[string]]>([
    ['HTTP 404', false, (response) => response.writeHead(404).end()],
    ['not the published', false, 'altered'],
    ['HTTP 503', true, (response) => response.writeHead(503).end()],
    ['HTTP 429', true, (response) => response.writeHead(429).end()],
    ['Cannot download', true, (response) => response.destroy()],
    [
      'Cannot download',
      true,
      (response) => response.writeHead(200, { 'content-length': 6 }).write('bin', () => response.destroy()),
    ],
  ])('"%s" (transient: %s) leaves no file, and can be retried', async (message, transient, route) => {
    routes[url] = route;
    await expect(fetchKubelet()).rejects.toMatchObject({ transient, message: expect.stringContaining(message) });
    expect(readdirSync(join(root, 'cache/kubernetes/v1.34.3/amd64'))).toEqual(transient ? ['kubelet.sha256'] : []);
    routes[url] = 'binary';
    expect(readFileSync(await fetchKubelet(), 'utf8')).toBe('binary');
  });

  test('refuses a page served in place of the checksum', async () => {
    routes[`${url}.sha256`] = '<html>Sign in</html>';
    await expect(remote().binary(kubelet)).rejects.toThrow('holds no SHA-256 digest');
  });

  test.each([
    ['containerd', 'ctr', 'bin/ctr', 'containerd-static-2.3.4-linux-arm64.tar.gz', 'sha256sum'],
    ['cni', 'bridge', './bridge', 'cni-plugins-linux-arm64-v2.3.4.tgz', 'sha256'],
  ] as const)("takes %s's %s out of its makers' archive", async (project, name, member, file, ending) => {
    put(member, name);
    const archive = execFileSync('tar', ['-cz', member], { cwd: root });
    routes[`/${project}/v2.3.4/${file}`] = archive;
    routes[`/${project}/v2.3.4/${file}.${ending}`] = `${sha(archive)}  ${file}\n`;
    const found = await remote().binary({ project, name, version: '2.3.4', arch: 'arm64' });
    expect([found.sha256, readFileSync(await found.fetch(), 'utf8')]).toEqual([sha(name), name]);
  });

  test("finds runc's checksum in its signed list", async () => {
    const list = `${sha('other')}  runc.amd64\n${sha('runc')}  runc.arm64\n${sha('')}  runc.tar.xz\n`;
    routes['/runc/v1.4.3/runc.sha256sum'] = `-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n${list}`;
    routes['/runc/v1.4.3/runc.arm64'] = 'runc';
    const found = await remote().binary({ project: 'runc', name: 'runc', version: '1.4.3', arch: 'arm64' });
    expect(readFileSync(await found.fetch(), 'utf8')).toBe('runc');
  });

  describe('etcd', () => {
    const names = ['etcd', 'etcdctl', 'etcdutl'];
    const folder = 'etcd-v3.5.16-linux-arm64';
    const archiveUrl = `/etcd/v3.5.16/${folder}.tar.gz`;
    beforeEach(() => {
      for (const name of [...names, 'README.md']) put(`${folder}/${name}`, name);
      const archive = execFileSync('tar', ['-cz', folder], { cwd: root });
      routes[archiveUrl] = archive;
      routes['/etcd/v3.5.16/SHA256SUMS'] =
        `${sha('')}  etcd-v3.5.16-linux-amd64.tar.gz\n${sha(archive)}  ${folder}.tar.gz\n`;
    });

    test('unpacks one download into three binaries', async () => {
      const found = await Promise.all(names.map((name) => remote().binary({ ...etcd, name })));
      expect(found).toMatchObject(names.map((name) => ({ name, sha256: sha(name), size: name.length })));
      expect(readFileSync(await (await remote().binary(etcd)).fetch(), 'utf8')).toBe('etcd');
      expect(requests).toEqual(['/etcd/v3.5.16/SHA256SUMS', archiveUrl]);
      expect(readdirSync(join(root, 'cache/etcd/v3.5.16'))).toEqual(['arm64']);
    });

    test('fetches again what was cleared from the cache', async () => {
      const artifact = await remote().binary(etcd);
      rmSync(join(root, 'cache'), { recursive: true });
      expect(readFileSync(await artifact.fetch(), 'utf8')).toBe('etcd');
    });

    test('unpacks nothing from an archive with the wrong digest', async () => {
      routes[archiveUrl] = 'altered';
      await expect(remote().binary(etcd)).rejects.toMatchObject({ transient: false });
      expect(readdirSync(join(root, 'cache/etcd/v3.5.16'))).toEqual([]);
    });
  });
});
