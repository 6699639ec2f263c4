// The phases that bring a cluster back to its own record. They change no version and no member, and delete nothing.
import type { InputOfWorkflow } from '../../schemas/protocol/inputs.js';
import { HOST_STEPS } from '../../schemas/steps.js';
import { CLUSTER, type Actions, type Outcome, type Proposal } from '../actions.js';
import { listNames } from '../outcome.js';
import type { Run } from '../run.js';
import { describeFileDrift, describeUnchecked, linesOf } from '../wording.js';
import { proposeOnHosts } from './converge.js';
import { followRecord, preflight } from './preflight.js';

type Drift = Run<InputOfWorkflow<'drift'>>;

function* followRecordForRepair(run: Run, repairs: boolean): ReturnType<typeof followRecord> {
  const recorded = yield* followRecord(run);
  const { heldBack = [] } = recorded;
  // What is held back is not in the spec, and must not pass for something to prune.
  run.narrow({ noDeletions: repairs || heldBack.length > 0 });
  run.tell({
    warnings: heldBack.map((field) => `${field} has been edited since it was applied, so it is left as it is.`),
  });
  return recorded;
}

export function* compareFileWithRecord(run: Drift): Actions<Outcome> {
  const { repair, scheduled } = run.input;
  const { differences, unchecked = [], elsewhere = [], edited = [] } = yield* followRecordForRepair(run, repair);
  if (!scheduled) run.tell({ fileDiffers: differences, warnings: describeUnchecked(unchecked) });
  const inFile = describeFileDrift(run.report.fileDiffers ?? []);
  run.tell({ results: inFile });
  const lacking = [...edited, ...elsewhere];
  if (repair || inFile.length === 0 || lacking.length === 0) return undefined;
  const why = `what was applied for ${listNames(lacking)} is not on this machine`;
  run.tell({ drift: inFile, results: [`The cluster was not compared with the record, since ${why}.`] });
  return 'done';
}

export function* findDrift(run: Drift): Actions<Outcome> {
  yield* preflight(run);
  const { objects } = run.known;
  const found: Proposal = Object.values(objects?.pending ?? {}).map((changes) => [CLUSTER, changes]);
  for (const step of HOST_STEPS) {
    const hosts = run.hosts.filter((host) => run.pendingOn(host)[step]);
    if (hosts.length > 0) found.push(...(yield* proposeOnHosts(run, step, hosts)));
  }
  const inFile = describeFileDrift(run.report.fileDiffers ?? []);
  const inCluster = [
    ...linesOf(found, ({ lines }) => lines.filter((line) => !line.startsWith('check '))),
    ...(objects ? [] : ['No API server answers.']),
  ];
  const none = inFile.length > 0 ? 'The cluster is as the record says.' : 'No drift.';
  const results = inCluster.length > 0 ? ['Drift, as what would put it right:', ...inCluster] : [none];
  run.tell({ drift: [...inFile, ...inCluster], results });
  return inCluster.length > 0 && run.input.repair ? undefined : 'done';
}

export function reportRepair(run: Run): undefined {
  run.tell({ results: [run.leftOut.size > 0 ? 'Repaired, but for the hosts that were left out.' : 'Repaired.'] });
}

/** It needs nothing of the cluster to be working. */
export function* findDueCertificates(run: Run<InputOfWorkflow<'certs'>>): Actions<Outcome> {
  const { now } = yield* followRecordForRepair(run, true);
  run.narrow({ renewBefore: run.input.all ? now : undefined });
  yield* preflight(run);
  if (run.hosts.some((host) => run.pendingOn(host).certificates)) return undefined;
  run.tell({ results: ['No certificate is due.'] });
  return 'done';
}

export function reportRenewal(run: Run): undefined {
  const { length } = run.hosts.filter(({ name }) => run.findings.surveys.get(name)?.pending.certificates);
  run.tell({ results: [`Renewed certificates on ${length} of the hosts.`] });
}
