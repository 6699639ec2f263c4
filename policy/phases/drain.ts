import type { Target } from '../../schemas/protocol/scope.js';
import { namesOfHosts, runStep, runStepOnHosts, type Actions, type Call } from '../actions.js';
import { listNames } from '../outcome.js';
import type { Run } from '../run.js';
import { turns, turnsWithCanary } from '../turns.js';
import { awaitCanary, gateBefore } from './gates.js';
import { PODS, proveTurn, STORE } from './proof.js';

export const DRAINING = { shows: [{ sentence: 'drain the node', irreversible: true, drains: true as const }] };

/** A node that was cordoned already stays so. A rollback lifts the run's own cordons. */
export function* drainNodes(run: Run, hosts: Target[], extras?: Pick<Call, 'shows'>): Actions {
  if (hosts.length === 0) return;
  const names = listNames(namesOfHosts(hosts));
  yield* gateBefore(run, 'drain', `drain ${names}`, { drains: [names] });
  run.willChange('cordons');
  yield* runStepOnHosts('drain', 'drainNode', hosts, {}, extras);
}

/** A resume may have changed `maxUnavailable`. */
function regrouped({ spec }: Run, batches: Target[][], canary: Target | undefined): Target[][] {
  const hosts = batches.flat();
  return canary && hosts.includes(canary) ? batches : turns(spec, hosts);
}

/**
 * Takes nodes out of service, does the work on them, and puts them back when they are Ready: control planes singly,
 * then worker nodes by `maxUnavailable`. With `canary`, the first worker node goes alone, and the rest wait for approval.
 */
export function* inDrainedBatches(
  run: Run,
  hosts: Target[],
  options: { canary: boolean; before?: (batch: Target[]) => Actions },
  work: (batch: Target[]) => Actions,
): Actions {
  const { batches, canary } = options.canary ? turnsWithCanary(run.spec, hosts) : { batches: turns(run.spec, hosts) };
  for (let [batch, ...later] = batches; batch; [batch, ...later] = regrouped(run, later, canary)) {
    if (options.before) yield* options.before(batch);
    yield* drainNodes(run, batch, DRAINING);
    yield* work(run.remaining(batch));
    yield* runStepOnHosts('ready', 'awaitNode', batch, {});
    const isControlPlane = batch.some(({ role }) => role === 'control-plane');
    yield* proveTurn(run, batch, isControlPlane ? [...STORE, ...PODS] : PODS, 'drained');
    const shows = batch.map(({ name }) => ({ sentence: 'uncordon it when Ready', host: name }));
    yield* runStep('uncordon', 'uncordonNodes', { names: namesOfHosts(batch) }, { shows });
    yield* proveTurn(run, batch, []);
    if (!canary || !batch.includes(canary)) continue;
    const fault = run.report.leftOut.find(({ host }) => host === canary.name);
    const failure = fault && `the canary ${canary.name} FAILED at ${fault.step} (${fault.message.split('\n')[0]})`;
    yield* awaitCanary(`${canary.name} is back in service`, failure);
  }
}
