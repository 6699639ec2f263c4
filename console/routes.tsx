// Each page and each button is one call to client/.
import { Hono, type Context, type MiddlewareHandler } from 'hono';
import { z } from 'zod';
import { withRuns } from '../client/connect.js';
import { cancelRun, decide } from '../client/decide.js';
import { planRun } from '../client/plan.js';
import { startRun } from '../client/start.js';
import type { WatchedCluster, WatchedRun } from '../client/watched.js';
import { InputError } from '../schemas/failure.js';
import type { RunName } from '../schemas/protocol/inputs.js';
import { pathOfRun } from '../schemas/protocol/notice.js';
import { SIGNALS } from '../schemas/protocol/run.js';
import { reportPage, titleOf } from '../views/report.js';
import { ClusterPage } from './pages/cluster.js';
import { glanceAt, type Glance } from './pages/glance.js';
import { Layout } from './pages/layout.js';
import { Overview } from './pages/overview.js';
import { PLANS, PlanPage } from './pages/plan.js';
import { RunPage } from './pages/run.js';
import { Refusal, type Env } from './visitor.js';

const CLUSTER = '/clusters/:cluster';
const RUN_ID = '[0-9a-f]{8}-[0-9a-f-]{27}';
const RUN = `${CLUSTER}/runs/:run{[0-9]{1,9}|${RUN_ID}}`;

const text = (name: string, most: number): z.ZodType<string | undefined> =>
  z
    .string()
    .trim()
    .max(most, `The ${name} takes at most ${most} characters.`)
    .optional()
    .transform((value) => value || undefined);
const decision = z.object({ gate: text('gate', 200), reason: text('reason', 1000) });
const order = z.object({ digest: z.string("A run starts only from its plan's page."), note: text('note', 500) });

async function formOf<Form>(c: Context, schema: z.ZodType<Form>): Promise<Form> {
  const { data, error } = schema.safeParse(await c.req.parseBody());
  if (error) throw new InputError(error.issues.map(({ message }) => message).join('\n'));
  return data;
}

const operators: MiddlewareHandler<Env> = (c, next) => {
  const { name, role } = c.var.visitor;
  if (role !== 'operator') throw new Refusal(403, `${name} is a viewer, and only an operator may do this.`);
  return next();
};

function found<T>(what: string, value: T | undefined): T {
  if (value === undefined) throw new Refusal(404, `There is no such ${what}.`);
  return value;
}

export function routes(clusters: Map<string, WatchedCluster>, origin: URL): Hono<Env> {
  const clusterOf = (c: Context): WatchedCluster => found('cluster', clusters.get(c.req.param('cluster') ?? ''));
  const workflowOf = (c: Context): RunName => found('kind of plan', PLANS.get(c.req.param('command') ?? ''));

  async function runOf(c: Context): Promise<WatchedRun> {
    const run = c.req.param('run') ?? '';
    return found('run', await clusterOf(c).run(/^\d+$/.test(run) ? Number(run) : run));
  }

  async function toRun(c: Context<Env>, runId: string): Promise<Response> {
    const { name, latest } = clusterOf(c);
    latest.outdate();
    return c.redirect(c.var.base + pathOfRun(name, runId), 303);
  }

  return new Hono<Env>()
    .get('/', async (c) => {
      const glances: Glance[] = await Promise.all([...clusters.values()].map(glanceAt));
      const needs = glances.flatMap((glance) => glance.needs).length;
      return c.html(
        <Layout title={`${needs > 0 ? `(${needs}) ` : ''}Clusters`} {...c.var} isLive>
          <Overview glances={glances} base={c.var.base} />
        </Layout>,
      );
    })
    .get(CLUSTER, async (c) => {
      const cluster = clusterOf(c);
      const [glance, history] = await Promise.all([glanceAt(cluster), cluster.history.get()]);
      return c.html(
        <Layout title={cluster.name} cluster={cluster.name} {...c.var} isLive>
          <ClusterPage glance={glance} history={history} {...c.var} />
        </Layout>,
      );
    })
    .get(RUN, async (c) => {
      const [{ name, file, latest }, run] = [clusterOf(c), await runOf(c)];
      const { error } = await latest.get();
      return c.html(
        <Layout title={titleOf(run.report)} cluster={name} {...c.var} isLive>
          <RunPage run={run} file={file.path} trouble={error} {...c.var} />
        </Layout>,
      );
    })
    .get(`${RUN}/report`, async (c) => {
      const { report } = await runOf(c);
      c.header(
        'Content-Disposition',
        `attachment; filename="${report.cluster}-run-${report.number ?? report.runId}.html"`,
      );
      return c.html(reportPage(report, clusterOf(c).file.path));
    })
    .post(`${CLUSTER}/runs/:run{${RUN_ID}}/:word`, operators, async (c) => {
      const { file } = clusterOf(c);
      const word = { ...(await formOf(c, decision)), by: c.var.visitor.name, runId: c.req.param('run') };
      if (c.req.param('word') === 'cancel') await withRuns(file.spec, 'keep', ({ runs }) => cancelRun(runs, word));
      else {
        const signal = found(
          'button',
          SIGNALS.find((name) => name === c.req.param('word')),
        );
        if ((signal === 'approve' || signal === 'reject') && !word.gate)
          throw new InputError('A decision must name the gate that was read.');
        // A resume takes up the file's `run` section.
        await decide(signal === 'resume' ? await clusterOf(c).load() : file, signal, word);
      }
      return toRun(c, word.runId);
    })
    .get(`${CLUSTER}/plan/:command`, operators, async (c) => {
      const [cluster, workflow] = [clusterOf(c), workflowOf(c)];
      const file = await cluster.load();
      const plan = await planRun(file, { by: c.var.visitor.name }, workflow);
      return c.html(
        <Layout title={`${cluster.name}: plan`} cluster={cluster.name} {...c.var}>
          <PlanPage plan={plan} file={file} />
        </Layout>,
      );
    })
    .post(`${CLUSTER}/plan/:command`, operators, async (c) => {
      const { digest, note } = await formOf(c, order);
      const options = { by: c.var.visitor.name, expect: digest, note, consoleUrl: origin.origin };
      const runId = await startRun(workflowOf(c), await clusterOf(c).load(), options, {
        started: (_, id) => Promise.resolve(id),
      });
      return toRun(c, runId);
    });
}
