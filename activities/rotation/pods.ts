// The pods that may hold something of the old keys: a token, or the CA, that their programs read when they started.
import { createHash, createPublicKey } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { listNames } from '../../policy/outcome.js';
import type { KubeObject } from '../../render/object.js';
import { PROOF_LABEL } from '../../render/proof.js';
import { batchSize } from '../../schemas/cluster/run.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import type { KeyGeneration, Rotation } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { ask, isSuccess, post, type Request } from '../kube/api.js';
import { listAll } from '../kube/list.js';
import { isReady, onAnyControlPlane } from '../kube/objects.js';
import { read, script } from '../remote/script.js';
import type { Remote } from '../ssh/index.js';
import { keysOf } from '../store/state.js';

const READ_TOKENS = script('read-tokens');
/** How often Kubernetes' client libraries read their token again, and a little more. */
const REREAD_SECONDS = 65;
const POLL_MS = 2000;

export interface Pod extends KubeObject {
  metadata: KubeObject['metadata'] & { ownerReferences?: { kind: string; uid: string; controller?: boolean }[] };
  spec: { volumes?: { emptyDir?: object; projected?: { sources?: { serviceAccountToken?: object }[] } }[] };
  status: { containerStatuses?: Container[]; initContainerStatuses?: Container[] };
}

type Container = { state?: { running?: { startedAt: string } } };

export const nameOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** As the API server derives it for the header of each token. */
export const keyIdOf = ({ serviceAccount }: KeyGeneration): string =>
  createHash('sha256')
    .update(createPublicKey(serviceAccount.publicKey).export({ type: 'spki', format: 'der' }))
    .digest('base64url');

export const isSignedBy = (token: string, keyId: string): boolean =>
  Buffer.from(token.split('.')[0] ?? '', 'base64url')
    .toString()
    .includes(`"${keyId}"`);

/** Waits until no pod on the host has a token of the other key in its volume, and has had time to read the new one. */
export async function awaitTokens(context: Context, { scope, host }: InputOf<'awaitTokens'>): Promise<void> {
  const others = ((await keysOf(context, scope)).alsoTrusted ?? []).map(keyIdOf);
  const remote = await context.tools.connect(scope.settings, host);
  const { readyTimeoutSeconds } = scope.settings.run;
  const deadline = Date.now() + readyTimeoutSeconds * 1000;
  for (let lastStale = 0; ; await sleep(POLL_MS, undefined, { signal: context.signal })) {
    const output = await read(context, remote, READ_TOKENS);
    const [age, headers] = [Number(output.values('age')[0]), output.lines('headers')];
    const stale = headers.filter((header) => others.some((id) => isSignedBy(header, id)));
    if (stale.length > 0) lastStale = Date.now();
    if (headers.length === 0 || Math.min(age, (Date.now() - lastStale) / 1000) >= REREAD_SECONDS) return;
    if (stale.length > 0 && Date.now() > deadline)
      throw new SlipwayError(
        `${stale.length} of its pods have had no new token in ${readyTimeoutSeconds} s. See the kubelet's log.`,
      );
    context.note('waiting for its pods to read their new tokens');
  }
}

const runningPods = (context: Context, remote: Remote): Promise<Pod[]> =>
  listAll<Pod>(context, remote, '/api/v1/pods?fieldSelector=status.phase%3DRunning');

/** After an abort all trust the old CA still, and only a token from while the new key signed is of no more use. */
function isDependent(
  { metadata, spec, status }: Pod,
  { parts, phase, isAborted, usedSince, settledAt = '' }: Rotation,
): boolean {
  const hasToken = spec.volumes?.some(({ projected }) => projected?.sources?.some((each) => each.serviceAccountToken));
  const mindsToken = parts.includes('service-account') && phase === 'use' && usedSince !== undefined;
  if (!hasToken || metadata.deletionTimestamp || metadata.labels?.[PROOF_LABEL]) return false;
  if (!mindsToken && (isAborted || !parts.includes('ca'))) return false;
  const [from, to] = [isAborted ? Date.parse(usedSince ?? '') : 0, Date.parse(settledAt)];
  return [...(status.containerStatuses ?? []), ...(status.initContainerStatuses ?? [])].some(({ state }) => {
    // It is given in whole seconds.
    const started = Date.parse(state?.running?.startedAt ?? '') + 1000;
    return started >= from && started < to;
  });
}

