import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowCancellationType,
  condition,
  executeChild,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { FleetOutcome } from '../../policy/actions.js';
import { chunks } from '../../policy/turns.js';
import { traitsOf, type HostActivity, type InputOf, type ResultOf } from '../../schemas/protocol/activities.js';
import type { Fault, HostState } from '../../schemas/protocol/run.js';
import type { Target } from '../../schemas/protocol/scope.js';
import { callActivity, faultOf } from './call.js';
import { hostsIn, tableOf, type HostTable } from './host-table.js';
import { withLines, withoutLines, type SharedLines } from './shared-lines.js';

/** A larger cluster's hosts go through child workflows, so that no history has an activity for each of them. */
const HOSTS_PER_HISTORY = 50;

export interface FleetWork<Name extends HostActivity> {
  activity: Name;
  step: string;
  /** In place of the step's name, in Temporal's timeline and in a fault that names no step. */
  title?: string | undefined;
  shared: Omit<InputOf<Name>, 'host'>;
  hosts: Target[];
  concurrency: number;
  /** Up to `spare` workers fail if they are still busy `seconds` after all other hosts are done. */
  stragglers?: { spare: number; seconds: number } | undefined;
}

/** What a parent gives a child workflow. One that release 0.1.0 began has its hosts as a list. */
type Order<Name extends HostActivity> = Omit<FleetWork<Name>, 'hosts'> & { hosts: HostTable | Target[] };

/** What a child workflow gives its parent. */
type Share<Name extends HostActivity> = FleetOutcome<Name> & { lines?: SharedLines };

export type OnProgress = (host: string, state: HostState) => void;

async function inLanes<Name extends HostActivity>(
  work: FleetWork<Name>,
  report: OnProgress,
): Promise<FleetOutcome<Name>> {
  const { activity, step, title = step, shared, hosts, concurrency, stragglers } = work;
  const results = new Map<string, ResultOf<Name>>();
  const faults: Fault[] = [];
  const busy = new Map<Target, CancellationScope>();
  const queue = hosts.values();
  let lateness: string | undefined;

  const lane = async (): Promise<void> => {
    for (const host of queue) {
      const scope = new CancellationScope();
      busy.set(host, scope);
      report(host.name, 'running');
      try {
        const input = { ...shared, host } as InputOf<Name>;
        results.set(host.name, await scope.run(() => callActivity(activity, `${host.name}: ${title}`, input)));
      } catch (error) {
        const slow = lateness && { step: title, host: host.name, message: lateness, slow: true };
        faults.push(slow || faultOf(error, title, host.name));
      }
      busy.delete(host);
      report(host.name, results.has(host.name) ? 'done' : 'failed');
    }
  };
  const cutShort = async ({ spare, seconds }: NonNullable<typeof stragglers>): Promise<void> => {
    const isOver = (): boolean => results.size + faults.length === hosts.length;
    const onlySpareAreLeft = (): boolean =>
      results.size > 0 &&
      results.size + faults.length + busy.size === hosts.length &&
      faults.length + busy.size <= spare &&
      [...busy.keys()].every(({ role }) => role === 'worker');
    await condition(() => isOver() || onlySpareAreLeft());
    if (isOver() || (await condition(isOver, seconds * 1000))) return;
    lateness = `it was still busy ${seconds} s after the other hosts were done (run.slowHostSeconds)`;
    for (const scope of busy.values()) scope.cancel();
  };

  const lanes = Array.from({ length: Math.min(concurrency, hosts.length) }, lane);
  await Promise.all([...lanes, stragglers && cutShort(stragglers)]);
  return {
    results: hosts.flatMap(({ name }) => (results.has(name) ? [[name, results.get(name) as ResultOf<Name>]] : [])),
    faults,
  };
}

/** The child workflow: one activity on a share of the hosts. */
export async function fanOut<Name extends HostActivity>(work: Order<Name>): Promise<Share<Name>> {
  if (!workflowInfo().parent) throw ApplicationFailure.nonRetryable('Only a run starts fanOut.', 'InputError');
  const hosts = Array.isArray(work.hosts) ? work.hosts : hostsIn(work.hosts);
  const { results, faults } = await inLanes({ ...work, hosts }, () => undefined);
  const { result: kind } = traitsOf(work.activity);
  if (kind === 'proposal') return { ...withoutLines(results as never), faults } as Share<Name>;
  // What each host changed is for reports, which find it in this history.
  return {
    results: results.map(([host, result]) => [host, (kind === 'changes' ? [] : result) as never]),
    faults,
  };
}

async function inChild<Name extends HostActivity>(
  work: FleetWork<Name>,
  report: OnProgress,
): Promise<FleetOutcome<Name>> {
  const { hosts, step, title = step } = work;
  for (const { name } of hosts) report(name, 'running');
  const { lines, ...outcome } = await executeChild<typeof fanOut<Name>>('fanOut', {
    args: [{ ...work, hosts: tableOf(hosts) }],
    workflowId: `${workflowInfo().workflowId}/${step}/${uuid4()}`,
    staticSummary: `${hosts[0]?.name} to ${hosts.at(-1)?.name}: ${title}`,
    cancellationType: ChildWorkflowCancellationType.TRY_CANCEL,
  });
  for (const { name } of hosts) report(name, outcome.faults.some(({ host }) => host === name) ? 'failed' : 'done');
  return lines ? { ...outcome, results: withLines(outcome.results as never, lines) as never } : outcome;
}

/**
 * Runs one activity on each host, side by side. In a large cluster they go in waves of child workflows, and `between`
 * runs before each wave, so that a pause holds there too.
 */
export async function onEachHost<Name extends HostActivity>(
  work: FleetWork<Name>,
  clusterSize: number,
  report: OnProgress,
  between: () => Promise<void>,
): Promise<FleetOutcome<Name>> {
  const { hosts, concurrency, stragglers } = work;
  if (Math.max(clusterSize, hosts.length) <= HOSTS_PER_HISTORY || hosts.length < 2) return inLanes(work, report);
  const outcomes: FleetOutcome<Name>[] = [];
  for (const wave of chunks(hosts, Math.max(HOSTS_PER_HISTORY, concurrency))) {
    await between();
    const shares = chunks(wave, HOSTS_PER_HISTORY);
    const failed = outcomes.reduce((sum, { faults }) => sum + faults.length, 0);
    const left = stragglers && { ...stragglers, spare: stragglers.spare - failed };
    const children = shares.map((share) => inChild({ ...work, hosts: share, stragglers: left }, report));
    outcomes.push(...(await Promise.all(children)));
  }
  return { results: outcomes.flatMap(({ results }) => results), faults: outcomes.flatMap(({ faults }) => faults) };
}
