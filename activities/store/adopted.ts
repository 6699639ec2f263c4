// The record and keys of a cluster that kubeadm built, until a run has written them down.
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { ClusterRecord, Member } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { importKeys } from '../kubeadm/keys.js';
import type { ClusterState } from './state.js';

/** A claim that was cut short may have written the record, and not the keys. */
export async function asAdopted(
  context: Context,
  spec: ClusterSpec,
  live: ClusterState,
  members: Member[],
): Promise<ClusterState> {
  const [first] = live.copies;
  if (live.keys || !first) return live;
  const keys = await importKeys(context, first.remote);
  const { uid } = keys;
  const found: ClusterRecord = {
    version: 1,
    revision: 0,
    uid,
    name: spec.name,
    founded: true,
    spec,
    members,
    runs: [],
  };
  return { ...live, keys, record: live.record ?? found };
}
