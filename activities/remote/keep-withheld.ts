import { isLoginFailure } from '../../policy/preflight.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec, Machine } from '../../schemas/cluster/index.js';
import type { Problem, Scope, Target } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { bounded, PLAN_POINTER } from '../problems.js';
import { clipped, keepWithheld } from './withheld.js';

/** What an activity's input may say of the cluster. */
export interface Whereabouts {
  scope?: Scope;
  spec?: ClusterSpec;
  input?: { spec: ClusterSpec };
  host?: Target;
}

/** The control planes come first, since `slipway logs` then need not ask a whole fleet. */
function keepersOf({ scope, input, spec = input?.spec, host }: Whereabouts, result: unknown): Machine[] {
  const { problems = [] } = Object(result) as { problems?: Problem[] };
  const refused = problems.filter(isLoginFailure).map((each) => each.host);
  const answered = scope?.controlPlanes.filter(({ hostKey }) => hostKey) ?? spec?.hosts.filter(isControlPlane) ?? [];
  const own = host && !answered.some(({ name }) => name === host.name) ? [host] : [];
  return [...answered, ...own].filter(({ name }) => !refused.includes(name));
}

/** Has a host keep what an activity withheld, and gives the sentence that says how to read it. */
async function keep(context: Context, input: Whereabouts, activityId: string, result: unknown): Promise<string> {
  const { runId, tools, withheld = [] } = context;
  const settings = input.scope?.settings ?? input.spec ?? input.input?.spec;
  const run = input.scope?.claim?.number;
  const texts = withheld.map(({ message, text }, index) => (index > 0 ? `\n${message}\n${text}` : text));
  const keeper =
    settings &&
    (await keepWithheld(context, settings, keepersOf(input, result), `${runId}-${activityId}`, {
      version: 1,
      cluster: settings.name,
      runId,
      run,
      host: input.host?.name,
      at: new Date().toISOString(),
      message: bounded(tools.redactor.text(withheld[0]?.message ?? '')),
      text: clipped(tools.redactor.text(texts.join('\n'))),
    }));
  if (!keeper)
    return run === undefined ? PLAN_POINTER : 'More was said, but it is withheld, and no host could keep it.';
  const where = isControlPlane(keeper) ? '' : ` --host ${keeper.name}`;
  return PLAN_POINTER.replace('--plan', `--run ${run ?? runId}${where}`);
}

/** An activity's result or message, in which each mention of withheld text now says where that is kept. */
export async function withTextKept<T>(context: Context, input: Whereabouts, activityId: string, result: T): Promise<T> {
  if (!context.withheld?.length || result === undefined) return result;
  const pointer = await keep(context, input, activityId, result);
  return JSON.parse(JSON.stringify(result).replaceAll(PLAN_POINTER, pointer)) as T;
}
