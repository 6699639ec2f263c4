import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SlipwayError } from '../schemas/failure.js';
import { cached } from './cache.js';
import { architecture, updatePackageLists } from './machine.js';
import { type Log, run, runScript } from './run.js';
import type { LabState } from './state.js';
import { type SystemName, SYSTEMS } from './systems.js';

const BASE_IMAGE = new URL('./base-image.sh', import.meta.url);
const EXTEND_IMAGE = new URL('./extend-image.sh', import.meta.url);
const FETCH_DEBS = new URL('./fetch-debs.sh', import.meta.url);

/** What hosts can install, though they have no uplink. */
const HOST_PACKAGES = [
  'ca-certificates',
  'conntrack',
  'containerd',
  'containernetworking-plugins',
  'curl',
  'ethtool',
  'firewalld',
  'haproxy',
  'iproute2',
  'iptables',
  'keepalived',
  'kmod',
  'logrotate',
  'nftables',
  'openssl',
  'runc',
  'socat',
  'ufw',
];

async function configuredMirror(): Promise<string | undefined> {
  const sources = await run('apt-get', ['indextargets', '--format', '$(REPO_URI)', 'Origin: Debian', 'Label: Debian']);
  const uri = sources.split('\n')[0] || undefined;
  // Debian's cloud images name a file that lists mirrors, which debootstrap cannot follow.
  if (!uri?.startsWith('mirror+file:')) return uri;
  const list = await readFile(uri.slice('mirror+file:'.length).replace(/\/$/, ''), 'utf8');
  return /^https?:\S+/m.exec(list)?.[0];
}

async function mirror(): Promise<string> {
  const known = process.env.SLIPWAY_LAB_MIRROR ?? (await configuredMirror());
  if (known) return known;
  await updatePackageLists();
  const found = await configuredMirror();
  if (found) return found;
  throw new SlipwayError("This machine's apt sources name no Debian mirror. Set SLIPWAY_LAB_MIRROR to the URL of one.");
}

/** An apt repository of all that the system in `rootfs` lacks to install the packages. */
function repositoryFor(rootfs: string, suite: string, packages: string[], log: Log): Promise<string> {
  return cached('apt', [FETCH_DEBS, rootfs, suite, ...packages], async (staging) => {
    log("Building the hosts' apt repository");
    const status = join(rootfs, 'var/lib/dpkg/status');
    await runScript(FETCH_DEBS, ['repository', staging, suite, await mirror(), status, ...packages]);
  });
}

async function withPackages(rootfs: string, suite: string, packages: string[], log: Log): Promise<string> {
  if (packages.length === 0) return rootfs;
  const extended = await cached('host', [EXTEND_IMAGE, rootfs, suite, ...packages], async (staging) => {
    log(`Adding ${packages.join(', ')} to the host image (once)`);
    await runScript(EXTEND_IMAGE, [staging, rootfs, await repositoryFor(rootfs, suite, packages, log), ...packages]);
  });
  return join(extended, 'rootfs');
}

export interface ImageOptions {
  os?: SystemName | undefined;
  vm?: boolean | undefined;
  /** More Debian packages that the hosts can install. */
  packages?: string[] | undefined;
}

export async function ensureHostImage(log: Log, options: ImageOptions = {}): Promise<LabState['image']> {
  const { base, suite, packages } = SYSTEMS[options.os ?? 'debian-12'];
  const bare = await cached('host', [BASE_IMAGE, base, architecture()], async (staging) => {
    log('Building the host image (once; it takes a minute or two)');
    await runScript(BASE_IMAGE, [staging, base, await mirror()]);
  });
  const ofMachine = options.vm ? [`linux-image-cloud-${architecture()}`, 'udev', 'kmod', 'apparmor'] : [];
  const rootfs = await withPackages(join(bare, 'rootfs'), suite, [...packages, ...ofMachine], log);
  const installable = [...HOST_PACKAGES, ...(options.packages ?? [])];
  return { rootfs, repository: await repositoryFor(rootfs, suite, installable, log) };
}

/** A directory with the files of these packages. They are not installed, so none starts a service on the machine. */
export function unpackedPackages(packages: [string, ...string[]], suite = 'bookworm'): Promise<string> {
  return cached(packages[0], [FETCH_DEBS, suite, architecture(), ...packages], async (staging) =>
    runScript(FETCH_DEBS, ['unpack', staging, suite, await mirror(), ...packages]),
  );
}

/** The upstream release of a package in a directory of `unpackedPackages`. */
export async function releaseIn(directory: string, name: string): Promise<string> {
  return /\d+\.\d+\.\d+/.exec(await readFile(join(directory, `.${name}.version`), 'utf8'))?.[0] ?? '';
}
