// What a run reads before it changes anything.
import { withChoices, type Backend } from '../../schemas/cluster/choices.js';
import { clusterWarnings } from '../../schemas/cluster/warnings.js';
import { describeProblem } from '../../schemas/issues.js';
import type { Intent, Recorded } from '../../schemas/protocol/findings.js';
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Problem, Target } from '../../schemas/protocol/scope.js';
import { asRecorded } from '../../schemas/stored/record.js';
import { askAtGate, call, callOnHosts, namesOfHosts, proposing, RunFailure, type Actions } from '../actions.js';
import { betterBackend, describeBackend, doubtsOfBackend, QUESTIONS } from '../choices.js';
import { listNames } from '../outcome.js';
import { isLoginFailure, reachOf, triage } from '../preflight.js';
import type { Run } from '../run.js';
import { refuseIfHeld } from './claim.js';
import { objectsRequest } from './converge.js';

const STEP = 'preflight';
const MOST_FINDINGS = 200;

/** Goes by what the record says was applied, so that upkeep never carries out an edit, nor takes one further. */
export function* followRecord(run: Run): Actions<Recorded> {
  yield { type: 'boundary', step: STEP };
  const recorded = yield* call(STEP, 'readRecord', { spec: run.spec });
  yield* refuseIfHeld(run, recorded.holder);
  run.learn({ recorded });
  run.aimAt(asRecorded(recorded.spec, run.spec));
  if (run.kind.goal === 'applied') run.narrow({ applied: recorded.applied?.map(({ settings }) => settings) });
  return recorded;
}

function problemsOfRecord({ kind, known }: Run): Problem[] {
  const { edited = [] } = known.recorded ?? {};
  if (kind.goal !== 'applied' || edited.length === 0) return [];
  const message = `what is behind ${listNames(edited)} has been edited since it was applied. Apply it, or put it back.`;
  return [{ check: 'inputs', message }];
}

/** A rejection leaves the cluster as it was in that respect, and the run goes on. */
function* askQuestions(run: Run): Actions {
  const { findings } = run;
  for (const { step, isOpen, sentence, restarts, choice, warning } of QUESTIONS) {
    if (findings.opening.questions?.includes(step)) {
      const propose = proposing([sentence], undefined, { restarts });
      const shows = [{ sentence, needsApproval: true }];
      const { decision } = yield* askAtGate({ step, kind: 'overwrite', isStep: true, propose, shows });
      if (decision?.verdict === 'approved') run.aimAt(withChoices(run.spec, choice));
      // Either answer goes into the record.
      run.learn({ findings: { ...findings, opening: { ...findings.opening, recordStale: true } } });
    }
    if (findings.opening.choices && run.kind.goal === 'file' && run.workflow !== 'adopt' && isOpen(run.spec))
      run.tell({ warnings: [warning] });
  }
}

/** Looks at every host at once, and ends the run with all that is wrong before anything is changed. */
export function* preflight(run: Run, given: Omit<Intent, 'purpose'> = {}): Actions {
  const intent = { ...given, purpose: run.purpose, problems: [...(given.problems ?? []), ...problemsOfRecord(run)] };
  yield { type: 'boundary', step: STEP };
  const { input, kind } = run;
  const { takeOver, by, waivedOnce } = input;
  const opening = yield* call(STEP, 'openCluster', { ...intent, spec: run.spec, takeOver, by, waivedOnce });
  if (opening.holder !== run.known.recorded?.holder) yield* refuseIfHeld(run, opening.holder);
  if (opening.choices) run.aimAt(withChoices(run.spec, opening.choices));
  const { spec } = run;

  const blames = (problems: Problem[], { name }: Target): boolean => problems.some(({ host }) => host === name);
  const { targets, controlPlanes } = reachOf(spec, opening, intent.limit, run.known.recorded);
  run.narrow({ controlPlanes, ...(opening.isKubeadms && { isKubeadms: true }) });
  const unreachable = opening.problems.filter(isLoginFailure);
  const { results, faults } = yield* callOnHosts(
    STEP,
    'surveyHost',
    targets.filter((host) => !blames(unreachable, host)),
    {
      uid: opening.uid,
      checksOnly: !kind.goal || triage(spec, opening.problems).problems.length > 0,
      toVersion: intent.versions?.kubernetes,
    },
  );
  if (faults.some(({ slow }) => !slow)) throw new RunFailure(faults);

  const surveys = new Map(results);
  const all = [
    ...opening.problems,
    ...results.flatMap(([, survey]) => survey.problems),
    ...faults.map(({ host, message }): Problem => ({ host, check: 'ssh', message })),
  ];
  const found = targets.map((host) => ({ ...host, hostKey: host.hostKey ?? surveys.get(host.name)?.hostKey }));
  const newcomers = found.filter(({ name }) => surveys.get(name)?.isNew);
  const hasPeers = new Set(namesOfHosts([...found, ...controlPlanes])).size > 1;
  const backendNeeded = (): Backend | undefined => betterBackend(run, opening, [...surveys.values()], all);
  const mayTry = !run.scope.noServices && controlPlanes.every(({ hostKey }) => hostKey) && !backendNeeded();
  if (newcomers.length > 0 && hasPeers && mayTry) {
    const outside = namesOfHosts(controlPlanes).filter((name) => !surveys.has(name));
    all.push(...(yield* call(STEP, 'checkReachability', { hosts: newcomers, outside })));
  }
  const backend = backendNeeded();
  if (backend) {
    // Every host has other work with it, and other ways to be tried.
    run.aimAt({ ...spec, network: { ...spec.network, bridge: { ...spec.network.bridge, backend } } });
    return yield* preflight(run, given);
  }
  const chosen = spec.network.bridge?.backend;
  if (chosen && chosen !== (input.spec.network.bridge?.backend ?? opening.choices?.backend) && kind.goal === 'file')
    run.tell({ warnings: [describeBackend(chosen)] });

  const { problems, waived, leftOut } = triage(spec, all);
  run.learn({ findings: { intent, opening, surveys, hosts: found.filter((host) => !blames(leftOut, host)) } });
  run.setPending(new Map(results.map(([name, { pending }]) => [name, pending])));
  run.tell({
    warnings: [
      ...clusterWarnings(spec).map(describeProblem),
      ...doubtsOfBackend(run, [...surveys.values()]),
      ...waived.slice(0, MOST_FINDINGS),
    ],
    problems: problems.slice(0, MOST_FINDINGS),
    leftOut: leftOut.map(({ host, check, message }) => ({ step: STEP, host, message: `${check}: ${message}` })),
  });
  const blamed = targets.filter((host) => blames([...problems, ...leftOut], host));
  yield { type: 'progress', step: STEP, hosts: namesOfHosts(blamed), state: 'failed' };
  if (problems.length > 0) yield { type: 'refuse', failures: [] };
  if (!run.scope.noServices) yield* askQuestions(run);
  if (opening.founded && kind.surveysObjects && !run.scope.noServices)
    run.learn({ objects: yield* call(STEP, 'surveyObjects', { ...objectsRequest(run), mayBeDown: true }) });
}

export function* preflightApply(run: Run<InputOfWorkflow<'bootstrap'>>): Actions {
  const { limit, noServices } = run.input;
  run.narrow({ noServices });
  run.tell({ partial: noServices || limit !== undefined });
  yield* preflight(run, { limit, drains: { leavers: !noServices } });
}
