// A plan's lines on their way from a child workflow to its parent. For a thousand hosts they would be megabytes, of
// which a gate shows the first few.
import { MORE_LINES, MOST_GATE_LINES } from '../../policy/wording.js';
import type { ChangeSummary } from '../../schemas/protocol/scope.js';

type Planned = [host: string, changes: ChangeSummary];

/** `texts` has each list of lines once, and `of` has the index of each host's. */
export interface SharedLines {
  texts: string[][];
  of: number[];
}

/** Takes the lines out of the results. Those beyond what a gate has room for are only said to be there. */
export function withoutLines(results: Planned[]): { results: Planned[]; lines: SharedLines } {
  const texts: string[][] = [[], [MORE_LINES]];
  const indexes = new Map([['', 0]]);
  let room = MOST_GATE_LINES;
  const indexOf = (lines: string[]): number => {
    const text = lines.join('\n');
    if (!indexes.has(text) && room > 0) {
      indexes.set(text, texts.push(lines) - 1);
      room -= lines.length;
    }
    return indexes.get(text) ?? 1;
  };
  return {
    results: results.map(([host, changes]) => [host, { ...changes, lines: [] }]),
    lines: { texts, of: results.map(([, { lines }]) => indexOf(lines)) },
  };
}

export function withLines(results: Planned[], { texts, of }: SharedLines): Planned[] {
  return results.map(([host, changes], index) => [host, { ...changes, lines: texts[of[index] ?? 0] ?? [] }]);
}
