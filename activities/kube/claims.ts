// Why a claim has no volume. Only its events say, and their messages are a provisioner's own text.
import type { KubeObject } from '../../render/object.js';
import { idOf } from './objects.js';

/** By the reason of a claim's event. The first that it has is the latest stage that it has reached. */
const WHY_PENDING = {
  ProvisioningFailed: 'its storage class is missing, or could not provision a volume',
  ExternalProvisioning: 'the provisioner of its storage class has made no volume',
  VolumeMismatch: 'the volume that it names does not fit it',
  FailedBinding: 'no volume is free for it, and no storage class makes one',
  WaitForPodScheduled: 'the pod that uses it is not scheduled',
  WaitForFirstConsumer: 'its storage class waits for a pod to use it (WaitForFirstConsumer)',
};

export interface Event {
  reason?: string;
  message?: string;
  involvedObject: { uid?: string };
}

export function reasonPending({ metadata }: KubeObject, events: Event[]): [reason: string, why: string] | undefined {
  const own = events.filter(({ involvedObject }) => involvedObject.uid === metadata.uid);
  return Object.entries(WHY_PENDING).find(([reason]) => own.some((event) => event.reason === reason));
}

export function describePending(claim: KubeObject, events: Event[]): string {
  const [, why] = reasonPending(claim, events) ?? [];
  return `${idOf(claim)} is Pending${why ? `: ${why}` : ''}`;
}
