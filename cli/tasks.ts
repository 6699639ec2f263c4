// The commands that start no run and have little to print. Each loads its own use case, so that validate starts fast.
import { join } from 'node:path';
import { describeTime } from '../policy/wording.js';
import type { Action, Flags } from './command.js';
import { counted, mebibytes } from '../policy/words.js';
import { table } from './output.js';

export const validate: Action = async ({ spec, warnings }, _, out) => {
  out.warn(warnings);
  out.say(`${spec.name} is valid: Kubernetes ${spec.kubernetes.version} on ${counted(spec.hosts.length, 'host')}.`);
  out.result({ valid: true, warnings, spec });
};

export const render: Action = async ({ spec, warnings }, { out: directory = '.' }, out) => {
  const files = await (await import('../client/render.js')).writeRendered(spec, directory);
  out.warn(warnings);
  out.say(`Wrote ${counted(files.length, 'file')} to ${directory}.`);
  out.result({ directory, input: join(directory, 'run.json'), files });
};

export const bundle: Action = async ({ spec }, flags, out) => {
  const { writeBundle } = await import('../client/bundle.js');
  const { directory, architectures, files, warnings } = await writeBundle(spec, flags, ({ path, bytes, kept }) =>
    out.tell(kept ? 'dim' : undefined, `${kept ? 'kept   ' : 'fetched'} ${path} (${mebibytes(bytes)})`),
  );
  const size = mebibytes(files.reduce((sum, { bytes }) => sum + bytes, 0));
  out.warn(warnings);
  out.say(`${directory} has the ${counted(files.length, 'file')} that ${spec.name} needs, ${size} in all.`);
  if (directory !== spec.kubernetes.artifacts?.directory)
    out.say('To use it, name it in kubernetes.artifacts.directory.');
  out.result({ directory, architectures, files, warnings });
};

export const schedule: Action = async ({ spec }, flags, out) => {
  const { changes, schedules } = await (await import('../client/sync-schedules.js')).syncSchedules(spec, flags);
  const rows = schedules.map(({ task, cron = '-', paused, next = '-', last }) => [
    task,
    cron,
    paused ? 'paused' : next,
    last?.at ?? '-',
  ]);
  out.say(...changes, ...(rows.length > 0 ? table([['TASK', 'WHEN', 'NEXT', 'LAST'], ...rows]) : ['No schedules.']));
  out.result({ cluster: spec.name, changes, schedules });
};

function whyNothing({ plan, run }: Flags): string {
  if (plan) return 'The plan of this file withholds nothing now.';
  const which = run === undefined ? 'any run' : `run ${run}`;
  return `Nothing is kept of ${which}. A host keeps withheld text until it reboots or is reset. For a plan's, pass --plan.`;
}

export const logs: Action = async (file, flags, out) => {
  const { entries, warnings } = await (await import('../client/logs.js')).readLogs(file, flags);
  out.warn(warnings);
  out.result({ cluster: file.spec.name, entries, warnings });
  if (entries.length === 0) out.say(whyNothing(flags));
  // With --json the text goes to stdout alone, since stderr is apt to be logged.
  if (flags.json) return;
  for (const { run, runId, host, at, message, text } of entries) {
    const when = at ? `Run ${run ?? runId}, ${describeTime(at)}\n` : '';
    out.say(out.paint('bold', `${when}${host ? `${host}: ` : ''}${message}`), text.replace(/^/gm, '  | '), '');
  }
};
