import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll } from '@jest/globals';
import { Context } from '@temporalio/activity';
import { WorkflowFailedError, type WorkflowHandle } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import type { Activities } from '../../schemas/protocol/activities.js';
import { PARTS } from '../../schemas/protocol/proof.js';
import { PROGRESS_QUERY, SUMMARY_MEMO, type Progress, type RunSummary } from '../../schemas/protocol/run.js';
import { temporalBinary } from '../../workers/temporal-cli.js';
import { specOf } from './spec.js';
import { fakeActivities, type World } from './workflow-activities.js';

const TASK_QUEUE = 'workflow-tests';
export const HISTORIES = fileURLToPath(new URL('../histories', import.meta.url));
export const BUNDLE = fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url));

type Name = keyof Activities;
type Input<N extends Name> = Parameters<Activities[N]>[0];

export interface Scenario extends World {
  workflow?: string;
  /** What follows the cluster's name in the workflow's ID. */
  idSuffix?: string;
  /** Fields of the cluster file. */
  spec?: object;
  /** Fields of the workflow's input. */
  input?: object;
  /** In place of the workflow's input. */
  args?: unknown[];
}

/** Holds an activity until the test lets it go. */
export function latch() {
  let arrive!: () => void;
  let release!: () => void;
  const reached = new Promise<void>((resolve) => (arrive = resolve));
  const released = new Promise<undefined>((resolve) => (release = () => resolve(undefined)));
  const hold = () => {
    arrive();
    return released;
  };
  return { reached, release, hold };
}

/** One run, with each activity that it has called. */
export class TestRun {
  handle!: WorkflowHandle;
  private readonly calls: { name: Name; input: { step?: string; host?: { name: string }; sequence?: number } }[] = [];

  constructor(
    private readonly usual: Partial<Activities>,
    private readonly world: World,
  ) {}

  async serve(name: Name, input: never) {
    this.calls.push({ name, input });
    return (await this.world.on?.[name]?.(input)) ?? this.usual[name]!(input);
  }

  inputs<N extends Name>(name: N) {
    return this.calls.filter((call) => call.name === name).map(({ input }) => input as Input<N>);
  }

  /**
   * The calls in order, as `activity step hosts`. Hosts that were worked on side by side share a line. The proof's are
   * left out unless they are asked for.
   */
  log(...only: Name[]) {
    const turns: { key: string; words: string[]; hosts: string[] }[] = [];
    const isWanted = ({ name }: { name: Name }) =>
      only.length === 0 ? !['prove', 'takeLead', 'clearEtcdAlarm'].includes(name) : only.includes(name);
    for (const { name, input } of this.calls.filter(isWanted)) {
      if (name === 'prove') {
        const { moment, parts, hosts } = input as Input<'prove'>;
        const words = [name, moment, parts.length === PARTS.length ? 'all' : parts.join('+')];
        turns.push({ key: name, words: [...words, ...hosts.map((host) => host.name)], hosts: [] });
        continue;
      }
      const step = input.step ?? input.steps?.join('+') ?? '';
      const key = `${name} ${step} ${input.sequence}`;
      if (!input.host || turns.at(-1)?.key !== key) turns.push({ key, words: [name, step], hosts: [] });
      if (input.host) turns.at(-1)!.hosts.push(input.host.name);
    }
    return turns.map(({ words, hosts }) => [...words, ...hosts.sort()].filter(Boolean).join(' '));
  }

  signal(name: string, ...args: unknown[]) {
    return this.handle.signal(name, ...args);
  }

  async until(holds: (progress: Progress) => unknown) {
    for (;;) {
      const progress = await this.handle.query<Progress>(PROGRESS_QUERY);
      if (holds(progress)) return progress;
      if (['succeeded', 'failed', 'cancelled'].includes(progress.state)) {
        throw new Error(`The run ended first: ${JSON.stringify(progress)}`);
      }
      await sleep(60);
    }
  }

  paused() {
    return this.until(({ state }) => state === 'paused');
  }

  /** The open gate, once there is one other than `earlier`. */
  async gate(earlier?: string) {
    return (await this.until(({ gate }) => gate && gate.id !== earlier)).gate!;
  }

