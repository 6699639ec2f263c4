// The operator's own checks, from `run.checks`.
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeObject } from '../../render/object.js';
import type { Checks } from '../../schemas/cluster/checks.js';
import { isHttpUrl } from '../../schemas/cluster/url.js';
import { SlipwayError } from '../../schemas/failure.js';
import { ask, get, isSuccess } from '../kube/api.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { read, script, type Output } from '../remote/script.js';
import type { RunOptions } from '../ssh/remote.js';
import { podsOf } from './addons.js';
import { collectionOf } from './objects.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

const RUN_CHECK = script('run-check');
const SOAK_POLL_MS = 1000;
const TIMED_OUT = [124, 137];
const NOT_FOUND = 127;
const CURL_CAUSES: Record<string, string> = {
  6: 'its name is not found',
  7: 'the connection is refused',
  28: 'it does not answer in time',
  60: 'its certificate is not trusted',
};

/** What is wrong, if anything is. */
type Outcome = Promise<{ what: string; withheld?: string | undefined; absent?: boolean } | undefined>;

function onControlPlane({ context, scope }: Trial, options: RunOptions): Promise<Output> {
  return onAnyControlPlane(context, scope, (remote) => read(context, remote, RUN_CHECK, options));
}

async function tryWorkload({ context, scope }: Trial, workload: Checks['workloads'][number]): Outcome {
  const request = get(`${collectionOf(workload.kind, workload.namespace)}/${workload.name}`);
  const [response] = await onAnyControlPlane(context, scope, (remote) => ask(context, remote, [request]));
  if (response?.status === 404) return { what: 'does not exist', absent: true };
  if (!response || !isSuccess(response)) return { what: 'cannot be read' };
  const { wanted, available } = podsOf(response.body as KubeObject);
  const needed = workload.minAvailable ?? Math.max(1, wanted);
  return available >= needed ? undefined : { what: `has ${available} available pods, and needs ${needed}` };
}

async function tryCommand({ timeoutSeconds }: Checks['commands'][number], running: Promise<Output>): Outcome {
  const output = await running;
  const code = Number(output.values('exit')[0]);
  if (code === 0) return undefined;
  const withheld = output.text('said');
  if (code === NOT_FOUND) return { what: `exits ${code}, for a program that does not exist`, withheld, absent: true };
  return { what: TIMED_OUT.includes(code) ? `does not end in ${timeoutSeconds} s` : `exits ${code}`, withheld };
}

/** The status of the answer, or why there is none. */
async function statusOf(
  trial: Trial,
  { from, timeoutSeconds }: Checks['http'][number],
  url: string,
): Promise<number | string> {
  if (from === 'control-plane') {
    const stdin = `url = ${JSON.stringify(url)}\n`;
    const output = await onControlPlane(trial, { args: ['http', String(timeoutSeconds)], stdin });
    const [code = ''] = output.values('exit');
    return code === '0' ? Number(output.values('status')[0]) : (CURL_CAUSES[code] ?? `curl exits ${code}`);
  }
  try {
    const response = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(timeoutSeconds * 1000) });
    await response.body?.cancel();
    return response.status;
  } catch (error) {
    return ((error as Error).cause as NodeJS.ErrnoException | undefined)?.code ?? 'it does not answer in time';
  }
}

/** No message repeats the URL, which may hold a token. */
async function tryProbe(trial: Trial, probe: Checks['http'][number]): Outcome {
  const url = typeof probe.url === 'string' ? probe.url : await trial.context.tools.read(probe.url);
  if (!isHttpUrl(url)) throw new SlipwayError('it must refer to an http or https URL with no user name or password');
  const status = await statusOf(trial, probe, url);
  if (typeof status === 'string') return { what: `fails: ${status}` };
  const passes = probe.status === undefined ? status >= 200 && status < 400 : status === probe.status;
  return passes ? undefined : { what: `is answered with HTTP ${status}` };
}

async function lookAtChecks(trial: Trial, { workloads, commands, http }: Checks): Promise<Doubt[]> {
  const { hosts, changed } = trial.request;
  const proved = changed ? hosts.slice(0, changed) : hosts;
  const names = proved.map(({ name }) => name).join(' ');
  const tries: [subject: string, host: string | undefined, outcome: () => Outcome][] = [];
  for (const each of workloads)
    tries.push([`${each.kind} ${each.namespace}/${each.name}`, undefined, () => tryWorkload(trial, each)]);
  for (const [index, each] of commands.entries()) {
    const options = { args: ['command', String(each.timeoutSeconds), names], stdin: each.run, timeoutMs: undefined };
    for (const host of each.where === 'changed-hosts' ? proved : [undefined]) {
      const run = (): Promise<Output> => (host ? trial.read(host, RUN_CHECK, options) : onControlPlane(trial, options));
      tries.push([`run.checks.commands[${index}]`, host?.name, () => tryCommand(each, run())]);
    }
  }
  for (const [index, each] of http.entries())
    tries.push([`run.checks.http[${index}]`, undefined, () => tryProbe(trial, each)]);

  const doubts = await pLimit(trial.scope.settings.run.concurrency).map(tries, ([subject, host, outcome]) => {
    const about = { part: 'checks', subject, host } as const;
    const doubt = outcome().then((found): Doubt[] => {
      if (!found) return [];
      const { what, ...rest } = found;
      return [{ ...about, nature: 'amiss', message: `${subject} ${what}`, ...rest }];
    });
    return orSilence(about, doubt);
  });
  return doubts.flat();
}

export async function proveChecks(trial: Trial, checks: Checks): Promise<void> {
  await trial.settle(() => lookAtChecks(trial, checks));
}

/** The checks have passed, and must go on passing. One that fails twice in a row has failed. */
export async function soak(trial: Trial, checks: Checks): Promise<void> {
  const deadline = Date.now() + checks.soakSeconds * 1000;
  let last: Doubt[] = [];
  while (Date.now() < deadline || last.length > 0) {
    trial.context.note(`soaking for ${Math.max(0, Math.ceil((deadline - Date.now()) / 10_000) * 10)} s more`);
    await sleep(SOAK_POLL_MS, undefined, { signal: trial.context.signal });
    const doubts = (await lookAtChecks(trial, checks)).filter((doubt) => !trial.isExcused(doubt));
    const again = doubts.filter(({ subject, host }) =>
      last.some((each) => each.subject === subject && each.host === host),
    );
    if (again.length > 0)
      return void trial.conclude(again.map((doubt) => ({ ...doubt, message: `during the soak, ${doubt.message}` })));
    last = doubts;
  }
}
