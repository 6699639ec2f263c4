// Carries out a step's plan: each chart in its turn, with its hooks around its objects.
import type { ReleaseRecord } from '../../schemas/stored/release.js';
import { objectChange, type ObjectChange } from '../kube/change.js';
import { faultOf } from './expand.js';
import { releaseOf } from './live-charts.js';
import { recording } from './release-store.js';
import { HookRun, type HookContext } from './run-hooks.js';
import { UnmetNeed } from './template.js';
import { changesOfTurn, type PlannedEvent, type StepPlan, type Transition, type Turn } from './turns.js';

const MOST_PASSES = 2;

/** A plan with the gates' answers, and the means to carry it out. */
export interface Delivery extends HookContext {
  plan: StepPlan;
  /** What a gate refused, or the run may not do. */
  spared: Set<ObjectChange>;
}

export interface Progress {
  made: ObjectChange[];
  /** What is not as was asked, and why. */
  left: string[];
  /** The charts that have had their turn. */
  served: Set<string>;
}

const unawaited = (changes: ObjectChange[]): ObjectChange[] => changes.map((each) => ({ ...each, awaited: undefined }));

const waitsFor = (changes: ObjectChange[]): ObjectChange[] =>
  changes.flatMap(({ awaited }) => (awaited ? [objectChange('wait for', awaited, { awaited })] : []));

class Round {
  constructor(
    private readonly of: Delivery,
    private readonly progress: Progress,
  ) {}

  /** False if it stopped at a chart that must be rendered again, for what the others have made. */
  async run(): Promise<boolean> {
    const { plan } = this.of;
    const { served, made } = this.progress;
    const turns = plan.turns.filter((turn) => !served.has(turn.chart.source.addon));
    if (!turns.some((turn) => changesOfTurn(turn).length > 0)) {
      await this.finish([...plan.first, ...plan.last]);
      return true;
    }
    const before = made.length;
    // An object that something changes back at once must not keep the rounds going.
    const applied = new Set(made.map(({ subject }) => subject));
    await this.commit(unawaited(this.allowed(plan.first).filter(({ subject }) => !applied.has(subject))));
    const waits = waitsFor(this.allowed(plan.first));
    for (const turn of turns) {
      const { source, release } = turn.chart;
      if (release instanceof UnmetNeed) {
        // What it lacks may be the work of a manifest's controller.
        await this.commit(waits);
        if (made.length > before) return false;
        throw faultOf(source, release);
      }
      if (made.length > before && (await turn.chart.isStale())) return false;
      await this.take(turn);
      served.add(source.addon);
    }
    await this.finish([...waits, ...plan.last]);
    return true;
  }

  private allowed(changes: ObjectChange[]): ObjectChange[] {
    return changes.filter((change) => !this.of.spared.has(change));
  }

  private async commit(all: ObjectChange[]): Promise<void> {
    const changes = this.allowed(all);
    if (changes.length === 0) return;
    this.progress.left.push(...(await this.of.commit(changes)));
    this.progress.made.push(...changes.filter(({ action }) => action !== 'wait for'));
  }

  private isBarred({ headline, pre, post }: Transition): boolean {
    return [headline, ...pre.shown, ...post.shown].some((change) => this.of.spared.has(change));
  }

  private async save(transition: Transition, fields: Partial<ReleaseRecord>): Promise<void> {
    transition.record = { ...transition.record, ...fields };
    await this.of.commit([recording(transition.record, transition.found)]);
  }

  private async hooks(transition: Transition, plan: PlannedEvent): Promise<void> {
    if (plan.hooks.length === 0) return;
    const { done } = transition.record;
    const run = new HookRun(this.of, plan, transition.record);
    if (!done.includes(plan.event)) {
      await run.run();
      await this.save(transition, { done: [...done, plan.event] });
      this.progress.made.push(...plan.shown);
    }
    this.progress.left.push(...(await run.tidy()));
  }

  private async take({ transition, crds, objects, followers }: Turn): Promise<void> {
    if (!transition) return this.commit([...crds, ...objects, ...followers]);
    if (this.isBarred(transition)) {
      this.progress.left.push(`${transition.headline.subject} is left as it is, since one of its hooks may not run`);
      return;
    }
    // First, so that nothing comes to use a generated value that the cluster does not remember.
    await this.save(transition, {});
    this.progress.made.push(transition.headline);
    await this.commit(crds);
    await this.hooks(transition, transition.pre);
    // Helm does not wait here either, and a chart's pods may need its post hook in order to start.
    await this.commit(unawaited(this.allowed(objects)));
    await this.hooks(transition, transition.post);
    await this.save(transition, { settled: true, done: [] });
    await this.commit([...waitsFor(this.allowed(objects)), ...followers]);
  }

  /** A release that is to go, but of which anything must stay, stays whole as far as its hooks and its record go. */
  private async finish(changes: ObjectChange[]): Promise<void> {
    const { plan, spared } = this.of;
    const staying = new Set([...spared].map(({ subject }) => subject));
    const leaving = plan.leaving.filter(
      (each) => !this.isBarred(each) && !each.record.objects.some((id) => staying.has(id)),
    );
    if (leaving.length === 0) return this.commit(changes);
    await this.commit(changes.filter(({ listing }) => listing !== null));
    for (const each of leaving) await this.hooks(each, each.pre);
    await this.commit(changes.filter(({ listing }) => listing === null));
    for (const each of leaving) {
      await this.hooks(each, each.post);
      await this.of.commit([recording(each.record, each.found, true)]);
      this.progress.made.push(each.headline);
    }
  }
}

/**
 * Makes the changes that `prepare` plans, and plans again when a chart would see the cluster otherwise. That is so at its
 * turn, or once more at the end for a chart that looks for what a later one brings. False if a gate must be asked first.
 */
export async function deliver(prepare: () => Promise<Delivery | undefined>, progress: Progress): Promise<boolean> {
  for (let passes = 1; ;) {
    const delivery = await prepare();
    if (!delivery) return false;
    if (!(await new Round(delivery, progress).run())) continue;
    const mayDiffer = delivery.plan.turns.some(({ chart }) => releaseOf(chart)?.readsCluster);
    if (!mayDiffer || progress.made.length === 0 || passes++ === MOST_PASSES) return true;
    progress.served.clear();
  }
}
