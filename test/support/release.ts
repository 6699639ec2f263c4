import { execFile } from 'node:child_process';
import { cpSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { stringify } from 'yaml';
import { cached } from '../../lab/cache.js';
import type { TestCluster } from './cluster.js';

/** The commit of each release, oldest first. */
export const RELEASES = ['dd91dd3'];
export const FIXTURES = resolve('test/fixtures/releases');
export const PASSPHRASE = 'throwaway-passphrase';

const run = promisify(execFile);

/** A checkout of a release from this repository's history, built. SLIPWAY_RELEASE_DIR names one that is there already. */
export async function buildRelease(commit: string): Promise<string> {
  const build = async (directory: string) => {
    await run('git', ['archive', '--output', join(directory, 'source.tar'), commit]);
    await run('tar', ['-xf', 'source.tar'], { cwd: directory });
    await run('npm', ['ci', '--no-audit', '--no-fund'], { cwd: directory });
  };
  return process.env.SLIPWAY_RELEASE_DIR ?? cached('release', [commit], build);
}

/** Ends the release's engine, or gives the history of its latest run as JSON. */
export async function askEngine(release: string, cluster: TestCluster, verb: 'stop' | 'history'): Promise<string> {
  const args = [resolve('test/support/release-engine.js'), release, cluster.lab.name, verb];
  return (await run(process.execPath, args, { env: cluster.env, maxBuffer: 2 ** 28 })).stdout;
}

const named = (kind: string, name: string) => ({ apiVersion: 'v1', kind, metadata: { name } });

export const configMap = (name: string, text: string) => ({ ...named('ConfigMap', name), data: { text } });
export const SECRET = { ...named('Secret', 'login'), stringData: { password: 'throwaway-password' } };
export const CLAIM = {
  ...named('PersistentVolumeClaim', 'stock'),
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Mi' } } },
};

export function setManifest(cluster: TestCluster, ...objects: object[]): void {
  const source = cluster.write('shop.yaml', objects.map((object) => stringify(object)).join('---\n'));
  cluster.edit({ addons: { manifests: [{ name: 'shop', namespace: 'default', source }] } });
}

export const mirrorFile = (registry: string) => `/etc/containerd/certs.d/${registry}/hosts.toml`;
export const operatorsText = (registry: string) => `server = "https://${registry}"`;

/** Hands the cluster to the release, with a chart, backups, and mirrors that replace two files of the operator's. */
export async function giveToRelease(cluster: TestCluster, release: string): Promise<void> {
  const [chart, registries] = [join(cluster.directory, 'chart'), ['kept.test', 'dropped.test']];
  cluster.program = join(release, 'dist/cli/main.js');
  cpSync(join(FIXTURES, 'chart'), chart, { recursive: true });
  for (const registry of registries)
    await cluster.sh('cp1', `install -D -m 640 /dev/stdin ${mirrorFile(registry)}`, operatorsText(registry));
  cluster.edit({
    containerd: { mirrors: Object.fromEntries(registries.map((registry) => [registry, ['https://mirror.test']])) },
    addons: { charts: [{ name: 'notice', chart: { path: chart }, values: { text: 'open' } }] },
    backup: {
      to: { directory: join(cluster.directory, 'backups') },
      passphrase: cluster.write('passphrase', PASSPHRASE),
    },
  });
}

/** Today's code may find other changes than the release did, and then asks again under another ID. */
export async function approveToTheEnd(cluster: TestCluster, gate: string) {
  const watch = cluster.start('watch');
  for (const asked = [gate]; ;) {
    await cluster.json('approve', '--gate', asked.at(-1)!);
    const next = await watch.says(new RegExp(`--gate (?!${asked.join('|')})(\\S+)\\n`)).catch(() => undefined);
    if (!next) return watch.ended;
    asked.push(next[1]!);
  }
}
