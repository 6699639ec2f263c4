import { CancellationScope } from '@temporalio/workflow';
import { INPUTS } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { RunFailure } from './call.js';
import { durableRun } from './durable.js';
import { approveOverwrites } from './step.js';
import { undo } from './undo.js';

/** Undoes the latest run that has not been rolled back, as far as its last commit point. */
export function rollback(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.rollback, input, async (session, { spec, by }) => {
    await session.control.boundary('claim');
    const target = await session.call('rollback', 'findRollback', { spec, by });
    const { hosts, run, after, founded, newcomers, cordons } = target;
    session.checkHolder(target.holder);
    await approveOverwrites(session, target.overwrites);
    session.scope.controlPlanes = hosts.filter(({ role }) => role === 'control-plane');
    await session.claim({ revision: target.revision, highestSeen: run });

    const etcdJoins = session.scope.controlPlanes.length > 1 && !spec.etcd.external;
    const written = { hosts: new Set(hosts.map(({ name }) => name)), objects: true, etcdJoins, cordons };
    const undoing = { range: { run, after }, hosts, written, founded, newcomers };
    // Half a rollback is worse than either end of it.
    const report = await CancellationScope.nonCancellable(() =>
      undo(session, undoing, (complete) => (complete ? 'succeeded' : 'failed')),
    );
    Object.assign(session.summary, { rollback: report, changed: true });
    if (!report.complete || report.healthy === false) throw new RunFailure([]);
  });
}
