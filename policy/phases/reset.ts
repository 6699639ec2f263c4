import { call, namesOfHosts, runStepOnHosts, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { unfinishedReset } from '../unfinished.js';
import { describeReset } from '../wording.js';
import { claimWith, refuseIfHeld, requireExpectedPlan } from './claim.js';
import { approveLoss } from './gates.js';

const STEP = 'reset';

/** Removes the cluster, and what Slipway put on its hosts. Hosts of any other cluster are left alone. */
export function* resetHosts(run: Run): Actions {
  const { spec } = run;
  yield { type: 'boundary', step: 'preflight' };
  const { uid, hosts, revision, highestSeen, holder, unreachable } = yield* call(STEP, 'findReset', { spec });
  yield* refuseIfHeld(run, holder);
  if (uid !== undefined) {
    const controlPlanes = hosts.filter(({ role }) => role === 'control-plane');
    yield* approveLoss(STEP, [describeReset(namesOfHosts(hosts))]);
    run.narrow({ controlPlanes });
    // Hosts that an earlier reset could not reach may be all that is left, with no record to claim.
    if (revision === undefined) {
      yield* requireExpectedPlan(run);
      run.claimed({ uid, number: highestSeen + 1, pins: {} });
    } else yield* claimWith(run, { revision, highestSeen });

    run.willChange();
    run.tell({ unfinished: unfinishedReset() });
    // Control planes last, so that the record lasts as long as it can.
    for (const group of [hosts.filter(({ role }) => role === 'worker'), controlPlanes]) {
      if (revision === undefined || group === controlPlanes) run.close();
      const left = yield* runStepOnHosts(STEP, 'resetHost', group, {});
      run.tell({ warnings: [...left.values()].flat() });
    }
    run.tell({ unfinished: unreachable.length > 0 ? unfinishedReset(unreachable.map(({ host }) => host)) : undefined });
  }
  if (unreachable.length > 0) yield { type: 'refuse', failures: unreachable.map((each) => ({ ...each, step: STEP })) };
  run.tell({ results: [uid === undefined ? `No host has anything of ${spec.name}.` : `${spec.name} is gone.`] });
}
