import { withRuns } from '../client/connect.js';
import { cancelRun, decide } from '../client/decide.js';
import { commandOf, kindOf } from '../policy/kinds.js';
import { describeUnfinished, listNames } from '../policy/outcome.js';
import { SlipwayError } from '../schemas/failure.js';
import type { SignalName } from '../schemas/protocol/run.js';
import type { Action } from './command.js';
import { follow } from './follow.js';

const RECEIPTS: Record<SignalName, string> = {
  pause: 'The run will hold before its next step.',
  resume: 'The run goes on.',
  approve: 'Approved.',
  reject: 'Rejected.',
};

export function signal(name: SignalName): Action {
  return async (file, flags, out) => {
    const sent = await decide(file, name, flags);
    const { taken = [], ignored = [] } = sent.edits ?? {};
    if (taken.length > 0) out.say(`The run takes up ${listNames(taken)}.`);
    if (ignored.length > 0)
      out.warn([
        `The run ignores the edits to ${listNames(ignored)}. To carry them out, apply the file once it has ended.`,
      ]);
    out.say(sent.received ? RECEIPTS[name] : 'Sent. It takes effect when a worker is up.');
    out.result({ signal: name, ...sent });
  };
}

export const watch: Action = (file, _, out) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const status = await connection.runs.status();
    if (!status) throw new SlipwayError(`This Temporal server knows no run of ${file.spec.name}.`);
    return (await follow(connection, file, out, status.runId)).code;
  });

export const cancel: Action = (file, flags, out) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const { runId, workflow, summary } = await cancelRun(connection.runs, flags);
    if (summary?.unfinished && !kindOf(workflow).rollsBack)
      out.warn([
        `A ${commandOf(workflow)} is not rolled back.`,
        ...(flags.detach ? describeUnfinished(summary.unfinished) : []),
      ]);
    if (flags.detach) {
      out.say('Cancelling.');
      out.result({ runId, state: 'rolling-back' });
      return 0;
    }
    const { outcome } = await follow(connection, file, out, runId);
    // A cancelled run is what was asked for, unless it has left the cluster halfway.
    return ['unfinished', 'partly-rolled-back', 'abandoned'].includes(outcome) ? 1 : 0;
  });
