// A chart's hooks, read from their annotations as Helm reads them.
import type { KubeObject } from '../object.js';

const HOOK = 'helm.sh/hook';
const ACTIONS = ['install', 'upgrade', 'delete'] as const;
/** Helm drops an object that names any other event. */
const KNOWN_EVENTS = [
  ...[...ACTIONS, 'rollback'].flatMap((action) => [`pre-${action}`, `post-${action}`]),
  'test',
  'test-success',
];

export type ReleaseAction = (typeof ACTIONS)[number];
export type HookEvent = `${'pre' | 'post'}-${ReleaseAction}`;
export type DeletePolicy = 'before-hook-creation' | 'hook-succeeded' | 'hook-failed';

function listed({ metadata }: KubeObject, annotation: string): string[] | undefined {
  return metadata.annotations?.[annotation]?.split(',').map((word) => word.trim().toLowerCase());
}

export const isHook = (object: KubeObject): boolean => listed(object, HOOK) !== undefined;

function eventsOf(hook: KubeObject): string[] {
  const events = listed(hook, HOOK) ?? [];
  return events.every((event) => KNOWN_EVENTS.includes(event)) ? events : [];
}

/** Whether some run would run it, which none does for a test or a rollback. */
export const mayRun = (hook: KubeObject): boolean =>
  eventsOf(hook).some((event) => ACTIONS.some((action) => event.endsWith(action)));

function weightOf({ metadata }: KubeObject): number {
  const weight = metadata.annotations?.['helm.sh/hook-weight'] ?? '';
  return /^[+-]?\d+$/.test(weight) ? Number(weight) : 0;
}

/** By weight, then by name, then by kind, in which order Helm has printed `hooks`. */
export function hooksFor(hooks: KubeObject[], event: HookEvent): KubeObject[] {
  const byName = ({ metadata: a }: KubeObject, { metadata: b }: KubeObject): number =>
    Number(a.name > b.name) - Number(a.name < b.name);
  return hooks
    .filter((hook) => eventsOf(hook).includes(event))
    .toSorted((a, b) => weightOf(a) - weightOf(b) || byName(a, b));
}

/** All that is in one of these would go with it, so no policy deletes it. */
export const isPermanent = ({ kind }: KubeObject): boolean => ['CustomResourceDefinition', 'Namespace'].includes(kind);

export function isDeleted(hook: KubeObject, policy: DeletePolicy): boolean {
  const policies = listed(hook, 'helm.sh/hook-delete-policy') ?? ['before-hook-creation'];
  return !isPermanent(hook) && policies.includes(policy);
}

/** Any other hook is done once it exists. */
export const runsToCompletion = ({ apiVersion, kind }: KubeObject): boolean =>
  ['batch/v1 Job', 'v1 Pod'].includes(`${apiVersion} ${kind}`);
