import { CancellationScope, deprecatePatch, isCancellation } from '@temporalio/workflow';
import {
  CLUSTER,
  RunFailure,
  type Action,
  type Actions,
  type Call,
  type ChangeObjects,
  type FleetOutcome,
  type Proposal,
} from '../../policy/actions.js';
import { distinct } from '../../policy/distinct.js';
import type { Run } from '../../policy/run.js';
import type { Proof } from '../../schemas/protocol/proof.js';
import { traitsOf, type HostActivity } from '../../schemas/protocol/activities.js';
import type { Fault, HostState } from '../../schemas/protocol/run.js';
import type { Answers, ObjectOutcome, Target } from '../../schemas/protocol/scope.js';
import { callActivity, faultOf } from './call.js';
import type { Control } from './control.js';
import { onEachHost } from './fleet.js';
import { Gates } from './gates.js';

type Fleet = FleetOutcome<HostActivity>;

/** Carries out what a run has decided. Pauses, progress, gates and what a failure means live here, and nowhere else. */
export class Engine {
  private readonly gates: Gates;
  private readonly root = CancellationScope.current();

  constructor(
    private readonly run: Run,
    private readonly control: Control,
  ) {
    this.gates = new Gates(run, control);
  }

  async perform<Result>(actions: Actions<Result>): Promise<Result> {
    let next = actions.next();
    while (!next.done) {
      next = await this.carryOut(next.value).then(
        (result) => actions.next(result),
        (error: unknown) => {
          if (isCancellation(error)) this.control.cutOff();
          return actions.throw(error);
        },
      );
    }
    return next.value;
  }

  private async carryOut(action: Action): Promise<unknown> {
    switch (action.type) {
      case 'call':
        if (action.hosts)
          return action.isStep ? this.stepOnHosts(action, action.hosts) : this.callOnHosts(action, action.hosts);
        return this.asStepIf(action, () => this.call(action));
      case 'gate': {
        const ask = (): Promise<unknown> => this.gates.ask(action, () => this.perform(action.propose()));
        return action.cancellable
          ? new CancellationScope({ cancellable: true, parent: this.root }).run(ask)
          : this.asStepIf(action, ask);
      }
      case 'change-objects':
        return this.asStepIf(action.apply, () => this.changeObjects(action));
      case 'boundary':
        return this.control.boundary(action.step);
      case 'progress':
        return action.hosts.forEach((host) => this.control.report(action.step, host, action.state));
      case 'patched':
        return deprecatePatch(action.id);
      case 'announce':
        return undefined;
      case 'refuse':
        throw new RunFailure(action.failures);
      case 'roll-back':
        this.control.beginRollback();
        return CancellationScope.nonCancellable(() => this.perform(action.actions));
    }
  }

  /** Does a step's work at a boundary. Where its failure means a pause, it does the work again on resume. */
  private async asStepIf<Result>(
    { step, isStep }: Pick<Call, 'step' | 'isStep'>,
    work: () => Promise<Result>,
  ): Promise<Result | undefined> {
    if (!isStep) return work();
    for (;;) {
      await this.control.boundary(step);
      try {
        return await work();
      } catch (error) {
        const faults = error instanceof RunFailure ? error.faults : [faultOf(error, step)];
        if (this.run.leaveOut(faults)) return undefined;
        if (!this.run.pausesOnFailure && !faults.some(({ pinned }) => pinned)) throw new RunFailure(faults);
        await this.control.pauseOn(step, faults);
      }
    }
  }

  /** It is made anew for each try, since a write needs a new sequence. */
  private inputOf({ activity, input }: Call, hosts?: Target[]): never {
    const { kind, touches } = traitsOf(activity);
    if (touches) this.run.willChange(touches, hosts);
    return {
      ...input,
      ...(kind === 'write' ? this.run.nextWrite() : kind === 'read' && { scope: this.run.scope }),
    } as never;
  }

  private async call(action: Call): Promise<unknown> {
    const { step, activity, isStep } = action;
    const { unlisted, result: kind } = traitsOf(activity);
    const report = (state: HostState): unknown => isStep && !unlisted && this.control.report(step, CLUSTER, state);
    report('running');
    const result = await callActivity(activity, `${CLUSTER}: ${action.title ?? step}`, this.inputOf(action)).catch(
      (error: unknown) => {
        const fault = faultOf(error, step);
        report('failed');
        throw new RunFailure([fault]);
      },
    );
    // A proof that is no step only looks: what it finds is for the phase to judge.
    const failures = kind === 'proof' && isStep ? (result as Proof).failures : kind === 'failures' ? result : [];
    const all = (failures as Omit<Fault, 'step'>[]).map(({ host, message }) => ({ step, host, message }));
    // A server that refuses everything fails several tests in the same words.
    const faults = distinct(all);
    report(faults.length > 0 ? 'failed' : 'done');
    if (faults.length > 0) throw new RunFailure(faults);
    return result;
  }

  private async callOnHosts(action: Call, hosts: Target[]): Promise<Fleet> {
    const { run, control } = this;
    const { step, parts } = action;
    const activity = action.activity as HostActivity;
    const { mayLag, result } = traitsOf(activity);
    const { concurrency, maxFailedHosts, slowHostSeconds: seconds } = run.spec.run;
    const spare = maxFailedHosts - run.leftOut.size;
    const stepsOf = (host: string): string[] => (result === 'proposal' ? [] : (parts?.get(host) ?? [step]));
    const report = (host: string, state: HostState): void =>
      stepsOf(host).forEach((each) => control.report(each, host, state));
    const work = {
      activity,
      step: result === 'proposal' ? `plan ${step}` : step,
      title: action.title,
      shared: this.inputOf(action, action.hosts),
      hosts,
      concurrency,
      stragglers: spare > 0 && mayLag ? { spare, seconds } : undefined,
    };
    const outcome = await onEachHost(work, run.spec.hosts.length, report, () => control.boundary(step));
    // Of several steps, only the one that failed has failed. A resume looks at the others again.
    for (const { host = '', step: failed } of outcome.faults)
      for (const other of stepsOf(host).includes(failed) ? stepsOf(host) : [])
        if (other !== failed) control.report(other, host, 'waiting');
    return outcome;
  }

  /** A resume goes back only to the hosts that failed. */
  private async stepOnHosts(action: Call, hosts: Target[]): Promise<Fleet> {
    const done = new Map<string, Fleet['results'][number][1]>();
    const due = (): Target[] => this.run.remaining(hosts).filter(({ name }) => !done.has(name));
    if (due().length > 0) {
      await this.asStepIf(action, async () => {
        const { results, faults } = await this.callOnHosts(action, due());
        for (const [host, result] of results) done.set(host, result);
        if (faults.length > 0) throw new RunFailure(faults);
      });
    }
    return { results: [...done], faults: [] };
  }

  /** Does the work with the gates' answers, and asks again if it meets a change that they did not cover. */
  private async changeObjects({ propose, asks, apply }: ChangeObjects): Promise<ObjectOutcome> {
    const proposal = (): Promise<Proposal> => this.perform(propose());
    for (let asking = asks; ; asking = true) {
      const answers: Answers = asking ? await this.gates.askAboutObjects(apply, proposal) : { approved: [] };
      const outcome = (await this.call({ ...apply, input: { ...apply.input, ...answers } })) as ObjectOutcome;
      if (!outcome.unasked) return outcome;
    }
  }
}
