// containerd's settings, in three layers: what the host had, what Kubernetes needs, and what the cluster file declares.
import { parse, stringify } from 'smol-toml';
import { compareVersions } from '../schemas/cluster/versions.js';
import { SlipwayError } from '../schemas/failure.js';
import { CRI, IMAGES, inLayout, RUNTIME, tableAt, type Table } from './containerd-layout.js';
import { merge } from './documents.js';
import { CNI_PLUGINS, CONTAINERD_CONFIG, CONTAINERD_SOCKET, HOSTS_CONTAINERD_CONFIG } from './paths.js';
import { file, SECRET_MODE, type Resource } from './resource.js';
import { cniDirectoryOn, containerdVersionOn } from './runtime-programs.js';
import { pauseImage } from './versions.js';
import { groupOf, type HostView } from './view.js';

const REGISTRIES = '/etc/containerd/certs.d';
const RUNC = 'io.containerd.runc.v2';

type View = Pick<HostView, 'cluster' | 'facts' | 'host'>;

function refuse(what: string): never {
  throw new SlipwayError(`${CONTAINERD_CONFIG} ${what}`, { check: 'inputs' });
}

/** The parser's own message would quote the file, which may hold a password. */
export function parseSettings(text = ''): Table {
  try {
    return parse(text);
  } catch (error) {
    return refuse(`is not valid TOML at line ${(error as { line?: number }).line}. Correct it.`);
  }
}

const mirrorsOf = (view: View): Record<string, string[]> => ({
  ...view.cluster.containerd.mirrors,
  ...groupOf(view)?.containerd.mirrors,
});

/** containerd takes mirrors from a directory or from its own file, and never from both. */
function registryFor(view: View, theirs: Table): Table {
  const hasMirrors = Object.keys(mirrorsOf(view)).length > 0;
  const paths = typeof theirs.config_path === 'string' ? theirs.config_path.split(':').filter(Boolean) : [];
  const isInline = [
    tableAt(theirs, 'mirrors'),
    ...Object.values(tableAt(theirs, 'configs')).map((each) => tableAt(each, 'tls')),
  ].some((table) => Object.keys(table).length > 0);
  if (isInline && hasMirrors)
    refuse(`has registry mirrors or TLS settings, which rule out containerd.mirrors. Move them to ${REGISTRIES}.`);
  if (isInline || (paths.length > 0 && !hasMirrors)) return {};
  return { config_path: [...new Set([REGISTRIES, ...paths])].join(':') };
}

function binDirs(view: View, directories: unknown[]): Table {
  const takesList = compareVersions(containerdVersionOn(view) ?? '1.6.0', '2.1.0') >= 0;
  return takesList ? { bin_dirs: directories } : { bin_dir: directories[0] };
}

/** One file serves hosts with either kind of containerd, and the newer refuses to have both keys. */
function withBinDirs(view: View, layer: Table): Table {
  const { bin_dir: one, bin_dirs: several } = tableAt(layer, 'plugins', RUNTIME, 'cni');
  const given = [one || (several ?? [])].flat();
  const cni = { bin_dir: null, bin_dirs: null, ...binDirs(view, given) };
  return given.length > 0 ? merge(layer, { plugins: { [RUNTIME]: { cni } } }) : layer;
}

/** In the layout of version 3, as `others` is. */
function needs(view: View, others: Table): Table {
  const { cluster, facts } = view;
  const plugins = cluster.network.plugin === 'bridge' ? cniDirectoryOn(view) : CNI_PLUGINS;
  const options = { SystemdCgroup: facts.cgroups === 2 };
  // A GPU's runtime is runc by another name, and must use the kubelet's cgroup driver too.
  const likeRunc = Object.entries(tableAt(others, 'plugins', RUNTIME, 'containerd', 'runtimes'))
    .filter(([, runtime]) => tableAt(runtime).runtime_type === RUNC)
    .map(([name]) => [name, { options }] as const);
  const registry = registryFor(view, tableAt(others, 'plugins', IMAGES, 'registry'));
  const runtime = {
    restrict_oom_score_adj: !facts.mayRaiseLimits,
    disable_hugetlb_controller: !facts.hugetlb,
    disable_apparmor: !facts.apparmor,
    cni: { ...binDirs(view, [plugins]), conf_dir: '/etc/cni/net.d' },
    containerd: { runtimes: { ...Object.fromEntries(likeRunc), runc: { runtime_type: RUNC, options } } },
  };
  return { plugins: { [IMAGES]: { pinned_images: { sandbox: pauseImage(cluster) }, registry }, [RUNTIME]: runtime } };
}

/** Less what would keep Kubernetes out, as the file in Docker's package does. */
function hostsOwn({ facts }: View): Table {
  const { disabled_plugins: disabled, ...settings } = parseSettings(facts.containerdSettings?.text);
  const { address } = tableAt(settings, 'grpc');
  if (typeof address === 'string' && address && address.replace(/^\/var/, '') !== CONTAINERD_SOCKET)
    refuse(`has the socket ${address}, and Slipway needs ${CONTAINERD_SOCKET}. Remove grpc.address.`);
  const left = [disabled ?? []].flat().filter((name) => !['cri', CRI, IMAGES, RUNTIME].includes(name as string));
  const own = inLayout(3, { ...settings, ...(left.length > 0 && { disabled_plugins: left }) }, CONTAINERD_CONFIG);
  const hasCni = 'cni' in tableAt(own, 'plugins', RUNTIME);
  return hasCni ? merge(own, { plugins: { [RUNTIME]: { cni: { bin_dir: null, bin_dirs: null } } } }) : own;
}

export function containerdSettings(view: View): Table {
  const theirs = hostsOwn(view);
  const declared = [view.cluster.containerd.config, groupOf(view)?.containerd.config ?? {}].map((layer) =>
    inLayout(3, layer, 'containerd.config'),
  );
  const isOld = (containerdVersionOn(view) ?? '1.').startsWith('1.');
  const version = isOld ? 2 : Math.max(3, Number(parseSettings(view.facts.containerdSettings?.text).version ?? 0));
  const all = merge(
    theirs,
    needs(view, merge(theirs, ...declared)),
    ...declared.map((each) => withBinDirs(view, each)),
  );
  return { version, ...inLayout(version, all, CONTAINERD_CONFIG) };
}

export function dataRootIn({ root }: Table): string {
  return typeof root === 'string' && root ? root.replace(/\/+$/, '') : '/var/lib/containerd';
}

function mirror(url: string): object {
  // containerd adds /v2 to a path, which is wrong where one goes on after it, as Harbor's and ECR's do.
  const isWhole = /^https?:\/\/.+\/v2\/./.test(url);
  return { capabilities: ['pull', 'resolve'], ...(isWhole && { override_path: true }) };
}

export function containerdFiles(view: View): Resource[] {
  const theirs = view.facts.containerdSettings;
  const mode = theirs?.isSecret ? SECRET_MODE : undefined;
  return [
    // containerd reads these at each pull, so they are no input of the service.
    ...Object.entries(mirrorsOf(view)).map(([registry, urls]) => {
      const host = Object.fromEntries(urls.map((url) => [url, mirror(url)]));
      return file(`${REGISTRIES}/${registry}/hosts.toml`, stringify({ host }));
    }),
    ...(theirs ? [file(HOSTS_CONTAINERD_CONFIG, theirs.text, mode)] : []),
    file(CONTAINERD_CONFIG, stringify(containerdSettings(view)), mode),
  ];
}
