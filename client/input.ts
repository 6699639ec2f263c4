import { dirname, resolve } from 'node:path';
import type { ClusterFile } from '../config/index.js';
import { absolutePath } from '../schemas/cluster/fields.js';
import { InputError } from '../schemas/failure.js';
import { describeIssues } from '../schemas/issues.js';
import { INPUTS, type RunInput, type RunName, type Source } from '../schemas/protocol/inputs.js';
import { whoAmI } from './connect.js';

/** What may be asked of a run beside its file. Each workflow takes those that it knows. */
export interface RunOptions extends Partial<
  Pick<RunInput, 'by' | 'yes' | 'takeOver' | 'expect' | 'note' | 'consoleUrl'>
> {
  waive?: RunInput['spec']['run']['waive'];
  limit?: string[];
  services?: boolean;
  canary?: boolean;
  via?: string[];
  command?: string;
  reboot?: boolean;
  due?: boolean;
  to?: string;
  encrypt?: boolean;
  from?: string;
  survivor?: string;
  beforeUpgrade?: true;
  repair?: boolean;
  keys?: string[];
  until?: string;
  abort?: boolean;
}

function sourceOf({ from, survivor, beforeUpgrade }: RunOptions): Source {
  const given = [from && { archive: resolve(from) }, survivor && { survivor }, beforeUpgrade && { beforeUpgrade }];
  const [source, ...others] = given.filter((each) => typeof each === 'object');
  if (source && others.length === 0) return source;
  throw new InputError('Give one of --from ARCHIVE, --survivor HOST and --before-upgrade.');
}

/** What the options add to each workflow's input. */
const OPTIONS: Partial<Record<RunName, (options: RunOptions) => object>> = {
  bootstrap: ({ limit, services }) => ({ limit, noServices: services === false }),
  upgrade: ({ limit, canary, via }) => ({ limit, canary, via }),
  rotate: ({ keys, until, abort }) => ({ keys, until, abort }),
  adopt: ({ canary }) => ({ canary }),
  maintain: ({ limit, canary, command, reboot }) => ({ limit, canary, command, reboot }),
  certs: ({ due }) => ({ all: !due }),
  restore: (options) => ({ from: sourceOf(options) }),
  drift: ({ repair }) => ({ repair }),
};

export function inputFor(workflow: RunName, { spec, path }: ClusterFile, options: RunOptions): RunInput {
  const { by = whoAmI(), yes, takeOver, expect, note, consoleUrl, to, encrypt, waive = [] } = options;
  const once = [...new Set(waive)].filter((check) => !spec.run.waive.includes(check));
  const run = { ...spec.run, waive: [...spec.run.waive, ...once] };
  const backup = {
    ...spec.backup,
    ...(to && { to: { directory: resolve(to) } }),
    ...(encrypt === false && { encrypt }),
  };
  // No path of a spec can lie under a directory whose name is refused, so nothing is lost without it.
  const directory = absolutePath.safeParse(dirname(path)).data;
  const common = { spec: { ...spec, run, backup }, by, yes, takeOver, expect, note: note || undefined, directory };
  const parsed = INPUTS[workflow].safeParse({
    ...common,
    ...(consoleUrl && { consoleUrl }),
    ...(once.length > 0 && { waivedOnce: once }),
    ...OPTIONS[workflow]?.(options),
  });
  if (!parsed.success) throw new InputError(describeIssues(parsed.error));
  return parsed.data;
}
