import { chmod, mkdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { extract } from 'tar';
import { SlipwayError } from '../schemas/failure.js';
import { sha256OfFile } from './cache.js';
import { architecture, isInstalled } from './machine.js';
import { run } from './run.js';

/** Puts the packages' programs in `<prefix>/bin`. They are Go programs, so their dependencies are not needed. */
async function condaInstall(prefix: string, packages: string[]): Promise<void> {
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await run('micromamba', ['create', '--yes', '--quiet', '--no-deps', '--prefix', prefix, ...channel, ...packages]);
}

/** Downloads a file into `directory` and checks it against the digest published beside it. */
async function download(url: string, directory: string): Promise<string> {
  const file = join(directory, basename(url));
  // Unlike fetch, curl follows the machine's proxy settings.
  const options = ['--fail', '--silent', '--show-error', '--location', '--retry', '3'];
  await mkdir(directory, { recursive: true });
  await run('curl', [...options, '--output', file, url]);
  if (!(await run('curl', [...options, `${url}.sha256`])).startsWith(await sha256OfFile(file))) {
    throw new SlipwayError(`${url} does not match its published SHA-256 digest. Try again.`);
  }
  return file;
}

/** Returns a directory under `prefix` that holds the named Kubernetes programs. */
export async function fetchKubernetes(prefix: string, version: string, names: string[]): Promise<string> {
  const bin = join(prefix, 'bin');
  if (isInstalled('micromamba')) {
    const packages = ['server', 'node', 'client'].map((part) => `kubernetes-${part}==${version}`);
    await condaInstall(prefix, packages);
  } else {
    const release = `https://dl.k8s.io/release/v${version}/bin/linux/${architecture()}`;
    for (const name of names) await chmod(await download(`${release}/${name}`, bin), 0o755);
  }
  return bin;
}

/** Returns the path of the CoreDNS program, under `prefix`. */
export async function fetchCoreDns(prefix: string, version: string): Promise<string> {
  const bin = join(prefix, 'bin');
  if (isInstalled('micromamba')) {
    await condaInstall(prefix, [`coredns==${version}`]);
  } else {
    const release = `https://github.com/coredns/coredns/releases/download/v${version}`;
    await extract({ file: await download(`${release}/coredns_${version}_linux_${architecture()}.tgz`, bin), cwd: bin });
  }
  return join(bin, 'coredns');
}
