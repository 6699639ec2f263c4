import { SlipwayError } from '../schemas/failure.js';
import type { Problem } from '../schemas/protocol/scope.js';
import type { Context } from './context.js';

/** Preflight is quick to give up on a host, so that the operator hears soon. */
const PREFLIGHT_ATTEMPTS = 3;
const MOST_MESSAGE_LINES = 20;
const MOST_COLUMNS = 500;

/** Ends a message whose foreign text is withheld. An activity that gets a host to keep the text names that instead. */
export const PLAN_POINTER = 'For the text that is withheld here: slipway logs FILE --plan';

export function bounded(message: string): string {
  const lines = message.split('\n').slice(0, MOST_MESSAGE_LINES);
  return lines.map((line) => (line.length > MOST_COLUMNS ? `${line.slice(0, MOST_COLUMNS)}…` : line)).join('\n');
}

/** Any error as one whose message is Slipway's own. A parser's error, for one, quotes what it was given. */
export function asSlipwayError(error: unknown): SlipwayError {
  if (error instanceof SlipwayError) return error;
  const {
    name,
    message = '',
    stack = String(error),
    code,
    syscall,
    path,
  } = Object(error) as Partial<NodeJS.ErrnoException>;
  const what = syscall ? [`${code} from ${syscall}`, path].filter(Boolean).join(' of ') : (name ?? 'error');
  const [place] = /\/(?:activities|render|schemas)\/[\w/-]+\.[jt]s:\d+/.exec(stack.replace(message, '')) ?? [];
  // What Slipway does not understand may be a passing fault, and gets the retry budget.
  return new SlipwayError(`Slipway met an unexpected ${what}${place ? ` at ${place.slice(1)}` : ''}.`, {
    transient: true,
    withheld: stack,
  });
}

/** An error's message for a result. Its withheld text is handed to the context, and the message says how to read it. */
export function toMessage(context: Context, { message, withheld }: Pick<SlipwayError, 'message' | 'withheld'>): string {
  if (!withheld?.trim()) return message;
  context.withheld?.push({ message, text: withheld });
  return `${message}\n  ${PLAN_POINTER}`;
}

/** A failure as a finding of preflight. One that a retry may cure is thrown while attempts remain. */
export function asProblem(context: Context, host: string | undefined, error: unknown): Problem {
  if (!(error instanceof SlipwayError) || (error.transient && context.attempt < PREFLIGHT_ATTEMPTS)) throw error;
  return { host, check: error.check ?? (error.transient ? 'ssh' : 'safeguards'), message: toMessage(context, error) };
}
