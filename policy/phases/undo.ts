// The way back. It is a change like any other, with turns, drains and gates.
import type { Fault, RollbackReport } from '../../schemas/protocol/run.js';
import type { HostUndo, ObjectOutcome, Target, UndoRange } from '../../schemas/protocol/scope.js';
import {
  askAtGate,
  attempt,
  call,
  callOnHosts,
  changeObjects,
  CLUSTER,
  namesOfHosts,
  proposing,
  type Actions,
  type Proposal,
} from '../actions.js';
import type { Run, Written } from '../run.js';
import { turns } from '../turns.js';
import { DRAINING } from './drain.js';
import { isGated, requireApproval } from './gates.js';
import { proves, sampleOf, takeBaseline, withControlPlanes } from './proof.js';
import { noteRemoval } from './record.js';
import { proveUndone, proveUndoneTurn, unblockDaemons } from './undo-proof.js';

const STEP = 'rollback';
/** For the pods of the objects that a rollback has deleted to end: twice the usual grace period. */
const PODS_END_SECONDS = 60;

export interface Undoing {
  range: UndoRange;
  hosts: Target[];
  written: Written;
  founded: boolean;
  /** The hosts that were no members at the commit point. */
  newcomers: string[];
  /** A person asked for it. A failing run's own rollback waits for nobody unless something would be lost. */
  asked: boolean;
  /** False where the run brought up the cluster's first nodes, so that they have no pod to spare. */
  drains: boolean;
  /** An earlier rollback of the same run stopped partway. */
  partlyUndone?: boolean | undefined;
}

const stayingCordoned = (fault: Fault): Fault => ({ ...fault, message: `${fault.message}\n  It stays cordoned.` });

/** Puts back all that can be put back, whatever fails on the way. */
export class Undo {
  readonly #report: RollbackReport = { hosts: [], objects: false, left: [], complete: false };
  readonly #faults = new Map<string | undefined, Fault>();
  #plans = new Map<string, HostUndo>();
  #approved: string[] = [];
  #cordons: boolean;
  #isSound = true;

  constructor(
    private readonly run: Run,
    private readonly of: Undoing,
  ) {
    this.#cordons = of.written.cordons;
  }

