import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, open, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { extract } from 'tar';
import { stringify } from 'yaml';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { addressesOf, GATEWAY } from './addresses.js';
import { probeArchive } from './artifacts.js';
import { sha256 } from './cache.js';
import { unpackedPackages } from './debian.js';
import { machineEnvironment, run } from './run.js';
import { labDirectory, type LabState, qualifiedName } from './state.js';

const REPOSITORY = 'private/probe';
const TAG = '1';
const START_TIMEOUT_MS = 30_000;

export interface Credentials {
  user: string;
  password: string;
}

export interface Registry {
  /** `host:port`, served over plain HTTP. */
  address: string;
  /** The probe image's full name in this registry. */
  image: string;
}

/** Puts the probe image in the registry's storage as a push would, since the machine cannot reach the registry. */
async function storeProbeImage(directory: string): Promise<void> {
  const put = async (path: string, content: string | Buffer): Promise<void> => {
    const file = join(directory, 'storage/docker/registry/v2', path);
    await mkdir(dirname(file), { recursive: true });
    await writeFile(file, content);
  };
  const putBlob = async (kind: string, content: Buffer): Promise<{ digest: string; size: number }> => {
    const hex = sha256(content);
    await put(`blobs/sha256/${hex.slice(0, 2)}/${hex}/data`, content);
    await put(`repositories/${REPOSITORY}/${kind}/sha256/${hex}/link`, `sha256:${hex}`);
    return { digest: `sha256:${hex}`, size: content.length };
  };

  await extract({ file: probeArchive(), cwd: directory });
  const probe = JSON.parse(await readFile(join(directory, 'config.json'), 'utf8')) as object;
  // A field of its own gives the image another ID, so that no host takes it for the one it has.
  const config = { ...probe, author: 'the lab registry' };
  const configBlob = await putBlob('_layers', Buffer.from(JSON.stringify(config)));
  const layerBlob = await putBlob('_layers', await readFile(join(directory, 'layer.tar')));
  const manifest = {
    schemaVersion: 2,
    mediaType: 'application/vnd.oci.image.manifest.v1+json',
    config: { mediaType: 'application/vnd.oci.image.config.v1+json', ...configBlob },
    layers: [{ mediaType: 'application/vnd.oci.image.layer.v1.tar', ...layerBlob }],
  };
  const { digest } = await putBlob('_manifests/revisions', Buffer.from(JSON.stringify(manifest)));
  await put(`repositories/${REPOSITORY}/_manifests/tags/${TAG}/current/link`, digest);
}

/** The registry accepts only bcrypt. Node has none, and every Debian machine has it through Perl's `crypt`. */
function bcrypt(password: string): Promise<string> {
  const setting = `$2b$05$${randomBytes(11).toString('hex')}`;
  return run('perl', ['-0777', '-e', 'print crypt(<STDIN>, $ARGV[0])', setting], password);
}

/** Makes the directory of the first port that no registry of this lab has. */
async function claimPort(lab: string): Promise<{ port: number; directory: string }> {
  for (let port = 5000; ; port++) {
    const directory = join(labDirectory(lab), `registry-${port}`);
    if (await mkdir(directory, { recursive: true })) return { port, directory };
  }
}

/** Runs a private registry on the lab's gateway, until the lab goes down. */
export async function startRegistry(state: LabState, { user, password }: Credentials): Promise<Registry> {
  const { name } = state;
  if (!/^[^\s:]+$/.test(user) || password === '') {
    throw new InputError('A registry needs a password, and a user name without spaces or colons.');
  }
  const program = join(await unpackedPackages(['docker-registry']), 'usr/bin/docker-registry');
  const { port, directory } = await claimPort(name);
  const address = `${addressesOf(state, GATEWAY).address}:${port}`;
  const config = {
    version: '0.1',
    storage: { filesystem: { rootdirectory: join(directory, 'storage') } },
    http: { addr: address },
    auth: { htpasswd: { realm: 'lab', path: join(directory, 'htpasswd') } },
  };
  await storeProbeImage(directory);
  await writeFile(config.auth.htpasswd.path, `${user}:${await bcrypt(password)}\n`);
  await writeFile(join(directory, 'registry.yaml'), stringify(config));

  const logFile = join(directory, 'registry.log');
  const log = await open(logFile, 'w');
  const args = ['netns', 'exec', qualifiedName(name), program, 'serve', join(directory, 'registry.yaml')];
  // The registry reads any REGISTRY_* variable as a setting, so it gets none of the caller's.
  const env = { PATH: machineEnvironment().PATH };
  const server = spawn('ip', args, { env, detached: true, stdio: ['ignore', log.fd, log.fd] });
  await once(server, 'spawn').finally(() => log.close());
  server.unref();

  const deadline = Date.now() + START_TIMEOUT_MS;
  while (!(await readFile(logFile, 'utf8')).includes('listening on')) {
    if (server.exitCode !== null || Date.now() > deadline) {
      throw new SlipwayError(`The registry did not start: ${await readFile(logFile, 'utf8')}`);
    }
    await sleep(50);
  }
  return { address, image: `${address}/${REPOSITORY}:${TAG}` };
}
