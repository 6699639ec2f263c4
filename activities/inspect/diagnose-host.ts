// What one host's evidence shows to be wrong with it.
import { DAEMON_CAUSES, explain, FREE_SPACE, REFUSALS, RENEW, REPAIR, START } from './causes.js';
import type { Daemon, HostEvidence, LogLine } from './evidence.js';
import type { Finding } from './finding.js';

/** Older lines may be of a trouble that is over. */
const RECENT_SECONDS = 120;
/** A unit starts again after 2 s, and may pass its health check before it exits again. */
const LOOP = { exits: 3, seconds: 15 };
const MOST_SAID = 80;
const LAST_WORDS = 4;
/** etcd takes 64 MB at a time. */
const FULL = { kib: 100 * 1024, share: 0.05, inodes: 100 };

const EXIT = /^systemd\[1\]: \S+ (?:Main|Control) process exited|^systemd\[1\]: .*Failed with result 'resources'/;
const STARTING = /^systemd\[1\]: Starting /;
const GIVING_UP = /^(?:Error: |F\d{4} )|"command failed"|"leaderelection lost"/;
const CHATTER =
  /^(?:\S+: )?I\d{4} |"level":"info"|level=info|^systemd\[1\]: (?:Start|Sched|This usually|.*(?:left-over|remains running|Consumed))|^\s|^\S+: (?:\s|$)/;

const textsOf = (lines: LogLine[]): string[] => lines.map(({ text }) => text);
const telling = (lines: string[]): string[] => lines.filter((line) => !CHATTER.test(line)).slice(-MOST_SAID);
const since = (lines: LogLine[], time: number): LogLine[] => lines.filter(({ at }) => at >= time - RECENT_SECONDS);
const isHealthy = ({ running, answer = '' }: Daemon): boolean =>
  running && !/^(?:curl:|ctr |HTTP (?!200))/m.test(answer);

/** The end of the run that ended last. The journal may put systemd's line before the daemon's own. */
function lastRun(journal: LogLine[]): string[] {
  const exit = journal.findLastIndex(({ text }) => EXIT.test(text));
  const start = journal.findLastIndex(({ text }, index) => index < exit && STARTING.test(text));
  const next = journal.findIndex(({ text }, index) => index > exit && STARTING.test(text));
  return textsOf(since(journal.slice(start + 1, next < 0 ? undefined : next), journal[exit]?.at ?? 0));
}

/** A log file does not say where a run began, but a program that gives up says so in its last line. */
function lastRunIn({ file, running }: Daemon, now: number): string[] {
  const ended = file.findLastIndex(({ text }, index) => GIVING_UP.test(text) && (running || index < file.length - 1));
  return telling(textsOf(since(file.slice(ended + 1), running ? now : (file.at(-1)?.at ?? now))));
}

type Trouble = Pick<Finding, 'problem' | 'cause' | 'advice' | 'follows'> & { said: string[] };

