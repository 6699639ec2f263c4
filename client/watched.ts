// One cluster, for a process that stays up and is asked about it again and again. Nothing is read while nobody asks.
import { directly } from '../activities/direct.js';
import { clusterStatus } from '../activities/inspect/status.js';
import { loadClusterFile, type ClusterFile } from '../config/index.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { Progress } from '../schemas/protocol/run.js';
import { connectTo, hasTemporal, type Connection } from './connect.js';
import { readHistory } from './history.js';
import type { RunStatus } from './index.js';
import { Reading, type Seen } from './reading.js';
import { reportOf, withStop, type RunReport } from './report.js';
import { readTimeline, type Timeline } from './timeline.js';

const REST_MS = { file: 3000, hosts: 30_000, run: 300, timeline: 1500 };
/** How long a page waits for what is usually quick. */
const QUICK_MS = 400;
const FIRST_MS = 10_000;
const TEMPORAL_MS = 3000;
const RUNS_KEPT = 8;

export interface WatchedRun {
  report: RunReport;
  /** Set while it is open on this Temporal server. */
  open: RunStatus | undefined;
  progress: Seen<Progress | undefined>;
}

interface Line {
  hasWorker: boolean;
  connection: Promise<Connection>;
  /** The reads that are under way on it. */
  reads: Set<Promise<unknown>>;
}

/** Reads anew only once `stamp` has changed. */
function whenChanged<T>(stamp: () => unknown, read: () => Promise<T>): () => Promise<T> {
  let last: { stamp: unknown; value: T } | undefined;
  return async () => {
    const now = stamp();
    if (!last || last.stamp !== now) last = { stamp: now, value: await read() };
    return last.value;
  };
}

export class WatchedCluster {
  readonly name: string;
  /** Why the file is no longer valid, if it is not. */
  readonly fileCheck = new Reading(() => this.load(), REST_MS.file);
  readonly status = new Reading(() => directly((context) => clusterStatus(context, this.file.spec)), REST_MS.hosts);
  readonly history = new Reading(() => readHistory(this.file.spec), REST_MS.hosts);
  /** The latest run on this Temporal server. */
  readonly latest = new Reading(() => this.readLatest(), REST_MS.run, false);
  private last: RunStatus | undefined;
  private line: Line | undefined;
  private readonly timelines = new Map<string, Reading<Timeline | undefined>>();
  private readonly progress = new Reading(
    whenChanged(
      () => `${this.last?.runId} ${this.last?.events}`,
      () =>
        this.onTemporal(({ runs }) => runs.progress(this.last?.runId), false).then(
          (progress) => progress && { ...progress, runId: this.last?.runId },
        ),
    ),
    REST_MS.run,
    false,
  );

  /** `file` is the last that was valid. */
  constructor(public file: ClusterFile) {
    this.name = file.spec.name;
  }

  /** The file as it is on the disk now. */
  async load(): Promise<ClusterFile> {
    const file = await loadClusterFile(this.file.path);
    if (file.spec.name !== this.name)
      throw new InputError(`${file.path} now names ${file.spec.name}, not ${this.name}. Start the console again.`);
    return (this.file = file);
  }

  /** The run with that number, or that ID of Temporal's. */
  async run(which: number | string): Promise<WatchedRun | undefined> {
    const { value: latest } = await this.latest.get(QUICK_MS);
    const isLatest = latest && (which === latest.runId || which === latest.summary?.number);
    const { value: history } = await this.history.get(isLatest ? 0 : FIRST_MS);
    const runId = isLatest
      ? latest.runId
      : typeof which === 'string'
        ? which
        : history?.runs.find(({ number }) => number === which)?.runId;
    if (!runId) return undefined;
    const open = isLatest && latest.open ? latest : undefined;
    const [read, progress] = await Promise.all([this.timelineOf(runId), open && this.progress.get(QUICK_MS)]);
    if (read.error && !read.value && !history?.runs.some((run) => run.runId === runId))
      throw new SlipwayError(read.error);
    // A history may be long to read, so the state and the gate come from the run's status.
    const now = isLatest && { status: latest.status, summary: latest.summary, ...(open && { to: Date.now() }) };
    const report = reportOf(this.name, runId, read.value && { ...read.value, ...now }, history?.runs);
    return (
      report && {
        report,
        open,
        progress: { ...progress, value: progress?.value?.runId === runId ? progress.value : undefined },
      }
    );
  }

  /** The next read connects anew. `after` is what may still use the connection until it has ended. */
  async close(after: Iterable<Promise<unknown>> = []): Promise<void> {
    const { line } = this;
    this.line = undefined;
    await Promise.allSettled(after);
    await line?.connection.then(({ engine }) => engine.close()).catch(() => undefined);
  }

  private async timelineOf(runId: string): Promise<Seen<Timeline | undefined>> {
    const { spec } = this.file;
    // The history says nothing of a retry until its activity has ended.
    const stamp = (): string => (runId === this.last?.runId ? JSON.stringify([this.last.events, this.last.notes]) : '');
    const read = async (): Promise<Timeline | undefined> =>
      withStop(spec, await this.onTemporal(({ engine }) => readTimeline(engine.client.workflow, this.name, runId)));
    const reading = this.timelines.get(runId) ?? new Reading(whenChanged(stamp, read), REST_MS.timeline);
    // The map keeps its order, so the first is the one that has gone longest unread.
    this.timelines.delete(runId);
    this.timelines.set(runId, reading);
    for (const old of [...this.timelines.keys()].slice(0, -RUNS_KEPT)) this.timelines.delete(old);
    const seen = await reading.get(QUICK_MS);
    return seen.at === undefined ? reading.get(FIRST_MS) : seen;
  }

  private async readLatest(): Promise<RunStatus | undefined> {
    const before = this.last;
    const latest = await this.onTemporal(({ engine, runs }) =>
      engine.client.withDeadline(Date.now() + TEMPORAL_MS, () => runs.status()),
    );
    const stageOf = (run: RunStatus | undefined): string => `${run?.runId} ${run?.open} ${run?.summary?.number}`;
    if (before && stageOf(before) !== stageOf(latest)) {
      this.history.outdate();
      if (!latest?.open) this.status.outdate();
      if (!latest?.open) this.timelines.get(before.runId)?.outdate();
    }
    // As `slipway watch` does, it keeps the embedded worker up for an open run.
    if (this.line && this.line.hasWorker !== !!latest?.open) void this.close(this.line.reads);
    return (this.last = latest);
  }

  /** Gives undefined where there is no Temporal server yet. If the work `tellsOfServer`, its failure ends the connection. */
  private async onTemporal<T>(
    work: (connection: Connection) => Promise<T>,
    tellsOfServer = true,
  ): Promise<T | undefined> {
    if (!hasTemporal()) return undefined;
    const hasWorker = !!this.last?.open;
    const line = (this.line ??= {
      hasWorker,
      connection: connectTo(this.file.spec, hasWorker ? 'keep' : 'none'),
      reads: new Set(),
    });
    const read = line.connection.then(work);
    line.reads.add(read);
    try {
      return await read;
    } catch (error) {
      if (!tellsOfServer)
        throw new SlipwayError('No Temporal worker answers, so the hosts are shown as they last were.');
      if (this.line === line) void this.close();
      throw error instanceof SlipwayError
        ? error
        : new SlipwayError('The Temporal server does not answer.', { cause: error });
    } finally {
      line.reads.delete(read);
    }
  }
}
