import { isDeepStrictEqual } from 'node:util';
import { minorsBetween, routeTo } from '../../policy/route.js';
import { COMPONENTS } from '../../render/binaries.js';
import { binaryPath } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { minorNumber, minorOf, reportsVersion } from '../../schemas/cluster/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Route } from '../../schemas/protocol/findings.js';
import { targetsOf, type Problem, type Scope } from '../../schemas/protocol/scope.js';
import { versionsAsked, versionsOf } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { readObjects } from '../kube/objects.js';
import { read, script } from '../remote/script.js';
import { commitTo } from '../store/record.js';
import { builtState, readState } from '../store/state.js';
import { UPGRADE_SNAPSHOT } from '../store/upgrade-snapshot.js';

const READ_METRICS = script('read-metrics');
const TRY_BINARIES = script('try-binaries');
/** How many minors a kubelet may be behind the API server. */
const KUBELET_SKEW = 3;

/** The deprecated APIs that clients have asked an API server for since it started, and that `release` no longer has. */
export function removedApis(metrics: string[], release: string): string[] {
  return metrics.flatMap((line) => {
    const label = (name: string): string => new RegExp(`[{,]${name}="([^"]*)"`).exec(line)?.[1] ?? '';
    const removed = label('removed_release');
    if (!removed || minorNumber(removed) > minorNumber(release)) return [];
    return [`${label('resource')} in ${label('group')}/${label('version')} (gone in ${removed})`];
  });
}

async function liveProblems(context: Context, scope: Scope, members: string[], release: string): Promise<Problem[]> {
  const args = ['^apiserver_requested_deprecated_apis', 'kube-apiserver'];
  const [{ objects }, ...outputs] = await Promise.all([
    readObjects(context, scope, []),
    ...scope.controlPlanes.map(async (host) =>
      read(context, await context.tools.connect(scope.settings, host), READ_METRICS, { args }),
    ),
  ]);
  const used = new Set(outputs.flatMap((output) => removedApis(output.lines('kube-apiserver'), release)));
  const behind = [...objects.values()].filter(({ kind, metadata, status }) => {
    const version = (status as { nodeInfo?: { kubeletVersion: string } } | undefined)?.nodeInfo?.kubeletVersion;
    return (
      kind === 'Node' &&
      !members.includes(metadata.name) &&
      version &&
      minorNumber(release) - minorNumber(version) > KUBELET_SKEW
    );
  });
  return [
    ...[...used].map((api): Problem => ({
      check: 'removed-apis',
      message: `a client still asks for ${api}. The audit log names it.`,
    })),
    ...behind.map(({ metadata }): Problem => ({
      check: 'safeguards',
      message: `the node ${metadata.name} is not in the file, and its kubelet would be more than ${KUBELET_SKEW} minors behind.`,
    })),
  ];
}

/** Whether only an upgrade can bring the cluster to this spec. */
export async function needsUpgrade(context: Context, spec: ClusterSpec): Promise<boolean> {
  const { record } = await readState(context, spec, spec.hosts.filter(isControlPlane));
  if (!record?.founded) return false;
  const recorded = versionsOf(record.spec);
  return record.unfinished?.workflow === 'upgrade' || !isDeepStrictEqual(recorded, versionsAsked(spec, recorded));
}

/** The way from the versions that the cluster runs to the spec's, and what stands in it. */
export async function planUpgrade(context: Context, { spec, via, limit }: InputOf<'planUpgrade'>): Promise<Route> {
  const { record, copies } = await builtState(context, spec);
  const target = versionsAsked(spec, versionsOf(record.spec));
  const between: string[] = [];
  for (const minor of minorsBetween(record.spec.kubernetes.version, target.kubernetes)) {
    const given = via.find((release) => minorOf(release) === minor);
    between.push(given ?? (await context.tools.artifacts(spec).newestKubernetes(minor)));
  }
  const route = routeTo(record, spec, { between, via, limit });
  // An upgrade that has begun was checked then, and may be what mends the API servers.
  if (route.problems.length > 0 || target.kubernetes === route.recorded.kubernetes) return route;

  const addresses = Object.fromEntries(record.members.map(({ name, address }) => [name, address]));
  const controlPlanes = targetsOf(spec.hosts, { addresses, hostKeys: {} }).filter(({ name }) =>
    copies.some((copy) => copy.remote.name === name && copy.record),
  );
  const problems = await liveProblems(
    context,
    { settings: spec, controlPlanes },
    Object.keys(addresses),
    target.kubernetes,
  );
  return { ...route, problems };
}

/** Sees that each staged program runs and is the version that it should be, and that the images are at hand. */
export async function tryBinaries(context: Context, { scope, host }: InputOf<'tryBinaries'>): Promise<void> {
  const { settings } = scope;
  const { version, imageRegistry } = settings.kubernetes;
  const asPods = isControlPlane(host) && settings.controlPlane.mode === 'static-pods';
  const names = [
    'kubelet',
    ...(settings.kubeProxy.enabled ? ['kube-proxy'] : []),
    ...(isControlPlane(host) && !asPods ? COMPONENTS : []),
  ];
  const daemons = names.map((name) => ({ path: binaryPath('kubernetes', version, name), version }));
  const { etcd } = versionsOf(settings);
  if (isControlPlane(host) && !settings.etcd.external)
    daemons.push({ path: binaryPath('etcd', etcd, 'etcd'), version: etcd });
  const args = [
    ...daemons.map(({ path }) => path),
    ...(asPods ? COMPONENTS.map((name) => `${imageRegistry}/${name}:v${version}`) : []),
  ];
  const output = await read(context, await context.tools.connect(settings, host), TRY_BINARIES, { args });
  for (const { path, version: wanted } of daemons) {
    const said = output.text(path) ?? '';
    if (!reportsVersion(said, wanted)) throw new SlipwayError(`${path} does not run as ${wanted}. It says: ${said}`);
  }
}

export async function saveSnapshot(context: Context, request: InputOf<'saveSnapshot'>): Promise<void> {
  await commitTo(context, request, ['snapshot', UPGRADE_SNAPSHOT]);
}

/** A file says what should run. Only the process that answers on the port can say what does. */
export async function confirmVersions(
  context: Context,
  { scope, host, daemons }: InputOf<'confirmVersions'>,
): Promise<void> {
  const args = ['^(kubernetes_build_info|etcd_server_version)', ...daemons];
  const output = await read(context, await context.tools.connect(scope.settings, host), READ_METRICS, { args });
  for (const name of daemons) {
    const version = versionsOf(scope.settings)[name === 'etcd' ? 'etcd' : 'kubernetes'];
    const said = /(?:git|server)_version="([^"]*)"/.exec(output.text(name) ?? '')?.[1] ?? 'no version';
    if (!reportsVersion(said, version))
      throw new SlipwayError(
        `${name} reports ${said}, not ${version}. Look for another unit, drop-in or manifest that starts it.`,
      );
  }
}
