import { CancellationScope } from '@temporalio/workflow';
import type { Intent, Opening } from '../activities/cluster/open.js';
import type { Milestone } from '../activities/store/record.js';
import type { StepOptions } from '../activities/host/converge.js';
import type { ObjectSurvey, ObjectsRequest } from '../activities/objects/converge.js';
import { upstreamsOf, type HostWork, type Target, type Upstreams, type Write } from '../schemas/protocol/scope.js';
import type { HostStep, ObjectStep } from '../schemas/steps.js';
import { call, RunFailure } from './call.js';
import { turns } from './fleet.js';
import { preflight, type Findings } from './preflight.js';
import { withAnswers } from './questions.js';
import { CLUSTER, type Proposal, type Session } from './session.js';
import { actOnHosts, approveOverwrites, gate, leaveOut, notLeftOut, persist, tracked } from './step.js';
import { undo, type Written } from './undo.js';

const nothingWritten = (): Written => ({ hosts: new Set(), objects: false, etcdJoins: false, cordons: false });

/** A run that changes a cluster, step by step: what is left to do, in which turns, and the way back. */
export class Run {
  readonly opening: Opening;
  /** No host ran a kubelet of this cluster when the run began. */
  readonly founding: boolean;
  /** Since the last commit point. */
  written = nothingWritten();
  founded: boolean;
  /** Null while the API server has not answered. */
  objects: ObjectSurvey | null = null;
  private pending: Map<string, HostWork>;
  private readonly upstreams: Upstreams;
  private readonly changedHosts = new Set<string>();
  private commitSequence = 0;
  /** The write that put the last commit point in the record. */
  private marked: number | undefined;

  private constructor(
    readonly session: Session,
    readonly intent: Intent,
    private readonly findings: Findings,
  ) {
    const surveys = [...findings.surveys.values()];
    this.opening = findings.opening;
    this.founded = this.opening.founded;
    this.founding = !this.founded || (!intent.limit && surveys.every(({ isNew }) => isNew));
    this.pending = new Map([...findings.surveys].map(([name, { pending }]) => [name, pending]));
    this.upstreams = upstreamsOf(surveys.flatMap(({ resolvers }) => (resolvers ? [resolvers] : [])));
  }

  /** Runs preflight, and changes nothing. */
  static async inspect(session: Session, intent: Intent): Promise<Run> {
    const run = new Run(session, intent, await preflight(session, intent));
    if (run.founded && ['apply', 'repair'].includes(intent.purpose) && !session.scope.noServices)
      run.objects = await session.call('preflight', 'surveyObjects', { ...run.objectsRequest(), mayBeDown: true });
    return run;
  }

  /** Runs preflight, and claims the cluster if there is anything to change. */
  static async begin(session: Session, intent: Intent): Promise<Run> {
    const run = await Run.inspect(session, intent);
    if (run.hasWork) await run.claim();
    return run;
  }

  get hasWork(): boolean {
    const pending = [this.objects?.pending ?? {}, ...this.hosts.map((host) => this.pendingOn(host))];
    return this.opening.recordStale || !this.objects || pending.some((steps) => Object.keys(steps).length > 0);
  }

  async claim(): Promise<void> {
    const { session, opening, intent } = this;
    const { revision, addresses, deferred } = opening;
    const hosts = session.spec.hosts.filter(({ name }) => !deferred.includes(name));
    await approveOverwrites(session, opening.overwrites);
    await session.control.boundary('claim');
    await session.claim({
      revision,
      highestSeen: Math.max(0, ...[...this.findings.surveys.values()].map(({ lastRun = 0 }) => lastRun)),
      goal: intent.purpose === 'service' ? undefined : { hosts, addresses },
      from: intent.from,
    });
    if (intent.purpose !== 'restore') session.abandon = () => this.rollBack();
    // Each host was surveyed against the members as they were.
    if (opening.uid !== undefined && (opening.membersChanged || intent.from)) await this.survey();
  }

  /** Those that the run works on. */
  get hosts(): Target[] {
    return notLeftOut(this.session, this.findings.hosts);
  }

  get controlPlanes(): Target[] {
    return this.hosts.filter(({ role }) => role === 'control-plane');
  }

  pendingOn({ name }: Pick<Target, 'name'>): HostWork {
    return this.pending.get(name) ?? {};
  }

  /** Control planes singly, then workers by `maxUnavailable`, after all for which `isDisruptive` is false. */
  turns<Host extends Target>(hosts: Host[], isDisruptive: (host: Host) => boolean = () => true): Host[][] {
    const { spec } = this.session;
    return turns(hosts, isDisruptive, spec, spec.hosts.filter(({ role }) => role === 'worker').length);
  }

  /** Finds again what is left to do, after the members, the versions or etcd's data have changed. */
  async survey(): Promise<void> {
    const { session } = this;
    this.pending = await actOnHosts(session, 'survey', 'pendingOnHost', this.hosts, () => ({ scope: session.scope }));
    this.objects = null;
  }

