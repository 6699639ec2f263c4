// Who may approve, by `run.approvers`. A name is whatever the sender of a signal says; only the console checks one.
import { scheduledTask } from '../schemas/cluster/upkeep.js';
import type { RunSettings } from '../schemas/protocol/run.js';
import { listNames } from './outcome.js';

type Approvers = RunSettings['approvers'];

const isSame = (a: string, b: string): boolean => a.trim().toLowerCase() === b.trim().toLowerCase();

/** Why this person's approval does not count, if it does not. */
export function barredBy(approvers: Approvers, starter: string, by: string): string | undefined {
  if (!approvers) return undefined;
  const { otherThanStarter, names } = approvers;
  if (isSame(by, 'unknown') || isSame(by, '')) return 'run.approvers is set, so an approval must say who it is by';
  if (otherThanStarter && isSame(by, starter)) return `${by} started this run, and run.approvers asks for someone else`;
  if (names.length === 0 || names.some((name) => isSame(name, by))) return undefined;
  return `${by} is not among run.approvers, who are ${listNames(names)}`;
}

/** Upkeep carries out no edit, and a schedule has nobody to ask. A reset and a restore always have a gate of their own. */
const UNASKED: string[] = [...scheduledTask.options, 'reset', 'restore'];

/** Whether the run waits with its whole plan. Approvers with no gate to approve would guard nothing. */
export function asksAboutPlan(workflow: string, { approveBefore, approvers }: RunSettings): boolean {
  return !UNASKED.includes(workflow) && (approveBefore.includes('plan') || (!!approvers && approveBefore.length === 0));
}
