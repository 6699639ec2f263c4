// What a run changed in the cluster file, in lines.
import type { FileEdit } from '../client/edits.js';
import type { PastRun } from '../client/history.js';
import { grouped } from '../policy/group.js';
import { listNames } from '../policy/outcome.js';

const MOST_EDITS = 10;

function editText({ item, change, from, to }: FileEdit): string {
  const [before, after] = [from, to].map((value): string | undefined => JSON.stringify(value));
  const what = item ? `${item} ${change}` : change;
  if (before && after) return `${before} -> ${after}`;
  return after ? `${change === 'added' ? 'set' : change} to ${after}` : before ? `${what} (was ${before})` : what;
}

/** The same edit of many hosts is one line, so that it does not crowd out the others. */
export function editLines({ edits, moreEdits = 0 }: PastRun, most = MOST_EDITS): string[] {
  const hostOf = ({ field }: FileEdit): string => /^hosts\[([^\]]*)\]/.exec(field)?.[1] ?? '';
  const lineOf = (edit: FileEdit, hosts: string): string =>
    `${edit.field.replace(/^hosts\[[^\]]*\]/, () => `hosts[${hosts}]`)}: ${editText(edit)}`;
  const groups = [...grouped(edits, (edit) => lineOf(edit, '')).values()];
  const rest = groups.slice(most).flat().length;
  return [
    ...groups.slice(0, most).flatMap((same) => (same[0] ? lineOf(same[0], listNames(same.map(hostOf))) : [])),
    ...(rest > 0 ? [`and ${rest} more, which --json lists`] : []),
    ...(moreEdits > 0 ? ['and others, which the cluster has not kept'] : []),
  ];
}
