// The two ways into an undo: a run that does not get through, and `slipway rollback`.
import { call, namesOfHosts, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { approveOverwrites, claimWith, refuseIfHeld } from './claim.js';
import { recallProxyPods } from './finish-adoption.js';
import { giveBackAfterFailure } from './give-back.js';
import { finishRun } from './record.js';
import { Undo, type Undoing } from './undo.js';

function* undoAndFinish(run: Run, undoing: Undoing, undo = new Undo(run, undoing)): Actions {
  const rollback = yield* undo.actions();
  run.tell({ rollback });
  const outcome = undoing.asked && rollback.complete && undo.isSound ? 'succeeded' : 'failed';
  yield* finishRun(run, outcome, rollback.complete ? undoing.range.run : undefined);
}

/** Ends a run that did not get through: back to the last commit point, unless the file says to keep what was done. */
export function* abandonRun(run: Run): Actions {
  const { claim, settings } = run.scope;
  if (!claim || !run.kind.rollsBack || settings.run.onFailure === 'keep') return yield* finishRun(run, 'failed');
  if (run.workflow === 'adopt' && !run.known.adoption?.isSettled) {
    yield { type: 'roll-back', actions: giveBackAfterFailure(run) };
    return;
  }
  if (run.workflow === 'finishAdoption') yield* recallProxyPods(run);
  const { findings, founded, founding, written, committedUpTo: after } = run;
  const newcomers = after > 0 ? [] : findings.opening.newcomers;
  const range = { run: claim.number, after };
  const undoing = { range, hosts: findings.hosts, written, founded, newcomers, asked: false, drains: !founding };
  yield { type: 'roll-back', actions: undoAndFinish(run, undoing) };
}

/** Undoes the latest run that has not been rolled back, as far as its last commit point. */
export function* undoLatestRun(run: Run): Actions {
  const { spec, by } = run.input;
  yield { type: 'boundary', step: 'claim' };
  const { hosts, founded, newcomers, cordons, partlyUndone, title, ...target } = yield* call(
    'rollback',
    'findRollback',
    {
      spec,
      by,
    },
  );
  const controlPlanes = hosts.filter(({ role }) => role === 'control-plane');
  yield* refuseIfHeld(run, target.holder);
  if (title) yield { type: 'announce', step: 'rollback', sentence: `undo ${title}` };
  yield* approveOverwrites(run, target.overwrites);
  run.narrow({ controlPlanes });
  yield* claimWith(run, { revision: target.revision, highestSeen: target.run });

  const etcdJoins = controlPlanes.length > 1 && !spec.etcd.external;
  const written = { hosts: new Set(namesOfHosts(hosts)), objects: true, etcdJoins, cordons };
  const range = { run: target.run, after: target.after };
  const undoing = { range, hosts, written, founded, newcomers, asked: true, drains: founded, partlyUndone };
  const undo = new Undo(run, undoing);
  yield { type: 'roll-back', actions: undoAndFinish(run, undoing, undo) };
  const { complete } = run.report.rollback ?? {};
  run.tell({ changed: true, results: title && complete ? [`Undid ${title}.`] : [] });
  if (!complete || !undo.isSound) yield { type: 'refuse', failures: [] };
}
