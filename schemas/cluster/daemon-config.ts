// The kubelet and kube-proxy ignore a key that they do not know, so a slip would be applied and have no effect.
// This is no rule of the schema, since a record or an open run that holds such a key must still be read.
import { closest } from 'fastest-levenshtein';
import { either, fault, suggest, type Fault, type FieldPath, type Problem } from '../issues.js';
import { DAEMON_KEYS } from './daemon-keys.js';
import { isReference } from './reference.js';
import type { ClusterSpec } from './spec.js';
import { minorNumber, NEWEST_KNOWN_MINOR } from './versions.js';

type Daemon = keyof typeof DAEMON_KEYS;
type Configured = Pick<ClusterSpec, 'kubelet' | 'kubeProxy' | 'groups'>;

/** A key, in its parts, and the first minor that has it. */
type Known = [parts: string[], since: number];

const knownTo = (daemon: Daemon): Known[] => [...DAEMON_KEYS[daemon]].map(([key, since]) => [key.split('.'), since]);

const under = (known: Known[], key: string): Known[] =>
  known.flatMap(([[first, ...rest], since]): Known[] => (first === key ? [[rest, since]] : []));

function advise(daemon: Daemon, key: string, siblings: string[]): string {
  const meant = suggest(key, siblings);
  if (meant) return `Did you mean ${meant}?`;
  const elsewhere = [...DAEMON_KEYS[daemon].keys()].filter((each) => `.${each}`.endsWith(`.${key}`));
  if (elsewhere.length > 0) return `Check its nesting: it belongs at ${either(elsewhere)}.`;
  return `Remove it; the nearest key here is ${closest(key.slice(0, 100), siblings)}.`;
}

function unknownIn(daemon: Daemon, minor: number, config: object, at: FieldPath): Problem[] {
  const judge = (key: string, known: Known[]): Fault | undefined => {
    const since = Math.min(...under(known, key).map(([, first]) => first));
    if (since <= minor) return undefined;
    const message = `is not a setting of ${daemon} 1.${Math.min(minor, NEWEST_KNOWN_MINOR)}`;
    if (since < Infinity) return fault(message, `Remove it, or use Kubernetes 1.${since} or later.`);
    const siblings = known.flatMap(([[first = ''], from]) => (from <= minor ? [first] : []));
    return fault(message, advise(daemon, key, siblings));
  };
  const walk = (value: unknown, known: Known[], path: FieldPath): Problem[] => {
    const isOpen = known.some(([parts]) => parts.length === 0);
    if (isOpen || typeof value !== 'object' || value === null || isReference(value)) return [];
    if (Array.isArray(value)) return value.flatMap((item, index) => walk(item, known, [...path, index]));
    return Object.entries(value).flatMap(([key, item]) => {
      const found = judge(key, known);
      return found ? [{ path: [...path, key], ...found }] : walk(item, under(known, key), [...path, key]);
    });
  };
  return walk(config, knownTo(daemon), at);
}

function unknownKeys({ kubelet, kubeProxy, groups }: Configured, minor: number): Problem[] {
  return [
    ...unknownIn('kubelet', minor, kubelet.config, ['kubelet', 'config']),
    ...unknownIn('kube-proxy', minor, kubeProxy.config, ['kubeProxy', 'config']),
    ...Object.entries(groups).flatMap(([name, group]) =>
      unknownIn('kubelet', minor, group.kubelet.config, ['groups', name, 'kubelet', 'config']),
    ),
  ];
}

/** The keys that this version is known to lack. */
export function refusedKeys(settings: Configured, version: string): Problem[] {
  const minor = minorNumber(version);
  return minor <= NEWEST_KNOWN_MINOR ? unknownKeys(settings, minor) : [];
}

/** The keys that a version newer than the table may or may not have. */
export function doubtfulKeys(settings: Configured, version: string): Problem[] {
  const minor = minorNumber(version);
  const doubt = (found: Problem): Problem => ({ ...found, fix: `Ignore this if 1.${minor} has it. ${found.fix}` });
  return minor > NEWEST_KNOWN_MINOR ? unknownKeys(settings, minor).map(doubt) : [];
}
