// That the add-ons which a change did not touch still have pods, and that the APIs which they serve answer.
import type { KubeObject } from '../../render/object.js';
import { WORKLOAD_KINDS } from '../../schemas/cluster/checks.js';
import { get, rootOf } from '../kube/api.js';
import { field } from '../kube/census.js';
import { whyUnsettled } from '../kube/compare.js';
import { idOf } from '../kube/objects.js';
import { OWNER_LABEL, stepOf } from '../kube/ownership.js';
import { itemsOf, selecting, type ProofObjects } from './objects.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

const AWAITED_KINDS = [
  ...[...WORKLOAD_KINDS, 'ReplicaSet'].map((kind) => ({ apiVersion: 'apps/v1', kind })),
  ...['ReplicationController', 'Pod'].map((kind) => ({ apiVersion: 'v1', kind })),
  { apiVersion: 'batch/v1', kind: 'Job' },
];

const isServing = ({ kind }: { kind: string }): boolean => WORKLOAD_KINDS.some((each) => each === kind);

export function podsOf({ spec, status }: KubeObject): { wanted: number; available: number } {
  const counts = (status ?? {}) as Record<string, number | undefined>;
  return {
    wanted: (spec as { replicas?: number }).replicas ?? counts.desiredNumberScheduled ?? 0,
    available: counts.availableReplicas ?? counts.numberAvailable ?? 0,
  };
}

export function lacksPods(workload: KubeObject): boolean {
  const { wanted, available } = podsOf(workload);
  // A Deployment that has been paused from its start has no ReplicaSet, and so counts no pod as unavailable.
  const isUnstarted = !!field(workload, 'spec.paused') && !field(workload, 'status.unavailableReplicas');
  return wanted > 0 && available === 0 && !isUnstarted;
}

export async function proveAddons(trial: Trial, objects: ProofObjects): Promise<void> {
  const about = (subject: string, what: string): Doubt => {
    return { part: 'addons', subject, nature: 'away', message: `${subject} ${what}` };
  };
  const isBaseline = trial.request.moment === 'before';
  const kinds = AWAITED_KINDS.filter((type) => isBaseline || isServing(type));
  const look = async (): Promise<Doubt[]> => {
    const [services, ...lists] = await objects.read(
      get('/apis/apiregistration.k8s.io/v1/apiservices'),
      ...kinds.map(({ apiVersion, kind }) =>
        get(selecting(`${rootOf(apiVersion)}/${kind.toLowerCase()}s`, OWNER_LABEL)),
      ),
    );
    const owned = kinds
      .flatMap((type, index) => itemsOf(lists[index]).map((each) => ({ ...each, ...type })))
      .filter(stepOf);
    if (isBaseline) trial.proof.unsettled = owned.filter((each) => whyUnsettled(each, new Map())).map(idOf);
    const isDown = ({ status }: KubeObject): boolean =>
      !!(status as { conditions?: { status: string }[] }).conditions?.some((each) => each.status === 'False');
    return [
      ...owned
        .filter((object) => isServing(object) && lacksPods(object))
        .map((object) => about(idOf(object), 'has no available pod')),
      ...itemsOf(services)
        .filter(isDown)
        .map(({ metadata }) => about(`APIService ${metadata.name}`, 'is not available')),
    ];
  };
  await trial.settle(() => orSilence({ part: 'addons' }, look()));
}
