// The workflows that bring a cluster back to its own record. They change no version and no member, and delete nothing.
import { describeFileDrift, describeUnchecked } from '../policy/wording.js';
import { INPUTS } from '../schemas/protocol/inputs.js';
import { listNames } from '../policy/outcome.js';
import type { RunSummary } from '../schemas/protocol/run.js';
import { HOST_STEPS } from '../schemas/steps.js';
import { converge } from './bootstrap.js';
import { durableRun } from './durable.js';
import { Run } from './run.js';
import { CLUSTER, linesOf, type Proposal } from './session.js';

async function repairAll(run: Run): Promise<void> {
  if (!run.hasWork) return;
  await run.claim();
  await converge(run);
}

async function differences(run: Run): Promise<string[]> {
  const found: Proposal = Object.values(run.objects?.pending ?? {}).map((changes) => [CLUSTER, changes]);
  for (const step of HOST_STEPS) {
    const hosts = run.hosts.filter((host) => run.pendingOn(host)[step]);
    if (hosts.length > 0) found.push(...(await run.propose(step, hosts)));
  }
  return [
    ...linesOf(found, ({ lines }) => lines.filter((line) => !line.startsWith('check '))),
    ...(run.objects ? [] : ['No API server answers.']),
  ];
}

/** Says how the file and the cluster differ from the record and, with `repair`, puts the cluster right. */
export function drift(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.drift, input, async (session, { repair, scheduled }) => {
    const { summary, scope } = session;
    scope.noDeletions = repair;
    const file = await session.followRecord();
    if (!scheduled) {
      summary.fileDiffers = file.differences;
      summary.warnings.push(...describeUnchecked(file.unchecked ?? []));
    }
    const inFile = describeFileDrift(summary.fileDiffers ?? []);
    summary.results.push(...inFile);
    if (inFile.length > 0 && file.elsewhere?.length && !repair) {
      summary.drift = inFile;
      const lacking = `what was applied for ${listNames(file.elsewhere)} is not on this machine`;
      return void summary.results.push(`The cluster was not compared with the record, since ${lacking}.`);
    }
    const run = await Run.inspect(session, { purpose: 'repair' });
    const inCluster = await differences(run);
    summary.drift = [...inFile, ...inCluster];
    if (inCluster.length === 0)
      return void summary.results.push(inFile.length > 0 ? 'The cluster is as the record says.' : 'No drift.');
    summary.results.push('Drift, as what would put it right:', ...inCluster);
    if (!repair) return;
    await repairAll(run);
    summary.results.push('Repaired.');
  });
}

/** Renews certificates, and restarts what uses them in turns. It needs nothing of the cluster to be working. */
export function certs(input: unknown): Promise<RunSummary> {
  return durableRun(INPUTS.certs, input, async (session, { all }) => {
    const { summary, scope } = session;
    scope.noDeletions = true;
    const { now } = await session.followRecord();
    scope.renewBefore = all ? now : undefined;
    const run = await Run.inspect(session, { purpose: 'repair' });
    const due = run.hosts.filter((host) => run.pendingOn(host).certificates);
    if (due.length > 0) await repairAll(run);
    summary.results.push(
      due.length > 0 ? `Renewed certificates on ${due.length} of the hosts.` : 'No certificate is due.',
    );
  });
}
