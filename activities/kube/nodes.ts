import { SlipwayError } from '../../schemas/failure.js';
import type { Scope, Settings, Target, Write } from '../../schemas/scope.js';
import { reportsVersion } from '../../schemas/versions.js';
import { tokenOf } from '../cluster/record.js';
import type { Context } from '../context.js';
import { escaped, commit, type Operation } from '../host/commit.js';
import { read, runScript, script, withDetail, type Output } from '../host/script.js';
import { retryUnlessRefused } from './commit.js';
import { asStream, onAnyControlPlane } from './objects.js';

const DRAIN = script('drain');
const WATCH_NODE = script('watch-node');
const KUBELET_START = script('kubelet-start');
const READ_LOG = script('read-log');

function drainOptions({ run: { drain } }: Settings): string[] {
  return [
    `--timeout=${drain.timeoutSeconds}s`,
    `--grace-period=${drain.gracePeriodSeconds ?? -1}`,
    `--delete-emptydir-data=${drain.deleteEmptyDirData}`,
    `--force=${drain.force}`,
    `--disable-eviction=${drain.disableEviction}`,
  ];
}

function whyNotDrained(output: Output): string[] {
  const held = output.names('eviction ').map((name) => {
    const { details } = JSON.parse(output.text(name) || '{}') as { details?: { causes?: { message: string }[] } };
    return `pod ${name.slice('eviction '.length)}: ${details?.causes?.[0]?.message ?? 'it has not ended'}`;
  });
  const refused = output
    .lines('said')
    .filter((line) => line.startsWith('cannot delete'))
    .map((line) =>
      line.replace('--force', 'run.drain.force').replace('--delete-emptydir-data', 'run.drain.deleteEmptyDirData'),
    );
  return held.length + refused.length > 0 ? [...held, ...refused] : output.lines('said').slice(-3);
}

/** Evicts a node's pods, within their disruption budgets. A node that is gone is drained. */
export function drainNode(context: Context, request: Write & { host: Target }): Promise<void> {
  const { scope, host } = request;
  context.note('waiting for its pods to leave');
  return onAnyControlPlane(context, scope, async (remote) => {
    const args = [tokenOf(context, request), host.name, ...drainOptions(scope.settings)];
    const output = await runScript(context, remote, DRAIN, { args });
    if (output.code === 0) return;
    if (output.code === 2)
      throw new SlipwayError(['its pods did not all leave', ...whyNotDrained(output)].join('\n  '));
    const [overtaken] = output.values('fail');
    throw new SlipwayError(overtaken ?? withDetail(`the API server on ${remote.name} does not answer`, output), {
      transient: !overtaken,
    });
  });
}

/** Commits on any control-plane host whose API server takes it. */
async function throughApi(context: Context, write: Write, operation: Operation): Promise<void> {
  await onAnyControlPlane(context, write.scope, (remote) =>
    commit(context, remote, [['fence', tokenOf(context, write)], operation]).catch(retryUnlessRefused),
  );
}

export function uncordonNodes(context: Context, request: Write & { names?: string[] | undefined }): Promise<void> {
  return throughApi(context, request, ['uncordon', request.names?.join(' ') ?? '']);
}

export function deleteNodes(context: Context, request: Write & { names: string[] }): Promise<void> {
  const nodes = request.names.map((name) => ({ apiVersion: 'v1', kind: 'Node', metadata: { name } }));
  return throughApi(context, request, [
    'delete',
    escaped(asStream(nodes)),
    request.scope.settings.run.readyTimeoutSeconds,
  ]);
}

/** Waits for a report of Ready, and of the right version, from the kubelet that runs now. An earlier one's may stand. */
export async function awaitNode(context: Context, { scope, host }: { scope: Scope; host: Target }): Promise<void> {
  const { kubernetes, run, network } = scope.settings;
  const own = await context.tools.connect(scope.settings, host);
  const started = Number((await read(context, own, KUBELET_START)).values('started')[0]) * 1000;
  const reached = new AbortController();
  let last = 'its kubelet has not reported';
  const onLine = (line: string): void => {
    const [status, time = '', version = ''] = line.split(',');
    if (!(Date.parse(time) >= started)) return;
    last = `its kubelet reports ${version} and Ready=${status}`;
    if ((status === 'True' || network.plugin === 'none') && reportsVersion(version, kubernetes.version))
      reached.abort();
  };
  const signal = AbortSignal.any([reached.signal, ...(context.signal ? [context.signal] : [])]);
  try {
    await onAnyControlPlane(context, scope, async (remote) => {
      const output = await runScript(context, remote, WATCH_NODE, {
        args: [String(run.readyTimeoutSeconds), host.name],
        onLine,
        signal,
      });
      if (output.code !== 124)
        throw new SlipwayError(withDetail(`the API server on ${remote.name} does not answer`, output), {
          transient: true,
        });
    });
  } catch (error) {
    if (!reached.signal.aborted) throw error;
  }
  if (reached.signal.aborted) return;
  const log = await read(context, own, READ_LOG, { args: ['kubelet'] });
  throw new SlipwayError(
    withDetail(`not Ready on ${kubernetes.version} after ${run.readyTimeoutSeconds} s: ${last}`, log),
  );
}
