import type { ClusterSpec } from '../schemas/cluster/spec.js';
import type { AdoptionState } from '../schemas/protocol/adoption.js';
import type { Binding, Intent, ObjectSurvey, Opening, Recorded, Route, Survey } from '../schemas/protocol/findings.js';
import type { RunInput, RunName } from '../schemas/protocol/inputs.js';
import type { CommitPoint, Reached } from '../schemas/protocol/requests.js';
import type { RotationState } from '../schemas/protocol/rotation.js';
import type { Fault, RunSettings, RunSummary } from '../schemas/protocol/run.js';
import type { Claim, HostWork, Leaver, Purpose, Scope, Target, Write } from '../schemas/protocol/scope.js';
import type { HostStep } from '../schemas/steps.js';
import type { Decision } from '../schemas/stored/record.js';
import { namesOfHosts } from './actions.js';
import { Evidence } from './evidence.js';
import { KINDS, purposeOf, type Kind } from './kinds.js';

/** What a run says of its work. The rest of its summary is the engine's. */
export type Report = Pick<
  RunSummary,
  | 'number'
  | 'changed'
  | 'partial'
  | 'warnings'
  | 'problems'
  | 'leftOut'
  | 'rollback'
  | 'proof'
  | 'unfinished'
  | 'results'
  | 'drift'
  | 'fileDiffers'
  | 'archive'
  | 'decisions'
>;

/** What preflight found. */
export interface Findings {
  intent: Intent;
  opening: Opening;
  /** Those that the run goes on with. */
  hosts: Target[];
  surveys: Map<string, Survey>;
}

/** What the run has read of its cluster. */
interface Known {
  recorded?: Recorded;
  route?: Route;
  rotation?: RotationState;
  adoption?: AdoptionState;
  /** In an adoption: the hosts whose turn it is, or was last. */
  turn?: string[] | undefined;
  findings?: Findings;
  binding?: Binding;
  /** A commit point that could not be written to the record. */
  unrecorded?: CommitPoint;
  cancelled?: true;
  /** Null while the API server has not answered. */
  objects: ObjectSurvey | null;
}

/** What a run may have changed since its last commit point. */
export interface Written {
  hosts: ReadonlySet<string>;
  objects: boolean;
  etcdJoins: boolean;
  cordons: boolean;
}

const NOTHING_WRITTEN: Written = { hosts: new Set(), objects: false, etcdJoins: false, cordons: false };

/** These change nothing that runs, so a host has its settings without them. */
export const TRAILING_STEPS = ['addon-files', 'cleanup'];

/** All that a run knows and has done. Only these methods change it, and none has any other effect. */
export class Run<Input extends RunInput = RunInput> {
  readonly purpose: Purpose;
  readonly kind: Kind;
  readonly evidence = new Evidence();
  #hosts: ClusterSpec['hosts'];
  #scope: Scope;
  #known: Known = { objects: null };
  #report: Report = { changed: false, warnings: [], problems: [], leftOut: [], results: [], decisions: [] };
  #pending = new Map<string, HostWork>();
  #written = NOTHING_WRITTEN;
  #changedHosts = new Set<string>();
  #converged = { hosts: false, objects: false };
  #lastWrite = 0;
  /** `marked` is the write that put it in the record. */
  #commitPoint: { after: number; marked?: number } | undefined;
  #pausesOnFailure = false;
  #closed = false;

  constructor(
    readonly workflow: RunName,
    readonly input: Input,
  ) {
    const { hosts, ...settings } = input.spec;
    this.purpose = purposeOf(workflow);
    this.kind = KINDS[this.purpose];
    this.#hosts = hosts;
    this.#scope = { settings, controlPlanes: [] };
  }

  get scope(): Readonly<Scope> {
    return this.#scope;
  }

