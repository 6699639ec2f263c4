// What every step goes through: its boundary, its gate, and what a failure of it means.
import { shortDigest } from '../schemas/digest.js';
import type { Decision } from '../schemas/stored/record.js';
import type { Target } from '../schemas/protocol/scope.js';
import { call, faultOf, RunFailure, type ActivityName, type Fault, type InputOf, type ResultOf } from './call.js';
import type { FleetWork, HostActivity } from './fleet.js';
import { CLUSTER, type GateKind, type Proposal, type Session } from './session.js';

/** Goes on without the hosts that failed, if all are workers and `run.maxFailedHosts` allows it. */
export function leaveOut({ summary, spec }: Session, faults: Fault[]): boolean {
  const isWorker = (name?: string): boolean => spec.hosts.some((host) => host.name === name && host.role === 'worker');
  const count = new Set([...summary.leftOut, ...faults].map(({ host }) => host)).size;
  if (count > spec.run.maxFailedHosts || !faults.every(({ host, pinned }) => !pinned && isWorker(host))) return false;
  summary.leftOut.push(...faults.map(({ step, host, message }) => ({ step, host, message })));
  return true;
}

export function notLeftOut<Host extends Target>({ summary }: Session, hosts: Host[]): Host[] {
  return hosts.filter(({ name }) => !summary.leftOut.some(({ host }) => host === name));
}

/** Does the work at a boundary. Where a failure means a pause, it does it again on resume. */
export async function persist(session: Session, step: string, work: () => Promise<Fault[]>): Promise<void> {
  for (;;) {
    await session.control.boundary(step);
    const faults = await work().catch((error: unknown) =>
      error instanceof RunFailure ? (error.failures as Fault[]) : [faultOf(error, step)],
    );
    if (leaveOut(session, faults)) return;
    const pauses = (session.onFailure ?? session.scope.settings.run.onFailure) === 'pause';
    if (!pauses && !faults.some(({ pinned }) => pinned)) throw new RunFailure(faults);
    await session.control.pauseOn(step, faults);
  }
}

/** An activity about the whole cluster, shown in the run's progress. */
export function tracked<Name extends ActivityName>(
  { control }: Session,
  step: string,
  name: Name,
  input: InputOf<Name>,
): Promise<ResultOf<Name>> {
  const work = call(name, `${CLUSTER}: ${step}`, input);
  control.report(step, CLUSTER, 'running');
  work.then(
    () => control.report(step, CLUSTER, 'done'),
    () => control.report(step, CLUSTER, 'failed'),
  );
  return work;
}

/** One activity as a step. `input` is made anew for each try, since a write needs a new sequence. */
export async function act<Name extends ActivityName>(
  session: Session,
  step: string,
  name: Name,
  input: () => InputOf<Name>,
): Promise<ResultOf<Name>> {
  let result: unknown;
  await persist(session, step, async () => {
    result = await tracked(session, step, name, input());
    return [];
  });
  return result as ResultOf<Name>;
}

/** One activity on each host, as a step. A resume goes back only to the hosts that failed. */
export async function actOnHosts<Name extends HostActivity>(
  session: Session,
  step: string,
  name: Name,
  hosts: Target[],
  shared: () => FleetWork<Name>['shared'],
): Promise<Map<string, ResultOf<Name>>> {
  const done = new Map<string, ResultOf<Name>>();
  const due = (): Target[] => notLeftOut(session, hosts).filter((host) => !done.has(host.name));
  if (due().length === 0) return done;
  await persist(session, step, async () => {
    const { results, faults } = await session.onEachHost(step, name, due(), shared());
    for (const [host, result] of results) done.set(host, result);
    return faults;
  });
  return done;
}

/** Changes that the workflow knows without asking a host. */
export function stated(lines: string[]): () => Promise<Proposal> {
  return () => Promise.resolve([[CLUSTER, { lines, losses: lines, digest: shortDigest(lines), disruptive: true }]]);
}

/** Waits at a gate, and ends the run if it is rejected. */
export async function requireApproval(
  session: Session,
  step: string,
  kind: GateKind,
  propose: () => Promise<Proposal>,
): Promise<Decision | undefined> {
  let decision: Decision | undefined;
  await persist(session, step, async () => {
    ({ decision } = await session.gate(step, kind, propose));
    return [];
  });
  if (decision?.verdict !== 'rejected') return decision;
  throw new RunFailure([
    { step, message: `rejected by ${decision.by}${decision.reason ? `: ${decision.reason}` : ''}` },
  ]);
}

/** Asks before other people's runs are undone. It comes before the claim, so a rejection leaves even the record as it was. */
export async function approveOverwrites(session: Session, lines: string[] = []): Promise<void> {
  if (lines.length === 0) return;
  const decision = await requireApproval(session, 'overwrite', 'overwrite', stated(lines));
  // With `--yes` no gate was shown, and this is all that tells of it.
  session.summary.warnings.push(...lines.map((line) => `${decision?.by} agreed to ${line}.`));
}

/** The gate that `run.approveBefore` puts before a step. */
export async function gate(session: Session, step: string, propose: () => Promise<Proposal>): Promise<void> {
  const gated: string[] = session.scope.settings.run.approveBefore;
  if (gated.includes(step)) await requireApproval(session, step, 'step', propose);
}
