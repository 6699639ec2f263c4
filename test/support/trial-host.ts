import { Tools, type Context } from '../../activities/context.js';
import { HostComparison } from '../../activities/host/compare.js';
import { withInventory } from '../../activities/host/inventory.js';
import { observe, questionsAbout, type Depth, type Question } from '../../activities/host/observe.js';
import { inOneCommit } from '../../activities/host/one-commit.js';
import { findOrphans, questionsToGiveBack } from '../../activities/host/originals.js';
import { resetHost } from '../../activities/host/reset.js';
import { planHostUndo, releaseHost, undoHost } from '../../activities/host/roll-back.js';
import type { StepChanges } from '../../activities/host/survey.js';
import { commit, guards, writeToken, type Operation } from '../../activities/remote/commit.js';
import { journalled } from '../../activities/remote/journal.js';
import { loadClusterFile } from '../../config/index.js';
import { labDown, labUp, type Lab } from '../../lab/index.js';
import type { Resource } from '../../render/resource.js';
import { ASSUMED_FACTS, PLACEHOLDER_KEYS } from '../../render/view.js';
import type { Settings, Target } from '../../schemas/protocol/scope.js';
import { targetsIn } from './spec.js';
import { onHost } from './ssh-hosts.js';

/** A lab host that is changed as a run would change it, with any resources in place of rendered ones. */
export class TrialHost {
  /** The number of the latest run. */
  runs = 0;
  private readonly context: Context = {
    tools: new Tools('all'),
    runId: 'run',
    attempt: 1,
    note: () => undefined,
    hasEnded: async () => false,
  };

  private constructor(
    private readonly lab: Lab,
    readonly settings: Settings,
    readonly host: Target,
  ) {}

  static async up(name: string): Promise<TrialHost> {
    await labDown(name);
    const lab = await labUp({ name, hosts: 1 });
    const { spec } = await loadClusterFile(lab.clusterFile);
    return new TrialHost(lab, spec, targetsIn(spec)[0]!);
  }

  async down(): Promise<void> {
    await this.context.tools.close();
    await this.lab.down();
  }

  sh(script: string): Promise<string> {
    return onHost(this.lab, this.host.name, script);
  }

  async observe(questions: Question[], depth: Depth = 'settled') {
    return observe(this.context, await this.remote(), questions, depth);
  }

  async commit(operations: Operation[]): Promise<void> {
    await commit(this.context, await this.remote(), operations);
  }

  /** The commit that `applyHostSteps` would make of two steps with these resources, or of `cleanup`. */
  async commitFor(resources: Resource[], run: number, sequence: number, cleans: boolean) {
    const { context, settings, host } = this;
    const first = await this.observe(resources.flatMap(questionsAbout));
    const orphans = cleans ? await findOrphans(context, await this.remote(), first) : [];
    const more = [...first.inventory.paths, ...orphans].flatMap((path) => questionsToGiveBack(first, path));
    const seen = cleans ? await this.observe(more) : first;
    const steps = new Map([
      ['certificates', resources.slice(0, 4)],
      ['files', resources.slice(4)],
    ] as const);
    const comparison = new HostComparison({
      resources: steps,
      seen,
      orphans,
      facts: ASSUMED_FACTS,
      keys: PLACEHOLDER_KEYS,
      artifacts: context.tools.artifacts(settings),
      seconds: 1,
    });
    const made = new Set<string>();
    const due: StepChanges = [];
    for (const step of cleans ? (['cleanup'] as const) : steps.keys())
      due.push([step, await comparison.changes(step, { made })]);
    const token = writeToken(run, sequence, 1);
    const dropped = cleans ? comparison.unwanted() : { paths: [], services: [] };
    const operations = [
      ...guards(token, { uid: 'uid' }, settings.name, host.name),
      ...journalled(token, 'files', withInventory(seen, [inOneCommit(due)], dropped)),
    ];
    return { operations, subjects: due.flatMap(([, each]) => each).map(({ subject }) => subject) };
  }

  /** Gives what it changed. */
  async apply(resources: Resource[], run = ++this.runs, sequence = 1, cleans = false): Promise<string[]> {
    const { operations, subjects } = await this.commitFor(resources, run, sequence, cleans);
    if (subjects.length > 0) await this.commit(operations);
    return subjects;
  }

  /** A run that wants nothing any more. */
  letGo(run = ++this.runs, sequence = 1): Promise<string[]> {
    return this.apply([], run, sequence, true);
  }

  /** With `approves`, as if the gate for what somebody has edited since had been approved. */
  async undo(run: number, approves = false): Promise<string[]> {
    const request = { ...this.nextRun(), run, after: 0 };
    const asked = approves ? (await planHostUndo(this.context, request)).questions?.overwrite : undefined;
    return undoHost(this.context, { ...request, sequence: 2, approved: asked?.ids ?? [] });
  }

  reset(): Promise<string[]> {
    return resetHost(this.context, this.nextRun());
  }

  release(): Promise<void> {
    return releaseHost(this.context, this.nextRun());
  }

  private remote() {
    return this.context.tools.connect(this.settings, this.host);
  }

  private nextRun() {
    const { settings, host } = this;
    const claim = { uid: 'uid', number: ++this.runs, pins: {} };
    return { scope: { settings, controlPlanes: [host], claim }, host, sequence: 1 };
  }
}
