import { Context as Activity } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import {
  traitsOf,
  type Activities,
  type ActivityName,
  type InputOf,
  type ResultOf,
} from '../schemas/protocol/activities.js';
import { withDefaults } from '../schemas/stored/record.js';
import { settingsOf, type Scope, type Target } from '../schemas/protocol/scope.js';
import { findAdoption } from './adoption/find.js';
import { forgetKubeadm, moveAdoption } from './adoption/finish.js';
import { handBack } from './adoption/hand-back.js';
import { inheritDns, moveProxyPods, removeKubeadmObjects } from './adoption/objects.js';
import { swapEtcdData, unpackSnapshot } from './backup/restore.js';
import { takeBackup } from './backup/take.js';
import { awaitTurn, openCluster } from './cluster/open.js';
import { findReset } from './cluster/reset.js';
import { findRollback } from './cluster/rollback.js';
import { confirmVersions, planUpgrade, saveSnapshot, tryBinaries } from './cluster/upgrade.js';
import { Tools, type Context } from './context.js';
import {
  addEtcdLearner,
  checkQuorum,
  clearEtcdAlarm,
  defragmentEtcd,
  planEtcdJoin,
  promoteEtcdLearner,
  removeEtcdMember,
  undoEtcdJoins,
} from './etcd/members.js';
import { applyHostSteps, planHost } from './host/converge.js';
import { rebootHost, runCommand } from './host/maintain.js';
import { checkReachability } from './host/reachability.js';
import { resetHost } from './host/reset.js';
import { planHostUndo, releaseHost, undoHost } from './host/roll-back.js';
import { pendingOnHost, surveyHost } from './host/survey.js';
import { revokeAgain } from './kube/logins.js';
import { awaitNode, deleteNodes, drainNode, uncordonNodes } from './kube/nodes.js';
import { awaitReady, checkHealth } from './kube/wait.js';
import { postNotice } from './notify.js';
import { applyObjects, planObjects, surveyObjects } from './objects/converge.js';
import { planObjectUndo, undoObjects } from './objects/roll-back.js';
import { bindPlan, proposePlan } from './plans/index.js';
import { bounded, toMessage, asSlipwayError } from './problems.js';
import { explained } from './remote/explain.js';
import { prove } from './proof/index.js';
import { takeLead } from './proof/lead.js';
import { withTextKept, type Whereabouts } from './remote/keep-withheld.js';
import { forgetWithheld } from './remote/withheld.js';
import { findDependents } from './rotation/dependents.js';
import { findRotation, forgetOldKeys, moveKeys, restartKubelet } from './rotation/keys.js';
import { awaitTokens, restartPods } from './rotation/pods.js';
import { publishTrust } from './rotation/published.js';
import { compactEtcd, rewriteSecrets } from './rotation/secrets.js';
import type { AllowList } from './secrets/references.js';
import { readRecord } from './store/compare.js';
import { beginHop, claimCluster, finishRun, markCommitPoint, noteRemoval } from './store/record.js';
import { applyHostAndSeed, transferPrograms } from './transfer/index.js';

/** For work that starts daemons with the run's own settings. An undo starts them with others, which are not known here. */
function explaining<Input extends { scope: Scope; host: Target }, Result>(
  work: (context: Context, input: Input) => Promise<Result>,
): typeof work {
  return (context, input) =>
    work(context, input).catch((error: unknown) =>
      Promise.reject(explained(error, settingsOf(input.scope, input.host))),
    );
}

/** A first run that was rolled back leaves nothing to reset but its withheld text. */
const findResetAndForget: typeof findReset = async (context, input) => {
  const found = await findReset(context, input);
  const answered = input.spec.hosts.filter(({ name }) => !found.unreachable.some(({ host }) => host === name));
  if (found.uid === undefined) await forgetWithheld(context, input.spec, answered);
  return found;
};

type Work<Name extends ActivityName> = (context: Context, input: InputOf<Name>) => Promise<ResultOf<Name>>;

