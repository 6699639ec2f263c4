import { needsUpgrade } from '../activities/cluster/upgrade.js';
import type { Context } from '../activities/context.js';
import { directly } from '../activities/direct.js';
import { planWorkflow } from '../activities/plans/index.js';
import { told, understood } from '../activities/problems.js';
import { clipped, readWithheld } from '../activities/remote/withheld.js';
import { referencesIn } from '../activities/secrets/resolve.js';
import type { ClusterFile } from '../config/index.js';
import { isControlPlane } from '../render/view.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { WithheldEntry } from '../schemas/stored/host.js';
import type { Action, Flags } from './commands.js';
import { harmless, moment, Printer } from './output.js';
import { inputFor } from './start.js';

type Entry = Partial<Omit<WithheldEntry, 'version' | 'cluster'>> & Pick<WithheldEntry, 'message' | 'text'>;

interface Found {
  entries: Entry[];
  warnings: string[];
}

/** No host keeps what a plan withholds, so the plan is made again. */
async function ofPlan(context: Context, file: ClusterFile, flags: Flags): Promise<Found> {
  try {
    const workflow = (await needsUpgrade(context, file.spec)) ? 'upgrade' : 'bootstrap';
    await planWorkflow(context, workflow, inputFor(workflow, file, flags));
  } catch (thrown) {
    const error = understood(thrown);
    if (!error.withheld) throw error;
    told(context, error);
  }
  return { entries: context.withheld ?? [], warnings: [] };
}

async function ofRun(context: Context, { spec }: ClusterFile, { run, host }: Flags): Promise<Found> {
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

function heading({ run, runId, host, at, message }: Entry): string {
  const when = at ? `Run ${run ?? runId}, ${moment(at)}\n` : '';
  return `${when}${host ? `${host}: ` : ''}${message}`;
}

function whyNothing({ plan, run }: Flags): string {
  if (plan) return 'The plan of this file withholds nothing now.';
  const which = run === undefined ? 'any run' : `run ${run}`;
  return `Nothing is kept of ${which}. A host keeps withheld text until it reboots or is reset. For a plan's, pass --plan.`;
}

export const logs: Action = async (file, flags) => {
  const { entries, warnings } = await directly(async (context): Promise<Found> => {
    const found = await (flags.plan ? ofPlan : ofRun)(context, file, flags);
    // Escapes go first, or one in the middle of a secret would hide it from the redactor.
    const safe = (text: string): string => context.tools.redactor.text(harmless(text));
    return {
      ...found,
      entries: found.entries.map((each) => ({ ...each, message: safe(each.message), text: clipped(safe(each.text)) })),
    };
  });
  const out = new Printer(flags);
  out.warn(warnings);
  out.result({ cluster: file.spec.name, entries, warnings });
  if (entries.length === 0) out.say(whyNothing(flags));
  // With --json the text goes to stdout alone, since stderr is apt to be logged.
  if (flags.json) return undefined;
  for (const entry of entries) out.say(out.paint('bold', heading(entry)), entry.text.replace(/^/gm, '  | '), '');
  return undefined;
};
