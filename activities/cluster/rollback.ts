import { refusalIn } from '../../policy/adoption.js';
import { editsOf, namesOf } from '../../policy/edits.js';
import { describeOverwrite } from '../../policy/overwrites.js';
import { beforeRun, latestUndoable } from '../../policy/record.js';
import { describeRun, describeTime } from '../../policy/wording.js';
import { isControlPlane } from '../../render/view.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { RollbackTarget } from '../../schemas/protocol/findings.js';
import type { Context } from '../context.js';
import { holderOf, memberTargets, readState, requireAnswers } from '../store/state.js';

/** Finds the latest run that has not been rolled back. The file says how to log in; the record says who was there. */
export async function findRollback(context: Context, { spec, by }: InputOf<'findRollback'>): Promise<RollbackTarget> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
  requireAnswers(state, 0.5);
  const { record } = state;
  if (!record) throw new SlipwayError(`there is no cluster ${spec.name} on these hosts.`);
  const run = latestUndoable(record);
  const stage = state.keys?.adoption?.stage;
  if (stage && run?.workflow !== 'maintain') throw new SlipwayError(refusalIn(stage));
  if (!run) throw new SlipwayError(`${spec.name} has no run that can be rolled back.`);
  if (run.workflow === 'rotate' && run.outcome === 'succeeded')
    throw new SlipwayError(
      'nothing is rolled back across a rotation. Until its old keys are dropped, slipway rotate --abort goes back.',
    );
  if (run.workflow === 'finishAdoption')
    throw new SlipwayError('nothing is rolled back across the end of an adoption.');

  const earlier = new Set((run.undo ?? record).members.map(({ name }) => name));
  const hosts = memberTargets(record, spec);
  const fields = namesOf(editsOf(record, { ...record, ...beforeRun(record, run) }));
  const after = run.undo?.after ?? 0;
  return {
    run: run.number,
    after,
    title: `${describeRun(run)} of ${describeTime(run.startedAt)}${after > 0 ? ', back to its last commit point' : ''}`,
    hosts,
    revision: record.revision,
    holder: await holderOf(context, record),
    founded: record.founded,
    newcomers: hosts.map(({ name }) => name).filter((name) => !earlier.has(name)),
    cordons: record.founded && run.outcome !== 'succeeded',
    partlyUndone: run.partlyUndone,
    overwrites: fields.length > 0 && (by ?? run.by) !== run.by ? [describeOverwrite({ ...run, fields })] : [],
  };
}
