// What a gate leads with: what restarts, what drains and what cannot be undone.
import type { Gate } from '../schemas/protocol/run.js';
import type { ChangeSummary } from '../schemas/protocol/scope.js';
import { HOST_STEPS } from '../schemas/steps.js';
import { namesOfHosts, type Proposal } from './actions.js';
import { tally } from './group.js';
import { listNames } from './outcome.js';
import type { Run } from './run.js';

const MOST_EFFECTS = 20;

function listed(proposal: Proposal, pick: (changes: ChangeSummary) => string[] | undefined): string[] {
  const lines = tally(proposal.flatMap(([place, changes]) => (pick(changes) ?? []).map((text) => ({ place, text }))));
  return lines.length > MOST_EFFECTS
    ? [...lines.slice(0, MOST_EFFECTS), `and ${lines.length - MOST_EFFECTS} more`]
    : lines;
}

/** Without the indented lines, and any sentence that only leads to those. */
const headingsOf = (lines: string[]): string[] =>
  lines.filter((line) => !line.startsWith(' ')).map((line) => line.replace(/\. [^.]*:$/, ''));

/** An approval lets the run go on to its other steps, which may have no gate. */
function elsewhereIn(run: Run, step: string): string[] {
  const { findings } = run.known;
  if (!findings || step === 'plan' || step === 'rollback') return [];
  const interrupted = HOST_STEPS.filter((other) => other !== step).flatMap((other) => {
    const hosts = namesOfHosts(run.hosts.filter((host) => run.pendingOn(host)[other]?.disruptive));
    return hosts.length > 0 ? [`the step ${other} interrupts services on ${listNames(hosts)}`] : [];
  });
  const { intent, opening } = findings;
  return [
    ...interrupted,
    ...(intent.drains?.members ? ['nodes are drained in turns'] : []),
    ...(opening.leaving.length > 0 ? [`it asks to remove ${listNames(namesOfHosts(opening.leaving))}`] : []),
  ];
}

export function effectsOf(
  run: Run,
  { step, irreversible }: Pick<Gate, 'step' | 'irreversible'>,
  proposal: Proposal,
): Gate['effects'] {
  return {
    restarts: listed(proposal, ({ effects }) => effects?.restarts),
    drains: listed(proposal, ({ effects }) => effects?.drains),
    losses: listed(proposal, ({ effects, losses }) => (irreversible ? headingsOf(losses) : effects?.losses)),
    elsewhere: elsewhereIn(run, step),
  };
}
