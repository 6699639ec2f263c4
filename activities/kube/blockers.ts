// What would stop a run's drains, found before any node is cordoned. It writes nothing.
import { SlipwayError } from '../../schemas/failure.js';
import type { Problem, Scope } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { ask } from './api.js';
import { budgetBlockers } from './blockers/budgets.js';
import type { Drains, Finding, Send, Situation } from './blockers/model.js';
import { podBlockers } from './blockers/pods.js';
import { readSituation } from './blockers/read.js';
import { rehearse } from './blockers/rehearse.js';
import { stagesOf } from './blockers/stages.js';
import { webhookBlockers } from './blockers/webhooks.js';
import { onAnyControlPlane } from './objects.js';

const MOST_PROBLEMS = 60;

export async function findBlockers(send: Send, drains: Drains, options: Situation['options']): Promise<Finding[]> {
  const situation = await readSituation(send, drains, options);
  const stages = stagesOf(situation);
  return [
    ...(await rehearse(send, situation, stages)).map((message) => ({ message })),
    ...webhookBlockers(situation, stages),
    ...podBlockers(situation),
    ...budgetBlockers(situation, stages),
  ];
}

export async function drainProblems(context: Context, scope: Scope, drains: Drains): Promise<Problem[]> {
  if (drains.hosts.length === 0 || scope.controlPlanes.length === 0) return [];
  const found = await onAnyControlPlane(context, scope, (remote) =>
    findBlockers((requests) => ask(context, remote, requests), drains, scope.settings.run.drain),
  ).catch((error: unknown): Finding[] => {
    if (!(error instanceof SlipwayError)) throw error;
    // The run may be what mends them.
    return [{ message: 'no API server answers, so what would block a drain is not known.', isDoubtful: true }];
  });
  const rest = found.slice(MOST_PROBLEMS);
  const more = {
    message: `${rest.length} more findings are not shown.`,
    isDoubtful: rest.every((each) => each.isDoubtful),
  };
  // They name no host, or run.maxFailedHosts could leave it out and go on.
  return [...found.slice(0, MOST_PROBLEMS), ...(rest.length > 0 ? [more] : [])].map((each) => ({
    check: 'drain',
    ...each,
  }));
}
