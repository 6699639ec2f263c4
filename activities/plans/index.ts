// What a workflow would do. A plan reads straight from the hosts, and writes nothing.
import { scryptSync } from 'node:crypto';
import { CLUSTER } from '../../policy/actions.js';
import { canonical, fieldsOf } from '../../policy/fields.js';
import { grouped, shared } from '../../policy/group.js';
import { listNames } from '../../policy/outcome.js';
import { outlineOf, placeOf } from '../../policy/outline.js';
import { Run } from '../../policy/run.js';
import { describeFileDrift, MOST_GATE_LINES } from '../../policy/wording.js';
import { clusterWarnings } from '../../schemas/cluster/warnings.js';
import { describeProblem } from '../../schemas/issues.js';
import type { InputOf, ResultOf } from '../../schemas/protocol/activities.js';
import type { Binding } from '../../schemas/protocol/findings.js';
import type { RunInput, RunName } from '../../schemas/protocol/inputs.js';
import type { Plan, PlannedChange } from '../../schemas/protocol/plan.js';
import type { KeyBundle } from '../../schemas/stored/keys.js';
import type { Context } from '../context.js';
import { isIrreversible, subjectDigest, summaryLines } from '../remote/change.js';
import { keyedDigest } from '../secrets/resolve.js';
import { Forecast } from './forecast.js';
import { readsOf, type Reads } from './reads.js';
import { Walk, type Found } from './walk.js';

const MOST_PROBLEMS = 200;

/** These come and go with a host's health, and the overwrite gate depends on who asks. */
const isIncidental = ({ action, step, incidental }: Found): boolean =>
  incidental || action === 'wait for' || action === 'check' || step === 'overwrite';

/**
 * Of the file, wherever it lies, and of the changes with their contents. Those may be secret, so the digest is keyed
 * or, for a cluster that has no keys yet, slow to make.
 */
function digestOf({ workflow, input }: Run, changes: Found[], keys: KeyBundle | undefined): string {
  const { taskQueue, webhook, waive, ...manner } = input.spec.run;
  const fields = [...fieldsOf(input.spec)].map(([key, { value }]) => key + value);
  const made = changes.filter((change) => !isIncidental(change));
  const lines = made.map(({ host, step, action, subject, fingerprint }) =>
    JSON.stringify([host, step, action, subject, fingerprint]),
  );
  const text = canonical([workflow, manner, (input as { command?: string }).command, fields.sort(), lines.sort()]);
  return (keys ? keyedDigest(keys, text) : scryptSync(text, input.spec.name, 8).toString('hex')).slice(0, 16);
}

function caveatOf({ known, scope, workflow }: Run, { hasGaps }: Forecast): string | undefined {
  if (workflow === 'rollback') return 'A rollback cannot itself be rolled back.';
  if (workflow === 'rotate') return 'Until the old keys are dropped, slipway rotate --abort goes back to them.';
  if (workflow === 'abortAdoption') return 'Only a new adoption brings Slipway back, and its history of runs is lost.';
  if (workflow === 'adopt') return 'Until it is finished, slipway adopt --abort gives the cluster back to kubeadm.';
  if (known.findings?.opening.founded === false && !scope.noServices)
    return 'Once its control plane is healthy, only a reset removes a new cluster.';
  return hasGaps ? 'It is not known whether what the plan leaves out can be undone.' : undefined;
}

function shown(change: Found, redact: (text: string) => string): PlannedChange {
  const { host, step, action, subject, why, diff, details, gate, disruptive = false, loss = false } = change;
  const [safeWhy, safeDiff] = [why, diff].map((text) => (text ? redact(text) : undefined));
  return {
    ...{ host, step, action, subject, why: safeWhy, diff: safeDiff, details },
    disruptive,
    irreversible: isIrreversible(change),
    needsApproval: loss || gate !== undefined,
    deletes: gate === 'deletion',
    drains: change.drains,
  };
}

