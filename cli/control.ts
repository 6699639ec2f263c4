import { withRuns } from '../client/connect.js';
import { decide, openRun } from '../client/decide.js';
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
  return async ({ spec }, flags, out) => {
    const sent = await decide(spec, name, flags);
    out.say(sent.received ? RECEIPTS[name] : 'Sent. It takes effect when a worker is up.');
    out.result({ signal: name, ...sent });
  };
}

export const watch: Action = (file, _, out) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const status = await connection.runs.status();
    if (!status) throw new SlipwayError(`This Temporal server knows no run of ${file.spec.name}.`);
    return follow(connection, file, out, status.runId);
  });

export const cancel: Action = (file, flags, out) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const { runId } = await openRun(connection.runs);
    await connection.runs.cancel(runId);
    if (flags.detach) {
      out.say('Cancelling.');
      out.result({ runId, state: 'rolling-back' });
      return 0;
    }
    await follow(connection, file, out, runId);
    // A cancelled run is what was asked for, unless its rollback fell short.
    return (await connection.runs.status(runId))?.summary?.rollback?.complete === false ? 1 : 0;
  });
