// Steps that bring hosts and objects to what is rendered for them. A step with nothing to do is skipped.
import {
  nodesOf,
  upstreamsOf,
  type ObjectsRequest,
  type StepOptions,
  type Target,
} from '../../schemas/protocol/scope.js';
import type { HostStep, ObjectStep } from '../../schemas/steps.js';
import {
  call,
  callOnHosts,
  changeObjects,
  CLUSTER,
  namesOfHosts,
  RunFailure,
  runStep,
  runStepOnHosts,
  type Actions,
  type Proposal,
} from '../actions.js';
import { TRAILING_STEPS, type Run } from '../run.js';
import { turns, turnsWithScouts } from '../turns.js';
import { gateBefore, isGated } from './gates.js';
import { proveRestart, provesTurns } from './proof.js';

export function objectsRequest({ hosts, spec, findings }: Run): Omit<ObjectsRequest, 'scope'> {
  const resolvers = [...findings.surveys.values()].flatMap((survey) => (survey.resolvers ? [survey.resolvers] : []));
  return { hosts: nodesOf(hosts, spec.hosts), upstreams: upstreamsOf(resolvers) };
}

/** Finds again what is left to do, after the members, the versions or etcd's data have changed. */
export function* surveyAgain(run: Run): Actions {
  run.setPending(yield* runStepOnHosts('survey', 'pendingOnHost', run.hosts, {}));
  run.learn({ objects: null });
}

/** What a step would change on these hosts now. */
export function* proposeOnHosts(
  run: Run,
  step: HostStep,
  hosts: Target[],
  options: StepOptions = {},
): Actions<Proposal> {
  const { results, faults } = yield* callOnHosts(step, 'planHost', run.remaining(hosts), { ...options, step });
  if (!run.leaveOut(faults)) throw new RunFailure(faults);
  return results;
}

/** From here the hosts need what no plan could have seen. */
export function unbindHosts(run: Run): void {
  const { binding } = run.known;
  if (binding) run.learn({ binding: { ...binding, hosts: {} } });
}

function bound({ known: { binding } }: Run, hosts: Target[]): Target[] {
  return binding
    ? hosts.map((host) => ({ ...host, planned: binding.subjects[binding.hosts[host.name] ?? -1] }))
    : hosts;
}

/**
 * Converges a step on those of the hosts where it has work. Restarts take turns, with the proof after each, unless the
 * caller `provesItself`. All else goes side by side.
 */
export function* convergeHosts(
  run: Run,
  step: HostStep,
  among = run.hosts,
  { provesItself, ...options }: StepOptions & { provesItself?: boolean } = {},
): Actions {
  const hosts = run.remaining(among).filter((host) => run.pendingOn(host)[step]);
  if (hosts.length === 0) return;
  yield { type: 'progress', step, hosts: namesOfHosts(hosts), state: 'waiting' };
  yield* gateBefore(run, step, () => proposeOnHosts(run, step, hosts, options));
  const isDisruptive = (host: Target): boolean => !!run.pendingOn(host)[step]?.disruptive;
  const isProved = provesTurns(run) && !provesItself;
  const staysProved = run.evidence.isCurrent && TRAILING_STEPS.includes(step) && !hosts.some(isDisruptive);
  let isFirst = true;
  for (const turn of (isProved ? turnsWithScouts : turns)(run.spec, hosts, isDisruptive)) {
    const work = turn[0] && run.pendingOn(turn[0])[step];
    yield* runStepOnHosts(step, 'applyHost', bound(run, turn), { ...options, step });
    if (!options.part) run.stepsDone([step], turn);
    if (!isProved || !work?.disruptive) continue;
    yield* proveRestart(run, step, turn, work, isFirst);
    isFirst = false;
  }
  if (staysProved) run.evidence.renew();
}

/**
 * Converges steps in order. Nothing in a new cluster is in use yet, so there they share one look at each host and one
 * commit. A step with a gate, or with a restart that must take turns, goes alone all the same.
 */
export function* convergeTogether(run: Run, steps: HostStep[], among = run.hosts, ofEtcd: StepOptions = {}): Actions {
  const workOn = (step: HostStep): { disruptive: boolean }[] =>
    run.remaining(among).flatMap((host) => run.pendingOn(host)[step] ?? []);
  const groups: HostStep[][] = [[]];
  for (const step of steps) {
    const goesAlone = !run.founding || isGated(run, step) || workOn(step).some(({ disruptive }) => disruptive);
    if (goesAlone) groups.push([step], []);
    else groups.at(-1)?.push(step);
  }
  for (const group of groups) {
    const due = group.filter((step) => workOn(step).length > 0);
    const [first, second] = due;
    const options = due.includes('etcd') ? ofEtcd : {};
    if (first && !second) yield* convergeHosts(run, first, among, options);
    if (!first || !second) continue;
    const parts = new Map(among.map((host) => [host.name, due.filter((step) => run.pendingOn(host)[step])]));
    const hosts = run.remaining(among).filter(({ name }) => parts.get(name)?.length);
    yield { type: 'patched', id: 'steps-together' };
    for (const step of due)
      yield {
        type: 'progress',
        step,
        hosts: namesOfHosts(hosts.filter((host) => run.pendingOn(host)[step])),
        state: 'waiting',
      };
    yield* runStepOnHosts(
      first,
      'applyHostSteps',
      bound(run, hosts),
      { ...options, steps: due },
      { parts, title: `${first} to ${due.at(-1)}` },
    );
    run.stepsDone(due, hosts);
  }
}

/** A run with a limit changes no object but its own Nodes. */
export const changesAllObjects = (run: Run): boolean => !run.findings.intent.limit || run.founding;

/** Converges a step's objects through the API server. */
export function* convergeObjects(run: Run, step: ObjectStep): Actions {
  if (run.scope.noServices || (step !== 'nodes' && !changesAllObjects(run))) return;
  const { etcd, controlPlane } = run.spec;
  // Without static pods, no kubelet starts before its Node is made.
  const isUntouched = !run.founded || (step === 'nodes' && controlPlane.mode === 'systemd' && !!run.known.objects);
  const isEmpty = run.findings.opening.uid === undefined && !etcd.external && isUntouched;
  if (!run.known.objects)
    run.learn({
      objects: yield* runStep(
        step,
        'surveyObjects',
        { ...objectsRequest(run), mayBeDown: false, isEmpty },
        { title: 'plan objects' },
      ),
    });
  const { objects, binding } = run.known;
  const pending = objects?.pending[step];
  if (!pending) return;

  const request = { ...objectsRequest(run), step };
  function* propose(): Actions<Proposal> {
    return [[CLUSTER, yield* call(step, 'planObjects', request)]];
  }
  yield* gateBefore(run, step, propose);
  const { unsettled } = run.evidence;
  const isAlone = !run.report.changed && Object.keys(objects.pending).length === 1;
  const excused = unsettled.length > 0 ? { unsettled, isAlone } : undefined;
  const input = { ...request, isEmpty, excused, planned: binding?.subjects[binding.objects ?? -1] };
  const asks = pending.questions !== undefined || pending.losses.length > 0;
  const { left = [] } = yield* changeObjects(propose, asks, { step, activity: 'applyObjects', input, isStep: true });
  if (left.length > 0) run.tell({ warnings: left, partial: true });
}
