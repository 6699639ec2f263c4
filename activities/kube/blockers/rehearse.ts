// The fail-closed webhooks that do not answer a drain's dry runs, or that refuse them.
import { listNames } from '../../../policy/outcome.js';
import type { Response } from '../api.js';
import { grouped } from '../fields.js';
import type { Status } from '../refusal.js';
import type { Send, Situation, Webhook } from './model.js';
import type { Stage } from './stages.js';
import { trialsOf, type Trial } from './trials.js';
import { describeWebhook } from './wording.js';

const LARGEST_BATCH = 32;
/** After this, what has been found must do. */
const MOST_MS = 30_000;
const SAID = /^(?:(admission webhook)|Internal error occurred: failed calling webhook) "([^"]+)"/;

interface Verdict {
  webhook: Webhook;
  isSilent: boolean;
}

function verdictOf({ act, webhooks }: Trial, { status, body }: Response): Verdict | undefined {
  const [, denied, name] = SAID.exec((body as Status | null)?.message ?? '') ?? [];
  const webhook = webhooks.find((each) => each.name === name);
  // A webhook that moves a pod in its own time refuses with 429 meanwhile, and a drain then asks again. What it says
  // of a stand-in tells nothing of the real replacement.
  const isHarmless = denied && (act === 'replacement' || (act === 'eviction' && status === 429));
  return webhook && !isHarmless ? { webhook, isSilent: !denied } : undefined;
}

/** Its pods are on their way up, or wait for a node that the run gives back first. */
function willAnswer({ backends }: Webhook, stage: Stage): boolean {
  return !backends.some(({ health }) => health === 'ready') && backends.some((pod) => stage.mayServe(pod));
}

function describeVerdicts(verdicts: [Trial, Verdict][]): string[] {
  const groups = grouped(
    verdicts.map(([trial, { webhook, isSilent }]) => [
      `${describeWebhook(webhook)} ${isSilent ? 'fails closed and does not answer, which stops' : 'denies'}`,
      { ...trial, isSilent },
    ]),
  );
  return [...groups].map(([refuses, trials]) => {
    const acts = [...grouped(trials.map(({ act, names }) => [act, names]))].map(
      ([act, names]) => `the ${act} of ${listNames(names.flat())}`,
    );
    const remedy = trials[0].isSilent
      ? 'Mend it, delete it, or give it failurePolicy: Ignore.'
      : 'To see its reason, run kubectl drain with --dry-run=server.';
    return `${refuses} ${acts.join(' and ')}. ${remedy}`;
  });
}

/** A webhook that does not answer takes its whole timeout each time. So batches start small, and it is asked no more. */
export async function rehearse(send: Send, situation: Situation, stages: Stage[]): Promise<string[]> {
  const deadline = Date.now() + MOST_MS;
  const verdicts = new Map<Trial, Verdict>();
  let left = trialsOf(situation, stages);
  for (let size = 1; left.length > 0 && Date.now() < deadline; size = Math.min(2 * size, LARGEST_BATCH)) {
    const batch = left.splice(0, size);
    const responses = await send(batch.map(({ request }) => request));
    for (const [index, trial] of batch.entries()) {
      const response = responses[index];
      const verdict = response && verdictOf(trial, response);
      if (!verdict) continue;
      const alike = verdict.isSilent ? left.filter(({ webhooks }) => webhooks.includes(verdict.webhook)) : [];
      for (const each of [trial, ...alike]) verdicts.set(each, verdict);
      left = left.filter((each) => !verdicts.has(each));
    }
  }
  return describeVerdicts(
    [...verdicts].filter(([{ stage }, { webhook, isSilent }]) => !(isSilent && willAnswer(webhook, stage))),
  );
}
