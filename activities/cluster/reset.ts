import pLimit from 'p-limit';
import { refusalIn } from '../../policy/adoption.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { ResetTarget } from '../../schemas/protocol/findings.js';
import { literalNodeAddress } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { runOfToken } from '../remote/commit.js';
import { absentMembers, holderOf, readCopy, readState } from '../store/state.js';

export async function findReset(context: Context, { spec }: { spec: ClusterSpec }): Promise<ResetTarget> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane));
  const { record, keys } = state;
  if (keys?.adoption?.stage === 'held') throw new SlipwayError(refusalIn('held'));
  const unreachable: ResetTarget['unreachable'] = [];
  const listed = [...spec.hosts, ...absentMembers(state, spec.hosts).map(({ host }) => host)];
  const read = await pLimit(spec.run.concurrency).map(listed, async (host) => {
    try {
      return [{ host, ...(await readCopy(context, spec, host)) }];
    } catch (error) {
      if (!(error instanceof SlipwayError)) throw error;
      unreachable.push({ host: host.name, message: error.message });
      return [];
    }
  });
  const named = read
    .flat()
    .filter(({ host, identity }) => identity?.cluster === spec.name && identity.host === host.name);
  const uid = record?.uid ?? named[0]?.identity?.uid;
  const ours = named.filter(({ identity }) => identity?.uid === uid);
  return {
    uid,
    hosts: ours.map(({ host, remote }) => ({
      ...host,
      nodeAddress: literalNodeAddress(host) ?? host.address,
      hostKey: remote.hostKey,
    })),
    revision: record?.revision,
    highestSeen: Math.max(0, ...ours.map(({ fence }) => runOfToken(fence))),
    holder: await holderOf(context, record),
    unreachable,
  };
}
