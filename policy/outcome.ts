import type { Failure, RollbackReport, RunSummary } from '../schemas/protocol/run.js';
import type { Problem } from '../schemas/protocol/scope.js';
import { WAIVABLE_CHECKS, type CheckName } from '../schemas/steps.js';
import { kindOf } from './kinds.js';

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

function describeRollback({ hosts, objects, left, complete, healthy, symptoms = [] }: RollbackReport): string[] {
  const undone = listNames([...hosts, ...(objects ? ["the cluster's objects"] : [])]);
  const health = healthy === undefined ? '' : ` The cluster is ${healthy ? '' : 'NOT '}healthy.`;
  return [
    `${undone ? `Rolled back ${undone}.` : complete ? 'No host or object had to be put back.' : 'Nothing was rolled back.'}${health}`,
    ...symptoms.map((line) => `  ${line}`),
    ...left.map((what) => `Left: ${what}`),
    ...(complete ? [] : ['Mend the cause, then run slipway rollback to undo the rest.']),
  ];
}

function describeProof({ broken, unchecked }: NonNullable<RunSummary['proof']>): string[] {
  return [
    ...(broken.length > 0 ? ['The cluster is NOT healthy, though this run broke nothing that worked:'] : []),
    ...broken.map((line) => `  ${line}`),
    ...unchecked.map((line) => `Not proved: ${line}`),
  ];
}

/** How a run went, for people. `hint` may add a line under a failure. */
export function describeOutcome(summary: RunSummary, hint: (failure: Failure) => string[] = () => []): string {
  const { problems, failures, leftOut, rollback, state, changed, workflow, results } = summary;
  return [
    ...results,
    ...(summary.proof && state === 'succeeded' ? describeProof(summary.proof) : []),
    ...(problems.length > 0 ? describeFindings(problems) : []),
    ...leftOut.map((failure) => `Left out ${describeFailure(failure)}`),
    ...failures.flatMap((failure) => [describeFailure(failure), ...hint(failure)]),
    ...(state === 'cancelled' ? ['The run was cancelled.'] : []),
    ...(rollback ? describeRollback(rollback) : []),
    ...(!rollback && changed && (state === 'failed' || state === 'cancelled')
      ? [`The changes so far were kept. ${kindOf(workflow).advice ?? ''}`.trim()]
      : []),
  ].join('\n');
}
