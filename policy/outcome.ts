import type { ClusterSpec } from '../schemas/cluster/index.js';
import type { Failure, RollbackReport, RunSummary } from '../schemas/protocol/run.js';
import type { Problem } from '../schemas/protocol/scope.js';
import { WAIVABLE_CHECKS, type CheckName } from '../schemas/steps.js';

export const isWaivable = (check: CheckName): boolean => (WAIVABLE_CHECKS as readonly string[]).includes(check);

export function describeFinding({ host, check, message }: Problem): string {
  return `${host ? `${host}: ` : ''}${check}: ${message}`;
}

export function describeFindings(problems: Problem[]): string[] {
  const waivable = [...new Set(problems.map(({ check }) => check).filter(isWaivable))];
  return [
    'Preflight failed, and nothing was changed.',
    ...problems.map((problem) => `  ${describeFinding(problem)}`),
    ...(waivable.length > 0
      ? [`To go on in spite of a check, name it in run.waive or pass --waive ${waivable.join(',')}.`]
      : []),
  ];
}

export function describeFailure({ host, step, message }: Failure): string {
  return `${host ? `${host}: ` : ''}${step} failed: ${message}`;
}

export function listNames(names: string[]): string {
  return names.length > 8 ? `${names.slice(0, 6).join(', ')} and ${names.length - 6} more` : names.join(', ');
}

function describeRollback({ hosts, objects, left, complete, healthy }: RollbackReport): string[] {
  const undone = listNames([...hosts, ...(objects ? ["the cluster's objects"] : [])]);
  const health = healthy === undefined ? '' : ` The cluster is ${healthy ? '' : 'NOT '}healthy.`;
  return [
    `${undone ? `Rolled back ${undone}.` : 'Nothing was rolled back.'}${health}`,
    ...left.map((what) => `Left: ${what}`),
    ...(complete ? [] : ['Mend the cause, then run slipway rollback to undo the rest.']),
  ];
}

/** How a run went, for people. `hint` may add a line under a failure. */
export function describeOutcome(summary: RunSummary, hint: (failure: Failure) => string[] = () => []): string {
  const { problems, failures, leftOut, rollback, state, changed, workflow, results } = summary;
  const wayOn = ['restore', 'reset'].includes(workflow)
    ? `Run slipway ${workflow} again.`
    : 'slipway rollback undoes them.';
  return [
    ...results,
    ...(problems.length > 0 ? describeFindings(problems) : []),
    ...leftOut.map((failure) => `Left out ${describeFailure(failure)}`),
    ...failures.flatMap((failure) => [describeFailure(failure), ...hint(failure)]),
    ...(state === 'cancelled' ? ['The run was cancelled.'] : []),
    ...(rollback ? describeRollback(rollback) : []),
    ...(!rollback && changed && (state === 'failed' || state === 'cancelled')
      ? [`The changes so far were kept. ${wayOn}`]
      : []),
  ].join('\n');
}

/** Sorts preflight's findings into those that stop the run, those waived, and those of workers that it can do without. */
export function triage(
  { run, hosts }: ClusterSpec,
  findings: Problem[],
): { problems: Problem[]; waived: string[]; leftOut: Problem[] } {
  const isWaived = ({ check }: Problem): boolean => (run.waive as string[]).includes(check);
  const waived = findings.filter(isWaived).map((finding) => `Waived: ${describeFinding(finding)}`);
  const problems = findings.filter((finding) => !isWaived(finding));
  const workers = new Set<string | undefined>(hosts.filter(({ role }) => role === 'worker').map(({ name }) => name));
  const blamed = [...new Set(problems.map(({ host }) => host))];
  const dispensable = blamed.length <= run.maxFailedHosts && blamed.every((host) => workers.has(host));
  return dispensable ? { problems: [], waived, leftOut: problems } : { problems, waived, leftOut: [] };
}
