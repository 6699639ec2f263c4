import type { Context } from '../activities/context.js';
import { directly } from '../activities/direct.js';
import { toMessage, asSlipwayError } from '../activities/problems.js';
import { clipped, readWithheld } from '../activities/remote/withheld.js';
import { referencesIn } from '../activities/secrets/resolve.js';
import type { ClusterFile } from '../config/index.js';
import { isControlPlane } from '../render/view.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { WithheldEntry } from '../schemas/stored/host.js';
import { planIn } from './plan.js';
import { harmless } from './text.js';

export interface LogOptions {
  plan?: boolean;
  run?: number | string;
  host?: string;
}

interface Found {
  entries: (Partial<Omit<WithheldEntry, 'version' | 'cluster'>> & Pick<WithheldEntry, 'message' | 'text'>)[];
  warnings: string[];
}

/** No host keeps what a plan withholds, so the plan is made again. */
async function ofPlan(context: Context, file: ClusterFile): Promise<Found> {
  await planIn(context, file, {}).catch((thrown: unknown) => {
    const error = asSlipwayError(thrown);
    if (!error.withheld) throw error;
    toMessage(context, error);
  });
  return { entries: context.withheld ?? [], warnings: [] };
}

async function ofRun(context: Context, { spec }: ClusterFile, { run, host }: LogOptions): Promise<Found> {
  const hosts = spec.hosts.filter((each) => (host === undefined ? isControlPlane(each) : each.name === host));
  if (hosts.length === 0) throw new InputError(`--host: the file has no host named ${host}.`);
  const [{ entries, unread }] = await Promise.all([
    readWithheld(context, spec, hosts),
    // For the redactor. Whoever asks may lack some of them.
    Promise.allSettled(referencesIn(spec).map(context.tools.read)),
  ]);
  if (unread.length === hosts.length) throw new SlipwayError(unread.join('\n'));
  const latest = entries.at(-1);
  const wanted = run ?? latest?.run ?? latest?.runId;
  const found = entries.filter((each) => each.run === wanted || each.runId === wanted);
  return { entries: found.map(({ version, cluster, ...entry }) => entry), warnings: unread };
}

/** The text that failures' messages withhold, with the secrets that are known here taken out. */
export function readLogs(file: ClusterFile, options: LogOptions): Promise<Found> {
  return directly(async (context) => {
    const { entries, warnings } = await (options.plan ? ofPlan(context, file) : ofRun(context, file, options));
    // Escapes go first, or one in the middle of a secret would hide it from the redactor.
    const safe = (text: string): string => context.tools.redactor.text(harmless(text));
    return {
      entries: entries.map((each) => ({ ...each, message: safe(each.message), text: clipped(safe(each.text)) })),
      warnings,
    };
  });
}