export async function makePlan(
  reads: Reads,
  redact: (text: string) => string,
  workflow: RunName,
  { expect, ...input }: RunInput,
): Promise<{ plan: Plan; forecast: Forecast }> {
  // What drift finds is shown as what would put it right.
  const run = new Run(workflow, workflow === 'drift' ? { ...input, repair: true } : input);
  const forecast = new Forecast(run, reads);
  const walk = new Walk(run, forecast.predict);
  await walk.finish();

  const { scope, report } = run;
  const { claim, ...unclaimed } = scope;
  const stored =
    report.problems.length === 0 && scope.controlPlanes.length > 0
      ? await reads.stored(unclaimed).catch(() => undefined)
      : undefined;
  // Whoever read the file has these, with their lines.
  const ofFile = clusterWarnings(run.spec).map(describeProblem);
  const warnings = [
    ...(report.fileDiffers?.length ? [describeFileDrift(report.fileDiffers).join('\n')] : []),
    ...report.warnings.filter((warning) => !ofFile.includes(warning)),
    ...report.leftOut.map(({ host, message }) => `${host} would be left out: ${message}`),
    ...forecast.warnings,
    ...walk.warnings,
  ];
  const plan = {
    digest: digestOf(run, walk.changes, stored?.keys),
    changes: walk.changes.map((change) => shown(change, redact)),
    turns: walk.turns,
    problems: report.problems.map((problem) => ({ ...problem, message: redact(problem.message) })),
    warnings: warnings.map(redact),
    fileDiffers: report.fileDiffers,
    caveat: caveatOf(run, forecast),
  };
  return { plan, forecast };
}

const planIn = (context: Context, workflow: RunName, input: RunInput): ReturnType<typeof makePlan> =>
  makePlan(readsOf(context), (text) => context.tools.redactor.text(text), workflow, input);

export async function planWorkflow(context: Context, workflow: RunName, input: RunInput): Promise<Plan> {
  return (await planIn(context, workflow, input)).plan;
}

/** The plan as it is now, for a run that is to do nothing else. */
export async function bindPlan(context: Context, { workflow, input }: InputOf<'bindPlan'>): Promise<Binding> {
  const { plan, forecast } = await planIn(context, workflow, input);
  const places = new Map<string | undefined, Set<string>>();
  for (const change of plan.changes)
    places.set(change.host, (places.get(change.host) ?? new Set<string>()).add(subjectDigest(change)));
  const lists = new Map<string, number>();
  const indexOf = (host?: string): number => {
    const list = [...(places.get(host) ?? [])].sort().join();
    return lists.get(list) ?? lists.set(list, lists.size).size - 1;
  };
  // A chart that cannot be rendered yet is in the plan without its objects.
  const isOpenEnded = plan.changes.some(({ host, action }) => !host && action === 'install');
  return {
    digest: plan.digest,
    problems: plan.problems.slice(0, MOST_PROBLEMS),
    hosts: Object.fromEntries(forecast.knownHosts.map((host) => [host, indexOf(host)])),
    objects: forecast.knowsObjects && !isOpenEnded ? indexOf() : undefined,
    subjects: [...lists.keys()].map((list) => list.split(',')),
  };
}

/** The whole plan as a gate asks about it. Hosts with the same change are shown once, and what most of them share first. */
export async function proposePlan(
  context: Context,
  { workflow, input }: InputOf<'proposePlan'>,
): Promise<ResultOf<'proposePlan'>> {
  const { plan } = await planIn(context, workflow, input);
  const { changes, undoes, restarts, drains, losses } = outlineOf(plan);
  const inOrder = [...grouped(changes, ({ step }) => step).values()].flatMap((inStep) =>
    shared(inStep.map((change) => ({ place: placeOf(change), text: summaryLines([change]).join('\n') }))),
  );
  // Where the gate has no room for all, what most hosts have in common comes first.
  const fits =
    inOrder.flatMap(({ texts }) => ['', ...texts.flatMap((text) => text.split('\n'))]).length < MOST_GATE_LINES;
  const blocks = fits
    ? inOrder
    : inOrder.toSorted((a, b) => b.places.length - a.places.length).slice(0, MOST_GATE_LINES);
  const summary = { digest: plan.digest, disruptive: restarts.length > 0, losses: [] };
  const effects = {
    restarts: restarts.slice(0, MOST_PROBLEMS),
    drains: drains.length > 0 ? [listNames(drains)] : [],
    losses: losses.slice(0, MOST_PROBLEMS),
  };
  return [
    {
      where: CLUSTER,
      ...summary,
      lines: [...undoes, ...(changes.length > 0 && plan.caveat ? [plan.caveat] : [])],
      effects,
    },
    ...blocks.map(({ places, texts }) => ({
      where: listNames(places),
      ...summary,
      lines: texts.flatMap((text) => text.split('\n')).slice(0, MOST_GATE_LINES),
    })),
  ];
}
