import type { Effects } from '../../schemas/protocol/scope.js';
import type { Decision } from '../../schemas/stored/record.js';
import { askAtGate, proposing, RunFailure, type Actions, type AskAtGate, type Proposal } from '../actions.js';
import type { Run } from '../run.js';

/** Waits at a gate, and ends the run if it is rejected. */
export function* requireApproval(
  gate: Omit<AskAtGate, 'type' | 'isStep'>,
  isStep = true,
): Actions<Decision | undefined> {
  const { decision } = yield* askAtGate({ ...gate, isStep, cancellable: !isStep });
  if (decision?.verdict !== 'rejected') return decision;
  const message = `rejected by ${decision.by}${decision.reason ? `: ${decision.reason}` : ''}`;
  throw new RunFailure([{ step: gate.step, message }]);
}

/** Asks about a loss that is known without asking a host. */
export function approveLoss(step: string, lines: string[], effects?: Partial<Effects>): Actions<Decision | undefined> {
  return requireApproval({ step, kind: 'deletion', propose: proposing(lines, undefined, effects) });
}

export function isGated({ spec }: Run, step: string): boolean {
  return (spec.run.approveBefore as string[]).includes(step);
}

/** The gate that `run.approveBefore` puts before a step. */
export function* gateBefore(
  run: Run,
  step: string,
  what: string | (() => Actions<Proposal>),
  effects?: Partial<Effects>,
): Actions {
  const propose = typeof what === 'string' ? proposing([what], undefined, effects) : what;
  if (isGated(run, step)) yield* requireApproval({ step, kind: 'step', propose });
}

/** Waits for a person to say that the rest may follow the first host. `--yes` does not answer for them. */
export function* awaitCanary(success: string, failure?: string): Actions {
  const [asked, identity] = [failure ?? success, success].map((news) => [`${news}; go on with the rest`]);
  yield* requireApproval({ step: 'canary', kind: 'step', propose: proposing(asked ?? [], identity) });
}
