import { isDeepStrictEqual } from 'node:util';
import { COMPONENTS } from '../../render/binaries.js';
import { binaryPath } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { compareVersions, minorOf, reportsVersion } from '../../schemas/cluster/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import { targetsOf, type Problem, type Scope, type Target, type Write } from '../../schemas/protocol/scope.js';
import { versionsOf, type Versions } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { readObjects } from '../kube/objects.js';
import { read, script } from '../remote/script.js';
import { commitTo } from '../store/record.js';
import { UPGRADE_SNAPSHOT } from '../store/saved.js';
import { builtState, readState } from '../store/state.js';

const READ_METRICS = script('read-metrics');
const TRY_BINARIES = script('try-binaries');
/** etcd's guide names this release: members promoted on some earlier ones break on 3.6. */
const LAST_STOP_BEFORE_ETCD_36 = '3.5.26';
/** How many minors a kubelet may be behind the API server. */
const KUBELET_SKEW = 3;

export interface Route {
  /** What the record's spec says. After an upgrade that stopped midway, not every host runs it. */
  recorded: Versions;
  /** What every host runs, at least. */
  from: Versions;
  /** From one to the next, either etcd or Kubernetes moves. */
  stops: Versions[];
  resumed: boolean;
  problems: Problem[];
}

const minorNumber = (release: string): number => Number(release.replace(/^v/, '').split('.')[1]);

export function versionProblems(now: Versions, to: Versions, external: boolean): string[] {
  const problems: string[] = [];
  if (minorNumber(to.kubernetes) < minorNumber(now.kubernetes))
    problems.push(`Kubernetes cannot go back from ${now.kubernetes} to an earlier minor. Restore a backup instead.`);
  if (external && now.etcd !== to.etcd) problems.push('etcd.version has no effect on an external etcd. Put it back.');
  else if (minorNumber(to.etcd) < minorNumber(now.etcd))
    problems.push(`etcd cannot go back from ${now.etcd} to an earlier minor. Restore a backup instead.`);
  else if (minorOf(to.etcd) !== minorOf(now.etcd) && compareVersions(now.etcd, LAST_STOP_BEFORE_ETCD_36) < 0)
    problems.push(
      `etcd ${now.etcd} cannot go straight to ${to.etcd}. Upgrade to ${LAST_STOP_BEFORE_ETCD_36} or a later 3.5 first.`,
    );
  return problems;
}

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
  return record.unfinished?.workflow === 'upgrade' || !isDeepStrictEqual(versionsOf(record.spec), versionsOf(spec));
}

/** The way from the versions that the cluster runs to the spec's, and what stands in it. */
export async function planUpgrade(
  context: Context,
  { spec, via, limit }: { spec: ClusterSpec; via: string[]; limit?: string[] | undefined },
): Promise<Route> {
  const { record, copies } = await builtState(context, spec);
  const [recorded, target] = [versionsOf(record.spec), versionsOf(spec)];
  const begun = record.unfinished?.workflow === 'upgrade' ? record.unfinished.from : undefined;
  const route = { recorded, from: begun ?? recorded, resumed: begun !== undefined };
  const refusals = versionProblems(recorded, target, !!spec.etcd.external);

  const between: string[] = [];
  for (let minor = minorNumber(recorded.kubernetes) + 1; minor < minorNumber(target.kubernetes); minor++) {
    const given = via.find((release) => minorNumber(release) === minor);
    between.push(given ?? (await context.tools.artifacts(spec).newestKubernetes(`1.${minor}`)));
  }
  const stray = via.filter((release) => !between.includes(release));
  if (stray.length > 0)
    refusals.push(`${stray.join(', ')} is not on the way from ${recorded.kubernetes} to ${target.kubernetes}.`);
  const hops = [...between, ...(target.kubernetes === recorded.kubernetes ? [] : [target.kubernetes])];
  const stops = [
    ...(begun ? [recorded] : []),
    ...(target.etcd === recorded.etcd ? [] : [{ ...recorded, etcd: target.etcd }]),
    ...hops.map((kubernetes) => ({ kubernetes, etcd: target.etcd })),
  ];
  if (limit && stops.length > 1) refusals.push('an upgrade with a limit makes one move: of etcd, or by one minor.');
  if (refusals.length > 0)
    return { ...route, stops: [], problems: refusals.map((message) => ({ check: 'safeguards', message })) };
  // An upgrade that has begun was checked then, and may be what mends the API servers.
  if (hops.length === 0) return { ...route, stops, problems: [] };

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
  return { ...route, stops, problems };
}

/** Sees that each staged program runs and is the version that it should be, and that the images are at hand. */
export async function tryBinaries(context: Context, { scope, host }: { scope: Scope; host: Target }): Promise<void> {
  const { settings } = scope;
  const { version, imageRegistry } = settings.kubernetes;
  const asPods = isControlPlane(host) && settings.controlPlane.mode === 'static-pods';
  const names = ['kubelet', 'kube-proxy', ...(isControlPlane(host) && !asPods ? COMPONENTS : [])];
  const daemons = names.map((name) => ({ path: binaryPath('kubernetes', version, name), version }));
  const { etcd } = settings;
  if (isControlPlane(host) && !etcd.external)
    daemons.push({ path: binaryPath('etcd', etcd.version, 'etcd'), version: etcd.version });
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

export async function saveSnapshot(context: Context, request: Write & { host: Target }): Promise<void> {
  await commitTo(context, request, ['snapshot', UPGRADE_SNAPSHOT]);
}

/** A file says what should run. Only the process that answers on the port can say what does. */
export async function confirmVersions(
  context: Context,
  { scope, host, daemons }: { scope: Scope; host: Target; daemons: string[] },
): Promise<void> {
  const args = ['^(kubernetes_build_info|etcd_server_version)', ...daemons];
  const output = await read(context, await context.tools.connect(scope.settings, host), READ_METRICS, { args });
  for (const name of daemons) {
    const { version } = scope.settings[name === 'etcd' ? 'etcd' : 'kubernetes'];
    const said = /(?:git|server)_version="([^"]*)"/.exec(output.text(name) ?? '')?.[1] ?? 'no version';
    if (!reportsVersion(said, version))
      throw new SlipwayError(
        `${name} reports ${said}, not ${version}. Look for another unit, drop-in or manifest that starts it.`,
      );
  }
}
