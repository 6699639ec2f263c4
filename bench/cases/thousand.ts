import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { ClusterRuns } from '../../client/index.js';
import { clusterSpec, type ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { WORKFLOW_BUNDLE } from '../../workers/paths.js';
import { NEW } from '../hosts.js';
import { Samples, type Result } from '../measure.js';
import { simulatedActivities } from '../simulated.js';
import { Slipway } from '../slipway.js';

const KIB = 1024;
const LIMITS = { events: 10_000, historyBytes: 10 * KIB * KIB, payloadBytes: 512 * KIB, taskBytes: 2 * KIB * KIB };

type Sizes = typeof LIMITS;

function fleetSpec(): ClusterSpec {
  const hosts = Array.from({ length: 1000 }, (_, index) => ({
    name: `node-${String(index).padStart(4, '0')}`,
    address: `198.18.${index >> 7}.${(index & 127) + 1}`,
    role: index < 3 ? 'control-plane' : 'worker',
    labels: { 'topology.kubernetes.io/zone': `zone-${index % 3}` },
  }));
  const head = { apiVersion: 'slipway/v1', kind: 'Cluster', name: 'thousand', kubernetes: { version: NEW } };
  return clusterSpec.parse({ ...head, hosts, network: { podCidr: '10.128.0.0/12' } });
}

/** The size of each payload anywhere in an event. */
function payloadSizes(value: unknown): number[] {
  if (value instanceof Uint8Array) return [value.length];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(payloadSizes) : [];
}

/** Raises `most` to the sizes of a run's history and of its children's. */
async function measureHistory(client: Client, most: Sizes, workflowId: string, runId?: string): Promise<void> {
  const handle = client.workflow.getHandle(workflowId, runId);
  const [{ historySize = Infinity }, { events }] = await Promise.all([handle.describe(), handle.fetchHistory()]);
  most.events = Math.max(most.events, events?.length ?? Infinity);
  most.historyBytes = Math.max(most.historyBytes, historySize);
  let task = 0;
  for (const event of events ?? []) {
    // What lies between two starts is at least all that a workflow task sends, and all that the next receives.
    if (event.workflowTaskStartedEventAttributes) task = 0;
    const sizes = payloadSizes(event);
    task += sizes.reduce((sum, size) => sum + size, 0);
    most.payloadBytes = Math.max(most.payloadBytes, ...sizes);
    most.taskBytes = Math.max(most.taskBytes, task);
    const child = event.childWorkflowExecutionStartedEventAttributes?.workflowExecution?.workflowId;
    if (child) await measureHistory(client, most, child);
  }
}

async function follow(runs: ClusterRuns, runId: string, samples: Samples): Promise<void> {
  while ((await sleep(5000, runs).then((each) => each.status(runId)))?.open) {
    const { gate } = await samples.time('progress', () => runs.progress(runId));
    if (gate) await runs.signal('approve', { gate: gate.id }, runId);
  }
  const failure = await runs.failure(runId);
  if (failure) throw new SlipwayError(failure);
}

async function runBoth(address: string, samples: Samples): Promise<Record<string, Sizes>> {
  const spec = fleetSpec();
  const gated: ClusterSpec = { ...spec, run: { ...spec.run, approveBefore: ['kubelet'] } };
  const sizes: Record<string, Sizes> = {};
  Runtime.install({ logger: new DefaultLogger('ERROR') });
  const [native, connection] = [await NativeConnection.connect({ address }), await Connection.connect({ address })];
  const client = new Client({ connection });
  const runs = new ClusterRuns(client, spec.name);
  const worker = await Worker.create({
    connection: native,
    taskQueue: 'slipway',
    workflowBundle: { codePath: WORKFLOW_BUNDLE },
    activities: simulatedActivities(spec, () => 'bootstrap' in sizes),
  });
  await worker.runUntil(async () => {
    for (const workflow of ['bootstrap', 'upgrade'] as const) {
      const runId = (await runs.start(workflow, { spec: workflow === 'bootstrap' ? gated : spec })) ?? '';
      await samples.time(workflow, () => follow(runs, runId, samples));
      const most = { events: 0, historyBytes: 0, payloadBytes: 0, taskBytes: 0 };
      await measureHistory(client, most, spec.name, runId);
      sizes[workflow] = most;
    }
  });
  await Promise.all([native.close(), connection.close()]);
  return sizes;
}

/** A bootstrap with one gate, and an upgrade, of 1,000 simulated hosts on a real Temporal. Sizes do not vary, so each runs once. */
export async function thousand(): Promise<Result> {
  const samples = new Samples();
  const sizes = await Slipway.standing(0, ({ address = '' }) => runBoth(address, samples));
  const slowestProgress = Math.max(...(samples.table.samples.progress ?? [Infinity]));
  const fits = (most: Sizes): boolean =>
    Object.entries(LIMITS).every(([name, limit]) => most[name as keyof Sizes] <= limit);
  return {
    target: 'every history within the limits, and progress under 1 s',
    ...samples.table,
    met: Object.values(sizes).every(fits) && slowestProgress < 1,
    figures: { hosts: 'simulated', limits: LIMITS, ...sizes, slowestProgress },
  };
}
