// The way from the versions that a cluster runs to those of its file.
import type { ClusterSpec } from '../schemas/cluster/spec.js';
import { compareVersions, minorNumber, minorOf } from '../schemas/cluster/versions.js';
import type { Route } from '../schemas/protocol/findings.js';
import { versionsAsked, versionsOf, type ClusterRecord, type Versions } from '../schemas/stored/record.js';
import { kindOf } from './kinds.js';

/** The release of each minor from which etcd's guides go on to the next. Members on some earlier ones break. */
const LAST_STOPS_OF_ETCD: Record<string, string> = { '3.5': '3.5.26', '3.6': '3.6.11' };

/** Such a file is most often a copy from before an upgrade, for which a restore would lose data needlessly. */
const cannotGoBack = (name: string, version: string): string =>
  `${name} cannot go back from ${version} to an earlier minor. Put ${version} in the file. ` +
  'Only a restore goes back, and it loses every change since its backup.';

export function versionProblems(now: Versions, to: Versions, external: boolean): string[] {
  const problems: string[] = [];
  const lastStop = LAST_STOPS_OF_ETCD[minorOf(now.etcd)] ?? now.etcd;
  if (minorNumber(to.kubernetes) < minorNumber(now.kubernetes))
    problems.push(cannotGoBack('Kubernetes', now.kubernetes));
  if (external && now.etcd !== to.etcd) problems.push('etcd.version has no effect on an external etcd. Put it back.');
  else if (minorNumber(to.etcd) < minorNumber(now.etcd)) problems.push(cannotGoBack('etcd', now.etcd));
  else if (minorOf(to.etcd) !== minorOf(now.etcd) && compareVersions(now.etcd, lastStop) < 0)
    problems.push(
      `etcd ${now.etcd} cannot go straight to ${to.etcd}. Upgrade to ${lastStop} or a later ${minorOf(now.etcd)} first.`,
    );
  else if (minorNumber(to.etcd) > minorNumber(now.etcd) + 1)
    problems.push(
      `etcd cannot skip a minor, as from ${now.etcd} to ${to.etcd}. Upgrade to a 3.${minorNumber(now.etcd) + 1} release first.`,
    );
  return problems;
}

/** Such as 1.33, from 1.32.4 to 1.34.1. */
export function minorsBetween(from: string, to: string): string[] {
  const length = Math.max(0, minorNumber(to) - minorNumber(from) - 1);
  return Array.from({ length }, (_, index) => `1.${minorNumber(from) + 1 + index}`);
}

/** An upgrade may stop after its last hop, with the add-ons or a removal still to come. */
function hasStepsLeft({ runs = [], removing }: Partial<ClusterRecord>): boolean {
  const last = runs.findLast(
    ({ workflow, outcome, kept }) => kindOf(workflow).goal === 'file' && (outcome !== 'rolled-back' || kept),
  );
  return removing?.workflow === 'upgrade' || (last?.workflow === 'upgrade' && last.outcome !== 'succeeded');
}

function movesRuntime({ containerd: now }: ClusterSpec, { containerd: to }: ClusterSpec): boolean {
  return (['version', 'runcVersion', 'cniVersion'] as const).some((key) => (to[key] ?? now[key]) !== now[key]);
}

/** `between` has a release of each minor on the way. */
export function routeTo(
  record: Pick<ClusterRecord, 'spec'> & Partial<ClusterRecord>,
  spec: ClusterSpec,
  { between, via, limit }: { between: string[]; via: string[]; limit?: string[] | undefined },
): Route {
  const { spec: before, unfinished } = record;
  const recorded = versionsOf(before);
  const target = versionsAsked(spec, recorded);
  const begun = unfinished?.workflow === 'upgrade' ? unfinished.from : undefined;
  const refusals = versionProblems(recorded, target, !!spec.etcd.external);
  const stray = via.filter((release) => !between.includes(release));
  if (stray.length > 0)
    refusals.push(`${stray.join(', ')} is not on the way from ${recorded.kubernetes} to ${target.kubernetes}.`);
  const releases = [...between, ...(target.kubernetes === recorded.kubernetes ? [] : [target.kubernetes])];
  const stops = [
    ...(begun ? [recorded] : []),
    ...(target.etcd === recorded.etcd ? [] : [{ ...recorded, etcd: target.etcd }]),
    ...releases.map((kubernetes) => ({ kubernetes, etcd: target.etcd })),
  ];
  if (limit && stops.length > 1) refusals.push('an upgrade with a limit makes one hop: of etcd, or by one minor.');
  return {
    recorded,
    from: begun ?? recorded,
    resumed: begun !== undefined || (stops.length === 0 && hasStepsLeft(record)),
    ...(movesRuntime(before, spec) && { movesRuntime: true }),
    stops: refusals.length > 0 ? [] : stops,
    problems: refusals.map((message) => ({ check: 'safeguards', message })),
  };
}
