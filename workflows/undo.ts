import type { RollbackReport } from '../schemas/protocol/run.js';
import type { ObjectOutcome, Target, UndoRange } from '../schemas/protocol/scope.js';
import { call, faultOf, type Fault } from './call.js';
import { turns } from './fleet.js';
import { withAnswers } from './questions.js';
import { CLUSTER, type Proposal, type Session } from './session.js';
import { notLeftOut } from './step.js';

const STEP = 'rollback';
const SUMMARY = `${CLUSTER}: ${STEP}`;

/** What a run may have changed since its last commit point. */
export interface Written {
  hosts: Set<string>;
  objects: boolean;
  etcdJoins: boolean;
  cordons: boolean;
}

export interface Undoing {
  range: UndoRange;
  hosts: Target[];
  written: Written;
  founded: boolean;
  /** The hosts that were no members at the commit point. */
  newcomers: string[];
}

/** What goes wrong in one part of a rollback does not stop the next. */
function faultsOf(part: Promise<unknown>, what: string): Promise<Fault[]> {
  return part.then(
    () => [],
    (error: unknown) => [faultOf(error, STEP, what)],
  );
}

async function undoHosts(
  session: Session,
  { range, hosts, written }: Undoing,
  report: RollbackReport,
): Promise<Fault[]> {
  const faults = new Map<string | undefined, Fault>();
  const reachable = (): Target[] => hosts.filter(({ name }) => written.hosts.has(name) && !faults.has(name));
  const propose = async (): Promise<Proposal> => {
    const planned = await session.onEachHost(STEP, 'planHostUndo', reachable(), { ...session.write(), ...range });
    for (const fault of planned.faults) faults.set(fault.host, fault);
    return planned.results;
  };
  const proposal = await propose();
  const approved = await session.approveLosses(STEP, 'overwrite', propose, proposal);

  const plans = new Map(proposal);
  const workers = hosts.filter(({ role }) => role === 'worker').length;
  for (const turn of turns(
    reachable().toReversed(),
    ({ name }) => !!plans.get(name)?.disruptive,
    session.scope.settings,
    workers,
  )) {
    await session.control.boundary(STEP);
    const undone = await session.onEachHost(STEP, 'undoHost', turn, { ...session.write(), ...range, approved });
    for (const fault of undone.faults) faults.set(fault.host, fault);
    for (const [host, left] of undone.results) {
      if (plans.get(host)?.lines.length) report.hosts.push(host);
      report.left.push(...left.map((what) => `${host}: ${what}`));
    }
  }
  report.hosts.sort();
  return [...faults.values()];
}

async function undoObjects(session: Session, { range }: Undoing, report: RollbackReport): Promise<void> {
  let hasWork = false;
  const propose = async (): Promise<Proposal> => {
    const changes = await call('planObjectUndo', SUMMARY, { ...session.write(), ...range });
    hasWork = changes.lines.length > 0;
    return [[CLUSTER, changes]];
  };
  await session.control.boundary(STEP);
  const outcome: ObjectOutcome | string[] = await withAnswers(session, { step: STEP, propose, asks: true }, (answers) =>
    call('undoObjects', SUMMARY, { ...session.write(), ...range, ...answers }),
  );
  // An open run's history may have what was left as a bare list.
  report.left.push(...(Array.isArray(outcome) ? outcome : outcome.left));
  report.objects = Array.isArray(outcome) ? hasWork : outcome.lines.length > 0;
}

/** Frees the hosts that the run brought in. If they are all that there are, the cluster is no more. */
async function release(session: Session, { hosts, written, newcomers }: Undoing): Promise<Fault[]> {
  const { scope } = session;
  const isNew = ({ name }: Target): boolean => newcomers.includes(name);
  const workers = hosts.filter((host) => host.role === 'worker' && written.hosts.has(host.name));
  // Workers first: one that is left claiming a cluster which no control plane remembers would be refused.
  for (const group of [workers.filter(isNew), scope.controlPlanes.filter(isNew)]) {
    const { faults } = await session.onEachHost(STEP, 'releaseHost', group, session.write());
    if (faults.length > 0) return faults;
  }
  scope.controlPlanes = scope.controlPlanes.filter((host) => !isNew(host));
  session.closed = scope.controlPlanes.length === 0;
  return [];
}

/**
 * Puts back all that can be put back, whatever fails on the way, and closes the run's entry.
 * Hosts go before objects: the API server may be what is broken, and a kubelet must stop before its Node goes.
 */
export async function undo(
  session: Session,
  undoing: Undoing,
  outcome: (complete: boolean) => 'succeeded' | 'failed',
): Promise<RollbackReport> {
  const { scope, summary } = session;
  const { founded, hosts, range, written, newcomers } = undoing;
  Object.assign(summary, { state: 'rolling-back', pause: undefined });
  await session.control.boundary(STEP);

  const report: RollbackReport = { hosts: [], objects: false, left: [], complete: false };
  const faults: Fault[] = [];
  // Before the cluster is founded, its members and objects go with etcd's data.
  if (founded && written.etcdJoins)
    faults.push(
      ...(await faultsOf(call('undoEtcdJoins', SUMMARY, { ...session.write(), ...range }), "etcd's members")),
    );
  faults.push(...(await undoHosts(session, undoing, report)));
  if (founded && written.objects)
    faults.push(...(await faultsOf(undoObjects(session, undoing, report), "the cluster's objects")));
  if (written.cordons) faults.push(...(await faultsOf(call('uncordonNodes', SUMMARY, session.write()), 'cordons')));
  if (faults.length === 0 && newcomers.length > 0) faults.push(...(await release(session, undoing)));

  report.left.push(...faults.map(({ host, message }) => `${host}: ${message}`));
  report.complete = faults.length === 0;
  if (founded) {
    const names = notLeftOut(session, hosts).map(({ name }) => name);
    report.healthy = await call('checkHealth', `${CLUSTER}: health`, { scope, hosts: names }).catch(() => false);
  }
  await session.finish(outcome(report.complete), report.complete ? range.run : undefined);
  return report;
}
