import type { ClusterFile } from '../config/index.js';
import { barredBy } from '../policy/approvers.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import { signalInput, type RunSummary, type SignalInput, type SignalName } from '../schemas/protocol/run.js';
import { whoAmI, withRuns } from './connect.js';
import type { ClusterRuns, RunStatus } from './index.js';
import type { RunOptions } from './input.js';
import { editsSince, type Edits } from './resume.js';

/** What a person sends. With `runId`, it is for that run alone, and never for one that has begun since. */
export type Word = Omit<SignalInput, 'run'> & { runId?: string };

async function openRun(runs: ClusterRuns, runId: string | undefined): Promise<RunStatus> {
  const status = await runs.status(runId);
  if (!status?.open) throw new SlipwayError(runId ? 'That run has ended.' : `${runs.cluster} has no open run.`);
  return status;
}

function requireShort(input: SignalInput): void {
  if (!signalInput.safeParse(input).success)
    throw new InputError('--gate and --by take at most 200 characters, and --reason 1000.');
}

/** Cancels the open run, and gives it as it was. */
export async function cancelRun(runs: ClusterRuns, { by = whoAmI(), reason, runId }: Word): Promise<RunStatus> {
  const open = await openRun(runs, runId);
  requireShort({ by, reason });
  await runs.cancel(open.runId, { by, reason });
  return open;
}

/** Names the gate that is open now, so that the signal cannot land on a later one. */
function gateFor(name: SignalName, summary: RunSummary | undefined, named?: string): string | undefined {
  if (named || name === 'pause' || name === 'resume') return named;
  const gate = summary?.gate;
  if (!gate) throw new SlipwayError('No gate is open. slipway status shows what the run is doing.');
  if (name === 'approve' && gate.irreversible) {
    throw new SlipwayError(
      ['This cannot be undone:', ...gate.lines, `To approve it, add --gate ${gate.id}`].join('\n'),
    );
  }
  return gate.id;
}

/** Whether the run has paused for want of a reference, which the one who resumes it may have. */
function lacksInput(spec: ClusterSpec): Promise<boolean> {
  return withRuns(spec, 'none', async ({ runs }) => (await runs.status())?.summary?.pause?.pinned ?? false);
}

/** Signals the open run. `received` is false if no worker has told what became of the signal. */
export async function decide(
  file: ClusterFile,
  name: SignalName,
  { gate, by = whoAmI(), reason, waive, runId: seen }: Word & Pick<RunOptions, 'waive'>,
): Promise<SignalInput & { runId: string; received: boolean; edits: Edits | undefined }> {
  const { spec } = file;
  return withRuns(spec, name === 'resume' && (await lacksInput(spec)) ? 'own' : 'keep', async ({ runs }) => {
    const open = await openRun(runs, seen);
    const { runId, summary } = open;
    const input = { gate: gateFor(name, summary, gate), by, reason };
    requireShort(input);
    // The run would ignore it too, but could not say so with no worker up.
    const barred = name === 'approve' && summary && barredBy(summary.gate?.approvers, summary.by, by);
    if (barred) throw new SlipwayError(`${barred}.`);
    const { run, edits } = name === 'resume' ? await editsSince(runs, open, file, waive) : {};
    const receipt = await runs.signalForReceipt(name, { ...input, run }, runId);
    if (receipt?.ignored) throw new SlipwayError(`The ${name} was ignored: ${receipt.ignored}.`);
    return { ...input, runId, received: receipt !== undefined, edits };
  });
}
