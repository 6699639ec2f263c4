import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { ClusterRuns } from '../../client/index.js';
import { clusterSpec, type ClusterSpec } from '../../schemas/cluster/index.js';
import { SlipwayError } from '../../schemas/failure.js';
import { pathOfRun } from '../../schemas/protocol/notice.js';
import { WORKFLOW_BUNDLE } from '../../workers/paths.js';
import { NEW } from '../hosts.js';
import { Samples, type Result } from '../measure.js';
import { simulatedActivities } from '../simulated.js';
import { Slipway } from '../slipway.js';

const KIB = 1024;
const LIMITS = { events: 10_000, historyBytes: 10 * KIB * KIB, payloadBytes: 512 * KIB, taskBytes: 2 * KIB * KIB };

type Sizes = typeof LIMITS;

const WORKFLOWS = ['bootstrap', 'upgrade', 'rotate'] as const;

/** The console asks the hosts, and is refused at once on loopback. */
const FLEET = {
  ...{ apiVersion: 'slipway/v1', kind: 'Cluster', name: 'thousand', kubernetes: { version: NEW } },
  ssh: { port: 1, config: '/dev/null' },
  network: { podCidr: '10.128.0.0/12' },
  hosts: Array.from({ length: 1000 }, (_, index) => ({
    name: `node-${String(index).padStart(4, '0')}`,
    address: `127.18.${index >> 7}.${(index & 127) + 1}`,
    nodeAddress: `198.18.${index >> 7}.${(index & 127) + 1}`,
    role: index < 3 ? 'control-plane' : 'worker',
    labels: { 'topology.kubernetes.io/zone': `zone-${index % 3}` },
  })),
};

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

async function readPage(url: string): Promise<void> {
  const response = await fetch(url);
  const text = await response.text();
  if (!response.ok) throw new SlipwayError(`The console answered ${response.status}: ${text}`);
}

async function follow(runs: ClusterRuns, runId: string, page: string, samples: Samples): Promise<void> {
  while ((await sleep(5000, runs).then((each) => each.status(runId)))?.open) {
    const { gate } = await samples.time('progress', () => runs.progress(runId));
    await samples.time('page', () => readPage(page));
    if (gate) await runs.signal('approve', { gate: gate.id }, runId);
  }
  const failure = await runs.failure(runId);
  if (failure) throw new SlipwayError(failure);
}

async function runAll(slipway: Slipway, samples: Samples): Promise<Record<string, Sizes>> {
  const [address, spec, site] = [slipway.address ?? '', clusterSpec.parse(FLEET), await slipway.console(FLEET)];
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
    activities: simulatedActivities(spec, () => WORKFLOWS[Object.keys(sizes).length]),
  });
  await worker.runUntil(async () => {
    for (const workflow of WORKFLOWS) {
      const runId = (await runs.start(workflow, { spec: workflow === 'bootstrap' ? gated : spec })) ?? '';
      const page = site.slice(0, -1) + pathOfRun(spec.name, runId);
      await samples.time(workflow, () => follow(runs, runId, page, samples));
      const most = { events: 0, historyBytes: 0, payloadBytes: 0, taskBytes: 0 };
      await measureHistory(client, most, spec.name, runId);
      sizes[workflow] = most;
    }
  });
  await Promise.all([native.close(), connection.close()]);
  return sizes;
}

/** A bootstrap with one gate, an upgrade and a rotation of 1,000 simulated hosts on a real Temporal. Sizes do not vary, so each runs once. */
export async function thousand(): Promise<Result> {
  const samples = new Samples();
  const sizes = await Slipway.standing(0, (slipway) => runAll(slipway, samples));
  const slowest = (name: string): number => Math.max(...(samples.table.samples[name] ?? [Infinity]));
  const [slowestProgress, slowestPage] = [slowest('progress'), slowest('page')];
  const fits = (most: Sizes): boolean =>
    Object.entries(LIMITS).every(([name, limit]) => most[name as keyof Sizes] <= limit);
  return {
    target: 'every history within the limits, and progress under 1 s',
    ...samples.table,
    met: Object.values(sizes).every(fits) && slowestProgress < 1,
    figures: { hosts: 'simulated', limits: LIMITS, ...sizes, slowestProgress, slowestPage },
  };
}
