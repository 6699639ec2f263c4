// The phases that remove the members which the file no longer has. If that is refused, they stay.
import { nodesOf, type Leaver } from '../../schemas/protocol/scope.js';
import {
  askAtGate,
  call,
  CLUSTER,
  namesOfHosts,
  proposing,
  runStep,
  runStepOnHosts,
  type Actions,
} from '../actions.js';
import { judgeRemoval } from '../removals.js';
import type { Run } from '../run.js';
import { turns } from '../turns.js';
import { describeRemoval } from '../wording.js';
import { convergeHosts, surveyAgain } from './converge.js';
import { drainNodes } from './drain.js';
import { gateBefore } from './gates.js';
import { proveTurn, STORE } from './proof.js';
import { commitPoint, noteRemoval } from './record.js';

const STEP = 'remove';

function* removeBatch(run: Run, batch: Leaver[]): Actions {
  const names = namesOfHosts(batch);
  const alive = batch.filter((host) => host.alive);
  const members = run.spec.etcd.external ? [] : batch.filter(({ role }) => role === 'control-plane');

  yield* runStepOnHosts('quorum', 'checkQuorum', members, { leaving: true });
  yield* noteRemoval(run, { leaving: names });
  yield* drainNodes(run, alive);
  // The last moment at which the operator's checks can keep the hosts.
  yield* proveTurn(run, [], []);
  run.willChange();
  // No rollback can put a member back into etcd, so none may claim to have.
  const commitsFirst = run.scope.claim?.notesRemovals;
  if (commitsFirst) yield* commitPoint(run);
  run.narrow({ controlPlanes: run.scope.controlPlanes.filter(({ name }) => !names.includes(name)) });
  yield* runStepOnHosts('etcd-members', 'removeEtcdMember', members, {});
  if (!commitsFirst) yield* commitPoint(run);

  const left = yield* runStepOnHosts('clean', 'resetHost', alive, {});
  run.tell({ warnings: [...left.values()].flat() });
  yield* runStep(STEP, 'deleteNodes', { names });
  yield* commitPoint(run, { removed: names });
  run.tell({ results: names.map((name) => `Removed ${name}.`) });
  if (members.length > 0) yield* proveTurn(run, [], STORE);
}

/** Lets pods run on every control plane, within the run's limit or not. A rollback puts the taints back. */
function* openControlPlanes(run: Run): Actions {
  // The worker nodes are members until they are gone, so the default would still be to keep pods off.
  run.aimAt({ ...run.spec, controlPlane: { ...run.spec.controlPlane, schedulable: true } });
  const request = {
    hosts: nodesOf(run.scope.controlPlanes, run.spec.hosts),
    upstreams: 'host',
    step: 'nodes',
  } as const;
  yield* gateBefore(run, 'nodes', function* () {
    return [[CLUSTER, yield* call('nodes', 'planObjects', request)]];
  });
  run.willChange('objects');
  yield* runStep('nodes', 'applyObjects', { ...request, approved: [] });
}

/** Says whether it removed any. */
function* removeHosts(run: Run, role: Leaver['role']): Actions<boolean> {
  // The dead go first, so that quorum is never the worse for a removal.
  const leaving = run.scope.noServices ? [] : run.takeLeavers(role).sort((a, b) => +a.alive - +b.alive);
  if (leaving.length === 0) return false;
  const { staying } = run.findings.opening;
  const { losses, outlook, needsId, opensControlPlanes } = judgeRemoval(
    leaving,
    staying,
    run.leftOut.size,
    run.spec.controlPlane,
  );
  const drains = namesOfHosts(leaving.filter(({ alive }) => alive));
  yield { type: 'boundary', step: STEP };
  const { decision } = yield* askAtGate({
    step: STEP,
    kind: needsId ? 'grave' : 'deletion',
    propose: proposing([...losses, ...outlook], undefined, { drains }),
    isStep: false,
    shows: [
      ...losses.map((sentence) => ({ sentence, irreversible: true, needsApproval: true, drains })),
      ...outlook.map((sentence) => ({ sentence })),
    ],
  });
  if (decision?.verdict !== 'approved') {
    run.skip(leaving.map(describeRemoval));
    return false;
  }
  if (opensControlPlanes) yield* openControlPlanes(run);
  for (const batch of turns(run.spec, leaving)) yield* removeBatch(run, batch);
  yield* surveyAgain(run);
  return true;
}

/** It comes first, because etcd takes no new member while one is dead. */
export function* removeControlPlanes(run: Run): Actions {
  yield* removeHosts(run, 'control-plane');
}

/** A member that etcd has dropped can never start from its old data. Without that, it joins as a new one does. */
export function* retireOustedData(run: Run): Actions {
  const ousted = run.hosts.filter(({ name }) => run.findings.opening.ousted?.includes(name));
  if (ousted.length === 0 || run.scope.noServices) return;
  run.willChange(undefined, ousted);
  const shows = [{ sentence: "stop its control plane, and set aside its etcd data, which is no member's any more" }];
  yield* runStepOnHosts('etcd-members', 'swapEtcdData', ousted, {}, { shows });
  yield* surveyAgain(run);
}

/** The steps before have made whole the members whose removal stopped partway, and that the file has again. */
export function* takeBackMembers(run: Run): Actions {
  const names = namesOfHosts(run.hosts).filter((name) => run.findings.opening.returning?.includes(name));
  if (names.length === 0 || run.scope.noServices) return;
  run.willChange();
  const shows = names.map((host) => ({ sentence: 'uncordon it, and give up its removal', host }));
  yield* runStep('uncordon', 'uncordonNodes', { names }, { shows });
  yield* noteRemoval(run, { back: names });
  run.tell({ results: names.map((name) => `Took ${name} back.`) });
}

/** It comes after the new worker nodes have joined, so that the pods have them to go to. */
export function* removeWorkers(run: Run): Actions {
  if (yield* removeHosts(run, 'worker')) yield* convergeHosts(run, 'network');
}
