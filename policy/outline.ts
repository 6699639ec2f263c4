// What every form of a plan says, before it is laid out.
import { listNames } from './outcome.js';
import { LOST } from './wording.js';
import type { Plan, PlannedChange } from '../schemas/protocol/plan.js';
import { CLUSTER } from './actions.js';
import { grouped, shared, tally } from './group.js';
import { counted } from './words.js';

export interface Outline {
  /** Sentences on the run that a rollback undoes. */
  undoes: string[];
  /** Sentences on what `--take-over` sets aside. */
  takesOver: string[];
  /** Without the lines that those sentences stand for. */
  changes: PlannedChange[];
  total: string;
  restarts: string[];
  /** The hosts whose pods are evicted. */
  drains: string[];
  /** What waits at a gate and can be undone. */
  approvals: string[];
  losses: string[];
}

export const placeOf = ({ host }: PlannedChange): string => host ?? CLUSTER;
export const titleOf = ({ action, subject, why }: PlannedChange): string =>
  `${action} ${subject}${why ? ` (${why})` : ''}`;

const withHosts = (changes: PlannedChange[], name: (change: PlannedChange) => string): string[] =>
  tally(changes.map((change) => ({ place: placeOf(change), text: name(change) })));

function lossOf({ action, subject, needsApproval, details = [] }: PlannedChange): string {
  // What a restored file loses is the text that it has now.
  const what = action === 'restore' ? subject : `${action} ${subject}`;
  const lost = details.flatMap((line) => (line.startsWith(LOST) ? [line.slice(LOST.length)] : []));
  return `${needsApproval ? 'Needs approval: ' : ''}${what}${lost.length > 0 ? `, and lose ${listNames(lost)}` : ''}`;
}

export function outlineOf(plan: Plan): Outline {
  const ofRun = plan.changes.filter(({ host, needsApproval }) => !host && !needsApproval);
  const undoing = ofRun.filter(({ step, action }) => step === 'rollback' && action === 'undo');
  const taking = ofRun.filter(({ step }) => step === 'overwrite' || step === 'claim');
  const changes = plan.changes.filter((change) => !undoing.includes(change) && !taking.includes(change));
  const deletions = changes.filter(({ deletes }) => deletes).length;
  const none = plan.changes.length > 0 ? "Only the cluster's record changes." : 'No changes.';
  const idOf = ({ host, subject }: PlannedChange): string => `${host} ${subject}`;
  // As where a service takes a static pod's place.
  const stopped = new Set(changes.filter(({ action }) => action === 'stop').map(idOf));
  const restarts = changes.filter(
    (change) =>
      ['restart', 'reboot'].includes(change.action) || (change.action === 'start' && stopped.has(idOf(change))),
  );
  const asked = changes.filter(({ needsApproval, irreversible }) => needsApproval && !irreversible);
  const losses = changes.filter(({ irreversible }) => irreversible);
  return {
    undoes: undoing.map((change) => `This will ${titleOf(change)}.`),
    takesOver: taking.map((change) => `With --take-over, this will ${titleOf(change)}.`),
    changes,
    total:
      changes.length > 0
        ? `${counted(changes.length, 'change')}${deletions > 0 ? `, ${counted(deletions, 'deletion')}` : ''}.`
        : none,
    restarts: withHosts(restarts, ({ action, subject }) => (action === 'reboot' ? 'everything' : subject)),
    drains: [...new Set(changes.flatMap(({ drains = [] }) => drains))],
    approvals: withHosts(asked, ({ action, subject }) => `${action} ${subject}`),
    losses: withHosts(losses, lossOf),
  };
}

/** The changes of each step, whichever turn makes them. Hosts with the same change are shown once. */
export function blocksOf(
  changes: PlannedChange[],
  textOf: (change: PlannedChange) => string,
): { title: string; hosts: number; texts: string[] }[] {
  return [...grouped(changes, ({ step }) => step)].flatMap(([step, inStep]) =>
    shared(inStep.map((change) => ({ place: placeOf(change), text: textOf(change) }))).map(({ places, texts }) => ({
      title: `${step}: ${listNames(places)}`,
      hosts: places.length,
      texts,
    })),
  );
}
