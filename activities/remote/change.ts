import { shortDigest } from '../../schemas/digest.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { ChangeSummary } from '../../schemas/protocol/scope.js';
import type { JournalEntry } from '../../schemas/stored/host.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Artifact } from '../artifacts/index.js';
import { keyedDigest } from '../secrets/resolve.js';
import type { Operation } from './commit.js';

/** One difference between what is and what should be: how to say it, make it, and undo it. */
export interface Change {
  action:
    | 'check'
    | 'create'
    | 'update'
    | 'remove'
    | 'restore'
    | 'take over'
    | 'give back'
    | 'keep'
    | 'note'
    | 'run'
    | 'install'
    | 'load'
    | 'set'
    | 'start'
    | 'restart'
    | 'stop'
    | 'wait for';
  subject: string;
  why?: string | undefined;
  /** A unified diff. Never set for a secret. */
  diff?: string | undefined;
  /** It interrupts something that is working. */
  disruptive?: boolean;
  /** It comes and goes while a daemon crashes and starts again, so it does not tell one plan from another. */
  incidental?: boolean;
  /** No rollback makes it good, so it needs approval. */
  loss?: boolean;
  /** No rollback takes it back, whether or not anything is lost by it. */
  irreversible?: boolean | undefined;
  /** The gate at which a change to an object waits. */
  gate?: 'deletion' | 'overwrite' | undefined;
  /** What else goes with it, or must be known to approve it. */
  details?: string[] | undefined;
  /** Differs whenever the content does. It may be secret. */
  fingerprint?: string;
  upload?: Artifact;
  operations: Operation[];
  undo: JournalEntry[];
}

const MOST_LINES = 40;
const MOST_DIFF_LINES = 12;
const MOST_COLUMNS = 240;
const MOST_CHARACTERS = 4096;

type Described = Pick<Change, 'subject' | 'why' | 'diff'> & { action: string };

export function headline({ action, subject, why }: Described): string {
  return `${action} ${subject}${why ? ` (${why})` : ''}`;
}

/** A line is never cut: the redactor would not know the half of a secret. */
function changedLines({ action, diff = '' }: Described): string[] {
  const lines = action === 'create' ? [] : diff.split('\n').filter((line) => /^[+-]/.test(line));
  const rest = lines.length - MOST_DIFF_LINES;
  return [
    ...lines
      .slice(0, MOST_DIFF_LINES)
      .map((line) => (line.length < MOST_COLUMNS ? line : `${line[0]}(a line of ${line.length - 1} characters)`)),
    ...(rest > 0 ? [`and ${rest} more lines`] : []),
  ].map((line) => `  ${line}`);
}

/** As many lines as a history has room for. What changes comes first, and diffs get the room that is left. */
export function summaryLines(changes: Described[]): string[] {
  let [lines, characters] = [MOST_LINES, MOST_CHARACTERS];
  const fits = (more: string[]): boolean => {
    const { length } = more.join('');
    if (more.length > lines || length > characters) return false;
    [lines, characters] = [lines - more.length, characters - length];
    return true;
  };
  const named = changes.filter((change) => fits([headline(change)]));
  const rest = changes.length - named.length;
  return [
    ...named.flatMap((change) => [headline(change), ...(fits(changedLines(change)) ? changedLines(change) : [])]),
    ...(rest > 0 ? [`and ${rest} more changes`] : []),
  ];
}

/** Packages and images stay, whatever is rolled back. */
export const isIrreversible = ({
  loss,
  irreversible,
  action,
}: Pick<Change, 'loss' | 'irreversible'> & Described): boolean =>
  !!loss || !!irreversible || action === 'install' || action === 'load';

function effectsOf(changes: Change[]): ChangeSummary['effects'] {
  const restarts = changes.filter(
    ({ action, disruptive }) => action === 'restart' || (action === 'stop' && disruptive),
  );
  const losses = changes.filter(isIrreversible).slice(0, MOST_LINES).map(headline);
  if (restarts.length + losses.length === 0) return undefined;
  return {
    restarts: restarts.map(({ action, subject }) => (action === 'stop' ? `${subject} (stops)` : subject)),
    losses,
  };
}

export function summarise(changes: Change[], keys: KeyBundle): ChangeSummary {
  return {
    lines: summaryLines(changes),
    digest: keyedDigest(keys, ...changes.flatMap((change) => [headline(change), change.fingerprint ?? ''])),
    disruptive: changes.some((change) => change.disruptive),
    losses: changes.filter((change) => change.loss).map(headline),
    effects: effectsOf(changes),
  };
}

/** What a plan is held to. What else comes up in a run only follows from these, or from a reboot. */
const BOUND: Change['action'][] = ['create', 'update', 'remove', 'take over', 'give back'];

/** An upgrade's plan shows its last versions, and the run also goes through those on the way. */
export const subjectDigest = ({ subject }: Pick<Change, 'subject'>): string =>
  shortDigest(subject.replaceAll(/\d+\.\d+\.\d+/g, '')).slice(0, 8);

/** Refuses a change to something that the run's plan did not name. */
export function requirePlanned(changes: Change[], planned: string[] | undefined): void {
  const isBound = ({ action, disruptive }: Change): boolean => BOUND.includes(action) || !!disruptive;
  const stray = planned && changes.find((change) => isBound(change) && !planned.includes(subjectDigest(change)));
  if (stray)
    throw new SlipwayError(
      `it would ${stray.action} ${stray.subject}, which the plan did not show. Make the plan again, and read it.`,
    );
}

export const approvalIdOf = (change: Change, keys: KeyBundle): string =>
  keyedDigest(keys, change.action, change.subject, change.fingerprint ?? '').slice(0, 16);
