// Each workflow, as the list of its phases. A run and its plan both go through this list.
import type { InputOfWorkflow, RunName } from '../schemas/protocol/inputs.js';
import type { Actions, Outcome } from './actions.js';
import {
  holdCluster,
  moveControlPlanes,
  moveNodes,
  preflightAdoption,
  saveBeforeAdoption,
  stageBesideKubeadm,
} from './phases/adopt.js';
import {
  approveRestore,
  awaitRestoredNodes,
  reportRestore,
  restoreControlPlane,
  writeBackup,
} from './phases/backup.js';
import { applyAddons, cleanUp, prepareHosts, startControlPlane, startNodes } from './phases/build.js';
import { claimCluster, claimIfNeeded, requireExpectedPlan } from './phases/claim.js';
import {
  approveFinish,
  closeWayBack,
  encryptSecrets,
  forgetKubeadm,
  takeOverAddons,
} from './phases/finish-adoption.js';
import { abortAdoption } from './phases/give-back.js';
import { preflightApply } from './phases/preflight.js';
import { proveAll, proveBefore } from './phases/proof.js';
import { finishRun } from './phases/record.js';
import { removeControlPlanes, removeWorkers, retireOustedData, takeBackMembers } from './phases/removal.js';
import { compareFileWithRecord, findDrift, findDueCertificates, reportRenewal, reportRepair } from './phases/repair.js';
import { resetHosts } from './phases/reset.js';
import { undoLatestRun } from './phases/rollback.js';
import {
  dropOldKeys,
  forgetOldKeys,
  preflightRotation,
  trustNewKeys,
  turnBack,
  useNewKeys,
} from './phases/rotation.js';
import { defragmentMembers, findEtcdMembers, findNodes, maintainNodes } from './phases/service.js';
import { findRoute, makeHops, preflightUpgrade, saveSnapshot, stageVersions } from './phases/upgrade.js';
import type { Run } from './run.js';

type Phase<Name extends RunName> = (run: Run<InputOfWorkflow<Name>>) => Actions<unknown> | Outcome;

const CONVERGE = [
  removeControlPlanes,
  prepareHosts,
  retireOustedData,
  startControlPlane,
  startNodes,
  takeBackMembers,
  removeWorkers,
  applyAddons,
  cleanUp,
  proveAll,
];

const WORKFLOWS: { [Name in RunName]: Phase<Name>[] } = {
  bootstrap: [preflightApply, claimIfNeeded, proveBefore, ...CONVERGE],
  upgrade: [
    findRoute,
    preflightUpgrade,
    claimCluster,
    proveBefore,
    removeControlPlanes,
    stageVersions,
    saveSnapshot,
    makeHops,
    ...CONVERGE,
  ],
  rotate: [
    preflightRotation,
    claimCluster,
    proveBefore,
    turnBack,
    ...CONVERGE,
    trustNewKeys,
    useNewKeys,
    dropOldKeys,
    forgetOldKeys,
  ],
  adopt: [
    preflightAdoption,
    claimCluster,
    stageBesideKubeadm,
    proveBefore,
    saveBeforeAdoption,
    moveControlPlanes,
    moveNodes,
    cleanUp,
    proveAll,
    holdCluster,
  ],
  finishAdoption: [
    approveFinish,
    claimCluster,
    proveBefore,
    closeWayBack,
    encryptSecrets,
    takeOverAddons,
    forgetKubeadm,
  ],
  abortAdoption: [abortAdoption],
  drift: [compareFileWithRecord, findDrift, claimCluster, proveBefore, ...CONVERGE, reportRepair],
  certs: [findDueCertificates, claimCluster, proveBefore, ...CONVERGE, reportRenewal],
  maintain: [findNodes, claimCluster, proveBefore, maintainNodes],
  defragment: [findEtcdMembers, claimCluster, proveBefore, defragmentMembers, proveAll],
  backup: [writeBackup],
  restore: [
    approveRestore,
    claimCluster,
    proveBefore,
    prepareHosts,
    restoreControlPlane,
    startNodes,
    awaitRestoredNodes,
    applyAddons,
    cleanUp,
    proveAll,
    reportRestore,
  ],
  rollback: [undoLatestRun],
  reset: [resetHosts],
};

/** All that a run does if nothing fails. */
export function* actionsOf(run: Run): Actions {
  for (const phase of WORKFLOWS[run.workflow] as ((run: Run) => Actions<unknown> | Outcome)[]) {
    const outcome = phase(run);
    if ((typeof outcome === 'object' ? yield* outcome : outcome) === 'done') break;
  }
  // Having nothing to do is not what was expected either, unless the plan was empty.
  if (!run.known.binding) yield* requireExpectedPlan(run);
  yield* finishRun(run, 'succeeded');
}
