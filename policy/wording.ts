// What is said of the changes that are no resources, in plans and at gates alike.
import { listNames } from './outcome.js';
import type { Leaver } from '../schemas/protocol/scope.js';

/** Begins each line that names what a deletion takes for good. */
export const LOST = 'lost with it: ';

export function describeRemoval({ name, role, alive }: Leaver): string {
  const member = role === 'control-plane' ? 'its etcd member and ' : '';
  return alive
    ? `remove ${name}: drain it, delete ${member}its Node, and clean it`
    : `remove ${name}, which does not answer: delete ${member}its Node, and leave the host as it is`;
}

export const describeRejoin = (name: string): string => `replace the etcd member ${name}, whose data is gone`;

export const describeEtcdMinor = (version: string): string =>
  `move the last etcd member to ${version}, after which only a snapshot leads back`;

export function describeRestore(origin: string, dropped: string[]): string[] {
  return [
    `replace all of etcd's data with ${origin}`,
    ...(dropped.length > 0 ? [`drop ${listNames(dropped)}, which must not be started again as they are`] : []),
  ];
}

export const describeReset = (names: string[]): string =>
  `destroy the cluster, its etcd data and its keys, and clean ${listNames(names)}`;

export const describeFileDrift = (fields: string[]): string[] =>
  fields.length > 0 ? ['The file and the record differ in:', ...fields.map((field) => `  ${field}`)] : [];

export const describeUnchecked = (fields: string[]): string[] =>
  fields.map(
    (field) =>
      `What is behind ${field} was not compared with the record: it cannot be read here, or no run has recorded it yet.`,
  );
