// The proof: fresh evidence that the cluster works. docs/proof.md says what each part shows.
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Part, Proof } from '../../schemas/protocol/proof.js';
import type { Context } from '../context.js';
import { proveAddons } from './addons.js';
import { proveChecks, soak } from './checks.js';
import { glanceAtLeaders, proveControllers } from './controllers.js';
import { proveDaemons } from './daemons.js';
import { proveEtcd } from './etcd.js';
import { PodGone } from './in-pods.js';
import { proveNodes } from './nodes.js';
import { ProofObjects } from './objects.js';
import { proveServers } from './servers.js';
import { makeService, proveTraffic } from './traffic.js';
import { Trial } from './trial.js';

const BEHIND_API: Part[] = ['controllers', 'nodes', 'traffic', 'addons'];
/** How often the proof begins again because one of its pods has ended. */
const MOST_TRIALS = 3;

async function provePods(trial: Trial, objects: ProofObjects): Promise<void> {
  const service = trial.wants('traffic') && makeService(trial, objects);
  await trial.together(
    service,
    proveNodes(trial, objects, async (pods) => {
      if (service) await proveTraffic(trial, objects, pods, await service);
    }),
  );
}

async function proveThroughApi(trial: Trial, objects: ProofObjects): Promise<void> {
  await proveServers(trial, objects);
  if (!objects.server) return trial.hide(BEHIND_API, 'all that needs an API server which takes writes');
  const controllers = trial.request.moment === 'glance' ? glanceAtLeaders : proveControllers;
  await trial.together(
    trial.wants('controllers') && controllers(trial, objects),
    trial.wants('nodes') && provePods(trial, objects),
    trial.wants('addons') && proveAddons(trial, objects),
  );
}

async function proveCluster(context: Context, trial: Trial): Promise<void> {
  const objects = new ProofObjects(trial);
  try {
    await trial.together(
      trial.wants('daemons') && proveDaemons(trial),
      trial.wants('etcd') && proveEtcd(trial),
      (trial.wants('api') || BEHIND_API.some((part) => trial.wants(part))) && proveThroughApi(trial, objects),
    );
  } finally {
    // A run's earlier proof can have been cut short only by a crash, a cancellation, or the end of another run.
    const mayFollowOne = context.attempt > 1 || ['before', 'undone'].includes(trial.request.moment);
    await objects.sweep(context, mayFollowOne && !!trial.scope.claim && !context.signal?.aborted);
  }
}

export async function prove(context: Context, { scope, ...asked }: InputOf<'prove'>): Promise<Proof> {
  const { checks, waive } = scope.settings.run;
  const isWaived = !!scope.claim && waive.includes('proof');
  const request = { ...asked, parts: asked.parts.filter((part) => !isWaived || part === 'checks') };
  const attempt = async (left = MOST_TRIALS): Promise<Trial> => {
    const trial = new Trial(context, scope, request);
    try {
      await proveCluster(context, trial);
    } catch (error) {
      if (!(error instanceof PodGone)) throw error;
      if (left > 1) return attempt(left - 1);
      trial.conclude([{ part: 'nodes', host: error.host, nature: 'refusal', message: 'new pods keep ending on it' }]);
    }
    return trial;
  };
  const goesOn = (trial: Trial): boolean =>
    trial.wants('checks') && (trial.isAtRest || trial.proof.failures.length === 0);

  let trial = await attempt();
  if (checks && goesOn(trial)) await proveChecks(trial, checks);
  if (checks?.soakSeconds && goesOn(trial) && !trial.isAtRest && request.moment !== 'undone') {
    await soak(trial, checks);
    if (goesOn(trial)) trial = await attempt();
    if (goesOn(trial)) await proveChecks(trial, checks);
  }
  return { ...trial.proof, ...(isWaived && { waived: true }) };
}