const ownerOf = ({ metadata }: Pod): { kind: string; uid: string } | undefined =>
  metadata.ownerReferences?.find(({ controller }) => controller);

/** Why Slipway would not evict it. */
export function whyKept(pod: Pod, { run }: Settings): string | undefined {
  const kind = ownerOf(pod)?.kind;
  if (!kind || kind === 'Node') return 'no controller would replace them';
  if (kind === 'Job') return 'they belong to Jobs';
  const hasData = pod.spec.volumes?.some(({ emptyDir }) => emptyDir);
  return hasData && !run.drain.deleteEmptyDirData ? 'they have emptyDir data' : undefined;
}

export async function dependentPods(context: Context, remote: Remote, rotation: Rotation): Promise<Pod[]> {
  return (await runningPods(context, remote)).filter((pod) => isDependent(pod, rotation));
}

function evicting({ metadata: { namespace, name, uid } }: Pod): Request {
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name },
    deleteOptions: { preconditions: { uid } },
  };
  return post(`/api/v1/namespaces/${namespace}/pods/${name}/eviction`, eviction);
}

/**
 * Evicts them, which their disruption budgets must allow. A workload loses `run.maxUnavailable` at a time, and the next
 * only once it has as many ready pods as before. Says what it has done.
 */
export async function restartPods(context: Context, { scope }: InputOf<'restartPods'>): Promise<string> {
  const { rotation } = await keysOf(context, scope);
  const { run } = scope.settings;
  return onAnyControlPlane(context, scope, async (remote) => {
    const first = await runningPods(context, remote);
    const all = first.filter((pod) => rotation && isDependent(pod, rotation) && !whyKept(pod, scope.settings));
    const owners = [...new Set(all.map((pod) => ownerOf(pod)?.uid))];
    const of = (owner: string | undefined, pods: Pod[]): Pod[] => pods.filter((pod) => ownerOf(pod)?.uid === owner);
    const ready = (pods: Pod[]): number => pods.filter((pod) => isReady(pod) && !pod.metadata.deletionTimestamp).length;
    let [pods, deadline] = [first, Date.now() + run.drain.timeoutSeconds * 1000];
    for (;;) {
      const present = new Set(pods.flatMap(({ metadata }) => (metadata.deletionTimestamp ? [] : metadata.uid)));
      const left = all.filter(({ metadata }) => present.has(metadata.uid));
      const whole = owners.filter((owner) => ready(of(owner, pods)) >= ready(of(owner, first)));
      if (left.length === 0 && whole.length === owners.length) return `Restarted ${all.length} pods.`;
      if (Date.now() > deadline) {
        const held = all.filter((pod) => left.includes(pod) || !whole.includes(ownerOf(pod)?.uid));
        return `Restarted ${all.length - left.length} of ${all.length} pods. These are held by a budget, or wait for a replacement: ${listNames(held.map(nameOf))}.`;
      }
      const due = whole.flatMap((owner) =>
        of(owner, left).slice(0, batchSize(run.maxUnavailable, of(owner, first).length)),
      );
      if ((await ask(context, remote, due.map(evicting))).some(isSuccess))
        deadline = Date.now() + run.drain.timeoutSeconds * 1000;
      context.note(`restarting pods: ${left.length} are left`);
      await sleep(POLL_MS, undefined, { signal: context.signal });
      pods = await runningPods(context, remote);
    }
  });
}
