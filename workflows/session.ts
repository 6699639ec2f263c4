import { CancellationScope } from '@temporalio/workflow';
import type { ClaimRequest } from '../activities/store/record.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { shortDigest } from '../schemas/digest.js';
import { digestOfInput, type RunInput } from '../schemas/protocol/inputs.js';
import { listNames } from '../policy/outcome.js';
import { asRecorded, type Decision, type RunEntry } from '../schemas/stored/record.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import type { ChangeSummary, Scope, Target, Write } from '../schemas/protocol/scope.js';
import { call, faultOf, RunFailure, type ActivityName, type InputOf, type ResultOf } from './call.js';
import { Control } from './control.js';
import { onEachHost, type FleetOutcome, type FleetWork, type HostActivity, type Report } from './fleet.js';
import { MORE_LINES, MOST_GATE_LINES } from './shared-lines.js';

/** The rest are undoing, or have a time limit of their own. */
const MAY_BE_CUT_SHORT: HostActivity[] = [
  'surveyHost',
  'pendingOnHost',
  'planHost',
  'applyHost',
  'applyHostSteps',
  'tryBinaries',
];

/** The name under which work on the API server shows in progress. */
export const CLUSTER = 'cluster';

/** What a gate asks about: changes, by the host that each is on. */
export type Proposal = [where: string, changes: ChangeSummary][];

/** `--yes` answers an overwrite and a deletion. A `grave` deletion waits for an approval that names its gate. */
export type GateKind = 'step' | 'overwrite' | 'deletion' | 'grave';

/** How work that is several steps shows in Temporal's timeline and in progress. */
export interface View {
  title: string;
  report: Report;
}

export function linesOf(proposal: Proposal, pick: (changes: ChangeSummary) => string[]): string[] {
  const places = new Map<string, string[]>();
  for (const [where, changes] of proposal) {
    const text = pick(changes).join('\n');
    if (text) places.set(text, [...(places.get(text) ?? []), where]);
  }
  const lines = [...places].flatMap(([text, names]) => [
    `${listNames(names)}:`,
    ...text.split('\n').map((line) => `  ${line}`),
  ]);
  return lines.length > MOST_GATE_LINES ? [...lines.slice(0, MOST_GATE_LINES), MORE_LINES] : lines;
}

export function firstSummary(input: RunInput, workflow: string): RunSummary {
  return {
    version: 1,
    cluster: input.spec.name,
    workflow,
    by: input.by,
    specDigest: digestOfInput(input),
    state: 'running',
    changed: false,
    decisions: [],
    ignoredSignals: [],
    warnings: [],
    problems: [],
    failures: [],
    leftOut: [],
    results: [],
  };
}

/** What every workflow has: its input, its controls, its claim on the cluster, and the numbering of its writes. */
export class Session {
  readonly control: Control;
  readonly scope: Scope;
  /** In place of the file's, where going back is no longer possible. */
  onFailure: 'pause' | undefined;
  /** What is done when the run does not get through. */
  abandon = (): Promise<void> => this.finish('failed');
  /** There is no record left to write the run's end in, or it has been written. */
  closed = false;
  /** The sequence of the latest write. */
  lastWrite = 0;
  private hosts: ClusterSpec['hosts'];

  constructor(
    readonly input: RunInput,
    workflow: string,
  ) {
    const { hosts, ...settings } = input.spec;
    this.hosts = hosts;
    this.scope = { settings, controlPlanes: [] };
    this.control = new Control(firstSummary(input, workflow));
  }

  get summary(): RunSummary {
    return this.control.summary;
  }

  /** What the run works towards: the input's spec, unless the workflow has put another in its place. */
  get spec(): ClusterSpec {
    return { ...this.scope.settings, hosts: this.hosts };
  }

  set spec({ hosts, ...settings }: ClusterSpec) {
    this.hosts = hosts;
    this.scope.settings = settings;
  }

  /**
   * Goes by the cluster's record, so that upkeep never carries out an edit of the file that has not been applied.
   * Gives the time by the worker's clock, and how the file stands to the record.
   */
  async followRecord(): Promise<Omit<ResultOf<'readRecord'>, 'spec' | 'holder'>> {
    await this.control.boundary('preflight');
    const { spec, holder, ...found } = await this.call('preflight', 'readRecord', { spec: this.spec });
    this.checkHolder(holder);
    this.spec = asRecorded(spec, this.spec);
    return found;
  }

  /** The next write. Hosts refuse any earlier one from then on. */
  write(): Write {
    return { scope: this.scope, sequence: ++this.lastWrite };
  }

  /** An activity about the whole cluster. Its error ends the run, as a failure of `step`. */
  async call<Name extends ActivityName>(step: string, name: Name, input: InputOf<Name>): Promise<ResultOf<Name>> {
    try {
      return await call(name, `${CLUSTER}: ${step}`, input);
    } catch (error) {
      throw new RunFailure([faultOf(error, step)]);
    }
  }

