// The phases that move kubeadm's hosts to Slipway's daemons, at the same versions and on the same data and keys.
import type { AdoptingName, AdoptionState } from '../../schemas/protocol/adoption.js';
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Target } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import { call, namesOfHosts, runStepOnHosts, type Actions } from '../actions.js';
import { WAYS_ON } from '../adoption.js';
import type { Run } from '../run.js';
import { turnsWithScouts } from '../turns.js';
import { convergeHosts, convergeObjects, surveyAgain } from './converge.js';
import { awaitCanary, gateBefore } from './gates.js';
import { preflight } from './preflight.js';
import { PODS, proveTurn, STORE } from './proof.js';
import { commitPoint } from './record.js';
import { requireEveryHost } from './rotation.js';

const NODE_STEPS: HostStep[] = ['runtime', 'network', 'api-proxy', 'kubelet'];

/** Ends the run, with nothing touched, unless the cluster is where this workflow can take it up. */
export function* findAdoption(run: Run): Actions<AdoptionState> {
  yield { type: 'boundary', step: 'preflight' };
  const adoption = yield* call('preflight', 'findAdoption', { spec: run.spec, workflow: run.workflow as AdoptingName });
  run.learn({ adoption });
  run.tell({ problems: adoption.problems });
  if (adoption.problems.length > 0) yield { type: 'refuse', failures: [] };
  return adoption;
}

export function* preflightAdoption(run: Run): Actions {
  const { members } = yield* findAdoption(run);
  yield* preflight(run, { adopts: members });
  requireEveryHost(run);
}

/** Nothing restarts, and from here on Slipway has credentials of its own with which to prove the cluster. */
export function* stageBesideKubeadm(run: Run): Actions {
  yield* surveyAgain(run);
  for (const step of ['packages', 'binaries', 'certificates', 'files'] as const) yield* convergeHosts(run, step);
}

export function* saveBeforeAdoption(run: Run): Actions {
  if (run.spec.etcd.external) {
    run.tell({ warnings: ['etcd is external, so Slipway takes no snapshot of it.'] });
  } else if (!run.known.adoption?.isSettled) {
    const sentence = 'save a snapshot of etcd';
    yield* gateBefore(run, 'snapshot', sentence);
    yield* runStepOnHosts('snapshot', 'saveSnapshot', run.controlPlanes, {}, { shows: [{ sentence }] });
  }
}

function takeTurn(run: Run, turn: Target[]): Target[] {
  run.learn({ turn: namesOfHosts(turn) });
  return turn;
}

/** Each of kubeadm's API servers knows only its own host's etcd, so all of them go before any member does. */
export function* moveControlPlanes(run: Run): Actions {
  // Or an API server could not reach the kubelets, for logs and exec.
  yield* convergeObjects(run, 'access');
  for (const host of run.controlPlanes.filter((each) => run.pendingOn(each)['control-plane'])) {
    yield* convergeHosts(run, 'control-plane', takeTurn(run, [host]), { part: 'api-server', provesItself: true });
    yield* proveTurn(run, [host], STORE);
  }
  for (const step of ['etcd', 'control-plane'] as const)
    for (const host of run.controlPlanes) yield* convergeHosts(run, step, takeTurn(run, [host]));
}

/** No node is drained: at one version and with one cgroup driver, a new kubelet carries on with the old one's pods. */
export function* moveNodes(run: Run<InputOfWorkflow<'adopt'>>): Actions {
  const due = run.hosts.filter((host) => NODE_STEPS.some((step) => run.pendingOn(host)[step]));
  const canary = due.find(({ role }) => role === 'worker') ?? due[0];
  const rest = due.filter((host) => host !== canary);
  for (const turn of canary ? [[canary], ...turnsWithScouts(run.spec, rest, () => true)] : []) {
    for (const step of NODE_STEPS) yield* convergeHosts(run, step, takeTurn(run, turn), { provesItself: true });
    yield* proveTurn(run, turn, PODS);
    if (run.input.canary && turn[0] === canary && rest.length > 0) yield* awaitCanary(`${canary?.name} has been moved`);
  }
  run.learn({ turn: undefined });
  run.converged('hosts');
  yield* convergeHosts(run, 'addon-files');
}

/** Its journals stay, for an abort to go back by. */
export function* holdCluster(run: Run): Actions {
  requireEveryHost(run);
  yield* commitPoint(run, { finished: true });
  const held = `Slipway runs ${run.spec.name}, and can still give it back. Do not run kubeadm upgrade or kubeadm reset.`;
  run.tell({ results: [held, ...WAYS_ON] });
}