  /** Converges a step on those of the hosts where it has work. Restarts take turns; all else goes side by side. */
  async onHosts(step: HostStep, among: Target[] = this.hosts, options: StepOptions = {}): Promise<void> {
    const { session } = this;
    const hosts = notLeftOut(session, among).filter((host) => this.pendingOn(host)[step]);
    if (hosts.length === 0) return;
    for (const { name } of hosts) session.control.report(step, name, 'waiting');

    await gate(session, step, () => this.propose(step, hosts, options));
    for (const turn of this.turns(hosts, (host) => !!this.pendingOn(host)[step]?.disruptive)) {
      await actOnHosts(session, step, 'applyHost', turn, () => ({ ...this.writeTo(turn), ...options, step }));
      if (!options.part) for (const host of turn) this.pendingOn(host)[step] = undefined;
    }
  }

  /** The next write, with a note that a rollback must go to these hosts. */
  writeTo(hosts: Target[]): Write {
    for (const { name } of hosts) for (const names of [this.written.hosts, this.changedHosts]) names.add(name);
    this.session.summary.changed = true;
    return this.session.write();
  }

  /** What a step would change on these hosts now. */
  async propose(step: HostStep, hosts: Target[], options: StepOptions = {}): Promise<Proposal> {
    const { session } = this;
    const request = { scope: session.scope, ...options, step };
    const { results, faults } = await session.onEachHost(step, 'planHost', notLeftOut(session, hosts), request);
    if (!leaveOut(session, faults)) throw new RunFailure(faults);
    return results;
  }

  /** Converges a step's objects through the API server. A run with a limit changes none but its Nodes. */
  async onObjects(step: ObjectStep): Promise<void> {
    const { session } = this;
    if (session.scope.noServices || (this.intent.limit && !this.founding && step !== 'nodes')) return;
    const { etcd, controlPlane } = session.spec;
    // Without static pods, no kubelet starts before its Node is made.
    const isUntouched = !this.founded || (step === 'nodes' && controlPlane.mode === 'systemd' && !!this.objects);
    const isEmpty = this.opening.uid === undefined && !etcd.external && isUntouched;
    if (!this.objects) {
      await persist(session, step, async () => {
        const request = { ...this.objectsRequest(), mayBeDown: false, isEmpty };
        this.objects = await call('surveyObjects', `${CLUSTER}: plan objects`, request);
        return [];
      });
    }
    const pending = this.objects?.pending[step];
    if (!pending) return;
    const propose = async (): Promise<Proposal> => [
      [CLUSTER, await session.call(step, 'planObjects', { ...this.objectsRequest(), step })],
    ];
    await gate(session, step, propose);
    await persist(session, step, async () => {
      const asks = pending.questions !== undefined || pending.losses.length > 0;
      const onRefusal = (headlines: string[]): void => session.skip(headlines);
      const { left = [] } = await withAnswers(session, { step, propose, asks, onRefusal }, (answers) => {
        this.written.objects = session.summary.changed = true;
        const request = { ...this.objectsRequest(), ...session.write(), ...answers, step, isEmpty };
        return tracked(session, step, 'applyObjects', request);
      });
      session.summary.warnings.push(...left);
      if (left.length > 0) session.summary.partial = true;
      return [];
    });
  }

  /** Waits for the Ready condition of every node that was not Ready, or that the run has changed. */
  async ready(): Promise<void> {
    const { session } = this;
    const { scope } = session;
    const inDoubt = (): Target[] =>
      this.hosts.filter(({ name }) => this.changedHosts.has(name) || this.objects?.notReady.includes(name));
    if (inDoubt().length === 0 || scope.settings.network.plugin === 'none' || scope.noServices) return;
    await persist(session, 'ready', async () => {
      const unready = await tracked(session, 'ready', 'awaitReady', { scope, hosts: inDoubt() });
      if (unready.length > 0) session.control.report('ready', CLUSTER, 'failed');
      return unready.map((failure) => ({ ...failure, step: 'ready', pinned: false }));
    });
  }

  /** No rollback goes back beyond here. From the first on, the cluster's keys and data are in use. */
  async commitPoint(milestone?: Milestone): Promise<void> {
    const { session } = this;
    if (session.scope.noServices || !session.scope.claim) return;
    if (!milestone && this.marked === session.lastWrite) return;
    this.founded = true;
    this.commitSequence = session.write().sequence;
    this.written = nothingWritten();
    await this.amendRecord('commit point', 'markCommitPoint', { ...milestone, after: this.commitSequence });
    this.marked = session.lastWrite;
  }

  /** A change to the record that a run has begun is never left in doubt by a cancellation. */
  async amendRecord(step: string, activity: 'markCommitPoint' | 'beginHop', fields: object): Promise<void> {
    const { session } = this;
    await persist(session, step, async () => {
      const write = session.write();
      await CancellationScope.nonCancellable(() =>
        call(activity, `${CLUSTER}: ${step}`, { ...write, ...fields } as never),
      );
      Object.assign(session.scope.claim ?? {}, { amended: write.sequence });
      return [];
    });
  }

  /** Ends a run that did not get through: back to the last commit point, unless the file says to keep what was done. */
  private async rollBack(): Promise<void> {
    const { session, findings, founded, written, commitSequence: after } = this;
    const { claim, settings } = session.scope;
    if (!claim || settings.run.onFailure === 'keep') return session.finish('failed');
    const undoing = {
      range: { run: claim.number, after },
      hosts: findings.hosts,
      written,
      founded,
      newcomers: after > 0 ? [] : this.opening.newcomers,
    };
    session.summary.rollback = await undo(session, undoing, () => 'failed');
  }

  private objectsRequest(): ObjectsRequest {
    return { scope: this.session.scope, hosts: this.hosts, upstreams: this.upstreams };
  }
}