  onEachHost<Name extends HostActivity>(
    step: string,
    activity: Name,
    hosts: Target[],
    shared: FleetWork<Name>['shared'],
    view?: View,
  ): Promise<FleetOutcome<Name>> {
    const { concurrency, maxFailedHosts, slowHostSeconds } = this.scope.settings.run;
    const isPlan = activity.startsWith('plan');
    const spare = maxFailedHosts - new Set(this.summary.leftOut.map(({ host }) => host)).size;
    const stragglers =
      spare > 0 && MAY_BE_CUT_SHORT.includes(activity) ? { spare, seconds: slowHostSeconds } : undefined;
    return onEachHost(
      { activity, step: isPlan ? `plan ${step}` : step, title: view?.title, shared, hosts, concurrency, stragglers },
      this.hosts.length,
      view?.report ?? ((host, state) => isPlan || this.control.report(step, host, state)),
      () => this.control.boundary(step),
    );
  }

  /** Refuses to go on while another run holds the cluster. */
  checkHolder(holder: string | undefined): void {
    if (!holder || this.input.takeOver) return;
    const message = `the cluster is held by ${holder}. Wait for it, or pass --take-over if it will never finish.`;
    throw new RunFailure([{ step: 'claim', message }]);
  }

  async claim(request: Pick<ClaimRequest, 'revision' | 'highestSeen' | 'goal' | 'from'>): Promise<void> {
    const { workflow, by } = this.summary;
    const input = { ...request, scope: this.scope, run: { workflow, by }, takeOver: this.input.takeOver };
    // A claim that the run never heard of could not be given back.
    this.scope.claim = await CancellationScope.nonCancellable(() => this.call('claim', 'claimCluster', input));
    this.summary.number = this.scope.claim.number;
  }

  /** Gives the claim back. If that fails the hosts are right all the same, and the next run closes the entry. */
  async finish(outcome: RunEntry['outcome'], undone?: number): Promise<void> {
    if (!this.scope.claim || this.closed) return;
    this.closed = true;
    const ending = { ...this.write(), outcome, undone, decisions: this.summary.decisions.slice(-100) };
    await CancellationScope.nonCancellable(() => call('finishRun', `${CLUSTER}: record`, ending)).catch(
      (error: unknown) => {
        this.summary.warnings.push(
          `The cluster's record does not say that this run ended: ${faultOf(error, 'record').message}`,
        );
      },
    );
  }

  /**
   * Waits for a decision on what `propose` finds. An approval stands only if the changes are still the same when it
   * comes; otherwise the gate opens again. With nothing to show, there is no gate.
   */
  async gate(
    step: string,
    kind: GateKind,
    propose: () => Promise<Proposal>,
    first?: Proposal,
  ): Promise<{ decision?: Decision; proposal: Proposal }> {
    const pick = (changes: ChangeSummary): string[] => (kind === 'step' ? changes.lines : changes.losses);
    const idOf = (proposal: Proposal): string =>
      `${step}-${shortDigest([kind, proposal.map(([where, { digest }]) => [where, digest])])}`;
    for (let proposal = first ?? (await propose()); ;) {
      const [id, lines] = [idOf(proposal), linesOf(proposal, pick)];
      if (lines.length === 0) return { proposal };
      if (kind !== 'step' && kind !== 'grave' && this.input.yes) {
        return {
          proposal,
          decision: this.control.record(id, 'approved', { by: this.input.by, reason: 'approved in advance' }),
        };
      }
      const isFinal = proposal.some(([, { questions }]) => questions?.deletion?.irreversible ?? true);
      const gate = { id, step, lines, irreversible: kind === 'grave' || (kind === 'deletion' && isFinal) };
      const decision = await this.control.decide(gate, this.scope.settings.run.approvalTimeoutSeconds);
      if (decision.verdict === 'rejected') return { proposal, decision };
      // A pause may last, so the changes are looked at again only after it.
      await this.control.boundary(step);
      proposal = await propose();
      if (idOf(proposal) === id) return { proposal, decision };
    }
  }

  /** Notes deletions that were not approved. */
  skip(losses: string[]): void {
    this.summary.warnings.push(...losses.map((loss) => `Skipped: ${loss}`));
    if (losses.length > 0) this.summary.partial = true;
  }

  /** Asks about the losses in a proposal, and gives those that may go ahead. A rejected one is skipped. */
  async approveLosses(
    step: string,
    kind: Exclude<GateKind, 'step'>,
    propose: () => Promise<Proposal>,
    first?: Proposal,
  ): Promise<string[]> {
    const { decision, proposal } = await this.gate(step, kind, propose, first);
    return decision?.verdict === 'approved' ? [...new Set(proposal.flatMap(([, { losses }]) => losses))] : [];
  }
}
