// What is said of the changes that are no resources, in plans and at gates alike.
import type { Finding } from '../schemas/protocol/proof.js';
import type { ChangeSummary, Leaver } from '../schemas/protocol/scope.js';
import type { RunEntry, Versions } from '../schemas/stored/record.js';
import type { Proposal } from './actions.js';
import { commandOf } from './kinds.js';
import { listNames } from './outcome.js';

/** Begins each line that names what a deletion takes for good. */
export const LOST = 'lost with it: ';

export function describeRemoval({ name, role, alive }: Leaver): string {
  const member = role === 'control-plane' ? 'its etcd member and ' : '';
  return alive
    ? `remove ${name}: drain it, delete ${member}its Node, and clean it`
    : `remove ${name}, which does not answer as a member: delete ${member}its Node, and leave the host as it is`;
}

export const describeRejoin = (name: string): string => `replace the etcd member ${name}, whose data is gone`;

export const describeEtcdMinor = (version: string): string =>
  `move the last etcd member to ${version}, after which only a snapshot leads back`;

export function describeRestore(origin: string, dropped: string[], bringsOldKeys = false): string[] {
  return [
    `replace all of etcd's data with ${origin}`,
    ...(bringsOldKeys ? ['bring back the old keys, so that whoever has a copy of them is trusted again'] : []),
    ...(dropped.length > 0 ? [`drop ${listNames(dropped)}, which must not be started again as they are`] : []),
  ];
}

export const describeReset = (names: string[]): string =>
  `destroy the cluster, its etcd data and its keys, and clean ${listNames(names)}`;

/** It may well be the cluster that the file means, so nothing here tells anyone to clean the host. */
export function describeOtherCluster({ cluster, uid }: { cluster: string; uid: string }, name: string): string {
  return cluster === name
    ? `this host belongs to another cluster named ${name} (${uid}), or the file lacks its control-plane hosts. Check the file's hosts and their addresses.`
    : `this host belongs to the cluster ${cluster} (${uid}), and the file's name is ${name}. If the file is for ${cluster}, correct its name. If not, use another host.`;
}

export const describeFileDrift = (fields: string[]): string[] =>
  fields.length > 0 ? ['The file and the record differ in:', ...fields.map((field) => `  ${field}`)] : [];

export const describeUnchecked = (fields: string[]): string[] =>
  fields.map(
    (field) =>
      `What is behind ${field} was not compared with the record: it cannot be read here, or no run has recorded it yet.`,
  );

export function describeHop(from: Versions, to: Versions): string {
  return from.etcd === to.etcd
    ? `move from ${from.kubernetes} to ${to.kubernetes}: API servers singly, a commit point, controllers, then drained nodes`
    : `move etcd from ${from.etcd} to ${to.etcd}, one member at a time`;
}

export const MOST_GATE_LINES = 80;
export const MORE_LINES = 'and more; slipway plan shows all';

/** A gate's text. Hosts with the same lines are shown once. */
export function linesOf(proposal: Proposal, pick: (changes: ChangeSummary) => string[]): string[] {
  const places = new Map<string, string[]>();
  for (const [where, changes] of proposal) {
    const text = pick(changes).join('\n');
    if (text) places.set(text, [...(places.get(text) ?? []), where]);
  }
  const lines = [...places].flatMap(([text, names]) => [
    `${listNames(names)}:`,
    ...text.split('\n').map((line) => `  ${line}`),
  ]);
  return lines.length > MOST_GATE_LINES ? [...lines.slice(0, MOST_GATE_LINES), MORE_LINES] : lines;
}

export function describeRun({ number, workflow, by }: Pick<RunEntry, 'number' | 'workflow' | 'by'>): string {
  return `run ${number} (${commandOf(workflow)}) by ${by}`;
}

export const describeTime = (time: string): string => `${time.slice(0, 19).replace('T', ' ')} UTC`;

const MOST_FINDINGS = 10;

/** One line for each thing, with the hosts that it is true of. */
export function linesOfFindings(findings: Pick<Finding, 'host' | 'message'>[]): string[] {
  const hosts = new Map<string, string[]>();
  for (const { host, message } of findings) {
    const [line = ''] = message.split('\n');
    const names = hosts.get(line) ?? [];
    hosts.set(line, host && !names.includes(host) ? [...names, host] : names);
  }
  const lines = [...hosts].map(([message, names]) => (names.length > 0 ? `${listNames(names)}: ${message}` : message));
  return lines.length > MOST_FINDINGS
    ? [...lines.slice(0, MOST_FINDINGS), `and ${lines.length - MOST_FINDINGS} more`]
    : lines;
}