const WORK: { [Name in ActivityName]: Work<Name> } = {
  bindPlan,
  proposePlan,
  awaitTurn,
  openCluster,
  surveyHost,
  checkReachability,
  surveyObjects,
  claimCluster,
  planHost,
  applyHost: explaining(applyHostAndSeed),
  transferPrograms,
  applyHostSteps: explaining(applyHostSteps),
  planObjects,
  applyObjects,
  awaitReady,
  markCommitPoint,
  noteRemoval,
  findRollback,
  planHostUndo,
  undoHost,
  planObjectUndo,
  undoObjects,
  checkHealth,
  prove,
  takeLead,
  clearEtcdAlarm,
  releaseHost,
  finishRun,
  readRecord,
  pendingOnHost,
  checkQuorum,
  planEtcdJoin,
  addEtcdLearner,
  promoteEtcdLearner,
  removeEtcdMember,
  undoEtcdJoins,
  defragmentEtcd,
  drainNode,
  awaitNode,
  uncordonNodes,
  deleteNodes,
  runCommand,
  rebootHost,
  planUpgrade,
  tryBinaries,
  saveSnapshot,
  beginHop,
  confirmVersions,
  takeBackup,
  unpackSnapshot,
  swapEtcdData,
  findRotation,
  moveKeys,
  publishTrust,
  restartKubelet,
  awaitTokens,
  rewriteSecrets,
  findDependents,
  restartPods,
  forgetOldKeys,
  compactEtcd,
  revokeAgain,
  findAdoption,
  moveAdoption,
  moveProxyPods,
  inheritDns,
  forgetKubeadm,
  removeKubeadmObjects,
  handBack,
  findReset: findResetAndForget,
  resetHost,
  postNotice,
};

const HEARTBEAT_MS = 1000;

async function isOpen(workflowId: string, runId?: string): Promise<boolean | undefined> {
  try {
    const { status } = await Activity.current().client.workflow.getHandle(workflowId, runId).describe();
    return status.name === 'RUNNING';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

function migrated(input: never): never {
  const { scope, spec } = input as { scope?: Scope; spec?: ClusterSpec };
  return {
    ...(input as object),
    ...(spec && { spec: withDefaults(spec) }),
    ...(scope && { scope: { ...scope, settings: withDefaults(scope.settings) } }),
  } as never;
}

/** The one door between the work and Temporal. The prose that leaves through it is redacted, and has no foreign text. */
function asActivity(tools: Tools, name: ActivityName): (input: never) => Promise<unknown> {
  return async (input) => {
    const activity = Activity.current();
    const { host, scope } = input as Whereabouts;
    let note: string | undefined;
    const heartbeat = setInterval(() => activity.heartbeat({ host: host?.name, note }), HEARTBEAT_MS);
    const context: Context = {
      tools,
      runId: activity.info.workflowExecution?.runId ?? '',
      attempt: activity.info.attempt,
      signal: activity.cancellationSignal,
      note: (text) => (note = bounded(tools.redactor.text(text))),
      withheld: [],
      hasEnded: async (workflowId, runId) => (await isOpen(workflowId, runId)) === false,
      isOpen,
    };
    const kept = <T>(result: T): Promise<T> => withTextKept(context, input, activity.info.activityId, result);
    try {
      return tools.redactor.prose(await kept(await WORK[name](context, migrated(input))), traitsOf(name).prose);
    } catch (thrown) {
      activity.cancellationSignal.throwIfAborted();
      const error = asSlipwayError(thrown);
      const nonRetryable = !error.transient;
      // Preflight found every input, so one that is missing now is this Temporal worker's lack, and no reason to roll back.
      const type = nonRetryable && error.check === 'inputs' && scope?.claim ? 'PinError' : error.name;
      const attempted = error.attempted?.map((line) => tools.redactor.text(line));
      const details = error.step || attempted ? [{ step: error.step, attempted }] : undefined;
      const own = bounded(tools.redactor.text(error.message));
      const message = await kept(toMessage(context, { message: own, withheld: error.withheld }));
      // With no cause, since the SDK would record that and its stack.
      throw ApplicationFailure.create({ type, message, nonRetryable, details });
    } finally {
      clearInterval(heartbeat);
    }
  };
}

export function createActivities({ allow }: { allow: AllowList }): { activities: Activities; close(): Promise<void> } {
  const tools = new Tools(allow);
  const activities = Object.fromEntries(
    Object.keys(WORK).map((name) => [name, asActivity(tools, name as ActivityName)]),
  );
  return { activities: activities as Activities, close: () => tools.close() };
}
