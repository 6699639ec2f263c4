// That the controllers act on new objects, or where nothing may be written, that they have a leader.
import type { KubeObject } from '../../render/object.js';
import { idleWorkloads } from '../../render/proof.js';
import { get, isSuccess, type Response } from '../kube/api.js';
import { ELECTED, leasePath, mayMoveLease } from './lead.js';
import { itemsOf, refusalOf, type ProofKind, type ProofObjects } from './objects.js';
import { orSilence, type Doubt, type Trial } from './trial.js';
import { script } from '../remote/script.js';

const PROVE_HOST = script('prove-host');

const KINDS: ProofKind[] = ['Deployment', 'ReplicaSet', 'StatefulSet', 'DaemonSet', 'Job'];

function isSeen(object: KubeObject | undefined): boolean {
  const { observedGeneration, startTime } = (object?.status ?? {}) as Record<string, unknown>;
  return (observedGeneration ?? startTime) !== undefined;
}

export async function proveControllers(trial: Trial, objects: ProofObjects): Promise<void> {
  let found = new Map<string, KubeObject | undefined>();
  const look = async (): Promise<Doubt[]> => {
    const missing = idleWorkloads(objects.batch, objects.image).filter(({ kind }) => !found.get(kind));
    const responses = await objects.send([
      ...missing.map((object) => objects.creating(object)),
      objects.awaiting('ReplicaSet'),
      ...KINDS.map((kind) => objects.own(kind)),
    ]);
    found = new Map(KINDS.map((kind, index) => [kind, itemsOf(responses[missing.length + index])[0]]));
    const idle = KINDS.filter((kind) => !isSeen(found.get(kind)));
    if (idle.length === KINDS.length && responses.every(isSuccess))
      return [{ part: 'controllers', nature: 'pending', message: 'the controllers do not act on new objects' }];
    return idle.flatMap((kind): Doubt[] => {
      const about = { part: 'controllers', subject: kind } as const;
      const creation = responses[missing.findIndex((object) => object.kind === kind)];
      if (creation && !isSuccess(creation))
        return [{ ...about, ...refusalOf(`the API server refuses a new ${kind}`, creation) }];
      return [{ ...about, nature: 'pending', message: `no controller acts on a new ${kind}` }];
    });
  };
  await trial.settle(() => orSilence({ part: 'controllers' }, look()));
}

export async function glanceAtLeaders(trial: Trial, objects: ProofObjects): Promise<void> {
  const names = ELECTED.filter((name) => {
    const isUsual = !mayMoveLease(trial.scope.settings, name);
    if (!isUsual)
      trial.skip({
        part: 'controllers',
        subject: name,
        message: `the leader of ${name}, whose flags may move its lease`,
      });
    return isUsual;
  });
  const look = async (): Promise<Doubt[]> => {
    // By a clock that agrees with the leader's, which the operator's need not.
    const clock = objects.server && (await trial.read(objects.server, PROVE_HOST));
    const now = Number(clock?.values('now')[0]) * 1000;
    const leases = await objects.send(names.map((name) => get(leasePath(name))));
    return names.flatMap((name, index): Doubt[] => {
      const { spec } = (leases[index] as Response).body as {
        spec?: { renewTime: string; leaseDurationSeconds: number };
      };
      if (spec && Date.parse(spec.renewTime) + spec.leaseDurationSeconds * 1000 >= now) return [];
      return [{ part: 'controllers', subject: name, nature: 'amiss', message: `no ${name} is at work` }];
    });
  };
  await trial.settle(() => orSilence({ part: 'controllers' }, look()));
}
