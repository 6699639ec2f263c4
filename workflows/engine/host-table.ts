// Hosts on their way to a child workflow. A rotation of a thousand sends each some twenty times, and the names of its
// fields would be a third of that.
import type { Target } from '../../schemas/protocol/scope.js';

/** A row has null where its host lacks the field. */
export interface HostTable {
  fields: string[];
  rows: unknown[][];
}

export function tableOf(hosts: Target[]): HostTable {
  const fields = [...new Set(hosts.flatMap(Object.keys))] as (keyof Target)[];
  return { fields, rows: hosts.map((host) => fields.map((field) => host[field] ?? null)) };
}

export function hostsIn({ fields, rows }: HostTable): Target[] {
  const entriesOf = (row: unknown[]): unknown[][] =>
    fields.flatMap((field, index) => (row[index] === null ? [] : [[field, row[index]]]));
  return rows.map((row) => Object.fromEntries(entriesOf(row)) as Target);
}
