import { readLogs } from '../client/logs.js';
import { describeTime } from '../policy/wording.js';
import type { Action, Flags } from './command.js';

function whyNothing({ plan, run }: Flags): string {
  if (plan) return 'The plan of this file withholds nothing now.';
  const which = run === undefined ? 'any run' : `run ${run}`;
  return `Nothing is kept of ${which}. A host keeps withheld text until it reboots or is reset. For a plan's, pass --plan.`;
}

export const logs: Action = async (file, flags, out) => {
  const { entries, warnings } = await readLogs(file, flags);
  out.warn(warnings);
  out.result({ cluster: file.spec.name, entries, warnings });
  if (entries.length === 0) out.say(whyNothing(flags));
  // With --json the text goes to stdout alone, since stderr is apt to be logged.
  if (flags.json) return;
  for (const { run, runId, host, at, message, text } of entries) {
    const when = at ? `Run ${run ?? runId}, ${describeTime(at)}\n` : '';
    out.say(out.paint('bold', `${when}${host ? `${host}: ` : ''}${message}`), text.replace(/^/gm, '  | '), '');
  }
};
