import { directly } from '../activities/direct.js';
import { pastRuns, type PastRun } from '../activities/inspect/status.js';
import { commandOf } from '../policy/kinds.js';
import type { Decision } from '../schemas/stored/record.js';
import type { Action } from './commands.js';
import { lasting, moment, Printer, table, type Colour } from './output.js';

const COLOURS: Partial<Record<PastRun['outcome'], Colour>> = { failed: 'red', abandoned: 'red', running: 'yellow' };

const oneLine = (text: string): string => text.replace(/\s+/g, ' ');

function runRow({ number, workflow, outcome, startedAt, finishedAt, by }: PastRun): string[] {
  const took = finishedAt ? lasting(Date.parse(finishedAt) - Date.parse(startedAt)) : '-';
  return [String(number), commandOf(workflow), outcome, moment(startedAt), took, oneLine(by)];
}

function decisionLine({ verdict, gate, by, at, reason }: Decision): string {
  return `     ${oneLine(`${by} ${verdict} ${gate ?? 'it'} at ${moment(at)}${reason ? `: ${reason}` : ''}`)}`;
}

export const history: Action = async ({ spec }, flags) => {
  const runs = await directly((context) => pastRuns(context, spec));
  const out = new Printer(flags);
  const [heading = '', ...rows] = table([['RUN', 'COMMAND', 'OUTCOME', 'STARTED', 'TOOK', 'BY'], ...runs.map(runRow)]);
  out.say(runs.length > 0 ? out.paint('bold', heading) : `${spec.name} remembers no run.`);
  for (const [index, { outcome, decisions }] of runs.entries()) {
    out.say(out.paint(COLOURS[outcome], rows[index] ?? ''));
    out.say(...decisions.map((decision) => out.paint('cyan', decisionLine(decision))));
  }
  out.result({ cluster: spec.name, runs });
  return undefined;
};
