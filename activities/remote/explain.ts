// What a message may quote of a host's step: what its tools printed, and the error with which a daemon refused to start.
// Neither has read a cluster's objects, so neither holds a secret unless a reference put one in its flags or files.
import { flagsIn } from '../../schemas/cluster/flags.js';
import { SlipwayError } from '../../schemas/failure.js';
import type { Settings } from '../../schemas/protocol/scope.js';
import { referencesIn } from '../secrets/resolve.js';
import { failureOf } from './said.js';
import type { Output } from './script.js';

const REFUSED_TO_START = /^\S+ (exited \d+ times|did not start|does not take its flags)/;
const EXIT = /^\S+\.service: Main process exited/;
/** Go programs end with these when they refuse to start. A signal may come after any line at all. */
const OWN_EXIT = /code=exited, status=[12]\//;
const TOOL_LINES = 8;
const LAST_WORDS = [
  /^[EF]\d{4} [\d:.]+ +\d+ \w+\.go:\d+\] ("command failed" err=.*)/,
  /^((?:Error|containerd): .*)/,
  /^\{"level":"(?:warn|fatal)",.*?"msg":"(?:failed to verify flags|(?:discovery|listener) failed)","error":"((?:[^"\\]|\\.)*)"/,
];

/** A failed commit. `quotable` is not in the message, since only the caller knows what the commit was given. */
export class CommitFailure extends SlipwayError {
  readonly quotable: string[];

  constructor(
    readonly verdict: string,
    output: Output,
    transient: boolean,
  ) {
    const { message, withheld } = failureOf(verdict, output);
    super(message, { transient, withheld });
    this.step = output.values('step').at(-1);
    const lastWords = lastWordsIn(output);
    this.quotable = lastWords ? [lastWords] : [...new Set(output.remarks)].slice(-TOOL_LINES);
  }
}

function lastWordsIn(output: Output): string | undefined {
  const [, how] = REFUSED_TO_START.exec(output.values('fail')[0] ?? '') ?? [];
  const log = output.values('log').filter(Boolean);
  if (!how) return undefined;
  // That program was given its flags and --version, and read nothing else.
  if (how.endsWith('flags')) return log.at(-1);
  const exit = log.findLastIndex((line) => EXIT.test(line));
  if (exit >= 0 && !OWN_EXIT.test(log[exit] ?? '')) return undefined;
  // The journal may put systemd's line first, and a log that goes to a file comes after all of systemd's.
  const candidates = [...(exit >= 0 ? [log[exit - 1], log[exit + 1]] : []), log.at(-1)];
  return candidates.flatMap((line = '') => LAST_WORDS.flatMap((form) => form.exec(line)?.[1] ?? []))[0];
}

/**
 * Whether a reference's text goes as it is into any daemon's flags, files or environment. Those of `auth` and `pki` are
 * checked by preflight to be tokens and PEM, which no daemon quotes. The rest become objects, or stay on the worker.
 */
function feedsDaemons(settings: Settings): boolean {
  const { auth, pki, addons, registrySecrets, ...rest } = settings;
  return referencesIn(rest as Settings).length > 0;
}

function flagsSetIn({ controlPlane, etcd, kubelet, kubeProxy, groups }: Settings): string[] {
  const { apiServer, controllerManager, scheduler } = controlPlane;
  const ofGroups = Object.values(groups).map((group) => group.kubelet);
  const owners = [apiServer, controllerManager, scheduler, etcd, kubelet, kubeProxy, ...ofGroups];
  return [...new Set(owners.flatMap(({ extraArgs }) => Object.keys(extraArgs)))];
}

/** The error with what can be quoted or, where a reference may be in that, only the file's flags that it names. */
export function explained(error: unknown, settings: Settings): unknown {
  if (!(error instanceof CommitFailure)) return error;
  const { verdict, message, quotable, transient, withheld, step, attempted } = error;
  const worded = (lines: string[], rest: string | undefined): SlipwayError =>
    Object.assign(new SlipwayError(lines.join('\n  '), { transient, withheld: rest }), { step, attempted });
  if (!feedsDaemons(settings))
    return worded([verdict, ...quotable], withheld === quotable.join('\n') ? undefined : withheld);
  const mentioned = flagsIn(quotable.join('\n'));
  const flags = flagsSetIn(settings).flatMap((name) => (mentioned.includes(name) ? `--${name}` : []));
  return worded([message, ...(flags.length > 0 ? [`Its error names ${flags.join(', ')}.`] : [])], withheld);
}
