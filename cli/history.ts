import { readHistory, readPastFile, type PastFile, type PastRun } from '../client/history.js';
import { commandOf } from '../policy/kinds.js';
import { describeKept, describeUnfinished, listNames } from '../policy/outcome.js';
import { describeTime } from '../policy/wording.js';
import type { Action } from './command.js';
import { editLines } from '../views/edits.js';
import { lasting, oneLine } from '../policy/words.js';
import { table, type Colour, type Printer } from './output.js';

const COLOURS: Partial<Record<PastRun['outcome'], Colour>> = {
  failed: 'red',
  abandoned: 'red',
  unfinished: 'red',
  'partly-rolled-back': 'red',
  running: 'yellow',
};

function runRow({ number, workflow, outcome, startedAt, finishedAt, by }: PastRun): string[] {
  const took = finishedAt ? lasting(Date.parse(finishedAt) - Date.parse(startedAt)) : '-';
  return [String(number), commandOf(workflow), outcome, describeTime(startedAt), took, oneLine(by)];
}

export function printHistory(out: Printer, runs: PastRun[]): void {
  const [heading = '', ...rows] = table([['RUN', 'COMMAND', 'OUTCOME', 'STARTED', 'TOOK', 'BY'], ...runs.map(runRow)]);
  const below = (colour: Colour | undefined, line: string): void => out.tell(colour, `     ${oneLine(line)}`);
  out.tell('bold', heading);
  for (const [index, run] of runs.entries()) {
    out.tell(COLOURS[run.outcome], rows[index] ?? '');
    for (const line of describeKept(run)) below('yellow', line);
    if (run.note) below(undefined, `Note: ${run.note}`);
    for (const line of editLines(run)) below('dim', line);
    for (const { verdict, gate, by, at, reason } of run.decisions)
      below('cyan', `${by} ${verdict} ${gate ?? 'it'} at ${describeTime(at)}${reason ? `: ${reason}` : ''}`);
  }
}

export function fileWarnings({ absolutePaths, changedSince, unknownSince }: PastFile): string[] {
  const runs = (numbers: number[]): string =>
    `${numbers.length > 1 ? 'runs' : 'run'} ${listNames(numbers.map(String))}`;
  return [
    ...changedSince.map(({ field, runs: numbers }) => `${field} has been changed since, by ${runs(numbers)}.`),
    ...(unknownSince.length > 0 ? [`Not all that ${runs(unknownSince)} changed is known.`] : []),
    ...(absolutePaths.length > 0
      ? [`These paths are as they were on the machine of that run: ${listNames(absolutePaths)}`]
      : []),
  ];
}

export const history: Action = async ({ spec }, flags, out) => {
  if (flags.file === undefined) {
    const { runs, unfinished } = await readHistory(spec);
    if (runs.length > 0) printHistory(out, runs);
    else out.say(`${spec.name} remembers no run.`);
    if (unfinished && runs.at(-1)?.outcome !== 'running') out.tell('yellow', ...describeUnfinished(unfinished));
    return out.result({ cluster: spec.name, runs, unfinished });
  }
  const file = await readPastFile(spec, flags.file);
  if (!flags.json) process.stdout.write(file.text);
  console.error(
    `This is the cluster file of run ${file.number}. What is behind its references and in its local charts is not part of it.`,
  );
  out.warn(fileWarnings(file));
  out.result({ cluster: spec.name, ...file });
};
