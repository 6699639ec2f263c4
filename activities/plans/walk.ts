// A plan is a run's own actions, listed where the engine would carry them out.
import pLimit from 'p-limit';
import {
  CLUSTER,
  namesOfHosts,
  RunFailure,
  type Action,
  type Actions,
  type AskAtGate,
  type Call,
  type Statement,
  type Verdict,
} from '../../policy/actions.js';
import type { Run } from '../../policy/run.js';
import { actionsOf } from '../../policy/workflows.js';
import { traitsOf, type ActivityName } from '../../schemas/protocol/activities.js';
import type { Plan } from '../../schemas/protocol/plan.js';
import type { Target } from '../../schemas/protocol/scope.js';
import type { Change } from '../remote/change.js';

/** A change, and where it is made. */
export interface Found extends Omit<Change, 'action' | 'operations' | 'undo'> {
  host?: string | undefined;
  step: string;
  action: string;
  drains?: string[] | undefined;
}

/** What an activity would give, and the changes that it would make, learnt without making them. */
export interface Prediction {
  result?: unknown;
  changes?: Omit<Found, 'host'>[];
}

/** `input` is the activity's own. */
export type Predict = (activity: ActivityName, input: object) => Promise<Prediction>;

function asChange(step: string, { sentence, host, irreversible, needsApproval, drains }: Statement): Found {
  const [action = '', ...rest] = sentence.split(' ');
  const gate = needsApproval ? (irreversible && action === 'remove' ? 'deletion' : 'overwrite') : undefined;
  const drained = drains === true ? [host ?? CLUSTER] : drains;
  return { host, step, action, subject: rest.join(' '), disruptive: true, irreversible, gate, drains: drained };
}

export class Walk {
  readonly changes: Found[] = [];
  readonly turns: Plan['turns'] = [];
  readonly warnings: string[] = [];

  constructor(
    private readonly run: Run,
    private readonly predict: Predict,
  ) {}

  /** Goes through the run as if every gate were approved and nothing failed. */
  async finish(): Promise<void> {
    await this.follow(actionsOf(this.run)).catch((error: unknown) => {
      if (!(error instanceof RunFailure)) throw error;
    });
  }

  private async follow<Result>(actions: Actions<Result>): Promise<Result> {
    let next = actions.next();
    while (!next.done) next = actions.next(await this.note(next.value));
    return next.value;
  }

  private async note(action: Action): Promise<unknown> {
    switch (action.type) {
      case 'call':
        return this.call(action);
      case 'change-objects':
        return (await this.call(action.apply)) ?? { lines: [], left: [] };
      case 'gate':
        return this.gate(action);
      case 'announce':
        return this.changes.push(asChange(action.step, action));
      case 'roll-back':
        return this.follow(action.actions);
      case 'refuse': {
        const { report, known } = this.run;
        this.warnings.push(...action.failures.map(({ message }) => message.replace(/^the /, 'The ')));
        const isSurveyed = [...(known.findings?.surveys.values() ?? [])].some(({ hostKey }) => hostKey);
        if (report.problems.length > 0 && !isSurveyed) throw new RunFailure([]);
        return undefined;
      }
      default:
        return undefined;
    }
  }

  private async gate({ step, kind, propose, first, shows }: AskAtGate): Promise<Verdict> {
    const proposal = first ?? (kind === 'step' ? [] : await this.follow(propose()));
    const losses = proposal.flatMap(([where, { losses: lines }]) =>
      lines.map((sentence) => ({
        sentence,
        ...(where !== CLUSTER && { host: where }),
        irreversible: true,
        needsApproval: true,
      })),
    );
    this.changes.push(...(shows ?? losses).map((statement) => asChange(step, statement)));
    return { proposal, decision: { verdict: 'approved', by: this.run.input.by, at: '' } };
  }

  private async call({ step, activity, input, hosts: given, isStep, shows = [] }: Call): Promise<unknown> {
    const { run } = this;
    const { kind, touches, result, unlisted } = traitsOf(activity);
    const hosts = given && (isStep ? run.remaining(given) : given);
    if (hosts?.length === 0) return { results: [], faults: [] };
    if (touches) run.willChange(touches, hosts);
    if (kind === 'write' && result !== 'proposal' && !unlisted)
      this.turns.push({ step, hosts: hosts && namesOfHosts(hosts) });
    const shared = { ...input, ...(kind === 'write' ? run.nextWrite() : kind === 'read' && { scope: run.scope }) };
    const seen = await pLimit(run.spec.run.concurrency).map(hosts ?? [undefined], async (host: Target | undefined) => ({
      host: host?.name,
      ...(await this.predict(activity, { ...shared, host })),
    }));
    for (const { host, changes = [] } of seen)
      this.changes.push(
        ...shows.map((each) => asChange(step, { host, ...each })),
        ...changes.map((each) => ({ ...each, host })),
      );
    return hosts ? { results: seen.map(({ host, result: each }) => [host, each]), faults: [] } : seen[0]?.result;
  }
}
