import { Context as Activity } from '@temporalio/activity';
import { WorkflowNotFoundError } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import { SlipwayError } from '../schemas/failure.js';
import type { Scope, Target } from '../schemas/scope.js';
import { swapEtcdData, unpackSnapshot } from './backup/restore.js';
import { takeBackup } from './backup/take.js';
import { openCluster, readRecord } from './cluster/open.js';
import { beginHop, claimCluster, finishRun, markCommitPoint } from './cluster/record.js';
import { findRollback } from './cluster/rollback.js';
import { confirmVersions, planUpgrade, saveSnapshot, tryBinaries } from './cluster/upgrade.js';
import { Tools, type Context } from './context.js';
import {
  addEtcdLearner,
  checkQuorum,
  defragmentEtcd,
  planEtcdJoin,
  promoteEtcdLearner,
  removeEtcdMember,
  undoEtcdJoins,
} from './etcd/members.js';
import { applyHost, applyHostSteps, planHost } from './host/converge.js';
import { rebootHost, runCommand } from './host/maintain.js';
import { checkReachability } from './host/reachability.js';
import { findReset, resetHost } from './host/reset.js';
import { planHostUndo, releaseHost, undoHost } from './host/roll-back.js';
import { pendingOnHost, surveyHost } from './host/survey.js';
import { applyObjects, planObjects, surveyObjects } from './kube/converge.js';
import { awaitNode, deleteNodes, drainNode, uncordonNodes } from './kube/nodes.js';
import { planObjectUndo, undoObjects } from './kube/roll-back.js';
import { awaitReady, checkHealth } from './kube/wait.js';
import { postNotice } from './notify.js';
import type { AllowList } from './secrets/references.js';

const WORK = {
  openCluster,
  surveyHost,
  checkReachability,
  surveyObjects,
  claimCluster,
  planHost,
  applyHost,
  applyHostSteps,
  planObjects,
  applyObjects,
  awaitReady,
  markCommitPoint,
  findRollback,
  planHostUndo,
  undoHost,
  planObjectUndo,
  undoObjects,
  checkHealth,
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
  findReset,
  resetHost,
  postNotice,
};

export type Activities = {
  [Name in keyof typeof WORK]: (input: Parameters<(typeof WORK)[Name]>[1]) => ReturnType<(typeof WORK)[Name]>;
};

const HEARTBEAT_MS = 1000;
const MOST_MESSAGE_LINES = 20;
const MOST_COLUMNS = 500;

function bounded(message: string): string {
  const lines = message.split('\n').slice(0, MOST_MESSAGE_LINES);
  return lines.map((line) => (line.length > MOST_COLUMNS ? `${line.slice(0, MOST_COLUMNS)}…` : line)).join('\n');
}

async function hasEnded(workflowId: string, runId: string): Promise<boolean> {
  try {
    const { status } = await Activity.current().client.workflow.getHandle(workflowId, runId).describe();
    return status.name !== 'RUNNING';
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return false;
    throw error;
  }
}

/** The one door between the work and Temporal. Whatever leaves through it is redacted first. */
function asActivity(
  tools: Tools,
  work: (context: Context, input: never) => Promise<unknown>,
): (input: never) => Promise<unknown> {
  return async (input) => {
    const activity = Activity.current();
    const { host, scope } = input as { host?: Target; scope?: Scope };
    let note: string | undefined;
    const heartbeat = setInterval(() => activity.heartbeat({ host: host?.name, note }), HEARTBEAT_MS);
    const context: Context = {
      tools,
      runId: activity.info.workflowExecution?.runId ?? '',
      attempt: activity.info.attempt,
      signal: activity.cancellationSignal,
      note: (text) => (note = bounded(tools.redactor.text(text))),
      hasEnded,
    };
    try {
      return tools.redactor.value(await work(context, input));
    } catch (error) {
      activity.cancellationSignal.throwIfAborted();
      const { name, message } = error as Error;
      // What Slipway does not understand may be a passing fault, and gets the retry budget.
      const nonRetryable = error instanceof SlipwayError && !error.transient;
      // Preflight found every input, so one that is missing now is this worker's lack, and no reason to roll back.
      const type = nonRetryable && error.check === 'inputs' && scope?.claim ? 'PinError' : name;
      const details = error instanceof SlipwayError && error.step ? [{ step: error.step }] : undefined;
      throw ApplicationFailure.create({ type, message: bounded(tools.redactor.text(message)), nonRetryable, details });
    } finally {
      clearInterval(heartbeat);
    }
  };
}

export function createActivities({ allow }: { allow: AllowList }): { activities: Activities; close(): Promise<void> } {
  const tools = new Tools(allow);
  const activities = Object.fromEntries(Object.entries(WORK).map(([name, work]) => [name, asActivity(tools, work)]));
  return { activities: activities as Activities, close: () => tools.close() };
}
