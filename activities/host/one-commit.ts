import type { HostStep } from '../../schemas/steps.js';
import type { Change } from '../remote/change.js';
import type { Operation } from '../remote/commit.js';
import type { StepChanges } from './survey.js';

interface Placed {
  step: HostStep;
  operation: Operation;
}

/** The second of each pair can start before the first is healthy. Not so kube-proxy, which needs its Node's address. */
const SIDE_BY_SIDE = [
  ['kubelet', 'kube-apiserver'],
  ['etcd', 'kube-apiserver'],
] as const;

const awaits =
  (daemon: string) =>
  ({ operation: [name, subject] }: Placed): boolean =>
    (name === 'await' || name === 'await_pod') && subject === daemon;

/** Moves a wait to just before a later operation, if both are there. */
function postpone(all: Placed[], from: number, before: number): void {
  if (from >= 0 && before > from) all.splice(before - 1, 0, ...all.splice(from, 1));
}

/**
 * The changes of several steps as one, with a mark wherever the step changes. No wait is dropped, but some let other
 * work go on: flags are checked while files are written, and a daemon loads beside the one that follows it.
 */
export function inOneCommit(steps: StepChanges): Change {
  const all = steps.flatMap(([step, changes]) =>
    changes.flatMap(({ operations }) => operations.map((operation): Placed => ({ step, operation }))),
  );
  const endOfChecks = all.findIndex(({ operation: [name] }) => name === 'end_checks');
  postpone(all, endOfChecks, all.length);
  for (const [first, next] of SIDE_BY_SIDE) postpone(all, all.findIndex(awaits(first)), all.findIndex(awaits(next)));
  return {
    action: 'update',
    subject: steps.map(([step]) => step).join(', '),
    operations: all.flatMap(({ step, operation }, index): Operation[] =>
      step === all[index - 1]?.step ? [operation] : [['step', step], operation],
    ),
    undo: steps.flatMap(([, changes]) => changes.flatMap(({ undo }) => undo)),
  };
}
