import pLimit from 'p-limit';
import type { Context } from '../activities/context.js';
import { directly } from '../activities/direct.js';
import { toMessage, asSlipwayError } from '../activities/problems.js';
import { describeCommand, readCommandOutput, type CommandOutput } from '../activities/remote/command-output.js';
import { clipped, readWithheld } from '../activities/remote/withheld.js';
import { referencesIn } from '../activities/secrets/resolve.js';
import type { ClusterFile } from '../config/index.js';
import { isControlPlane } from '../render/view.js';
import type { ClusterSpec, HostSpec } from '../schemas/cluster/index.js';
import { InputError, SlipwayError } from '../schemas/failure.js';
import type { WithheldEntry } from '../schemas/stored/host.js';
import { planIn } from './plan.js';
import { harmless } from './text.js';

export { describeCommand, type CommandOutput };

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

/** The outputs of the latest `maintain` command on each host, and by host why one could not be read. */
async function commandOutputsOn(
  context: Context,
  spec: ClusterSpec,
  hosts: HostSpec[],
): Promise<{ outputs: CommandOutput[]; unread: Map<string, string> }> {
  const unread = new Map<string, string>();
  const outputs = await pLimit(spec.run.concurrency).map(hosts, (host) =>
    readCommandOutput(context, spec, host).catch(
      (error: unknown) => void unread.set(host.name, asSlipwayError(error).message),
    ),
  );
  return { outputs: outputs.filter((each) => each !== undefined), unread };
}

/** Tells the redactor the references' values. Whoever asks may lack some of them. */
const learnSecrets = (context: Context, spec: ClusterSpec): Promise<unknown> =>
  Promise.allSettled(referencesIn(spec).map(context.tools.read));

/** Escapes go first, or one in the middle of a secret would hide it from the redactor. */
const safe = (context: Context, text: string): string => context.tools.redactor.text(harmless(text));

/** What the command of that `maintain` run printed on these hosts, with the secrets that are known here taken out. */
export function readOutputOf(spec: ClusterSpec, hosts: HostSpec[], run: number): ReturnType<typeof commandOutputsOn> {
  return directly(async (context) => {
    const [found] = await Promise.all([commandOutputsOn(context, spec, hosts), learnSecrets(context, spec)]);
    const outputs = found.outputs.filter((each) => each.run === run);
    for (const { name } of hosts)
      if (!found.unread.has(name) && !outputs.some(({ host }) => host === name))
        found.unread.set(name, 'the host has none of this run');
    return { ...found, outputs: outputs.map((each) => ({ ...each, text: safe(context, each.text) })) };
  });
}

async function ofRun(context: Context, { spec }: ClusterFile, { run, host }: LogOptions): Promise<Found> {
  const hosts = spec.hosts.filter((each) => (host === undefined ? isControlPlane(each) : each.name === host));
  if (hosts.length === 0) throw new InputError(`--host: the file has no host named ${host}.`);
  const [{ entries, unread }, { outputs }] = await Promise.all([
    readWithheld(context, spec, hosts),
    commandOutputsOn(context, spec, hosts),
    learnSecrets(context, spec),
  ]);
  if (unread.length === hosts.length) throw new SlipwayError(unread.join('\n'));
  // The failure of a command has its output already.
  const isTold = ({ run, host, status }: CommandOutput): boolean =>
    !!status && entries.some((each) => each.run === run && each.host === host);
  const all: Found['entries'] = [
    ...entries.map(({ version, cluster, ...entry }) => entry),
    ...outputs
      .filter((each) => !isTold(each))
      .map((each) => ({
        run: each.run,
        host: each.host,
        at: each.at,
        message: describeCommand(each),
        text: each.text,
      })),
  ].sort((a, b) => a.at.localeCompare(b.at));
  const latest = all.at(-1);
  const wanted = run ?? latest?.run ?? latest?.runId;
  return { entries: all.filter((each) => each.run === wanted || each.runId === wanted), warnings: unread };
}

/** The text that failures' messages withhold, with the secrets that are known here taken out. */
export function readLogs(file: ClusterFile, options: LogOptions): Promise<Found> {
  return directly(async (context) => {
    const { entries, warnings } = await (options.plan ? ofPlan(context, file) : ofRun(context, file, options));
    return {
      entries: entries.map((each) => ({
        ...each,
        message: safe(context, each.message),
        text: clipped(safe(context, each.text)),
      })),
      warnings,
    };
  });
}
