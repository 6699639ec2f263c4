import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type RequestListener, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { create } from 'tar';
import type { RuntimeVersions } from '../../schemas/cluster/versions.js';

export const sha256 = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');
export const OCI = 'application/vnd.oci.image';

/** Stands in, on loopback, for the servers that publish releases and charts. */
export class Origin {
  readonly routes = new Map<string, string | Buffer | RequestListener>();
  requests: string[] = [];
  /** Sees each request first, and says whether it has answered. */
  intercept: (request: IncomingMessage, response: ServerResponse) => unknown = () => false;

  readonly serve: RequestListener = (request, response) => {
    this.requests.push(request.url!);
    if (this.intercept(request, response)) return;
    const route = this.routes.get(request.url!.split('?')[0]!);
    if (typeof route === 'function') route(request, response);
    else response.writeHead(route === undefined ? 404 : 200).end(route);
  };

  private readonly server = createServer(this.serve);
  /** `127.0.0.1:PORT`. */
  address = '';

  async start(): Promise<this> {
    await once(this.server.listen(0, '127.0.0.1'), 'listening');
    this.address = `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
    return this;
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  /** The flags that send `slipway bundle` here for its binaries. */
  flags(base = `http://${this.address}`): string[] {
    return [
      ...['--kubernetes-url', `${base}/k8s`],
      ...['etcd', 'containerd', 'runc', 'cni'].flatMap((project) => [`--${project}-url`, `${base}/${project}`]),
    ];
  }

  publishKubernetes(version: string, arch: string, programs: Record<string, string | Buffer>): void {
    for (const [name, content] of Object.entries(programs)) {
      const path = `/k8s/v${version}/bin/linux/${arch}/${name}`;
      this.routes.set(path, content).set(`${path}.sha256`, sha256(content));
    }
  }

  publishEtcd(version: string, arch: string, programs: Record<string, string | Buffer>): void {
    const [name, sums] = [`etcd-v${version}-linux-${arch}`, `/etcd/v${version}/SHA256SUMS`];
    const archive = packed(name, programs);
    this.routes.set(`/etcd/v${version}/${name}.tar.gz`, archive);
    this.routes.set(sums, `${this.routes.get(sums) ?? ''}${sha256(archive)}  ${name}.tar.gz\n`);
  }

  /** `programs` gives those of a project, by their names. */
  publishRuntime(
    { version, runcVersion, cniVersion }: RuntimeVersions,
    arch: string,
    programs: (project: 'containerd' | 'runc' | 'cni', version: string) => Record<string, Buffer>,
  ): void {
    const publish = (folder: string, name: string, sums: string, content: Buffer) =>
      this.routes.set(`${folder}/${name}`, content).set(`${folder}/${sums}`, `${sha256(content)}  ${name}\n`);
    const containerd = `containerd-static-${version}-linux-${arch}.tar.gz`;
    const cni = `cni-plugins-linux-${arch}-v${cniVersion}.tgz`;
    publish(
      `/containerd/v${version}`,
      containerd,
      `${containerd}.sha256sum`,
      packed('bin', programs('containerd', version)),
    );
    publish(`/runc/v${runcVersion}`, `runc.${arch}`, 'runc.sha256sum', programs('runc', runcVersion).runc!);
    publish(`/cni/v${cniVersion}`, cni, `${cni}.sha256`, packed('.', programs('cni', cniVersion)));
  }

  /** Publishes the fixture chart `greeter`, and gives its source for a cluster file. */
  publishChart() {
    const files = ['Chart.yaml', 'values.yaml', 'templates/all.yaml', 'crds/greeting.yaml'];
    const read = (file: string) => [file, readFileSync(join('test/fixtures/addons/greeter', file))];
    const entry = { apiVersion: 'v2', name: 'greeter', version: '1.0.0', urls: ['greeter.tgz'] };
    this.routes.set('/charts/greeter.tgz', packed('greeter', Object.fromEntries(files.map(read))));
    this.routes.set('/charts/index.yaml', JSON.stringify({ apiVersion: 'v1', entries: { greeter: [entry] } }));
    return { repository: `http://${this.address}/charts`, name: 'greeter', version: '1.0.0' };
  }
}

/** A gzipped tar of one folder. */
function packed(folder: string, files: Record<string, string | Buffer>): Buffer {
  const cwd = mkdtempSync(join(tmpdir(), 'slipway-origin-'));
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(join(cwd, folder, name, '..'), { recursive: true });
    writeFileSync(join(cwd, folder, name), content, { mode: 0o755 });
  }
  const file = `${cwd}.tgz`;
  create({ cwd, file, gzip: { level: 1 }, sync: true }, [folder]);
  const archive = readFileSync(file);
  for (const path of [cwd, file]) rmSync(path, { recursive: true });
  return archive;
}

export const described = (mediaType: string, content: string | Buffer) => ({
  mediaType,
  digest: `sha256:${sha256(content)}`,
  size: Buffer.byteLength(content),
});

export function manifestOf(config: string | Buffer, layers: (string | Buffer)[]): string {
  return JSON.stringify({
    schemaVersion: 2,
    mediaType: `${OCI}.manifest.v1+json`,
    config: described(`${OCI}.config.v1+json`, config),
    layers: layers.map((layer) => described(`${OCI}.layer.v1.tar+gzip`, layer)),
  });
}

/** Of a manifest for each architecture. */
export function indexOf(manifests: Record<string, string>): string {
  return JSON.stringify({
    schemaVersion: 2,
    mediaType: `${OCI}.index.v1+json`,
    manifests: Object.entries(manifests).map(([architecture, manifest]) => ({
      ...described(`${OCI}.manifest.v1+json`, manifest),
      platform: { os: 'linux', architecture },
    })),
  });
}
