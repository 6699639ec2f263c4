import { patched } from '@temporalio/workflow';
import type { Target } from '../schemas/protocol/scope.js';
import type { HostStep } from '../schemas/steps.js';
import type { Run } from './run.js';
import type { Proposal } from './session.js';
import { act, gate, requireApproval } from './step.js';
import { together } from './together.js';

const STEP = 'etcd-members';

/** A learner has no vote, so one that cannot start costs the cluster nothing. */
async function join(run: Run, joiner: Target): Promise<void> {
  const { session } = run;
  const propose = async (): Promise<Proposal> => [
    [joiner.name, await session.call(STEP, 'planEtcdJoin', { scope: session.scope, joiner })],
  ];
  await gate(session, STEP, propose);
  const replace = run.founded && (await requireApproval(session, STEP, 'deletion', propose)) !== undefined;
  run.written.etcdJoins = session.summary.changed = true;
  const peers = await act(session, STEP, 'addEtcdLearner', () => ({ ...session.write(), joiner, replace }));
  await run.onHosts('etcd', [joiner], { firstStart: { state: 'existing', peers } });
  await act(session, STEP, 'promoteEtcdLearner', () => ({ ...session.write(), joiner }));
  if (run.founded) await run.commitPoint();
}

/**
 * Runs etcd on the hosts that are members, or founds it on one. Those in `joiners` then join, one at a time.
 * `next` are the steps that follow on the control planes. In a new cluster they fill the time that etcd needs: for its
 * first election, or the five seconds for which it takes no member after the last.
 */
export async function runEtcd(run: Run, joiners: string[], next: HostStep[]): Promise<void> {
  if (run.session.scope.noServices) return run.onHosts('etcd');
  const joining = run.controlPlanes.filter(({ name }) => joiners.includes(name));
  const members = run.controlPlanes.filter((host) => !joining.includes(host));
  if (members.length === 0 && !run.founded) {
    const founder = joining.splice(0, 1);
    await together(run, ['etcd', ...(joining.length > 0 ? [] : next)], founder, { firstStart: { state: 'new' } });
  }
  await run.onHosts('etcd', members);
  for (const [index, joiner] of joining.entries()) {
    if (index === 1 && !run.founded)
      await together(run, next, run.controlPlanes.slice(0, patched('control-planes-at-once') ? undefined : 1));
    await join(run, joiner);
  }
}
