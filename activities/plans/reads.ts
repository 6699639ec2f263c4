// All that a plan asks of a cluster. None of it writes.
import type { InputOf } from '../../schemas/protocol/activities.js';
import { findAdoption } from '../adoption/find.js';
import { placeArchive } from '../backup/retention.js';
import { openCluster } from '../cluster/open.js';
import { findReset } from '../cluster/reset.js';
import { findRollback } from '../cluster/rollback.js';
import { planUpgrade } from '../cluster/upgrade.js';
import type { Context } from '../context.js';
import { planEtcdJoin } from '../etcd/members.js';
import { planHostReset } from '../host/reset.js';
import { findUndo, isVisible, summariseUndo } from '../host/roll-back.js';
import { surveyInFull } from '../host/survey.js';
import { surveyObjectsInFull } from '../objects/converge.js';
import { findObjectUndo } from '../objects/roll-back.js';
import { findRotation } from '../rotation/keys.js';
import { readRecord } from '../store/compare.js';
import { builtState, remembered } from '../store/state.js';

// eslint-disable-next-line @typescript-eslint/explicit-function-return-type -- `Reads` is its type.
export function readsOf(context: Context) {
  const bound =
    <Args extends unknown[], Result>(read: (context: Context, ...args: Args) => Result) =>
    (...args: Args): Result =>
      read(context, ...args);
  return {
    readRecord: bound(readRecord),
    openCluster: bound(openCluster),
    planUpgrade: bound(planUpgrade),
    findRollback: bound(findRollback),
    findRotation: bound(findRotation),
    findAdoption: bound(findAdoption),
    findReset: bound(findReset),
    stored: bound(remembered),
    surveyHost: bound(surveyInFull),
    surveyObjects: bound(surveyObjectsInFull),
    planEtcdJoin: bound(planEtcdJoin),
    hostReset: bound(planHostReset),
    objectUndo: bound(findObjectUndo),
    async hostUndo(request: InputOf<'planHostUndo'>) {
      const found = await findUndo(context, request);
      return { summary: await summariseUndo(context, request.scope, found), changes: found.changes.filter(isVisible) };
    },
    async archive({ spec, createdAt }: InputOf<'takeBackup'>) {
      return placeArchive(context, spec, (await builtState(context, spec)).record.uid, createdAt);
    },
  };
}

export type Reads = ReturnType<typeof readsOf>;
