import { describeReset } from '../policy/wording.js';
import { INPUTS } from '../schemas/protocol/inputs.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { RunFailure } from './call.js';
import { durableRun } from './durable.js';
import { actOnHosts, requireApproval, stated } from './step.js';

const STEP = 'reset';

/** Removes the cluster, and what Slipway put on its hosts. Hosts of any other cluster are left alone. */
export function reset(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.reset, input, async (session, { spec }) => {
    const { scope, summary } = session;
    await session.control.boundary('preflight');
    const { uid, hosts, revision, highestSeen, holder, unreachable } = await session.call(STEP, 'findReset', { spec });
    session.checkHolder(holder);
    if (uid !== undefined) {
      await requireApproval(session, STEP, 'deletion', stated([describeReset(hosts.map(({ name }) => name))]));
      scope.controlPlanes = hosts.filter(({ role }) => role === 'control-plane');
      // Hosts that an earlier reset could not reach may be all that is left, with no record to claim.
      if (revision === undefined) scope.claim = { uid, number: highestSeen + 1, pins: {} };
      else await session.claim({ revision, highestSeen });

      summary.changed = true;
      // Control planes last, so that the record lasts as long as it can.
      for (const group of [hosts.filter(({ role }) => role === 'worker'), scope.controlPlanes]) {
        session.closed = revision === undefined || group === scope.controlPlanes;
        const left = await actOnHosts(session, STEP, 'resetHost', group, () => session.write());
        summary.warnings.push(...[...left.values()].flat());
      }
    }
    if (unreachable.length > 0) throw new RunFailure(unreachable.map((failure) => ({ ...failure, step: STEP })));
    summary.results.push(uid === undefined ? `No host has anything of ${spec.name}.` : `${spec.name} is gone.`);
  });
}
