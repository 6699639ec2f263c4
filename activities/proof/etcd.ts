// That etcd has a quorum, every member, and no alarm.
import { peerUrlOf } from '../../render/etcd.js';
import { isControlPlane } from '../../render/view.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { membersIn } from '../etcd/members.js';
import { onAnyControlPlane } from '../kube/objects.js';
import { saidIn } from '../remote/said.js';
import { read, script, type Output } from '../remote/script.js';
import { orSilence, type Doubt, type Trial } from './trial.js';

const PROVE_ETCD = script('prove-etcd');
const PROVE_WRITE = script('prove-etcd-write');

const ALARMS = {
  NOSPACE: 'etcd is full, and takes no write. Raise quota-backend-bytes in etcd.extraArgs, or run slipway defragment',
  CORRUPT: 'etcd has found that the data of a member is corrupt',
};

/** `hosts` must be voting members. */
export function doubtsOfEtcd(output: Output, hosts: Target[]): Doubt[] {
  const answers = JSON.parse(output.values('status')[0] ?? '[]') as {
    Endpoint: string;
    Status: { errors?: string[] };
  }[];
  const members = membersIn(output).map(({ id, name, clientUrls, ...member }) => {
    const answer = (answers ?? []).find(({ Endpoint }) => clientUrls.includes(Endpoint));
    return { ...member, name: name || id, errors: answer && (answer.Status.errors ?? []) };
  });
  const said = members.flatMap(({ errors = [] }) => errors).join();
  const about = (host: string, message: string): Doubt => ({ part: 'etcd', host, nature: 'away', message });
  return [
    ...Object.entries(ALARMS).flatMap(([subject, message]): Doubt[] =>
      said.includes(subject) ? [{ part: 'etcd', subject, nature: 'refusal', message }] : [],
    ),
    ...hosts
      .filter((host) => !members.some(({ peerUrl, learner }) => peerUrl === peerUrlOf(host) && !learner))
      .map(({ name }): Doubt => ({ ...about(name, 'it is no voting member of etcd'), nature: 'refusal' })),
    ...members.flatMap(({ name, learner, errors }) => {
      if (learner || (errors && !errors.some((error) => error.includes('no leader')))) return [];
      return [about(name, `its etcd member ${errors ? 'has no leader' : 'does not answer the others'}`)];
    }),
  ];
}

export async function proveEtcd(trial: Trial): Promise<void> {
  const { context, scope, request } = trial;
  if (scope.settings.etcd.external)
    return trial.skip({ part: 'etcd', message: "etcd's members and alarms, since it is external" });
  const look = (): Promise<Doubt[]> =>
    onAnyControlPlane(context, scope, async (remote) => {
      const output = await read(context, remote, PROVE_ETCD);
      if (output.text('members') === undefined) throw new SlipwayError('etcd has no quorum', { transient: true });
      return doubtsOfEtcd(output, request.hosts.filter(isControlPlane));
    });
  // An API server spreads its writes over all members, and would get past one that refuses them.
  const write = async (host: Target): Promise<Doubt[]> => {
    const output = await trial.read(host, PROVE_WRITE);
    const doubt = { subject: 'write', message: 'its etcd member takes no write', withheld: saidIn(output).join('\n') };
    return output.records('refused').length > 0 ? [{ part: 'etcd', host: host.name, nature: 'amiss', ...doubt }] : [];
  };
  const writers = request.moment === 'glance' ? [] : request.hosts.filter(isControlPlane);
  await trial.settle(async () => {
    const looks = writers.map((host) => orSilence({ part: 'etcd', host: host.name }, write(host)));
    return (await Promise.all([orSilence({ part: 'etcd' }, look()), ...looks])).flat();
  });
}
