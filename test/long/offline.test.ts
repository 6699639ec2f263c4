// A bundle is made from Debian's docker-registry and a stand-in for the release servers. They stop, and a cluster is built.
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, jest, test } from '@jest/globals';
import { unpackedPackages } from '../../lab/debian.js';
import { architecture } from '../../lab/machine.js';
import { PROGRAMS } from '../../schemas/programs.js';
import { temporalBinary } from '../../workers/temporal-cli.js';
import { eventually, LONG, TestCluster } from '../support/cluster.js';
import { indexOf, manifestOf, OCI, Origin, sha256 } from '../support/origin.js';

jest.setTimeout(LONG);

const COMPONENTS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'];
const ARCH = architecture();

let cluster: TestCluster;
let origin: Origin;
let registry: ChildProcess | undefined;
let address: string;

async function startRegistry(): Promise<void> {
  const storage = { filesystem: { rootdirectory: join(cluster.directory, 'registry') } };
  const config = cluster.write(
    'registry.yaml',
    JSON.stringify({ version: '0.1', storage, http: { addr: '127.0.0.1:0' } }),
  );
  const program = join(await unpackedPackages(['docker-registry']), 'usr/bin/docker-registry');
  let log = '';
  registry = spawn(program, ['serve', config.file], { env: {}, stdio: ['ignore', 'ignore', 'pipe'] });
  registry.stderr!.on('data', (data) => (log += data));
  address = await eventually('the registry', () => /listening on ([\d.:]+)/.exec(log)?.[1]);
}

/** Pushes one of the lab's archives, in an index that also has another platform. Gives the index's digest. */
async function push(archive: string, name: string): Promise<string> {
  const [repository, tag] = name.split(':');
  const base = `http://${address}/v2/${repository}`;
  const put = async (url: string, type: string, body: string | Buffer) => {
    const response = await fetch(url, { method: 'PUT', headers: { 'content-type': type }, body });
    if (!response.ok) throw new Error(`${url}: ${await response.text()}`);
  };
  const member = (file: string) => execFileSync('tar', ['-xOf', archive, file], { maxBuffer: 2 ** 30 });
  const [config, layer] = [member('config.json'), gzipSync(member('layer.tar'), { level: 1 })];
  for (const blob of [config, layer]) {
    const { headers } = await fetch(`${base}/blobs/uploads/`, { method: 'POST', headers: { connection: 'close' } });
    await put(`${headers.get('location')}&digest=sha256:${sha256(blob)}`, 'application/octet-stream', blob);
  }
  const manifests = { s390x: manifestOf(config, [layer, layer]), [ARCH]: manifestOf(config, [layer]) };
  for (const each of Object.values(manifests))
    await put(`${base}/manifests/sha256:${sha256(each)}`, `${OCI}.manifest.v1+json`, each);
  await put(`${base}/manifests/${tag}`, `${OCI}.index.v1+json`, indexOf(manifests));
  return `sha256:${sha256(indexOf(manifests))}`;
}

beforeAll(async () => {
  cluster = await TestCluster.up({ name: 'long-offline', hosts: 1 });
  origin = await new Origin().start();
  await startRegistry();
  const at = (folder: string, name: string) => join(cluster.lab.artifacts, folder, ARCH, name);
  const programs = (folder: string, names: string[]) =>
    Object.fromEntries(names.map((name) => [name, readFileSync(at(folder, name))]));
  origin.publishKubernetes('1.34.3', ARCH, programs('kubernetes/v1.34.3', ['kubelet', 'kube-proxy', 'kubectl']));
  origin.publishEtcd('3.5.16', ARCH, programs('etcd/v3.5.16', ['etcd', 'etcdctl', 'etcdutl']));
  const containerd = { version: '2.1.9', runcVersion: '1.1.5', cniVersion: '1.9.1' };
  origin.publishRuntime(containerd, ARCH, (project, version) => programs(`${project}/v${version}`, PROGRAMS[project]));
  for (const name of COMPONENTS) await push(at('kubernetes/v1.34.3', `${name}.tar`), `k8s/${name}:v1.34.3`);
  await push(at('images', 'pause.tar'), 'k8s/pause:3.10.1');
  await push(at('images', 'coredns.tar'), 'k8s/coredns/coredns:v1.12.1');
  const image = `${address}/web:1@${await push(at('images', 'probe.tar'), 'web:1')}`;
  cluster.edit({
    kubernetes: { imageRegistry: `${address}/k8s`, artifacts: { directory: 'bundle' } },
    controlPlane: { mode: 'static-pods' },
    etcd: { version: '3.5.16' },
    containerd,
    addons: { coredns: null, charts: [{ name: 'hi', chart: origin.publishChart(), values: { image } }] },
  });
});

afterAll(async () => {
  origin?.stop();
  registry?.kill();
  await cluster?.down();
});

test('after bundle, apply builds a cluster with a chart while every server is down and the cache is empty', async () => {
  await cluster.json('bundle', '--out', join(cluster.directory, 'made'), '--arch', ARCH, ...origin.flags());
  origin.stop();
  registry!.kill();
  await once(registry!, 'exit');
  renameSync(join(cluster.directory, 'made'), join(cluster.directory, 'bundle'));
  expect(readdirSync(join(cluster.directory, 'bundle'))).toEqual([
    'charts',
    'cni',
    'containerd',
    'etcd',
    'helm',
    'images',
    'kubernetes',
    'runc',
  ]);

  // With no micromamba on the PATH and a proxy that is down, any download would fail.
  Object.assign(cluster.env, {
    XDG_CACHE_HOME: join(cluster.directory, 'cache'),
    SLIPWAY_TEMPORAL: await temporalBinary(),
    HTTPS_PROXY: `http://${origin.address}`,
    PATH: '/usr/bin:/bin',
  });
  expect(await cluster.apply()).toMatchObject({ state: 'succeeded' });
  await cluster.kubectl('wait -A --for condition=Available deployments --all --timeout 180s');
  expect(await cluster.kubectl('get deployments -A -o name')).toBe('deployment.apps/hi\ndeployment.apps/coredns');
  expect(await cluster.kubectl('get events -A --field-selector reason=Pulling -o name')).toBe('');
  expect(await cluster.planned()).toEqual([]);
});
