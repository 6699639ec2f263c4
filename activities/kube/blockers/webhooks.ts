// The fail-closed webhooks that answer now, but that a drain would leave with no pod.
import { listNames } from '../../../policy/outcome.js';
import { budgetsOf } from './budgets.js';
import { covers, creationOf, evictionOf, updateOf } from './matching.js';
import type { Finding, Pod, Situation, Webhook } from './model.js';
import type { Stage } from './stages.js';
import { describePods, describeWebhook } from './wording.js';

/** What could not be done without the webhook, once this turn has evicted all its backends. */
function dependence(situation: Situation, webhook: Webhook, backends: Pod[], stage: Stage): Finding | undefined {
  const nodes = situation.nodes.filter(({ name }) => stage.names.includes(name));
  const canMove = backends.some((pod) => stage.roomFor(pod).length > 0);
  if (!canMove && !situation.drains.isRemoval && nodes.some((node) => covers(webhook, updateOf(node))))
    return { message: 'the uncordoning of a node' };
  // These are races. A backend that is ending may answer for long enough.
  if (backends.every((pod) => covers(webhook, creationOf(situation, pod))))
    return { message: 'the creation of its own pods', isDoubtful: true };
  const others = stage.pods.filter((pod) => !backends.includes(pod));
  if (others.some((pod) => covers(webhook, evictionOf(situation, pod))))
    return { message: 'the eviction of other pods', isDoubtful: true };
  return undefined;
}

export function webhookBlockers(situation: Situation, stages: Stage[]): Finding[] {
  const isKept = (pod: Pod): boolean => budgetsOf(situation, pod).some(({ status }) => status.desiredHealthy > 0);
  return situation.webhooks.flatMap((webhook) => {
    const backends = webhook.backends.filter(({ health, isEnding }) => !isEnding && health !== 'failing');
    // Its conditions may exempt these very requests.
    if (webhook.matchConditions?.length || backends.every(isKept)) return [];
    const stage = stages.find(({ pods }) => backends.every((pod) => pods.includes(pod)));
    const needed = stage && dependence(situation, webhook, backends, stage);
    if (!needed) return [];
    const message =
      `${describeWebhook(webhook)} fails closed and covers ${needed.message}, but the drain of ` +
      `${listNames(stage.names)} would leave it no backend: it has only ${describePods(backends)}. Give it a second ` +
      'replica on another node and a disruption budget, narrow what it covers, or give it failurePolicy: Ignore.';
    return [{ ...needed, message }];
  });
}
