import coerce from 'semver/functions/coerce.js';
import compareLoose from 'semver/functions/compare-loose.js';
import type { z } from 'zod';
import { fault, type Fault } from '../issues.js';
import { text } from './fields.js';

/** Kubernetes 1.x minors. An older one is refused; a newer one gets a warning. */
const OLDEST_MINOR = 31;
/** The newest minor whose flags and settings Slipway's tables have. */
export const NEWEST_KNOWN_MINOR = 37;
/** For a cluster file that Slipway writes. */
export const DEFAULT_VERSION = '1.37.3';

/** The day on which each minor gets its last patch, where that has been announced. */
export const END_OF_LIFE: Record<string, string> = {
  '1.31': '2025-11-11',
  '1.32': '2026-02-28',
  '1.33': '2026-06-28',
  '1.34': '2026-10-27',
  '1.35': '2027-02-28',
  '1.36': '2027-06-28',
};

export interface RuntimeVersions {
  version: string;
  runcVersion: string;
  cniVersion: string;
}

/** containerd's release with long support, and the runc and the plugins that it is tested with. */
export const PINNED_RUNTIME: RuntimeVersions = { version: '2.3.4', runcVersion: '1.4.3', cniVersion: '1.9.1' };

/** What release 0.1.0 gave every cluster whose file named none. */
export const FIRST_ETCD = '3.5.16';

/** The newest release of the etcd minor that a Kubernetes version is tested with. */
export function etcdFor(kubernetes: string): string {
  const minor = minorNumber(kubernetes);
  return minor >= 37 ? '3.7.1' : minor >= 35 ? '3.6.14' : '3.5.33';
}

type Release = [major: number, minor: number, patch: number];

function version(example: string, checkRelease: (release: Release) => Fault | undefined): z.ZodString {
  const fix = `Write major.minor.patch, as in ${example}.`;
  const check = (value: string): Fault | undefined => {
    if (/^\d+\.\d+$/.test(value)) return fault(`${value} has no patch number`, fix);
    const parts = /^(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})\.(0|[1-9]\d{0,3})$/.exec(value);
    if (!parts) return fault('is not the version of a release', fix);
    return checkRelease([Number(parts[1]), Number(parts[2]), Number(parts[3])]);
  };
  return text(fix, check, (value) => value.replace(/^v(?=\d)/i, ''));
}

export const kubernetesVersion = version(DEFAULT_VERSION, (release) => {
  if (release[0] === 1 && release[1] >= OLDEST_MINOR) return undefined;
  return fault(`Kubernetes ${release.join('.')} is not supported`, `Use 1.${OLDEST_MINOR}.0 or a later 1.x release.`);
});

export const etcdVersion = version('3.6.14', (release) => {
  const [major, minor, patch] = release;
  if (major === 3 && (minor === 6 || minor === 7 || (minor === 5 && patch >= 11))) return undefined;
  return fault(`etcd ${release.join('.')} is not supported`, 'Use 3.5.11 or a later 3.5 release, or any 3.6 or 3.7.');
});

/** For a release of `program`, from `oldest` on. */
export function releaseOf(program: string, oldest: string, example: string): z.ZodString {
  return version(example, (release) =>
    compareVersions(release.join('.'), oldest) >= 0
      ? undefined
      : fault(`${program} ${release.join('.')} is not supported`, `Use ${oldest} or a later release.`),
  );
}

export const minorOf = (release: string): string => release.split('.').slice(0, 2).join('.');

/** 34 for 1.34, 1.34.3 or v1.34.3+vendor, and NaN for what names no version. */
export const minorNumber = (release: string): number => coerce(release, { loose: true })?.minor ?? NaN;

/** Both have a patch number. */
export const compareVersions = (a: string, b: string): number => compareLoose(a, b);

/** Whether what a program says of itself names this release. A vendor's suffix may follow it. */
export const reportsVersion = (said: string, release: string): boolean => /\d+\.\d+\.\d+/.exec(said)?.[0] === release;
