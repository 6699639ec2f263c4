import { setTimeout as sleep } from 'node:timers/promises';
import { reportsVersion } from '../../schemas/cluster/versions.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Settings, Write } from '../../schemas/protocol/scope.js';
import type { Context } from '../context.js';
import { commit, type Operation } from '../remote/commit.js';
import { failureOf } from '../remote/said.js';
import { read, runScript, script, type Output } from '../remote/script.js';
import { tokenOf } from '../store/record.js';
import { ask, get } from './api.js';
import { onAnyControlPlane, unanswered } from './objects.js';
import type { Status } from './refusal.js';
import { watchUntil } from './wait.js';

const DRAIN = script('drain');
const WATCH_NODE = script('watch-node');
const KUBELET_START = script('kubelet-start');
const READ_LOG = script('read-log');
/** How often a kubelet looks whether it has anything to report. */
const REPORT_SECONDS = 10;

export const NODE_LEASES = '/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases';

export interface Lease {
  metadata: { name: string };
  spec: { renewTime?: string };
}

function drainOptions({ run: { drain } }: Settings): string[] {
  return [
    `--timeout=${drain.timeoutSeconds}s`,
    `--grace-period=${drain.gracePeriodSeconds ?? -1}`,
    `--delete-emptydir-data=${drain.deleteEmptyDirData}`,
    `--force=${drain.force}`,
    `--disable-eviction=${drain.disableEviction}`,
  ];
}

const BUDGET = /^The disruption budget ([a-z\d.-]+) (?:needs (\d+) healthy pods and has (\d+))?/;
const WEBHOOK = /^(?:admission webhook|Internal error occurred: failed calling webhook) "([a-z\d.-]+)"/;
const UNDELETABLE =
  /^cannot delete .*\(use --(force|delete-emptydir-data) to override\): ((?:[a-z\d-]+\/[a-z\d.-]+(?:, |$))+)$/;

/** From the API server's answer to an eviction. The rest of that may be an admission webhook's words. */
function whyHeld(answer: string | undefined): string {
  const { status, message = '', details } = JSON.parse(answer || '{}') as Status;
  const cause = details?.causes?.find(({ reason }) => reason === 'DisruptionBudget');
  const [, budget, needs, has] = BUDGET.exec(cause?.message ?? '') ?? [];
  if (budget)
    return `The disruption budget ${budget} ${needs ? `needs ${needs} healthy pods and has ${has}` : 'holds it'}`;
  const [, webhook] = WEBHOOK.exec(message) ?? [];
  if (webhook) return `the admission webhook ${webhook} does not let it go`;
  return status === 'Failure' ? 'the API server refuses to evict it' : 'it has not ended';
}

export function drainFailure(output: Output): SlipwayError {
  const refused = output.lines('said').flatMap((line) => {
    const [, option, pods] = UNDELETABLE.exec(line) ?? [];
    if (!option) return [];
    return option === 'force'
      ? [`no controller would replace ${pods} (use run.drain.force to override)`]
      : [`the emptyDir data of ${pods} would be lost (use run.drain.deleteEmptyDirData to override)`];
  });
  const evictions = output.names('eviction ');
  const held = evictions.map((name) => `${name.replace('eviction', 'pod')}: ${whyHeld(output.text(name))}`);
  return new SlipwayError(['its pods did not all leave', ...held, ...new Set(refused)].join('\n  '), {
    withheld: [...new Set(output.lines('said'))].join('\n'),
  });
}

/** Evicts a node's pods, within their disruption budgets. A node that is gone is drained. */
export function drainNode(context: Context, request: InputOf<'drainNode'>): Promise<void> {
  const { scope, host } = request;
  const deadline = Date.now() + (request.patienceSeconds ?? 0) * 1000;
  context.note('waiting for its pods to leave');
  return onAnyControlPlane(context, scope, async (remote) => {
    const args = [tokenOf(context, request), host.name, ...drainOptions(scope.settings)];
    const drain = (): Promise<Output> => runScript(context, remote, DRAIN, { args });
    let output = await drain();
    while (output.code === 2 && Date.now() < deadline)
      output = await sleep(2000, undefined, { signal: context.signal }).then(drain);
    if (output.code === 0) return;
    if (output.code === 2) throw drainFailure(output);
    const [overtaken] = output.values('fail');
    if (overtaken) throw new SlipwayError(overtaken);
    throw unanswered(remote, output);
  });
}

/** kubectl's words for a request that is wrong, and not just unlucky. */
const REFUSED = /\((Invalid|BadRequest|Forbidden|NotFound)\)| is invalid|denied the request/;

/** Throws on the error of a commit that ran kubectl, as one to retry if the API server only failed to answer. */
function retryUnlessRefused(error: unknown): never {
  if (!(error instanceof SlipwayError) || !/^the API server|^the deletion/.test(error.message)) throw error;
  throw REFUSED.test(error.withheld ?? '') ? error : new SlipwayError(error.message, { transient: true, cause: error });
}

/** Commits on any control-plane host whose API server takes it. */
async function throughApi(context: Context, write: Write, operation: Operation): Promise<void> {
  await onAnyControlPlane(context, write.scope, (remote) =>
    commit(context, remote, [['fence', tokenOf(context, write)], operation]).catch(retryUnlessRefused),
  );
}

export function uncordonNodes(context: Context, request: InputOf<'uncordonNodes'>): Promise<void> {
  return throughApi(context, request, ['uncordon', request.names?.join(' ') ?? '']);
}

export function deleteNodes(context: Context, request: InputOf<'deleteNodes'>): Promise<void> {
  const seconds = request.scope.settings.run.readyTimeoutSeconds;
  return throughApi(context, request, ['delete_nodes', seconds, request.names.join(' ')]);
}

/** Waits for a report of Ready, and of the right version, from the kubelet that runs now. An earlier one's may stand. */
export async function awaitNode(context: Context, { scope, host }: InputOf<'awaitNode'>): Promise<void> {
  const { kubernetes, run, network } = scope.settings;
  const own = await context.tools.connect(scope.settings, host);
  const started = Number((await read(context, own, KUBELET_START)).values('started')[0]) * 1000;
  let since = started;
  let last = 'its kubelet has not reported';
  const isUp = (line: string): boolean => {
    const [, status, time = '', version = ''] = /^(True|False|Unknown),([^,]*),([^,]*)$/.exec(line) ?? [];
    if (!(Date.parse(time) >= since)) return false;
    last = `its kubelet reports ${version} and Ready=${status}`;
    return (status === 'True' || network.plugin === 'none') && reportsVersion(version, kubernetes.version);
  };
  const watch = (seconds: number): Promise<boolean> =>
    watchUntil(context, scope, WATCH_NODE, [String(seconds), host.name], isUp);
  for (let left = run.readyTimeoutSeconds; left > 0; left -= REPORT_SECONDS) {
    if (await watch(Math.min(left, REPORT_SECONDS))) return;
    // A kubelet of 1.32 or 1.33 that finds its Node as it should be renews its lease, and reports nothing.
    const request = get(`${NODE_LEASES}/${host.name}`);
    const [lease] = await onAnyControlPlane(context, scope, (remote) => ask(context, remote, [request]));
    if (Date.parse((lease?.body as Partial<Lease>).spec?.renewTime ?? '') >= started + REPORT_SECONDS * 1000) since = 0;
  }
  const log = await read(context, own, READ_LOG, { args: ['kubelet'] });
  throw failureOf(`not Ready on ${kubernetes.version} after ${run.readyTimeoutSeconds} s: ${last}`, log);
}
