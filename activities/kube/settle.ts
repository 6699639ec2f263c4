// Waits until Kubernetes has done what a step's objects ask for.
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../../render/object.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Scope } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { idOf, isJob, isReady, onAnyControlPlane } from './objects.js';
import { stepOf } from './ownership.js';
import { podFailure } from './pods.js';
import { Progress, STEADY_MS, type Verdict } from './progress.js';
import { lookAt, runsPods } from './sights.js';

/** Long enough to see that a workload has rolled out already. */
const SHORTEST_SECONDS = 3;
const LONGEST_PAUSE_MS = 1000;

type Judged = Verdict & { progress: Progress };

/** Each look takes processor time from what it waits for, so they get rarer, and rarer still where they are slow. */
export function pause({ signal }: Context, began: number, looked: number): Promise<void> {
  const now = Date.now();
  return sleep(Math.max(now - looked, Math.min(LONGEST_PAUSE_MS, 50 + (now - began) / 20)), undefined, { signal });
}

/** Whether to stop waiting, `overdue` milliseconds after the deadline. */
export function isOver(states: Verdict['state'][], overdue: number): boolean {
  const has = (...some: Verdict['state'][]): boolean => states.some((state) => some.includes(state));
  if (has('failed')) return true;
  if (overdue >= 0) return !has('confirming') || overdue > 2 * STEADY_MS;
  return !has('waiting', 'confirming', 'slow') && (has('looping') || !has('crashing'));
}

async function watch(
  context: Context,
  scope: Scope,
  objects: KubeObject[],
  down: string[],
  seconds: number,
): Promise<Judged[]> {
  const began = Date.now();
  for (let open = objects.map((object) => new Progress(object)); ;) {
    const looked = Date.now();
    const wanted = open.map(({ object }) => object);
    const sights = await onAnyControlPlane(context, scope, (remote) => lookAt(context, remote, wanted, down));
    const judged = sights
      .map((sight, index) => ({ progress: open[index] as Progress, ...(open[index] as Progress).judge(sight) }))
      .filter(({ state }) => state !== 'done');
    const states = judged.map(({ state }) => state);
    if (isOver(states, Date.now() - began - seconds * 1000)) return judged;
    // A container may exit only because another workload, such as its database, is not up yet.
    if (states.includes('waiting') || states.includes('slow'))
      for (const { state, progress } of judged) if (state === 'crashing' || state === 'looping') progress.forgive();
    open = judged.map(({ progress }) => progress);
    context.note(`waiting for ${idOf((judged.find(({ state }) => state !== 'left') as Judged).progress.object)}`);
    await pause(context, began, looked);
  }
}

async function failureOf(context: Context, scope: Scope, judged: Judged, what: string): Promise<SlipwayError> {
  const { object } = judged.progress;
  const cause = 'line' in judged ? judged.line : `${idOf(object)} ${what}`;
  if (!runsPods(object)) return new SlipwayError(cause);
  const { message, withheld } = await podFailure(context, scope, object, cause);
  const advice = isJob(object) ? '\n  Kubernetes does not run it again until it is deleted.' : '';
  return new SlipwayError(message + advice, { withheld });
}

/** Waits for the objects side by side, for `seconds` in all. Gives what is not done though nothing has failed, and why. */
export async function awaitSettled(
  context: Context,
  scope: Scope,
  objects: KubeObject[],
  nodes: KubeObject[],
  seconds = scope.settings.run.readyTimeoutSeconds,
): Promise<string[]> {
  const began = Date.now();
  const down = nodes.filter((node) => !isReady(node)).map(({ metadata }) => metadata.name);
  const stalled = down.length === nodes.length ? objects.filter(runsPods) : [];
  const awaited = objects.filter((object) => !stalled.includes(object));
  const judged =
    awaited.length > 0 ? await watch(context, scope, awaited, down, Math.max(SHORTEST_SECONDS, seconds)) : [];

  const failed = judged.filter(({ state }) => state === 'failed');
  // Short of an outright failure, all of them, since one may be waiting only for another.
  const faulty = failed.length > 0 ? failed : judged.filter((each) => !('line' in each));
  const isLate = Date.now() - began >= seconds * 1000;
  const what = isLate ? `is not available after ${scope.settings.run.readyTimeoutSeconds} s` : 'keeps crashing';
  const failures: SlipwayError[] = [];
  for (const each of faulty) failures.push(await failureOf(context, scope, each, what));
  if (failures.length > 0)
    throw new SlipwayError(failures.map(({ message }) => message).join('\n'), {
      withheld: failures.flatMap(({ withheld }) => withheld || []).join('\n'),
    });

  const left = stalled.map((object) => ({ object, line: `${idOf(object)} has not started, since no node is Ready` }));
  for (const each of judged) {
    const { object } = each.progress;
    const isStuck = each.state === 'slow' && isJob(object);
    const line = 'line' in each ? each.line : '';
    left.push({
      object,
      line: isStuck ? (await podFailure(context, scope, object, `${line} after ${seconds} s`)).message : line,
    });
  }
  // The pod network is what makes nodes Ready, and the run waits for that next.
  return left.filter(({ object }) => down.length === 0 || stepOf(object) !== 'pod-network').map(({ line }) => line);
}
