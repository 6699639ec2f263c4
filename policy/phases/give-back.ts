// Giving a cluster back to kubeadm: after an adoption that fails, and by `slipway adopt --abort`.
import type { Fault, RollbackReport } from '../../schemas/protocol/run.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { attempt, call, callOnHosts, proposing, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { turns } from '../turns.js';
import { findAdoption } from './adopt.js';
import { claimWith, refuseIfHeld } from './claim.js';
import { requireApproval } from './gates.js';
import { finishRun } from './record.js';

const STEP = 'rollback';

class GivingBack {
  readonly #report: RollbackReport = { hosts: [], objects: false, left: [], complete: false };
  readonly #faults: Fault[] = [];
  readonly #approved: string[] = [];
  readonly #disruptive = new Set<string>();

  /** `numbers` are those of the runs to undo, newest first. */
  constructor(
    private readonly run: Run,
    private readonly hosts: Target[],
    private readonly numbers: number[],
  ) {}

  *actions(): Actions<RollbackReport> {
    yield { type: 'boundary', step: STEP };
    yield* this.#plan();
    yield* this.#undoHosts();
    const report = this.#report;
    if (this.#faults.length === 0) {
      const shows = [{ sentence: "remove Slipway's objects, and check the cluster with kubeadm's own credentials" }];
      const symptoms = yield* attempt(call(STEP, 'handBack', { hosts: this.hosts }, { shows }), (faults) =>
        this.#fail(faults),
      );
      if (symptoms) Object.assign(report, { healthy: symptoms.length === 0, symptoms });
    }
    // Control planes last, so that the record lasts for another attempt.
    for (const role of ['worker', 'control-plane']) {
      const group = this.#faults.length > 0 ? [] : this.hosts.filter((host) => host.role === role);
      this.#fail((yield* callOnHosts(STEP, 'releaseHost', group, {})).faults);
    }
    report.left.push(...this.#faults.map(({ host = 'the cluster', message }) => `${host}: ${message}`));
    report.complete = this.#faults.length === 0;
    return { ...report, hosts: [...new Set(report.hosts)].sort() };
  }

  #fail(faults: Fault[]): void {
    this.#faults.push(...faults);
  }

  /** kubeadm's files must come back even where Slipway's have been edited. Each such edit is kept beside them. */
  *#plan(): Actions {
    for (const number of this.numbers) {
      const { results } = yield* callOnHosts(STEP, 'planHostUndo', this.hosts, { run: number, after: 0 });
      for (const [name, { questions, disruptive, lines, losses }] of results) {
        this.#approved.push(...(questions?.overwrite?.ids ?? []));
        if (disruptive) this.#disruptive.add(name);
        if (lines.length > 0) this.#report.hosts.push(name);
        this.run.tell({
          warnings: losses.map((loss) => `${name}: ${loss}. The edit is moved to /var/lib/slipway-kept.`),
        });
      }
    }
  }

  /** The hosts whose turn has failed go first, since the cluster can spare no other while they are down. */
  *#undoHosts(): Actions {
    const { run, hosts } = this;
    const inTurns = (some: Target[]): Target[][] =>
      turns({ ...run.spec, hosts }, some, ({ name }) => this.#disruptive.has(name));
    const failed = hosts.filter(({ name }) => run.known.turn?.includes(name));
    const others = hosts.filter((host) => !failed.includes(host)).toReversed();
    const [workers = [], controlPlanes = []] = ['worker', 'control-plane'].map((role) =>
      others.filter((host) => host.role === role),
    );
    for (const turn of [failed, ...inTurns(workers), ...inTurns(controlPlanes)].filter(({ length }) => length > 0)) {
      const isBlocked = this.#faults.some(({ host }) => !workers.some(({ name }) => name === host));
      if (isBlocked && turn.some(({ role }) => role !== 'worker')) {
        const message = 'it was left as it is, since another host has not come back';
        this.#fail(turn.map(({ name }) => ({ step: STEP, host: name, message })));
      } else yield* this.#undo(turn);
    }
  }

  *#undo(turn: Target[]): Actions {
    let left = turn;
    for (const number of this.numbers) {
      yield { type: 'boundary', step: STEP };
      const request = { run: number, after: 0, founded: true, approved: this.#approved };
      const { results, faults } = yield* callOnHosts(STEP, 'undoHost', left, request);
      this.#fail(faults);
      this.#report.left.push(...results.flatMap(([host, stays]) => stays.map((what) => `${host}: ${what}`)));
      left = left.filter(({ name }) => !faults.some(({ host }) => host === name));
    }
  }
}

function* giveBack(run: Run, hosts: Target[], numbers: number[]): Actions {
  const rollback = yield* new GivingBack(run, hosts, numbers.toReversed()).actions();
  run.tell({ rollback });
  if (!rollback.complete) return yield* finishRun(run, 'failed');
  run.close();
  run.tell({ unfinished: undefined, results: [`${run.spec.name} is kubeadm's again.`] });
}

export function giveBackAfterFailure(run: Run): Actions {
  return giveBack(run, run.findings.hosts, [...(run.known.adoption?.runs ?? []), run.scope.claim?.number ?? 0]);
}

export function* abortAdoption(run: Run): Actions {
  const { claimable, runs } = yield* findAdoption(run);
  if (!claimable) return;
  const { hosts, ailing, holder, revision, highestSeen } = claimable;
  run.learn({ turn: ailing });
  yield* refuseIfHeld(run, holder);
  run.narrow({ controlPlanes: hosts.filter(({ role }) => role === 'control-plane') });
  const sentence = `give ${run.spec.name} back to kubeadm, and remove what Slipway has put on its hosts`;
  const shows = [{ sentence, needsApproval: true }];
  const propose = proposing([sentence], undefined, { restarts: ['the control planes and the kubelets in turns'] });
  yield* requireApproval({ step: STEP, kind: 'overwrite', propose, shows });
  yield* claimWith(run, { revision, highestSeen });
  yield { type: 'roll-back', actions: giveBack(run, hosts, runs) };
  run.tell({ changed: true });
  const { complete, healthy } = run.report.rollback ?? {};
  if (!complete || !healthy) yield { type: 'refuse', failures: [] };
}
