// Each host's routes and rules list every other host, so a fleet's files grow with the square of its size. Here each
// list is made once, and a host's own entry is cut out of it.
import type { Member } from '../schemas/stored/record.js';

interface Roster {
  text: string;
  spans: Map<string, [start: number, end: number]>;
}

const rosters = new WeakMap<Member[], Map<string, Roster>>();

function rosterOf(members: Member[], entryOf: (member: Member) => string): Roster {
  const roster: Roster = { text: '', spans: new Map() };
  for (const member of members) {
    const start = roster.text.length;
    roster.text += entryOf(member);
    roster.spans.set(member.name, [start, roster.text.length]);
  }
  return roster;
}

/** The entries of all members but `own`, run together. `key` has all that `entryOf` depends on beside the member. */
export function listOthers(
  members: Member[],
  own: string,
  key: unknown[],
  entryOf: (member: Member) => string,
): string {
  const [id, made] = [JSON.stringify(key), rosters.get(members) ?? new Map<string, Roster>()];
  const roster = made.get(id) ?? rosterOf(members, entryOf);
  rosters.set(members, made.set(id, roster));
  const [start, end] = roster.spans.get(own) ?? [0, 0];
  return roster.text.slice(0, start) + roster.text.slice(end);
}
