import { setTimeout as sleep } from 'node:timers/promises';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Context } from '../context.js';
import { escaped, type Operation } from '../remote/commit.js';
import { claimOf, commitTo } from '../store/record.js';

/** In the order in which they come up. */
const AWAITED = ['etcd', 'kubelet', 'kube-apiserver', 'kube-api-proxy', 'kube-virtual-ip', 'kube-proxy'];

export async function runCommand(context: Context, request: InputOf<'runCommand'>): Promise<void> {
  await commitTo(context, request, ['command', claimOf(request.scope).number, escaped(request.command)]);
}

/** Reboots the host once for this run, however often it is called, and waits until its services are healthy. */
export async function rebootHost(context: Context, request: InputOf<'rebootHost'>): Promise<void> {
  const { rebootTimeoutSeconds, readyTimeoutSeconds } = request.scope.settings.run;
  const deadline = Date.now() + rebootTimeoutSeconds * 1000;
  context.note('waiting for it to come back');
  let last = new SlipwayError('it has not gone down');
  for (;;) {
    try {
      const output = await commitTo(context, request, ['reboot', claimOf(request.scope).number]);
      if (output.records('rebooted').length > 0) break;
    } catch (error) {
      // While a host goes down or comes up, it may also refuse a login.
      if (!(error instanceof SlipwayError) || (!error.transient && error.check === undefined)) throw error;
      last = error;
    }
    if (Date.now() > deadline)
      throw new SlipwayError(`not back ${rebootTimeoutSeconds} s after the reboot: ${last.message}`, { cause: last });
    await sleep(1000, undefined, { signal: context.signal });
  }
  await commitTo(context, request, ...AWAITED.map((name): Operation => ['await', name, readyTimeoutSeconds]));
}
