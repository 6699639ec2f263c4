// The phases that save a cluster, and that make the spec's hosts, bare or not, the cluster that saved data describes.
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { namesOfHosts, runStep, runStepOnHosts, type Actions } from '../actions.js';
import type { Run } from '../run.js';
import { describeRestore } from '../wording.js';
import { startControlPlane } from './build.js';
import { requireExpectedPlan } from './claim.js';
import { surveyAgain, unbindHosts } from './converge.js';
import { approveLoss, gateBefore } from './gates.js';
import { followRecord, preflight } from './preflight.js';
import { proveParts, STORE } from './proof.js';
import { commitPoint } from './record.js';

type Restore = Run<InputOfWorkflow<'restore'>>;

/** It changes no host, so it claims nothing. */
export function* writeBackup(run: Run): Actions {
  const { now: createdAt } = yield* followRecord(run);
  yield* requireExpectedPlan(run);
  yield* gateBefore(run, 'snapshot', "write etcd's data, the keys and the record to an archive");
  const { removed, ...archive } = yield* runStep('snapshot', 'takeBackup', { spec: run.spec, createdAt });
  run.tell({ archive, results: [`Wrote ${archive.path}.`, ...removed.slice(0, 20).map((path) => `Removed ${path}.`)] });
}

/** There is no way back but another restore. */
export function* approveRestore(run: Restore): Actions {
  yield* preflight(run, { from: run.input.from });
  const { origin = '', leaving, bringsOldKeys } = run.findings.opening;
  const restarts = ['etcd and the control plane, on all hosts at once'];
  yield* approveLoss('restore', describeRestore(origin, namesOfHosts(leaving), bringsOldKeys), { restarts });
}

/** One control plane starts etcd from the saved data, and the others then join it. */
export function* restoreControlPlane(run: Restore): Actions {
  const { holderOfData, leaving } = run.findings.opening;
  const isFounder = ({ name }: Target, index: number): boolean => (holderOfData ? name === holderOfData : index === 0);
  const founder = run.controlPlanes.filter(isFounder);
  const others = run.controlPlanes.filter((host) => !founder.includes(host));
  run.willChange();
  yield* runStepOnHosts('snapshot', 'unpackSnapshot', founder, { from: run.input.from });
  // Every API server stops before etcd comes back, or its cache would outlive the data.
  for (const hosts of [others, founder]) yield* runStepOnHosts('restore', 'swapEtcdData', hosts, {});
  // The plan saw the daemons running on their old data. To stop now would only leave the cluster down.
  unbindHosts(run);
  yield* surveyAgain(run);
  yield* startControlPlane(run, namesOfHosts(others));
  if (run.findings.opening.hasRevocations) yield* runStep('access', 'revokeAgain', {});
  if (leaving.length > 0) yield* runStep('remove', 'deleteNodes', { names: namesOfHosts(leaving) });
}

/** The saved data says Ready of nodes that may not be. */
export function* awaitRestoredNodes(run: Run): Actions {
  yield* runStepOnHosts('ready', 'awaitNode', run.hosts, {});
  yield* proveParts(run, [...STORE, 'controllers']);
  yield* commitPoint(run, { finished: true });
}

export function reportRestore(run: Run): undefined {
  const { origin = '', bringsOldKeys } = run.findings.opening;
  const warning =
    'The restore has brought back keys that a rotation had dropped. Replace them again with: slipway rotate FILE';
  run.tell({ results: [`Restored from ${origin}.`], warnings: bringsOldKeys ? [warning] : [] });
}