const failedChecks = ({ answer = '' }: Daemon): string[] =>
  answer.split('\n').filter((line) => /^(?:\[-\]|curl:|ctr|HTTP [45]|\{"health":"false)/.test(line));

function unitTrouble(daemon: Daemon, unit: Record<string, string>, now: number): Trouble | undefined {
  const { journal, running } = daemon;
  const exits = Number(unit.NRestarts) + (running ? 0 : 1);
  const sinceExit = now - (journal.findLast(({ text }) => EXIT.test(text))?.at ?? 0);
  const loops = running && exits >= LOOP.exits && sinceExit < LOOP.seconds;
  if (isHealthy(daemon) && !loops) return undefined;
  if (unit.LoadState !== 'loaded')
    return { problem: 'is not running', cause: `Its unit is ${unit.LoadState}.`, advice: START, said: [] };
  if (unit.ActiveState === 'inactive') {
    const said = textsOf(journal).filter((line) => /^systemd\[1\]: (?:Stopp|Dependency)/.test(line));
    const cause = 'It did not fail: it was stopped, or has not been started since the host booted.';
    return { problem: 'is not running', cause, advice: START, said: said.slice(-1) };
  }
  const hasExited = running ? exits > 0 && sinceExit < RECENT_SECONDS : unit.Result !== 'success' || exits > 1;
  if (hasExited) {
    const problem = exits > 1 ? `keeps exiting (${exits} times)` : 'has exited';
    return { problem, said: [...telling(lastRun(journal)), ...lastRunIn(daemon, now)] };
  }
  const thisRun = journal.slice(journal.findLastIndex(({ text }) => STARTING.test(text)) + 1);
  // HAProxy says only once that it has no server.
  const lately =
    daemon.name === 'kube-api-proxy'
      ? thisRun.slice(thisRun.findLastIndex(({ text }) => text.includes(' is UP')) + 1)
      : since(thisRun, now);
  const said = [...telling(textsOf(lately)), ...lastRunIn(daemon, now), ...failedChecks(daemon)];
  return { problem: running ? 'fails its health check' : `is ${unit.ActiveState}`, said };
}

function podTrouble(daemon: Daemon, { daemons, now }: HostEvidence): Trouble | undefined {
  if (isHealthy(daemon)) return undefined;
  const own = lastRunIn(daemon, now);
  if (daemon.running) return { problem: 'fails its health check', said: [...own, ...failedChecks(daemon)] };
  const problem = 'is not running';
  if (!daemon.hasManifest) return { problem, cause: 'Its manifest is missing.', advice: REPAIR, said: [] };
  const down = daemons.find((each) => ['containerd', 'kubelet'].includes(each.name) && !isHealthy(each));
  if (down) return { problem, cause: `It is a static pod, which needs ${down.name}.`, follows: true, said: [] };
  const kubelet = since(daemons.find(({ name }) => name === 'kubelet')?.journal ?? [], now - RECENT_SECONDS);
  const about = new RegExp(`(?:Error syncing pod|MountVolume|process manifest).*${daemon.name}[-.]`);
  const [last] = textsOf(kubelet)
    .filter((line) => about.test(line))
    .slice(-1);
  // Unless the kubelet got as far as starting it, its own log is that of an earlier pod.
  if (last && !last.includes('CrashLoopBackOff')) return { problem, said: [last] };
  return { problem: last ? 'keeps exiting' : problem, said: own };
}

function daemonFinding(daemon: Daemon, host: HostEvidence): Finding[] {
  const trouble = daemon.unit ? unitTrouble(daemon, daemon.unit, host.now) : podTrouble(daemon, host);
  if (!trouble) return [];
  const { said, ...known } = trouble;
  const found = known.cause ? { lines: said } : (explain(DAEMON_CAUSES, said) ?? { lines: said.slice(-LAST_WORDS) });
  const [, port] = /^Port (\d+)/.exec('cause' in found ? found.cause : '') ?? [];
  const holders = host.listeners
    .filter((line) => line.includes(`:${port} `))
    .map((line) => line.replace(/\s+/g, ' ').trim());
  // A client of the API server may hang without a word, and the proxy's health is that of the servers behind it.
  const server = host.daemons.find(({ name }) => name.startsWith('kube-api'));
  const isClient = daemon.name.startsWith('kube') && daemon.name !== 'kube-apiserver';
  const follows = isClient && daemon.running && !('cause' in found) && !!server && !isHealthy(server);
  return [{ kind: 'daemon', subject: daemon.name, follows, ...known, ...found, lines: [...found.lines, ...holders] }];
}

function diskFindings({ disks }: HostEvidence): Finding[] {
  return disks.flatMap(({ mount, kib, freeKib, inodes, freeInodes }): Finding[] => {
    const lacksRoom = freeKib < Math.min(FULL.kib, FULL.share * kib);
    if (!lacksRoom && (inodes === 0 || freeInodes >= FULL.inodes)) return [];
    const cause = lacksRoom
      ? `${Math.floor(freeKib / 1024)} of its ${Math.ceil(kib / 1024)} MiB are free.`
      : `${freeInodes} of its ${inodes} inodes are free.`;
    return [
      { kind: 'disk', subject: `the disk at ${mount}`, problem: 'is full', cause, advice: FREE_SPACE, lines: [] },
    ];
  });
}

function certificateFindings({ certificates, daemons, now, skew }: HostEvidence): Finding[] {
  const expired = certificates.filter(({ expiresAt }) => Date.parse(expiresAt) / 1000 < now - skew);
  const [first] = expired.map(({ expiresAt }) => expiresAt).sort();
  if (!first) return [];
  const logs = daemons.flatMap(({ journal }) => textsOf(since(journal, now)));
  return [
    {
      kind: 'certificate',
      subject: expired.map(({ name }) => `${name}.crt`).join(', '),
      problem: expired.length > 1 ? 'have expired' : 'has expired',
      cause: `Nothing renewed ${expired.length > 1 ? 'them' : 'it'} before ${first.slice(0, 10)}.`,
      advice: expired.some(({ authority }) => authority) ? undefined : RENEW,
      lines: logs.filter((line) => /certificate has expired|expired certificate/.test(line)).slice(-1),
    },
  ];
}

function refusalFindings({ kubeletApi = '', daemons, now }: HostEvidence): Finding[] {
  const kubelet = daemons.find(({ name }) => name === 'kubelet');
  const found = explain(REFUSALS, kubeletApi.split('\n'));
  if (!kubelet || !found) return [];
  const logged = textsOf(since(kubelet.journal, now)).filter((line) =>
    /^(?!.* event=).*(?:Unauthorized|is forbidden|x509: |tls: )/.test(line),
  );
  const lines = [...found.lines, ...logged.slice(-1)];
  return [{ kind: 'daemon', subject: 'kubelet', problem: 'is locked out of the API server', ...found, lines }];
}

export function hostFindings(host: HostEvidence): Finding[] {
  const daemons = host.daemons.flatMap((daemon) => daemonFinding(daemon, host));
  const all = [...diskFindings(host), ...certificateFindings(host), ...daemons, ...refusalFindings(host)];
  return all.map((finding) => ({ ...finding, host: host.name }));
}
