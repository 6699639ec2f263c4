// What a cluster has unfinished, and the one word for how a run has ended. All that tells of either goes by these.
// The package's parser draws random numbers as it loads, which would change the IDs that a replayed workflow draws.
import quote from 'shell-quote/quote.js';
import type { RunOutcome, RunSummary } from '../schemas/protocol/run.js';
import { versionsOf, type ClusterRecord, type RunEntry, type Source } from '../schemas/stored/record.js';
import type { Unfinished } from '../schemas/stored/record.js';
import { commandOf, isUndoing, kindOf } from './kinds.js';

/** No Temporal worker knows where the cluster file is, so whoever prints this puts the path in place of FILE. */
export function commandLine(workflow: string, ...options: string[]): string {
  const [name, ...own] = commandOf(workflow).split(' ');
  return `slipway ${name} FILE ${quote([...own, ...options])}`.trim();
}

function optionsFor(from: Source | undefined): string[] {
  if (!from) return [];
  if ('archive' in from) return ['--from', from.archive];
  return 'survivor' in from ? ['--survivor', from.survivor] : ['--before-upgrade'];
}

/** A reset that finishes takes the record with it. One that has not stands until the cluster has been built up again. */
function isBeingReset({ runs }: ClusterRecord): boolean {
  const isRebuilding = ({ workflow, outcome }: RunEntry): boolean =>
    kindOf(workflow).goal === 'file' && (outcome === 'succeeded' || !!kindOf(workflow).fromSavedData);
  return runs.findLast((run) => run.workflow === 'reset' || isRebuilding(run))?.workflow === 'reset';
}

export const unfinishedReset = (hosts?: string[]): Unfinished => ({
  what: 'reset',
  ...(hosts && { hosts }),
  command: commandLine('reset'),
});

/** Of several things, the one that must be finished first. */
export function unfinishedOf(record: ClusterRecord | undefined): Unfinished | undefined {
  if (!record) return undefined;
  const { unfinished, removing, spec } = record;
  if (isBeingReset(record)) return unfinishedReset();
  if (unfinished?.workflow === 'restore')
    return { what: 'restore', command: commandLine('restore', ...optionsFor(unfinished.source)) };
  if (unfinished?.workflow === 'upgrade')
    return { what: 'upgrade', from: unfinished.from, to: versionsOf(spec), command: commandLine('upgrade') };
  if (unfinished) return { what: 'adoption', command: commandLine(unfinished.workflow) };
  return removing && { what: 'removal', hosts: removing.hosts, command: commandLine(removing.workflow) };
}

/** A run is unfinished if its own command is the one that remains to be run. A backup meanwhile is not. */
export function leftBy(workflow: string, unfinished: Unfinished | undefined): Unfinished | undefined {
  return unfinished?.command.startsWith(commandLine(workflow)) ? unfinished : undefined;
}

type Ending = Pick<RunEntry, 'outcome' | 'cancelled' | 'partlyUndone' | 'unfinished'>;

export function outcomeOfEntry({ outcome, cancelled, partlyUndone, unfinished }: Ending): RunOutcome {
  if (unfinished) return 'unfinished';
  if (outcome !== 'failed') return outcome;
  return partlyUndone ? 'partly-rolled-back' : cancelled ? 'cancelled' : 'failed';
}

export const hasEnded = ({ state }: Pick<RunSummary, 'state'>): boolean =>
  state === 'succeeded' || state === 'failed' || state === 'cancelled';

export function outcomeOfSummary(
  summary: Pick<RunSummary, 'state' | 'workflow' | 'rollback' | 'unfinished'>,
): RunOutcome {
  const { state, workflow, rollback, unfinished } = summary;
  if (!hasEnded(summary)) return 'running';
  const isUndone = rollback?.complete && !isUndoing(workflow);
  return outcomeOfEntry({
    outcome: state === 'succeeded' ? state : isUndone ? 'rolled-back' : 'failed',
    cancelled: state === 'cancelled',
    partlyUndone: rollback?.complete === false,
    unfinished: leftBy(workflow, unfinished),
  });
}

/** The end of a run that never wrote one. `unfinished` is what the cluster had when it stopped. */
export function abandoned(workflow: string, unfinished: Unfinished | undefined): Ending {
  return { outcome: 'abandoned', unfinished: leftBy(workflow, unfinished) };
}

/** A run of the record, as `status` and `history` tell of it. */
export type ToldRun = Omit<RunEntry, keyof Ending | 'undo' | 'file' | 'edits' | 'moreEdits'> & {
  outcome: RunOutcome;
  unfinished?: Unfinished | undefined;
};

export function toldRun(entry: RunEntry): ToldRun {
  const { undo, file, edits, moreEdits, cancelled, partlyUndone, ...run } = entry;
  return { ...run, outcome: outcomeOfEntry(entry) };
}
