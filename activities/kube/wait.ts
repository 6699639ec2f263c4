import type { KubeObject } from '../../render/object.js';
import type { InputOf, ResultOf } from '../../schemas/protocol/activities.js';
import type { Scope, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { toMessage, asSlipwayError } from '../problems.js';
import { listed, saidIn } from '../remote/said.js';
import { read, runScript, script, type Output } from '../remote/script.js';
import { idOf, isReady, onAnyControlPlane, readObjects, readyCondition, unanswered } from './objects.js';
import { podFailure } from './pods.js';

const AWAIT_NODES = script('await-nodes');
const WATCH_COMPLETION = script('watch-completion');
const READ_LOG = script('read-log');
/** Long enough to see that a hook has ended already. */
const SHORTEST_WATCH_SECONDS = 3;
const TIMED_OUT = 124;
const NODE_REASONS = [
  'NetworkPluginNotReady',
  'container runtime is down',
  'PLEG is not healthy',
  'node is shutting down',
  'Kubelet stopped posting node status',
];

/** Watches Nodes from a control-plane host. Gives the script's output if time ran out. */
function watch(context: Context, scope: Scope, seconds: number, names: string[]): Promise<Output | undefined> {
  return onAnyControlPlane(context, scope, async (remote) => {
    const output = await runScript(context, remote, AWAIT_NODES, { args: [String(seconds), ...names] });
    if (output.code === 0) return undefined;
    if (output.records('late').length > 0) return output;
    throw unanswered(remote, output);
  });
}

/** Runs a watch until `isDone` takes a line that it prints or says. False if its time ran out first. */
export async function watchUntil(
  context: Context,
  scope: Scope,
  program: string,
  args: string[],
  isDone: (line: string) => boolean,
): Promise<boolean> {
  const done = new AbortController();
  const onLine = (line: string): void => void (!done.signal.aborted && isDone(line) && done.abort());
  const signal = AbortSignal.any([done.signal, ...(context.signal ? [context.signal] : [])]);
  await onAnyControlPlane(context, scope, async (remote) => {
    const output = await runScript(context, remote, program, { args, onLine, signal });
    output.remarks.forEach(onLine);
    if (!done.signal.aborted && output.code !== TIMED_OUT) throw unanswered(remote, output);
  }).catch((error: unknown) => {
    if (!done.signal.aborted) throw error;
  });
  return done.signal.aborted;
}

/**
 * Waits for a Job to complete or a Pod to succeed. If it fails or `seconds` pass, the error says what ails its pods and
 * withholds their logs. One that is gone has been deleted for having ended, and counts as complete, as it does for Helm.
 */
export async function awaitCompletion(
  context: Context,
  scope: Scope,
  object: KubeObject,
  seconds = scope.settings.run.readyTimeoutSeconds,
): Promise<void> {
  const { name, namespace = 'default' } = object.metadata;
  let end: string | undefined;
  const args = [String(Math.max(SHORTEST_WATCH_SECONDS, seconds)), namespace, `${object.kind}/${name}`];
  context.note(`waiting for ${idOf(object)} to complete`);
  await watchUntil(context, scope, WATCH_COMPLETION, args, (line) => {
    const isGone = line.startsWith('Error from server (NotFound)');
    end = isGone ? 'Complete' : /^state=.*\b(Complete|Succeeded|Failed)\b/.exec(line)?.[1];
    return end !== undefined;
  });
  if (end && end !== 'Failed') return;
  const what = end ? 'failed' : `has not completed after ${seconds} s`;
  throw await podFailure(context, scope, object, `${idOf(object)} ${what}`);
}

async function whyNotReady(context: Context, scope: Scope, host: Target, node?: KubeObject): Promise<string> {
  const said = readyCondition(node)?.message;
  const reason = said === undefined ? ': its kubelet has never reported' : listed(NODE_REASONS, said);
  const lines = [`not Ready after ${scope.settings.run.readyTimeoutSeconds} s${reason}`];
  const withheld = [`Node ${host.name}: ${said ?? 'no condition'}`];
  try {
    const remote = await context.tools.connect(scope.settings, host);
    withheld.push(...saidIn(await read(context, remote, READ_LOG, { args: ['kubelet'] })));
  } catch (error) {
    lines.push(asSlipwayError(error).message);
  }
  return toMessage(context, { message: lines.join('\n  '), withheld: withheld.join('\n') });
}

/** Waits for the Ready condition, and says of each host that does not reach it why not. */
export async function awaitReady(context: Context, request: InputOf<'awaitReady'>): Promise<ResultOf<'awaitReady'>> {
  const { scope, hosts } = request;
  const names = hosts.map(({ name }) => name);
  const late = await watch(context, scope, scope.settings.run.readyTimeoutSeconds, names);
  if (!late) return [];
  const { objects } = await readObjects(context, scope, []);
  const failures = hosts.map(async (host) => {
    const node = objects.get(`Node ${host.name}`);
    return node && isReady(node) ? [] : [{ host: host.name, message: await whyNotReady(context, scope, host, node) }];
  });
  return (await Promise.all(failures)).flat();
}

/** Whether an API server answers and every Node of these hosts is, or soon becomes, Ready. */
export async function checkHealth(context: Context, { scope, hosts }: InputOf<'checkHealth'>): Promise<boolean> {
  const { objects } = await readObjects(context, scope, []);
  const unready = hosts.filter((name) => [objects.get(`Node ${name}`)].some((node) => node && !isReady(node)));
  if (unready.length === 0 || scope.settings.network.plugin === 'none') return true;
  return !(await watch(context, scope, Math.min(60, scope.settings.run.readyTimeoutSeconds), unready));
}
