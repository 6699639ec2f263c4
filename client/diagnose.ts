import { directly } from '../activities/direct.js';
import { diagnose, type Diagnosis } from '../activities/inspect/diagnose.js';
import { gatherEvidence } from '../activities/inspect/evidence.js';
import { scrubberFor, withoutShapes } from '../activities/inspect/scrub.js';
import { supportFiles, writeSupportArchive } from '../activities/inspect/support-archive.js';
import { clipped } from '../activities/remote/withheld.js';
import { referencesIn } from '../activities/secrets/resolve.js';
import { isControlPlane } from '../render/view.js';
import type { ClusterSpec } from '../schemas/cluster/index.js';
import { InputError } from '../schemas/failure.js';
import { harmless } from './text.js';

export type { Finding } from '../activities/inspect/finding.js';

/** At the end of a line of etcd's. */
const STACK = /,"stacktrace":.*/;

export interface DiagnoseOptions {
  host?: string | undefined;
  /** Where to write a support archive. */
  out?: string | undefined;
}

/** What is wrong with the cluster, or with one host, and why. It only reads, and needs no Temporal. */
export function diagnoseCluster(
  spec: ClusterSpec,
  { host, out }: DiagnoseOptions,
): Promise<Diagnosis & { archive?: string }> {
  if (host !== undefined && !spec.hosts.some(({ name }) => name === host))
    throw new InputError(`The file has no host named ${host}.`);
  return directly(async (context) => {
    // What ails one host may have its cause on a control plane.
    const hosts = spec.hosts.filter((each) => host === undefined || each.name === host || isControlPlane(each));
    const [evidence] = await Promise.all([
      gatherEvidence(context, spec, hosts),
      // For the redactor. Whoever asks may lack some of them.
      Promise.allSettled(referencesIn(spec).map(context.tools.read)),
    ]);
    const found = diagnose(spec, evidence, host);
    // Escapes go first, or one in the middle of a secret would hide it from the redactor.
    const safe = (text: string): string => withoutShapes(context.tools.redactor.text(harmless(text)));
    const findings = found.findings.map(({ cause, lines, ...rest }) => ({
      ...rest,
      cause: cause && safe(cause),
      lines: lines.map((line) => clipped(safe(line).replace(STACK, '}'))),
    }));
    if (out === undefined) return { ...found, findings };

    const { scrub, knowsReferences, warnings: more } = await scrubberFor(context, spec, evidence.hosts);
    const warnings = [...found.warnings, ...more];
    const scrubber = { scrub: (text: string): string => scrub(harmless(text)), knowsReferences };
    await writeSupportArchive(
      out,
      `${spec.name}-support`,
      supportFiles(spec, evidence, { ...found, warnings }, scrubber),
    );
    return { ...found, findings, warnings, archive: out };
  });
}
