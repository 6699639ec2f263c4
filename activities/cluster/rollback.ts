import { editsOf, namesOf, restoredContents } from '../../policy/edits.js';
import { describeOverwrite } from '../../policy/overwrites.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Target, UndoRange } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { holderOf, readState, requireAnswers } from '../store/state.js';

/** What `rollback` would undo. */
export interface RollbackTarget extends UndoRange {
  hosts: Target[];
  revision: number;
  holder: string | undefined;
  founded: boolean;
  /** The hosts that the run brought in, of which nothing should remain. */
  newcomers: string[];
  /** The run may have left a node cordoned. */
  cordons: boolean;
  /** A line for the run, if it is another person's and changed the file. */
  overwrites?: string[];
}

/** Finds the latest run that has not been rolled back. The file says how to log in; the record says who was there. */
export async function findRollback(
  context: Context,
  { spec, by }: { spec: ClusterSpec; by?: string },
): Promise<RollbackTarget> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
  requireAnswers(state, 0.5);
  const { record } = state;
  if (!record) throw new SlipwayError(`there is no cluster ${spec.name} on these hosts.`);
  const run = record.runs.findLast(({ undo }) => undo);
  if (!run?.undo) throw new SlipwayError(`${spec.name} has no run that can be rolled back.`);

  const earlier = new Set(run.undo.members.map(({ name }) => name));
  const described = new Map([...record.spec.hosts, ...spec.hosts].map((host) => [host.name, host]));
  const hosts = record.members.flatMap(({ name, address }) => {
    const host = described.get(name);
    return host ? [{ ...host, nodeAddress: address }] : [];
  });
  const back = { spec: run.undo.spec ?? record.spec, contents: restoredContents(record.contents, run.undo.contents) };
  const fields = namesOf(editsOf(record, back));
  return {
    run: run.number,
    after: run.undo.after,
    hosts,
    revision: record.revision,
    holder: await holderOf(context, record),
    founded: record.founded,
    newcomers: hosts.map(({ name }) => name).filter((name) => !earlier.has(name)),
    cordons: record.founded && run.outcome !== 'succeeded',
    overwrites: fields.length > 0 && (by ?? run.by) !== run.by ? [describeOverwrite({ ...run, fields })] : [],
  };
}
