import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { SlipwayError } from '../schemas/failure.js';
import { cached } from './cache.js';
import { architecture, updatePackageLists } from './machine.js';
import { type Log, run, runScript } from './run.js';
import type { LabState } from './state.js';

const SUITE = 'bookworm';
const BASE_IMAGE = new URL('./base-image.sh', import.meta.url);
const FETCH_DEBS = new URL('./fetch-debs.sh', import.meta.url);

/** What hosts can install, though they have no uplink. */
const HOST_PACKAGES = [
  'ca-certificates',
  'conntrack',
  'containerd',
  'containernetworking-plugins',
  'curl',
  'ethtool',
  'haproxy',
  'iproute2',
  'iptables',
  'kmod',
  'logrotate',
  'nftables',
  'openssl',
  'runc',
  'socat',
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

export async function ensureHostImage(log: Log): Promise<LabState['image']> {
  const base = await cached('host', [BASE_IMAGE, SUITE, architecture()], async (staging) => {
    log('Building the host image (once; it takes a minute or two)');
    await runScript(BASE_IMAGE, [staging, SUITE, await mirror()]);
  });
  const rootfs = join(base, 'rootfs');
  const status = join(rootfs, 'var/lib/dpkg/status');
  const repository = await cached('apt', [FETCH_DEBS, base, ...HOST_PACKAGES], async (staging) => {
    log("Building the hosts' apt repository");
    await runScript(FETCH_DEBS, ['repository', staging, SUITE, await mirror(), status, ...HOST_PACKAGES]);
  });
  return { rootfs, repository };
}

/** A directory with the files of these packages. They are not installed, so none starts a service on the machine. */
export function unpackedPackages(packages: [string, ...string[]], suite = SUITE): Promise<string> {
  return cached(packages[0], [FETCH_DEBS, suite, architecture(), ...packages], async (staging) =>
    runScript(FETCH_DEBS, ['unpack', staging, suite, await mirror(), ...packages]),
  );
}