  /** The summary as it is read with no worker. */
  async memo() {
    return (await this.handle.describe()).memo?.[SUMMARY_MEMO] as RunSummary;
  }

  /** The last summary, with Temporal's status and the failure's message. */
  async end() {
    const error = await this.handle.result().then(
      () => undefined,
      (failure: unknown) => {
        if (failure instanceof WorkflowFailedError) return failure.cause?.message;
        throw failure;
      },
    );
    const { status, memo } = await this.handle.describe();
    return { ...(memo?.[SUMMARY_MEMO] as RunSummary), status: status.name, error };
  }

  /** With SLIPWAY_RECORD set, keeps the history for the replay test. One that is there stays: it is a release's. */
  async record(name: string) {
    const file = join(HISTORIES, `${name}.json.gz`);
    if (!process.env.SLIPWAY_RECORD || existsSync(file)) return;
    const local = ['identity', 'stackTrace', 'taskQueue'];
    const history = JSON.parse(historyToJSON(await this.handle.fetchHistory()), (key, value) => {
      if (!local.includes(key)) return value;
      return key === 'taskQueue' ? { name: TASK_QUEUE } : undefined;
    });
    writeFileSync(file, gzipSync(JSON.stringify({ workflowId: this.handle.workflowId, history })));
  }

  /** The errors that Temporal would retry for ever, once a workflow task has got past the last signal or failed. */
  async hangs() {
    for (;;) {
      const events = (await this.handle.fetchHistory()).events ?? [];
      const errors = events.flatMap((event) => event.workflowTaskFailedEventAttributes?.failure?.message ?? []);
      const signalled = events.findLastIndex((event) => event.workflowExecutionSignaledEventAttributes);
      const passed = events.some(
        (event) => Number(event.workflowTaskCompletedEventAttributes?.startedEventId ?? 0) > signalled + 1,
      );
      if (errors.length > 0 || passed) return errors;
      await sleep(60);
    }
  }
}

/** Gives a test file one Temporal server and one worker, and a function that starts a run of its own cluster on them. */
export function useTemporal() {
  const runs = new Map<string, TestRun>();
  let environment: TestWorkflowEnvironment | undefined;
  let worker: Worker | undefined;
  let working: Promise<void> | undefined;

  // A child workflow's ID starts with its parent's.
  const current = () => runs.get(Context.current().info.workflowExecution!.workflowId.split('/')[0]!)!;
  const names = Object.keys(fakeActivities(specOf(), {})) as Name[];

  beforeAll(async () => {
    Runtime.install({
      logger: new DefaultLogger('ERROR'),
      telemetryOptions: { logging: { filter: { core: 'ERROR', other: 'ERROR' }, forward: {} } },
    });
    environment = await TestWorkflowEnvironment.createLocal({
      server: {
        executable: { type: 'existing-path', path: await temporalBinary() },
        ip: '127.0.0.1',
        log: { format: 'pretty', level: 'never' },
        extraArgs: ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=1000'],
      },
    });
    worker = await Worker.create({
      connection: environment.nativeConnection,
      taskQueue: TASK_QUEUE,
      workflowBundle: { codePath: BUNDLE },
      activities: Object.fromEntries(names.map((name) => [name, (input: never) => current().serve(name, input)])),
      shutdownForceTime: '5s',
    });
    working = worker.run();
  });

  afterAll(async () => {
    try {
      worker?.shutdown();
      await working;
    } finally {
      await environment?.teardown();
    }
  });

  return async function start(scenario: Scenario = {}) {
    const workflowId = `cluster-${runs.size + 1}`;
    const spec = specOf({ name: workflowId, ...scenario.spec });
    const run = new TestRun(fakeActivities(spec, scenario), scenario);
    runs.set(workflowId, run);
    run.handle = await environment!.client.workflow.start(scenario.workflow ?? 'bootstrap', {
      workflowId: workflowId + (scenario.idSuffix ?? ''),
      taskQueue: TASK_QUEUE,
      args: scenario.args ?? [{ spec, by: 'ana', ...scenario.input }],
    });
    return run;
  };
}
