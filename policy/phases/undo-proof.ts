// The proof on the way back. No failure here ends a rollback: it is what the rollback then says of the cluster.
import { PARTS, type Part } from '../../schemas/protocol/proof.js';
import type { Fault, RollbackReport } from '../../schemas/protocol/run.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { attempt, call, namesOfHosts, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { linesOfFindings } from '../wording.js';
import { lookAtCluster, PODS, PROOF, proves, STORE } from './proof.js';

/** A cluster `isSound` if it is no worse off than it was before the run. */
type Health = Pick<RollbackReport, 'healthy' | 'symptoms'> & { isSound: boolean };

/** Frees what the undone `steps` have left in the way of the daemons that now run. */
export function* unblockDaemons(leader: Target, steps: string[] = []): Actions {
  if (steps.includes('etcd')) yield* attempt(call('rollback', 'clearEtcdAlarm', {}));
  const daemons = ['kube-controller-manager', 'kube-scheduler'];
  if (steps.includes('control-plane'))
    yield* attempt(call('rollback', 'takeLead', { leader, daemons, deposes: false }));
}

/**
 * A rollback that a person asks for is a change to a working cluster, so it too stops at the host that it breaks. Gives
 * a fault for each `later` host if this turn has done so.
 */
export function* proveUndoneTurn(run: Run, turn: Target[], stayers: Target[], later: Target[]): Actions<Fault[]> {
  const hosts = turn.filter((host) => stayers.includes(host));
  const [first] = hosts;
  if (!first || later.length === 0) return [];
  const witness = first.role === 'worker' ? stayers.filter(({ role }) => role !== 'worker').slice(0, 1) : [];
  const parts: Part[] = [...(first.role === 'worker' ? PODS : STORE), 'checks'];
  const proof = yield* attempt(lookAtCluster(run, 'turn', parts, [...hosts, ...witness]));
  const [why] = linesOfFindings(proof?.failures ?? []);
  const message = `it was left as it is, since the proof failed after ${first.name} was rolled back (${why})`;
  return why ? later.map(({ name }) => ({ step: PROOF, host: name, message })) : [];
}

/** The whole proof of `stayers`. A run that began before there was a proof goes by the Ready condition of `hosts`. */
export function* proveUndone(run: Run, hosts: Target[], stayers: Target[]): Actions<Health> {
  if (!run.scope.claim?.proves) {
    const healthy = !!(yield* attempt(call('health', 'checkHealth', { hosts: namesOfHosts(run.remaining(hosts)) })));
    return { healthy, isSound: healthy };
  }
  if (!proves(run)) return { isSound: true };
  yield { type: 'boundary', step: PROOF };
  const proof = yield* attempt(lookAtCluster(run, 'undone', PARTS, stayers));
  if (!proof) return { healthy: false, symptoms: ['the proof could not be made'], isSound: false };
  const symptoms = [
    ...linesOfFindings(proof.failures),
    ...linesOfFindings(proof.excused).map((line) => `${line}, as before the run`),
  ];
  const isSound = proof.failures.length === 0;
  return symptoms.length > 0
    ? { healthy: false, symptoms, isSound }
    : { isSound, ...(!proof.waived && { healthy: true }) };
}
