import type { Intent, Opening } from '../activities/cluster/open.js';
import type { Survey } from '../activities/host/survey.js';
import { clusterWarnings } from '../schemas/cluster/warnings.js';
import { describeProblem } from '../schemas/issues.js';
import { triage } from '../policy/outcome.js';
import { reachOf, type Problem, type Target } from '../schemas/protocol/scope.js';
import { RunFailure } from './call.js';
import type { Session } from './session.js';

const STEP = 'preflight';
const MOST_FINDINGS = 200;

export interface Findings {
  opening: Opening;
  /** Those that the run goes on with. */
  hosts: Target[];
  surveys: Map<string, Survey>;
}

/** Looks at every host at once, and ends the run with all that is wrong before anything is changed. */
export async function preflight(session: Session, intent: Intent): Promise<Findings> {
  const { spec, scope, summary, control } = session;
  await control.boundary(STEP);
  const { takeOver, by } = session.input;
  const opening = await session.call(STEP, 'openCluster', { ...intent, spec, takeOver, by });
  session.checkHolder(opening.holder);

  const blames = (problems: Problem[], { name }: Target): boolean => problems.some(({ host }) => host === name);
  const { targets, controlPlanes } = reachOf(spec, opening, intent.limit);
  scope.controlPlanes = controlPlanes;
  // A host that has refused a login is not asked again: that could lock the account.
  const unreachable = opening.problems.filter(({ check }) => check === 'ssh' || check === 'sudo');
  const checksOnly = intent.purpose === 'service' || triage(spec, opening.problems).problems.length > 0;
  const { results, faults } = await session.onEachHost(
    STEP,
    'surveyHost',
    targets.filter((host) => !blames(unreachable, host)),
    { scope, uid: opening.uid, checksOnly },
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
  const hasPeers = new Set([...found, ...controlPlanes].map(({ name }) => name)).size > 1;
  if (newcomers.length > 0 && hasPeers && !scope.noServices && controlPlanes.every(({ hostKey }) => hostKey)) {
    all.push(...(await session.call(STEP, 'checkReachability', { scope, hosts: newcomers })));
  }

  const { problems, waived, leftOut } = triage(spec, all);
  summary.warnings.push(...clusterWarnings(spec).map(describeProblem), ...waived.slice(0, MOST_FINDINGS));
  summary.problems = problems.slice(0, MOST_FINDINGS);
  summary.leftOut = leftOut.map(({ host, check, message }) => ({ step: STEP, host, message: `${check}: ${message}` }));
  for (const host of targets) if (blames([...problems, ...leftOut], host)) control.report(STEP, host.name, 'failed');
  if (problems.length > 0) throw new RunFailure([]);
  return { opening, surveys, hosts: found.filter((host) => !blames(leftOut, host)) };
}