  /** What the run works towards: the input's spec, unless a phase has put another in its place. */
  get spec(): ClusterSpec {
    return { ...this.#scope.settings, hosts: this.#hosts };
  }

  get known(): Readonly<Known> {
    return this.#known;
  }

  get findings(): Findings {
    if (!this.#known.findings) throw new Error(`${this.workflow} has a phase that needs preflight before it.`);
    return this.#known.findings;
  }

  get report(): Readonly<Report> {
    return this.#report;
  }

  get written(): Written {
    return this.#written;
  }

  /** The control plane has been healthy, so its keys and data are in use. */
  get founded(): boolean {
    return this.findings.opening.founded || this.#commitPoint !== undefined;
  }

  /** No host ran a kubelet of this cluster when the run began. */
  get founding(): boolean {
    const { opening, intent, surveys } = this.findings;
    return !opening.founded || (!intent.limit && [...surveys.values()].every(({ isNew }) => isNew));
  }

  /** Those that the run works on. */
  get hosts(): Target[] {
    return this.remaining(this.findings.hosts);
  }

  get controlPlanes(): Target[] {
    return this.hosts.filter(({ role }) => role === 'control-plane');
  }

  get leftOut(): Set<string | undefined> {
    return new Set(this.#report.leftOut.map(({ host }) => host));
  }

  get hasWork(): boolean {
    const { objects } = this.#known;
    const pending = [objects?.pending ?? {}, ...this.hosts.map((host) => this.pendingOn(host))];
    return this.findings.opening.recordStale || !objects || pending.some((steps) => Object.keys(steps).length > 0);
  }

  /** A rollback undoes the writes with a higher sequence. */
  get committedUpTo(): number {
    return this.#commitPoint?.after ?? 0;
  }

  get isAtCommitPoint(): boolean {
    return this.#commitPoint?.marked === this.#lastWrite;
  }

  get pausesOnFailure(): boolean {
    return this.#pausesOnFailure || this.#scope.settings.run.onFailure === 'pause';
  }

  /** It has a claim to give back, and there is a record left to write that in. */
  get isOpen(): boolean {
    return this.#scope.claim !== undefined && !this.#closed;
  }

  /** Those of `hosts` that have not been left out. */
  remaining<Host extends Target>(hosts: Host[]): Host[] {
    const { leftOut } = this;
    return hosts.filter(({ name }) => !leftOut.has(name));
  }

  pendingOn({ name }: Target): Readonly<HostWork> {
    return this.#pending.get(name) ?? {};
  }

  hasChanged({ name }: Target): boolean {
    return this.#changedHosts.has(name);
  }

  /** Where all that is wanted has been applied. Halfway, a host that merely had nothing to do keeps its old settings. */
  reached(isEnd: boolean): Reached | undefined {
    if (this.kind.goal !== 'file' || this.#scope.noServices) return undefined;
    const isDone = (host: Target): boolean =>
      (this.#converged.hosts || (isEnd && this.hasChanged(host))) &&
      Object.keys(this.pendingOn(host)).every((step) => TRAILING_STEPS.includes(step));
    return { hosts: namesOfHosts(this.hosts.filter(isDone)), objects: this.#converged.objects };
  }

  /** Changes what is to be built. How the run goes about it stays. */
  aimAt({ hosts, ...settings }: ClusterSpec): void {
    this.#hosts = hosts;
    this.#scope = { ...this.#scope, settings: { ...settings, run: this.#scope.settings.run } };
  }

  goBy(run: RunSettings): void {
    this.#scope = { ...this.#scope, settings: { ...this.#scope.settings, run } };
  }

  narrow(scope: Partial<Omit<Scope, 'settings' | 'claim'>>): void {
    this.#scope = { ...this.#scope, ...scope };
  }

  learn(known: Partial<Known>): void {
    this.#known = { ...this.#known, ...known };
  }

  /** Those of this role that are to leave. Each is given once, so that nobody is asked twice about it. */
  takeLeavers(role: Leaver['role']): Leaver[] {
    const { findings } = this;
    const { leaving } = findings.opening;
    const opening = { ...findings.opening, leaving: leaving.filter((host) => host.role !== role) };
    this.learn({ findings: { ...findings, opening } });
    return leaving.filter((host) => host.role === role);
  }

  setPending(pending: Map<string, HostWork>): void {
    this.#pending = pending;
  }

  /** `warnings` and `results` are added to those so far. */
  tell({ warnings = [], results = [], ...rest }: Partial<Report>): void {
    const before = this.#report;
    this.#report = {
      ...before,
      ...rest,
      warnings: [...before.warnings, ...warnings],
      results: [...before.results, ...results],
    };
  }

  decided(decision: Decision): void {
    this.tell({ decisions: [...this.#report.decisions, decision] });
  }

  /** Notes changes that were not approved. */
  skip(changes: string[]): void {
    if (changes.length > 0) this.tell({ warnings: changes.map((change) => `Skipped: ${change}`), partial: true });
  }

  /** Goes on without the hosts that failed, if all are worker nodes and `run.maxFailedHosts` allows it. */
  leaveOut(faults: Fault[]): boolean {
    const isWorker = (name?: string): boolean =>
      this.#hosts.some((host) => host.name === name && host.role === 'worker');
    const leftOut = [...this.#report.leftOut, ...faults.map(({ step, host, message }) => ({ step, host, message }))];
    const isAllowed =
      new Set(leftOut.map(({ host }) => host)).size <= this.#scope.settings.run.maxFailedHosts &&
      faults.every(({ host, pinned }) => !pinned && isWorker(host));
    if (isAllowed) this.tell({ leftOut });
    return isAllowed;
  }

  claimed(claim: Claim): void {
    this.#scope = { ...this.#scope, claim };
  }

  /** The next write. Hosts refuse any earlier one from then on. */
  nextWrite(): Write {
    return { scope: this.#scope, sequence: ++this.#lastWrite };
  }

  /** Comes before the change, so that a rollback goes there even if it is cut short. */
  willChange(what?: keyof Written, hosts: Target[] = []): void {
    for (const { name } of hosts) this.#changedHosts.add(name);
    const now = what === 'hosts' ? new Set([...this.#written.hosts, ...namesOfHosts(hosts)]) : true;
    if (what) this.#written = { ...this.#written, [what]: now };
    this.evidence.outdate();
    this.tell({ changed: true });
  }

  stepsDone(steps: HostStep[], hosts: Target[]): void {
    for (const host of hosts) {
      const left = Object.entries(this.pendingOn(host)).filter(([step]) => !steps.includes(step as HostStep));
      this.#pending.set(host.name, Object.fromEntries(left));
    }
  }

  /** Every step that the hosts, or the objects, were due to have has had its turn. */
  converged(what: 'hosts' | 'objects'): void {
    this.#converged = { ...this.#converged, [what]: true };
  }

  /** From here, no rollback goes back over the writes so far. */
  commit(): void {
    this.#commitPoint = { after: ++this.#lastWrite };
    this.#written = NOTHING_WRITTEN;
  }

  /** The latest write changed the record, so no Temporal worker may go by an earlier copy. */
  amended(isCommitPoint: boolean): void {
    if (this.#scope.claim) this.claimed({ ...this.#scope.claim, amended: this.#lastWrite });
    if (isCommitPoint) this.#commitPoint = { after: this.committedUpTo, marked: this.#lastWrite };
  }

  /** In place of `run.onFailure`, where going back is no longer possible. */
  pauseOnFailure(pauses: boolean): void {
    this.#pausesOnFailure = pauses;
  }

  close(): void {
    this.#closed = true;
  }
}
