import { structuredPatch } from 'diff';

export function unifiedDiff(before: string, after: string): string {
  const { hunks } = structuredPatch('', '', before, after, '', '', { context: 2 });
  return hunks
    .flatMap((hunk) => [`@@ -${hunk.oldStart},${hunk.oldLines} +${hunk.newStart},${hunk.newLines} @@`, ...hunk.lines])
    .join('\n');
}

/** Names the entries that differ, and never their values. */
export function entryChanges(before: Map<string, unknown>, after: Map<string, unknown>): string {
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((name) => before.get(name) !== after.get(name))
    .map((name) => `${name} ${before.has(name) ? (after.has(name) ? 'changed' : 'removed') : 'added'}`)
    .join(', ');
}