  /** Hosts go before objects: the API server may be what is broken, and a kubelet must stop before its Node goes. */
  *actions(): Actions<RollbackReport> {
    const { founded, range, written, newcomers, hosts, asked } = this.of;
    yield { type: 'boundary', step: STEP };
    // Before the cluster is founded, its members and objects go with etcd's data.
    if (founded && written.etcdJoins) yield* this.#attempt("etcd's members", call(STEP, 'undoEtcdJoins', range));
    yield* this.#approve();
    if (asked && founded && proves(this.run)) yield* attempt(takeBaseline(this.run, this.#stayers()));

    const stopping = this.#reachable().filter(({ name }) => this.of.drains && this.#plans.get(name)?.stopsKubelet);
    const leaving = asked ? namesOfHosts(stopping).filter((name) => newcomers.includes(name)) : [];
    if (leaving.length > 0) yield* noteRemoval(this.run, { leaving });
    const held = yield* this.#drain(stopping);
    const isHeld = ({ name }: Target): boolean => held.some(({ host }) => host === name);
    let stranded: Fault[] = [];
    // Where no answer came, the rest of the rollback may be what mends the API server.
    if (asked && held.some(({ refused }) => refused)) {
      stranded = this.of.partlyUndone ? held.map(stayingCordoned) : [];
      this.#fail([...held, ...stranded]);
      if (leaving.length > 0) yield* attempt(noteRemoval(this.run, { back: leaving }));
    } else {
      yield* this.#undoHosts(this.#reachable().filter((host) => !isHeld(host)));
      const late = stopping.filter(isHeld);
      if (founded && written.objects) yield* this.#attempt("the cluster's objects", this.#undoObjects(late));
      // What held the drain may have been one of the run's own objects.
      stranded = yield* this.#drain(late, PODS_END_SECONDS);
      this.#fail(stranded.map(stayingCordoned));
      yield* this.#undoHosts(this.#reachable().filter(isHeld));
      const names = namesOfHosts(this.#reachable().filter((host) => stopping.includes(host))).filter((name) =>
        newcomers.includes(name),
      );
      if (names.length > 0) yield* this.#attempt('Nodes', call(STEP, 'deleteNodes', { names }));
    }
    const shows = written.cordons ? [{ sentence: 'uncordon the nodes that Slipway has drained' }] : [];
    // The other hosts may have no route to a stranded node's pods any more, so it must get no new ones.
    const others = namesOfHosts(hosts).filter((name) => !stranded.some(({ host }) => host === name));
    const lifted = stranded.length > 0 ? { names: others } : {};
    if (this.#cordons && others.length > 0)
      yield* this.#attempt('cordons', call(STEP, 'uncordonNodes', lifted, { shows }));
    if (this.#faults.size === 0 && newcomers.length > 0) yield* this.#release();

    const report = this.#report;
    report.hosts.sort();
    report.left.push(...[...this.#faults.values()].map(({ host, message }) => `${host}: ${message}`));
    report.complete = this.#faults.size === 0;
    if (!founded) return report;
    const { isSound, ...health } = yield* proveUndone(this.run, hosts, this.#stayers());
    this.#isSound = isSound;
    const halfway = hosts
      .filter((host) => this.#isHalfJoined(host))
      .map(({ name }) => `${name}: it is a member, and its control plane has yet to be started`);
    if (halfway.length === 0) return { ...report, ...health };
    return { ...report, healthy: false, symptoms: [...halfway, ...(health.symptoms ?? [])] };
  }

  /** Whether the cluster is no worse off than it was before the run. */
  get isSound(): boolean {
    return this.#isSound;
  }

  /** The hosts that are proved, of those that remain members. */
  #stayers(): Target[] {
    const { hosts, newcomers, written, asked } = this.of;
    const members = withControlPlanes(this.run, hosts).filter(
      (host) => !newcomers.includes(host.name) && !this.#isHalfJoined(host),
    );
    return sampleOf(members, ({ name }) => (asked ? !!this.#plans.get(name)?.lines.length : written.hosts.has(name)));
  }

  /** It had joined etcd at the commit point, and had no API server yet, so none is waited for. */
  #isHalfJoined(host: Target): boolean {
    const { run, of } = this;
    if (of.asked || !proves(run) || of.newcomers.includes(host.name)) return false;
    const isUnstarted =
      run.pendingOn(host)['control-plane'] ?? this.#plans.get(host.name)?.steps?.includes('control-plane');
    return run.findings.opening.newcomers.includes(host.name) && !!isUnstarted;
  }

  #reachable(): Target[] {
    return this.of.hosts.filter(({ name }) => this.of.written.hosts.has(name) && !this.#faults.has(name));
  }

  #fail(faults: Fault[]): void {
    for (const fault of faults) this.#faults.set(fault.host, fault);
  }

  /** What goes wrong in one part is noted under `what`, and does not stop the next. */
  #attempt<Result>(what: string, part: Actions<Result>): Actions<Result | undefined> {
    return attempt(part, (faults) => this.#fail(faults.map((fault) => ({ ...fault, host: what }))));
  }

  *#planHosts(): Actions<Proposal> {
    const { results, faults } = yield* callOnHosts(STEP, 'planHostUndo', this.#reachable(), this.of.range);
    this.#fail(faults);
    this.#plans = new Map(results);
    return results;
  }

  *#planObjects(spared: string[] = []): Actions<Proposal> {
    return [[CLUSTER, yield* call(STEP, 'planObjectUndo', { ...this.of.range, spared })]];
  }

  *#planAll(): Actions<Proposal> {
    const onHosts = yield* this.#planHosts();
    return [...onHosts, ...((this.of.founded && (yield* attempt(this.#planObjects()))) || [])];
  }

  /** Every gate that the hosts have comes before the first of them is changed. */
  *#approve(): Actions {
    const { run, of } = this;
    let first: Proposal | undefined = yield* this.#planHosts();
    const plans = [...this.#plans];
    const steps = plans.flatMap(([, { steps = [], stopsKubelet }]) => [...steps, ...(stopsKubelet ? ['drain'] : [])]);
    const leaving = plans.flatMap(([name, { stopsKubelet }]) =>
      stopsKubelet && of.newcomers.includes(name) ? name : [],
    );
    if (of.asked && steps.some((step) => isGated(run, step))) {
      yield* requireApproval({ step: STEP, kind: 'step', propose: () => this.#planAll() }, false);
      first = undefined;
    }
    if (of.asked && of.drains && leaving.length > 0) {
      const lines = leaving.map((name) => `remove ${name}: drain it, delete its Node, and put it back as it was`);
      yield* requireApproval(
        { step: 'remove', kind: 'deletion', propose: proposing(lines, undefined, { drains: leaving }) },
        false,
      );
      first = undefined;
    }
    const propose = (): Actions<Proposal> => this.#planHosts();
    const { decision, proposal } = yield* askAtGate({
      step: STEP,
      kind: 'overwrite',
      propose,
      first,
      isStep: false,
      shows: [],
    });
    if (decision?.verdict === 'approved')
      this.#approved = proposal.flatMap(([, { questions }]) => questions?.overwrite?.ids ?? []);
  }

  /** Gives the faults of the hosts that still have their pods. After a refusal, no further host is tried. */
  *#drain(hosts: Target[], patienceSeconds = 0): Actions<Fault[]> {
    const batches = turns({ ...this.run.spec, hosts: this.of.hosts }, hosts);
    for (const [index, batch] of batches.entries()) {
      this.#cordons = true;
      const { faults } = yield* callOnHosts('drain', 'drainNode', batch, { patienceSeconds }, DRAINING);
      const [fault] = faults;
      if (!fault) continue;
      const message = `it was not drained, since ${fault.host} could not be`;
      return [
        ...faults,
        ...batches
          .slice(index + 1)
          .flat()
          .map(({ name }) => ({ ...fault, host: name, message })),
      ];
    }
    return [];
  }

  *#undoHosts(hosts: Target[]): Actions {
    const { range, founded } = this.of;
    const isDisruptive = ({ name }: Target): boolean => !!this.#plans.get(name)?.disruptive;
    const all = turns({ ...this.run.spec, hosts: this.of.hosts }, hosts.toReversed(), isDisruptive);
    for (const [index, turn] of all.entries()) {
      if (turn.every(({ name }) => this.#faults.has(name))) continue;
      yield { type: 'boundary', step: STEP };
      const { results, faults } = yield* callOnHosts(STEP, 'undoHost', turn, {
        ...range,
        founded,
        approved: this.#approved,
      });
      this.#fail(faults);
      for (const [host, left] of results) {
        if (this.#plans.get(host)?.lines.length) this.#report.hosts.push(host);
        this.#report.left.push(...left.map((what) => `${host}: ${what}`));
      }
      if (!founded || !proves(this.run)) continue;
      const undone = turn.filter(({ name }) => !this.#faults.has(name) && !this.of.newcomers.includes(name));
      for (const host of undone.filter((each) => each.role === 'control-plane' && !this.#isHalfJoined(each)))
        yield* unblockDaemons(host, this.#plans.get(host.name)?.steps);
      if (this.of.asked && turn.some(isDisruptive))
        this.#fail(yield* proveUndoneTurn(this.run, undone, this.#stayers(), all.slice(index + 1).flat()));
    }
  }

  /** The Nodes of the hosts that are `undrained` stay, or their pods would go with them. */
  *#undoObjects(undrained: Target[]): Actions {
    const spared = undrained.map(({ name }) => `Node ${name}`);
    let proposed = false;
    const propose = function* (this: Undo): Actions<Proposal> {
      const proposal = yield* this.#planObjects(spared);
      proposed = proposal.some(([, { lines }]) => lines.length > 0);
      return proposal;
    }.bind(this);
    yield { type: 'boundary', step: STEP };
    const apply = { step: STEP, activity: 'undoObjects', input: { ...this.of.range, spared }, isStep: false } as const;
    const outcome: ObjectOutcome | string[] = yield* changeObjects(propose, true, apply);
    // An open run's history may have what was left as a bare list.
    this.#report.left.push(...(Array.isArray(outcome) ? outcome : outcome.left));
    this.#report.objects = Array.isArray(outcome) ? proposed : outcome.lines.length > 0;
  }

  /** Frees the hosts that the run brought in. If they are all that there are, the cluster is no more. */
  *#release(): Actions {
    const { run } = this;
    const isNew = ({ name }: Target): boolean => this.of.newcomers.includes(name);
    const workers = this.#reachable().filter(({ role }) => role === 'worker');
    // Worker nodes first: one that is left claiming a cluster which no control plane remembers would be refused.
    for (const group of [workers.filter(isNew), run.scope.controlPlanes.filter(isNew)]) {
      this.#fail((yield* callOnHosts(STEP, 'releaseHost', group, {})).faults);
      if (this.#faults.size > 0) return;
    }
    run.narrow({ controlPlanes: run.scope.controlPlanes.filter((host) => !isNew(host)) });
    if (run.scope.controlPlanes.length === 0) run.close();
  }
}
