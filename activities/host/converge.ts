import { firstStartSettings } from '../../render/etcd.js';
import { attempting, SlipwayError } from '../../schemas/failure.js';
import type { InputOf } from '../../schemas/protocol/activities.js';
import type { ChangeSummary } from '../../schemas/protocol/scope.js';
import type { HostStep } from '../../schemas/steps.js';
import type { Artifact } from '../artifacts/index.js';
import type { Context } from '../context.js';
import { checkQuorum } from '../etcd/members.js';
import { requirePlanned, summarise } from '../remote/change.js';
import { escaped, type Operation } from '../remote/commit.js';
import { journalled } from '../remote/journal.js';
import { Meter, upload } from '../remote/upload.js';
import type { Remote } from '../ssh/index.js';
import { commitTo, tokenOf } from '../store/record.js';
import { compareHost } from './compare-host.js';
import { withInventory } from './inventory.js';
import { inOneCommit } from './one-commit.js';
import type { StepChanges } from './survey.js';

/** What the step would change on the host now. */
export async function planHost(context: Context, request: InputOf<'planHost'>): Promise<ChangeSummary> {
  const compared = await compareHost(context, { ...request, steps: [request.step] }, 'settled');
  return summarise(await compared.changes(request.step), compared.keys);
}

function asPartOf<T>(step: HostStep, work: Promise<T>): Promise<T> {
  return work.catch((error: unknown) => {
    throw error instanceof SlipwayError ? Object.assign(error, { step }) : error;
  });
}

/** None is left running behind a failure, where it would fill a disk that the rollback is clearing. */
export async function uploadAll(
  context: Context,
  remote: Remote,
  token: string,
  uploads: { step: HostStep; artifact: Artifact }[],
): Promise<void> {
  const meter = new Meter();
  const sending = uploads.map(({ step, artifact }) => asPartOf(step, upload(context, remote, token, artifact, meter)));
  const sent = await meter.during(context, Promise.allSettled(sending));
  for (const result of sent) if (result.status === 'rejected') throw result.reason;
}

/**
 * Brings steps of one host to what they should be, from one look at it and in one commit. So none may depend on what
 * an earlier one's changes turn out to be. A retry waits for the last commit, and does what that left undone.
 */
export async function applyHostSteps(context: Context, request: InputOf<'applyHostSteps'>): Promise<string[]> {
  const { scope, host, steps, firstStart } = request;
  const { remote, seen, comparison, keys, ...compared } = await compareHost(context, request, 'settled');
  const made = new Set<string>();
  const due: StepChanges = [];
  for (const step of steps) {
    const changes = await asPartOf(step, compared.changes(step, { issuing: true, made }));
    requirePlanned(changes, host.planned);
    if (changes.length > 0) due.push([step, changes]);
  }
  const [first] = due;
  if (!first) return [];
  if (due.some(([step, changes]) => step === 'etcd' && changes.some(({ disruptive }) => disruptive)))
    await checkQuorum(context, { scope, host, leaving: false });

  const token = tokenOf(context, request);
  const staged = seen.output.lines('staged');
  const uploads = due.flatMap(([step, changes]) =>
    changes.flatMap((each) => (each.upload ? [{ step, artifact: each.upload }] : [])),
  );
  const missing = uploads.filter(({ artifact }) => !staged.includes(artifact.sha256));
  const lines = (): string[] => due.flatMap(([, changes]) => summarise(changes, keys).lines);
  await attempting(lines, uploadAll(context, remote, token, missing));

  const cleans = steps.includes('cleanup');
  const dropped = cleans ? comparison.unwanted() : { paths: [], services: [] };
  const tidying: Operation[] = [
    // After `runtime`, the stage may still have what `binaries` is to install.
    ...(uploads.length > 0 && steps.at(-1) !== 'runtime' ? [['clear_stage'] satisfies Operation] : []),
    ...(firstStart ? [['first_start', ''] satisfies Operation] : []),
    ...(cleans ? [['reload'] satisfies Operation] : []),
  ];
  const committed = commitTo(
    context,
    request,
    ...(scope.noServices ? [['offline'] satisfies Operation] : []),
    ...(firstStart
      ? [['first_start', escaped(firstStartSettings(host, keys.uid, firstStart))] satisfies Operation]
      : []),
    ...journalled(token, first[0], withInventory(seen, [inOneCommit(due)], dropped)),
    ...tidying,
  );
  await attempting(lines, committed);
  return lines();
}

export function applyHost(context: Context, { step, ...request }: InputOf<'applyHost'>): Promise<string[]> {
  return applyHostSteps(context, { ...request, steps: [step] });
}
