import { setTimeout as delay } from 'node:timers/promises';
import type { ClusterRuns, RunStatus } from '../client/index.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { signalInput, type RunSummary, type SignalName } from '../schemas/protocol/run.js';
import type { Action, Flags } from './commands.js';
import { whoAmI, withRuns } from './connect.js';
import { follow } from './follow.js';
import { Printer } from './output.js';

const RECEIPT_MS = 10_000;

const RECEIPTS: Record<SignalName, string> = {
  pause: 'The run will hold before its next step.',
  resume: 'The run goes on.',
  approve: 'Approved.',
  reject: 'Rejected.',
};

async function openRun(runs: ClusterRuns): Promise<RunStatus> {
  const status = await runs.status();
  if (!status?.open) throw new SlipwayError(`${runs.cluster} has no open run.`);
  return status;
}

/** Names the gate that is open now, so that the signal cannot land on a later one. */
function gateFor(name: SignalName, summary: RunSummary | undefined, flags: Flags): string | undefined {
  if (flags.gate || name === 'pause' || name === 'resume') return flags.gate;
  const gate = summary?.gate;
  if (!gate) throw new SlipwayError('No gate is open. slipway status shows what the run is doing.');
  if (name === 'approve' && gate.irreversible) {
    throw new SlipwayError(
      ['This cannot be undone:', ...gate.lines, `To approve it, add --gate ${gate.id}`].join('\n'),
    );
  }
  return gate.id;
}

/** Waits for the run to say what it made of a signal. Undefined if no worker has told in time. */
async function receipt(
  runs: ClusterRuns,
  { runId, summary: before }: RunStatus,
): Promise<{ ignored?: string } | undefined> {
  for (const deadline = Date.now() + RECEIPT_MS; Date.now() < deadline; await delay(100)) {
    const { summary, open } = (await runs.status(runId)) ?? {};
    const ignored = summary?.ignoredSignals.at(-1);
    if ((summary?.decisions.length ?? 0) > (before?.decisions.length ?? 0)) return {};
    if (ignored && ignored.at !== before?.ignoredSignals.at(-1)?.at) return { ignored: ignored.why };
    if (!open) return { ignored: 'the run had ended' };
  }
  return undefined;
}

/** Whether the run has paused for want of a reference, which the one who resumes it may have. */
function lacksInput(spec: ClusterSpec): Promise<boolean> {
  return withRuns(spec, 'none', async ({ runs }) => (await runs.status())?.summary?.pause?.pinned ?? false);
}

export function signal(name: SignalName): Action {
  return async ({ spec }, flags) =>
    withRuns(spec, name === 'resume' && (await lacksInput(spec)) ? 'own' : 'keep', async ({ runs }) => {
      const status = await openRun(runs);
      const input = { gate: gateFor(name, status.summary, flags), by: whoAmI(flags), reason: flags.reason };
      if (!signalInput.safeParse(input).success)
        throw new InputError('--gate and --by take at most 200 characters, and --reason 1000.');
      await runs.signal(name, input, status.runId);
      const answer = await receipt(runs, status);
      if (answer?.ignored) throw new SlipwayError(`The ${name} was ignored: ${answer.ignored}.`);
      const out = new Printer(flags);
      out.say(answer ? RECEIPTS[name] : 'Sent. It takes effect when a worker is up.');
      out.result({ signal: name, ...input, runId: status.runId, received: answer !== undefined });
      return undefined;
    });
}

export const watch: Action = (file, flags) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const status = await connection.runs.status();
    if (!status) throw new SlipwayError(`This Temporal server knows no run of ${file.spec.name}.`);
    return follow(connection, file, new Printer(flags), status.runId);
  });

export const cancel: Action = (file, flags) =>
  withRuns(file.spec, 'keep', async (connection) => {
    const { runs } = connection;
    const { runId } = await openRun(runs);
    const out = new Printer(flags);
    await runs.cancel(runId);
    if (flags.detach) {
      out.say('Cancelling.');
      out.result({ runId, state: 'rolling-back' });
      return undefined;
    }
    await follow(connection, file, out, runId);
    // A cancelled run is what was asked for, unless its rollback fell short.
    return (await runs.status(runId))?.summary?.rollback?.complete === false ? 1 : undefined;
  });
