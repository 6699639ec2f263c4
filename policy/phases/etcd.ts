import type { Target } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import { call, runStep, type Actions, type Proposal } from '../actions.js';
import type { Run } from '../run.js';
import { convergeHosts, convergeTogether } from './converge.js';
import { gateBefore, requireApproval } from './gates.js';
import { clearEtcdAlarm, proveParts } from './proof.js';
import { commitPoint } from './record.js';

const STEP = 'etcd-members';

/** A learner has no vote, so one that cannot start costs the cluster nothing. */
function* joinEtcd(run: Run, joiner: Target): Actions {
  function* propose(): Actions<Proposal> {
    return [[joiner.name, yield* call(STEP, 'planEtcdJoin', { joiner })]];
  }
  yield* gateBefore(run, STEP, propose);
  const replace = run.founded && (yield* requireApproval({ step: STEP, kind: 'deletion', propose })) !== undefined;
  run.willChange('etcdJoins');
  const shows = [{ sentence: 'join etcd as a learner, then promote it', host: joiner.name, irreversible: run.founded }];
  const peers = yield* runStep(STEP, 'addEtcdLearner', { joiner, replace }, { shows });
  yield* convergeHosts(run, 'etcd', [joiner], { firstStart: { state: 'existing', peers } });
  yield* runStep(STEP, 'promoteEtcdLearner', { joiner });
  if (!run.founded) return;
  yield* proveParts(run, ['etcd'], [joiner]);
  yield* commitPoint(run);
}

/**
 * Runs etcd on the hosts that are members, or founds it on one. Those in `joiners` then join, one at a time.
 * `next` are the steps that follow on the control planes. In a new cluster they fill the time that etcd needs: for its
 * first election, or the five seconds for which it takes no member after the last.
 */
export function* startEtcd(run: Run, joiners: string[], next: HostStep[]): Actions {
  if (run.scope.noServices) return yield* convergeHosts(run, 'etcd');
  const joining = run.controlPlanes.filter(({ name }) => joiners.includes(name));
  const members = run.controlPlanes.filter((host) => !joining.includes(host));
  if (members.length === 0 && !run.founded) {
    const founder = joining.splice(0, 1);
    const steps: HostStep[] = ['etcd', ...(joining.length > 0 ? [] : next)];
    yield* convergeTogether(run, steps, founder, { firstStart: { state: 'new' } });
  }
  yield* convergeHosts(run, 'etcd', members);
  yield* clearEtcdAlarm(run);
  for (const [index, joiner] of joining.entries()) {
    if (index === 1 && !run.founded) {
      yield { type: 'patched', id: 'control-planes-at-once' };
      yield* convergeTogether(run, next, run.controlPlanes);
    }
    yield* joinEtcd(run, joiner);
  }
}
