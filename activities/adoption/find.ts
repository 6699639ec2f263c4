// Where an adoption stands, and whether a workflow can take it on from there.
import type { Pod } from 'kubernetes-types/core/v1.js';
import { refusalIn } from '../../policy/adoption.js';
import { kindOf } from '../../policy/kinds.js';
import { listNames } from '../../policy/outcome.js';
import { KUBEADM_PKI } from '../../render/adoption.js';
import { KUBERNETES } from '../../render/paths.js';
import { isControlPlane } from '../../render/view.js';
import type { ClusterSpec } from '../../schemas/cluster/index.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { AdoptionState } from '../../schemas/protocol/adoption.js';
import type { Target } from '../../schemas/protocol/scope.js';
import type { ClusterRecord } from '../../schemas/stored/record.js';
import type { Context } from '../context.js';
import { listAll } from '../kube/list.js';
import { readKubeadm, refuse } from '../kubeadm/host.js';
import { expiry } from '../pki/index.js';
import { unhealthyDaemons } from '../proof/daemons.js';
import { runOfToken } from '../remote/commit.js';
import { RUNS_KEPT } from '../remote/journal.js';
import {
  holderOf,
  memberTargets,
  misnaming,
  readCopy,
  readState,
  requireAnswers,
  type ClusterState,
} from '../store/state.js';
import { describeCluster } from './describe.js';
import { listNodes } from './health.js';
import { lossesOf } from './losses.js';
import { KUBEADM_FILES } from './pod-files.js';
import { onEach, requireNone, Unfit } from './survey.js';

type Found = Omit<AdoptionState, 'problems' | 'runs'>;

function unfit(message: string): never {
  throw new Unfit([{ check: 'adoption', message }]);
}

const standingRuns = (record: ClusterRecord | undefined): number[] =>
  (record?.runs ?? []).flatMap(({ workflow, outcome, number }) =>
    kindOf(workflow).goal && outcome !== 'rolled-back' ? number : [],
  );

async function toAdopt(context: Context, spec: ClusterSpec, { record, keys }: ClusterState): Promise<Found> {
  if (!keys) {
    const description = await describeCluster(context, spec, '/described');
    requireNone(await lossesOf(context, spec, description));
    return { members: description.members };
  }
  const stage = keys.adoption?.stage ?? unfit(`Slipway runs ${spec.name} already. Change it with: slipway apply FILE`);
  if (stage !== 'held') unfit(refusalIn(stage));
  if (standingRuns(record).length >= RUNS_KEPT - 1)
    unfit(
      'the hosts keep no more journals, and an abort needs the first. Run slipway adopt FILE with --finish or --abort.',
    );
  return {
    stage,
    isSettled: !!record?.runs.some(({ workflow, outcome }) => workflow === 'adopt' && outcome === 'succeeded'),
  };
}

function dependentsIn(pods: Pod[]): string[] {
  return pods.flatMap(({ metadata, spec }) =>
    (spec?.volumes ?? []).flatMap(({ hostPath }) => {
      const path = hostPath?.path.replace(/\/$/, '') ?? '';
      // Many pods mount all of /etc/kubernetes, and read none of kubeadm's.
      const isUsed =
        path !== KUBERNETES &&
        KUBEADM_FILES.some((file) => `${file}/`.startsWith(`${path}/`)) &&
        path.startsWith(KUBERNETES);
      const isSpared = path.endsWith('.conf') && metadata?.annotations?.['kubernetes.io/config.mirror'];
      return isUsed && !isSpared ? `remove ${path}, which the pod ${metadata?.namespace}/${metadata?.name} mounts` : [];
    }),
  );
}

async function toFinish(
  context: Context,
  spec: ClusterSpec,
  { record, keys, copies: [copy] }: ClusterState,
): Promise<Found> {
  const stage = keys?.adoption?.stage;
  if (!stage && record?.unfinished?.workflow !== 'finishAdoption')
    unfit(
      keys ? `${spec.name} has no adoption to finish.` : 'no adoption has begun. Begin it with: slipway adopt FILE',
    );
  if (stage !== 'held' || record?.unfinished?.workflow === 'adopt' || !copy) return { stage };
  const names = (await listNodes(context, copy.remote)).map(({ metadata }) => metadata?.name ?? '');
  const strangers = names.filter((name) => !record?.members.some((member) => member.name === name));
  if (strangers.length > 0)
    unfit(
      `${listNames(strangers)} joined after the adoption. Remove it, or give the cluster back with --abort and adopt it anew.`,
    );
  return { stage, dependents: dependentsIn(await listAll<Pod>(context, copy.remote, '/api/v1/pods')).slice(0, 30) };
}

/** Nobody has renewed kubeadm's certificates since the adoption. */
async function requireWayBack(
  context: Context,
  spec: ClusterSpec,
  host: Target,
): Promise<{ lastRun: number; isAiling: boolean }> {
  const { remote, fence } = await readCopy(context, spec, host, false);
  const { output } = await readKubeadm(context, remote);
  // As after a backup from the time of the hold has been restored.
  if (output.text('joined') === undefined)
    refuse("kubeadm's files are gone from it, so there is no way back. Run slipway adopt FILE --finish.");
  for (const name of [
    'kubelet-certificate',
    ...output.names(KUBEADM_PKI).filter((path) => KUBEADM_FILES.includes(path)),
  ]) {
    const pem = output.text(name);
    if (!pem || expiry(pem).getTime() > Date.now()) continue;
    const [what, how] = name.startsWith('/')
      ? [name, 'kubeadm certs renew all']
      : ["its old kubelet's certificate", 'kubeadm kubeconfig user'];
    refuse(`${what} has expired, so kubeadm's daemons would not work. Renew it first, with ${how}.`);
  }
  const unhealthy = isControlPlane(host) ? await unhealthyDaemons(context, remote) : [];
  return { lastRun: runOfToken(fence), isAiling: unhealthy.includes('etcd') };
}

async function toAbort(context: Context, spec: ClusterSpec, { record, keys }: ClusterState): Promise<Found> {
  if (!record) unfit('no adoption has begun, so there is none to abort.');
  if (keys && keys.adoption?.stage !== 'held')
    unfit(`${spec.name} is not held for kubeadm, so it cannot be given back.`);
  const hosts = memberTargets(record, spec);
  const found = await onEach(context, hosts, (host) => requireWayBack(context, spec, host), spec.run.concurrency);
  const highestSeen = Math.max(...found.map(({ lastRun }) => lastRun));
  const ailing = hosts.filter((_, index) => found[index]?.isAiling).map(({ name }) => name);
  return {
    stage: 'held',
    claimable: { hosts, ailing, revision: record.revision, highestSeen, holder: await holderOf(context, record) },
  };
}

const FINDERS = { adopt: toAdopt, finishAdoption: toFinish, abortAdoption: toAbort };

export async function findAdoption(
  context: Context,
  { spec, workflow }: InputOf<'findAdoption'>,
): Promise<AdoptionState> {
  const state = await readState(context, spec, spec.hosts.filter(isControlPlane), false);
  requireAnswers({ ...state, copies: [] }, 0);
  const runs = standingRuns(state.record);
  try {
    const other = misnaming(state, spec);
    return { ...(other ? unfit(other) : await FINDERS[workflow](context, spec, state)), runs, problems: [] };
  } catch (error) {
    if (!(error instanceof Unfit)) throw error;
    return { runs, problems: error.problems };
  }
}
