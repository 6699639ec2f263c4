import type { Failure, RollbackReport, RunSummary, Stop } from '../schemas/protocol/run.js';
import type { Problem } from '../schemas/protocol/scope.js';
import { WAIVABLE_CHECKS, type CheckName } from '../schemas/steps.js';
import type { Unfinished } from '../schemas/stored/record.js';
import { adviceAfter } from './kinds.js';
import { hasEnded } from './unfinished.js';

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

function describeWhat({ what, hosts, from, to }: Unfinished): string {
  if (from && to) {
    const part = from.etcd === to.etcd ? 'kubernetes' : 'etcd';
    return `upgrade ${part === 'etcd' ? 'of etcd ' : ''}from ${from[part]} to ${to[part]}`;
  }
  return hosts ? `${what} of ${listNames(hosts)}` : what;
}

const MEANWHILE: Record<Unfinished['what'], string> = {
  upgrade: 'Some daemons may still run the old version.',
  removal: 'To keep a host instead, have it in the file and apply that.',
  restore: 'The cluster may be down until it is finished.',
  adoption: "The hosts may run a mix of kubeadm's daemons and Slipway's.",
  reset: 'Some hosts may still have parts of the cluster.',
};

export function describeUnfinished(unfinished: Unfinished): string[] {
  return [
    `The ${describeWhat(unfinished)} is unfinished. ${MEANWHILE[unfinished.what]}`,
    `Finish it with: ${unfinished.command}`,
  ];
}

/** What a run that was terminated or lost has left, and what to do about it. */
export function describeStop({ workflow, outcome, number, unfinished }: Stop): string[] {
  if (unfinished) return describeUnfinished(unfinished);
  if (outcome !== 'abandoned') return [];
  if (number === undefined) return ['It had not begun to change the cluster. Run the same command again.'];
  return [`The changes so far were kept. ${adviceAfter(workflow)}`.trim()];
}

/** `rolled-back` alone would have people believe that, say, a removed host is back. */
export const describeKept = ({ kept }: { kept?: boolean | undefined }): string[] =>
  kept ? ['What the run did before its last commit point stays.'] : [];

function describeRollback(report: RollbackReport, isWhole: boolean, workflow: string): string[] {
  const again = ['adopt', 'abortAdoption'].includes(workflow) ? 'adopt --abort' : 'rollback';
  const { hosts, objects, left, complete, healthy, kept, symptoms = [] } = report;
  const undone = listNames([...hosts, ...(objects ? ["the cluster's objects"] : [])]);
  const health =
    healthy === undefined || (healthy && !isWhole) ? '' : ` The cluster is ${healthy ? '' : 'NOT '}healthy.`;
  return [
    `${undone ? `Rolled back ${undone}.` : complete ? 'No host or object had to be put back.' : 'Nothing was rolled back.'}${health}`,
    ...symptoms.map((line) => `  ${line}`),
    ...describeKept({ kept }),
    ...left.map((what) => `Left: ${what}`),
    ...(complete ? [] : [`Mend the cause, then run slipway ${again} to undo the rest.`]),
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
  const { problems, failures, leftOut, rollback, state, changed, workflow, results, unfinished } = summary;
  return [
    ...results,
    ...(summary.proof && state === 'succeeded' ? describeProof(summary.proof) : []),
    ...(problems.length > 0 ? describeFindings(problems) : []),
    ...leftOut.map((failure) => `Left out ${describeFailure(failure)}`),
    ...failures.flatMap((failure) => [describeFailure(failure), ...hint(failure)]),
    ...(state === 'cancelled' ? ['The run was cancelled.'] : []),
    ...(rollback ? describeRollback(rollback, !unfinished, workflow) : []),
    ...(!rollback && !unfinished && changed && (state === 'failed' || state === 'cancelled')
      ? [`The changes so far were kept. ${adviceAfter(workflow)}`.trim()]
      : []),
    ...(unfinished && hasEnded(summary) ? describeUnfinished(unfinished) : []),
  ].join('\n');
}
