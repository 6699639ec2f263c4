// That a NetworkPolicy which denies something is obeyed.
import pLimit from 'p-limit';
import { ENFORCER } from '../../render/addons/network-policies.js';
import type { KubeObject } from '../../render/object.js';
import { DENIED_PORT, PROOF_LABEL, proofName } from '../../render/proof.js';
import { get, isSuccess } from '../kube/api.js';
import { actIn, listening, socketAt } from './in-pods.js';
import type { RunningPod } from './nodes.js';
import { collectionOf, itemsOf, type ProofObjects } from './objects.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

const DENIAL = { part: 'traffic', subject: 'policy' } as const;
/** A packet that is let in is answered long before this. */
const SILENCE_SECONDS = 1;

interface Policy extends KubeObject {
  spec: { podSelector?: { matchLabels?: object }; ingress?: unknown[] };
}

/** Policies add up, so one for all of the namespace's pods may let in what the proof's does not. */
const mayLetIn = ({ metadata, spec }: Policy): boolean =>
  !metadata.labels?.[PROOF_LABEL] && !spec.podSelector?.matchLabels && !!spec.ingress?.length;

/** Nothing is known of a pod network that the operator brings. */
function mayEnforce({ scope: { settings } }: Trial): boolean {
  return ['calico', 'cilium'].includes(settings.network.plugin) || !!settings.addons.networkPolicies?.enabled;
}

async function whyNot(trial: Trial, objects: ProofObjects, pods: RunningPod[]): Promise<string | false> {
  if (pods.length < 2) return 'that takes pods on two nodes';
  const [list, enforcer] = await objects.send([
    get(collectionOf('NetworkPolicy')),
    get(`${collectionOf('DaemonSet')}/${ENFORCER.name}`),
  ]);
  const policies = itemsOf<Policy>(list);
  const isAwaited = trial.scope.settings.addons.networkPolicies?.enabled && !(enforcer && isSuccess(enforcer));
  if (isAwaited) return 'addons.networkPolicies has not been applied yet';
  if (!policies.some(({ metadata }) => metadata.name === proofName(objects.batch)))
    return "the API server did not take the proof's own";
  const other = policies.find(mayLetIn);
  return !!other && `kube-system/${other.metadata.name} may let in all that the proof's own denies`;
}

/** Silence counts as a denial only while the port answers inside its own pod. */
async function doubtsAbout(trial: Trial, pod: RunningPod, from: RunningPod): Promise<Doubt[]> {
  const sockets = pod.addresses.map((address) => socketAt(address, DENIED_PORT));
  const answering = await actIn(trial, pod, SILENCE_SECONDS, [
    ...pod.addresses.map((address) => listening(address, DENIED_PORT)),
    ...sockets.map((socket) => [socket, 'echoes', socket]),
  ]);
  const doubt = (message: string): Doubt[] => [{ ...DENIAL, host: pod.host.name, nature: 'pending', message }];
  if (answering.length < sockets.length) return doubt('a port in its new pod does not answer that pod itself');
  const tries = sockets.map((socket) => [socket, 'opens', socket]);
  const opened = await actIn(trial, from, SILENCE_SECONDS, tries);
  return opened.length > 0 ? doubt('its pods get traffic that a NetworkPolicy denies') : [];
}

/** For pods that have just reached each other on the port which the policy lets in. */
export async function proveDenial(trial: Trial, objects: ProofObjects, pods: RunningPod[]): Promise<void> {
  if (!mayEnforce(trial) || trial.isBetweenTurns) return;
  let due = pods;
  const look = async (): Promise<Doubt[]> => {
    const why = await whyNot(trial, objects, pods);
    if (why) trial.skip({ ...DENIAL, message: `that a NetworkPolicy is obeyed, since ${why}` });
    const found = await pLimit(trial.scope.settings.run.concurrency).map(why ? [] : due, (pod) =>
      doubtsAbout(trial, pod, pods.at(pods.indexOf(pod) - 1) ?? pod),
    );
    due = due.filter((_, index) => found[index]?.length);
    return found.flat();
  };
  await trial.settle(() => orSilence(DENIAL, look()));
}
